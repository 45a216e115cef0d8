import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from click.testing import CliRunner
from PIL import Image

import gpucache
from gpucache.frontends.tflite.file.writer import ModelWriter
from gpucache_tools.language_models import inputs_at
from gpucache_tools.main import main
from support import vulkan
from support.nvidia import needs_nvrtc
from support.samples import LABELS, classifier, write_samples


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "cache.db"
    gpucache.precompile(classifier(), cache=path, tune="off", name="net")
    return path


@pytest.fixture
def cli(cache, tmp_path, monkeypatch):
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUCACHE_PATH", str(cache))

    def call(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    return call


def litert_logits(mean, std):
    pixels = np.asarray(Image.open("photo.png").resize((32, 32)), np.float32)
    image = (pixels[None] - np.float32(mean)) / np.float32(std)
    return Interpreter("net.tflite").get_signature_runner()(image=image)["logits"]


def test_run_in_a_new_process_hits_and_prints_the_top_labels(cli):
    arguments = shlex.split("-m gpucache_tools run net.tflite --input photo.png --labels labels.txt")
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", check=True)
    assert done.stderr.startswith("hit, 0 kernels compiled")
    best = np.argsort(-litert_logits(127.5, 127.5)[0])[:5]
    assert [line.split()[2] for line in done.stdout.splitlines()[1:]] == [LABELS[n] for n in best]


def test_a_label_that_the_terminal_cannot_show_is_spelled_out(cli):
    arguments = shlex.split("run net.tflite -i photo.png --labels labels.txt --top 10")
    assert "caf\\xe9" in CliRunner(charset="cp1251").invoke(main, arguments).stdout


def test_run_by_name_scales_as_told_and_writes_the_outputs(cli):
    assert "logits" in cli("run --name net -i image=photo.png --mean 120,110,100 --std 60 -o out.npz")
    np.testing.assert_allclose(np.load("out.npz")["logits"], litert_logits([120, 110, 100], 60), atol=1e-4)


def test_carry_takes_names_or_none(cli):
    w = ModelWriter()
    total = w.op("ADD", [w.input("x", [2]), w.input("state", [2])], [2])
    Path("sum.tflite").write_bytes(w.finish({"state": total, "twice": w.op("ADD", [total, total], [2])}))
    for option, name in (("--carry", "state"), ("--carry twice=x", "x")):
        cli(f"precompile sum.tflite --tune off -o {name}.gpum {option}")
        [signature] = cli(f"inspect {name}.gpum --json")["signatures"]
        assert [port["name"] for port in signature["carried"]] == [name]
    assert "give it last" in cli("precompile --carry sum.tflite", status=2)


def test_run_takes_labels_from_the_metadata_and_shows_them_as_text(cli):
    with ZipFile("net.tflite", "a") as archive:
        archive.writestr("labels.txt", "\n".join(f"\x1b[2J[bold]{label}" for label in LABELS))
    assert cli("run net.tflite -i photo.png --top 2").count("\\x1b[2J[bold]") == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.tflite", "does not exist"),
        ("run photo.png", "not a .tflite model"),
        ("run net.tflite", "add --input image=FILE"),
        ("run net.tflite -i absent.png", "absent.png: No such file"),
        ("run net.tflite -i labels.txt", "neither an image"),
        ("run net.tflite -i photo.png -i photo.png", "one input too many"),
        ("run net.tflite -i photo=photo.png", "names none of the inputs ['image']"),
        ("run net.tflite -i small.npy", "takes shape [1, 32, 32, 3], but was given [2]"),
        ("run net.tflite -i photo.png --std 0", "cannot be 0"),
        ("run net.tflite -i photo.png --labels short.txt", "each of 9 classes"),
        ("run net.tflite -i photo.png --device nothing", "no device matches"),
        ("run net.tflite -i photo.png --precision fp16 --no-compile", "not cached"),
    ],
)
def test_a_mistake_gets_one_plain_line(cli, tmp_path, line, message):
    np.save("small.npy", np.zeros(2))
    (tmp_path / "short.txt").write_text("\n".join("abcdefghi"))
    [printed] = cli(line, status=1).splitlines()
    assert printed.startswith("Error: ")
    assert message in printed


