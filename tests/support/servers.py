"""Servers on the loopback interface."""

import http.server
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

HOST = "127.0.0.1"
ACCESS_KEY, SECRET_KEY = "gpucache-test", "gpucache-test-secret"


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def http_server(folder, handler=Files):
    """Yields its address."""
    with http.server.ThreadingHTTPServer((HOST, 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def seaweedfs(folder, bucket):
    """Yields the environment of an S3 client. It is complete, so that the client looks nowhere else."""
    from obstore.exceptions import BaseError
    from obstore.store import S3Store

    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(options, free_ports(len(options)), strict=True))
    command = ["weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-s3.port.iceberg=0"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"]
    command += [f"-filer.localSocket={folder / 'filer'}", f"-s3.localSocket={folder / 's3'}"]
    command += [f"-{option}={port}" for option, port in ports.items()]
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    config = {"endpoint": endpoint, "access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY, "region": "us-east-1"}
    client = S3Store(bucket, **config, client_options={"allow_http": True}, retry_config={"max_retries": 0})
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=log) as server,
    ):
        try:
            deadline, ready = time.monotonic() + 90, False
            while not ready:
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()[-3000:]
                time.sleep(0.2)
                with suppress(BaseError, OSError):
                    ready = client.put("ready", b"yes")  # The first write creates the bucket.
            yield {f"AWS_{name.upper()}": value for name, value in config.items()}
        finally:
            server.kill()
            for port in ports.values():  # No option moves these.
                for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    leftover.unlink()
