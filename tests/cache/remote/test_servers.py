"""Remotes as they really are: far away, behind a password, or with habits of their own."""

import base64
import http
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from support import servers
from support.caching import WIDTH, loads, scaling, weights
from support.fleet import compiles_locally, serves_a_fleet

pytest.importorskip("obstore")


@pytest.fixture
def s3(monkeypatch):
    """Points the S3 client at a server of ours, with settings so complete that it looks nowhere else."""

    def point_at(address):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        settings = {"ENDPOINT": address, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b", "REGION": "us-east-1"}
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        return "s3://remote"

    return point_at


def many_weights(count):
    writer = ModelWriter()
    x = writer.input("x", (1, WIDTH))
    outputs = {f"y{n}": writer.op("MUL", [x, writer.constant(weights(n))], (1, WIDTH)) for n in range(count)}
    return writer.finish(outputs)


def test_hundreds_of_chunks_come_from_afar_in_few_round_trips(cache, machine, key, tmp_path):
    lock, at_once = threading.Lock(), [0]

    class Far(servers.Files):
        def send_head(self):
            with lock:
                at_once.append(at_once[-1] + 1)
            time.sleep(0.15)
            with lock:
                at_once.append(at_once[-1] - 1)
            return super().send_head()

    gpucache.precompile(many_weights(400), name="many", tune="off")
    gpucache.Cache(remote=tmp_path / "remote").push("many", key=key)
    with (
        servers.http_server(tmp_path / "remote", Far) as address,
        gpucache.load(name="many", cache=machine(remote=address), compile=False) as model,
    ):
        np.testing.assert_array_equal(model.run(np.ones((1, WIDTH), np.float32))["y399"][0], weights(399))
    assert len(at_once) > 800 and max(at_once) > 16


def test_a_slow_download_goes_on_while_it_makes_progress(cache, machine, key, tmp_path):
    class Narrow(servers.Files):
        def copyfile(self, source, destination):
            while piece := source.read(8 << 10):
                destination.write(piece)
                time.sleep(0.1)

    model = scaling(3, 50 * WIDTH)  # Its weights take 2.5 s.
    gpucache.precompile(model, name="wide", tune="off")
    gpucache.Cache(remote=tmp_path / "remote").push("wide", key=key)
    with servers.http_server(tmp_path / "remote", Narrow) as address:
        assert loads(model, 3, cache=machine(remote=address, remote_timeout=1.5)).origin == "remote"


@pytest.mark.parametrize("chunked", [False, True])
def test_replies_need_no_length(folder, machine, chunked):
    class Lengthless(servers.Files):
        protocol_version = "HTTP/1.1" if chunked else "HTTP/1.0"

        def do_GET(self):
            if not (file := Path(self.translate_path(self.path))).is_file():
                return self.send_error(404)
            content = file.read_bytes()
            self.send_response(200)
            self.send_header(*(("Transfer-Encoding", "chunked") if chunked else ("Connection", "close")))
            self.end_headers()
            self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(content), content) if chunked else content)

    with servers.http_server(folder, Lengthless) as address:
        serves_a_fleet(machine, address)


def test_a_password_in_the_address_is_sent_and_never_shown(folder, machine, seed):
    class Guarded(servers.Files):
        def send_head(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode('fleet:p@ss/wörd'.encode()).decode()}":
                return super().send_head()
            return self.send_error(401)

    with servers.http_server(folder, Guarded) as address:
        serves_a_fleet(machine, address.replace("//", "//fleet:p%40ss%2Fw%C3%B6rd@"))
        wrong = address.replace("//", "//fleet:hunter2@")
        compiles_locally(machine, seed, rf"^the remote {address} failed: .*401(?!.*hunter2)", remote=wrong)
        compiles_locally(machine, seed, "^the remote's password holds one of", remote=wrong.replace("er2", "/er2"))


def test_a_password_does_not_follow_a_redirect_to_another_server(folder, machine):
    class Mirror(servers.Files):
        def send_head(self):
            sent.append(self.headers["Authorization"])
            return super().send_head()

    class Front(servers.Files):
        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", mirror + self.path)
            self.end_headers()

    sent = []
    with servers.http_server(folder, Mirror) as mirror, servers.http_server(folder, Front) as front:
        assert loads(scaling(3), 3, cache=machine(remote=front.replace("//", "//me:secret@"))).origin == "remote"
    assert set(sent) == {None}


@pytest.mark.parametrize("protocol", ["s3", "http"])
def test_a_403_for_a_missing_object_is_explained(machine, seed, tmp_path, s3, protocol):
    class Unlistable(servers.Files):
        error_content_type = "application/xml"
        error_message_format = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"

        def do_GET(self):
            self.send_error(http.HTTPStatus.FORBIDDEN)

    with servers.http_server(tmp_path, Unlistable) as address:
        remote = s3(address) if protocol == "s3" else address
        compiles_locally(machine, seed, "403.*may be a plain miss.*s3:ListBucket", remote=remote)