def test_precompile_does_every_set_of_shapes_and_goes_on_after_a_failure(cli):
    line = "precompile absent.tflite net.tflite --shape image=1,32,32,3 --shape image=2x8x8x3 --tune off --json"
    results = cli(line, status=1)
    assert ["error" in result for result in results] == [True, True, False, False]
    assert [result["report"]["hit"] for result in results[2:]] == [True, False]
    assert len(cli("run net.tflite -i photo.png --shape 2,8,8,3 --top 1 --no-compile --json")["top"]) == 2


def test_a_gpum_file_runs_and_is_inspected_without_the_model(cli):
    cli("precompile net.tflite -o net.gpum --tune off")
    expected = litert_logits(127.5, 127.5).argmax()
    os.remove("net.tflite")
    assert cli("run net.gpum -i photo.png --top 1 --cache none.db --json")["top"][0][0]["class"] == expected
    assert "CONV_2D #0" in cli("inspect net.gpum --device nothing")


@needs_nvrtc
def test_precompile_takes_several_targets_and_an_exported_device(cli):
    cli("devices --export here.json")
    assert cli("devices --export") == Path("here.json").read_text()
    results = cli("precompile net.tflite --target sm_75 --target sm_87 --target here.json --json")
    assert [result["report"]["hit"] for result in results] == [False, False, True]
    assert "one device or target" in cli("precompile net.tflite --target sm_75 --target sm_87 -o net.gpum", status=2)
    assert "'sm_7' is neither" in cli("precompile net.tflite --target sm_87 --target sm_7", status=1)
    cli("precompile net.tflite --target sm_87 -o net.gpum")
    assert "__global__" in cli("inspect net.gpum --source")


def test_devices_marks_the_chosen_one(cli):
    [chosen] = [device for device in cli("devices --json") if device["chosen"]]
    assert chosen["identity"]["device_name"] in next(line for line in cli("devices").splitlines() if "*" in line)


def test_inspect_shows_steps_arguments_tensors_and_source(cli):
    facts = cli("inspect net.tflite --json")
    steps, source = facts["signatures"][0]["steps"], cli("inspect net.tflite --source")
    assert steps[0]["ops"] == ["CONV_2D #0"]
    assert all(step["kernel"] in source for step in steps)
    assert facts["memory"]["ports"] >= 4 * (32 * 32 * 3 + 10)
    assert "float32[1, 32, 32, 8] dense buffer" in cli("inspect net.tflite --arguments --tensors")


def test_profile_gives_a_table_json_and_a_trace(cli, tmp_path):
    kernels = cli("profile net.tflite --repeats 2 --trace trace.json --json")["kernels"]
    assert kernels[0]["ops"] == ["CONV_2D #0"]
    assert kernels[0]["gflop_per_s"] * kernels[0]["seconds"] * 1e9 == pytest.approx(2 * 32 * 32 * 8 * 27, rel=0.1)
    first, second, *_ = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert second["ts"] == first["dur"] == kernels[0]["seconds"] * 1e6
    assert "#" * 16 in cli("profile net.tflite --repeats 1 --top 1")


def test_verify_agrees_in_full_precision(cli):
    assert "agrees with LiteRT" in cli("verify net.tflite -i photo.png")


def test_verify_names_the_op_that_overflows_in_half_precision(cli, tmp_path):
    w = ModelWriter()
    x = w.op("ADD", [w.input("x", [4, 8]), w.constant(np.float32(300))], [4, 8])
    squares = w.op("BATCH_MATMUL", [x, x], [4, 4], adjY=True)
    y = w.op("BATCH_MATMUL", [squares, w.constant(np.full((4, 4), 1e-3, np.float32))], [4, 4])
    (tmp_path / "large.tflite").write_bytes(w.finish({"y": y}, key=None))
    assert "The first op to depart is BATCH_MATMUL #1" in cli("verify large.tflite --precision mixed", status=1)


def test_bench_times_a_cold_start_a_hit_and_a_run(cli):
    times = cli("bench net.tflite --seconds 0 --json")
    assert min(times["cold_start"], times["cached_start"], times["latency"]) > 0
    assert times["report"]["hit"]


def test_demo_compiles_once_and_leaves_the_users_cache_alone(cache_path):
    result = CliRunner().invoke(main, ["demo", "--small"], catch_exceptions=False)
    *_, cold, cached, verdict = result.output.splitlines()
    assert " 0 kernels" not in cold
    assert " 0 kernels" in cached
    assert verdict.startswith("The same result")
    assert not cache_path.exists()


def test_every_command_takes_a_range(cli, tmp_path):
    cache, shape = f"--cache {tmp_path / 'ranges.db'}", "--shape 'image=(batch: 1..3, 32, width:16..40@32, 3)'"
    cli(f"precompile net.tflite {cache} {shape} --tune off -o net.gpum --json")
    assert "width:16..40@32" in cli(f"list {cache}")
    assert "[batch, 32, width, 3]" in cli("inspect net.gpum --tensors")
    (top,) = cli("run net.gpum -i photo.png --top 1 --no-compile --json")["top"]
    assert top[0]["class"] == litert_logits(127.5, 127.5).argmax()
    np.save("two.npy", np.zeros((2, 32, 17, 3), np.float32))
    assert cli(f"verify net.tflite -i two.npy {cache} {shape} --json")["agrees"]
    assert cli(f"profile net.tflite {cache} {shape} --repeats 1 --json")["kernels"]
    assert cli(f"bench net.tflite {cache} {shape} --no-compile --seconds 0 --json")["report"]["hit"]
    np.save("wide.npy", np.zeros((1, 32, 41, 3), np.float32))
    assert "width (16 to 40)" in cli("run net.gpum -i wide.npy", 1)
    assert "tokens:1..512" in cli("run net.tflite --shape image=1,1..5,32,3", 2)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_devices_says_why_a_driver_is_missing(cli, tmp_path, form):
    hidden = {"CUDA_VISIBLE_DEVICES": "", **vulkan.only(tmp_path / "none")}
    command = [sys.executable, "-m", "gpucache_tools", "devices", "--device", "vulkan", *form]
    done = subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)
    advice = dict(line.split(": ", 1) for line in (done.stdout + done.stderr).splitlines())
    assert (done.returncode, list(advice), bool(done.stdout)) == (1, ["cuda", "vulkan", "Error"], not form)
    assert "install" in advice["vulkan"]


@needs_nvrtc
def test_explain_inspect_and_pull_take_a_target(cli, tmp_path):
    options = "--target sm_86 --cache builder.db"
    assert cli(f"explain net.tflite {options} --json")["action"] == "compile"
    assert "__global__" in cli(f"inspect net.tflite {options} --source")
    assert cli(f"explain net.tflite {options} --json")["hit"]
    (tmp_path / "remote").mkdir()
    sharing = "--remote remote --allow-unsigned --json"
    cli(f"push --cache builder.db {sharing}")
    assert [len(cli(f"pull --target {name} --cache device.db {sharing}")) for name in ("sm_75", "sm_86")] == [0, 1]


def test_bench_and_profile_time_each_signature_of_a_language_model(cli):
    tables = cli("profile llm.tflite --repeats 1 --cache llm.db")
    assert "Signature prefill_8" in tables and "Signature decode" in tables
    assert gpucache.explain("llm.tflite", carry=True, cache="llm.db").hit
    timed = cli("bench llm.tflite --seconds 0 --no-compile --cache llm.db --json")["signatures"]
    assert {key: round(x["latency"] * x["tokens_per_second"]) for key, x in timed.items()} == {
        "prefill_8": 8,
        "decode": 1,
    }
    profiled = cli("profile llm.tflite --repeats 1 --cache llm.db --signature decode --position 23 --json")
    assert list(profiled["signatures"]) == ["decode"]
    assert "adds 8 tokens to a cache of 24" in cli("profile llm.tflite --cache llm.db --position 17", status=2)


def test_a_language_models_sample_inputs_continue_its_cache(cli):
    with gpucache.load("llm.tflite", carry=True, cache="llm.db") as model:
        step, prefill = (inputs_at(model.signatures[key], None) for key in ("decode", "prefill_8"))
    assert (step["input_pos"].tolist(), prefill["input_pos"].tolist()) == ([12], list(range(8)))
    assert (step["mask"] == 0).ravel().tolist() == [True] * 13 + [False] * 11
    assert (prefill["mask"] == 0).sum(-1).ravel().tolist() == list(range(1, 9))
