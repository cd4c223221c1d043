"""A loaded model depends on no file, and a load notices a file that changes under it."""

import json
import os
import resource
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter
from placements import write_mindie
from ranks import data_sets, router_counts, running
from text_models import parse

import gearshift as gs

IDS = {"ids": np.array([3, 900, 41])}


def save(folder, seed, external=False, layers=2, **layout):
    """A table that is read in place, and weights that are packed and copied."""
    g = GraphWriter(seed=seed)
    x = g.Gather(g.random(1000, 256), g.input("ids", ["n"], np.int64))
    for _ in range(layers):
        x = g.Tanh(g.MatMul(x, g.random(256, 256) / np.float32(16)))
        x = g.Mul(x, g.random(256))
    folder.mkdir(parents=True, exist_ok=True)
    path = g.save_model(folder / "model.onnx", [x])
    if external:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", **layout)
    return path


def expected_of(path):
    return ort.InferenceSession(path).run(None, IDS)[0]


def assert_gives(session, expected):
    np.testing.assert_allclose(session.run(None, IDS)[0], expected, atol=1e-4)


def in_a_process(script, *arguments):
    """So that a signal fails one test. Returns what the script printed."""
    folders = [Path(gs.__file__).parents[1], Path(__file__).parent]
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
        stdout=subprocess.PIPE,
        check=True,
        timeout=120,
    ).stdout


WRITE_UNDER_SESSIONS = """
import json, sys
from pathlib import Path
import gearshift, numpy as np
folder = Path(sys.argv[1])
sessions = [
    gearshift.Session(folder / "model.onnx", gears=[{"n": 3}], cache=cache)
    for cache in (None, folder / "cache", folder / "cache")
]
results = []
for content in (lambda path: bytes(path.stat().st_size), lambda path: b""):
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_bytes(content(path))
    for ids in ([3, 900, 41], [3, 900, 41, 7]):
        results += [s.run(None, {"ids": np.array(ids)})[0][:3].tolist() for s in sessions]
print(json.dumps(results))
"""


@pytest.mark.parametrize("external", [False, True], ids=["embedded", "external"])
def test_a_session_outlives_its_files_and_its_cache(tmp_path, external):
    expected = expected_of(save(tmp_path, 1, external))
    results = json.loads(in_a_process(WRITE_UNDER_SESSIONS, tmp_path))
    np.testing.assert_allclose(results, [expected] * 12, atol=1e-4)


def test_files_are_mapped_only_on_request(gearshift, tmp_path):
    path = save(tmp_path, 1, external=True)
    for maps in (False, True):
        session = gs.Session(path, map_weights=maps)
        assert (str(tmp_path / "data") in Path("/proc/self/maps").read_text()) == maps
        assert_gives(session, expected_of(path))
        graphs = gearshift.json("model", "inspect", path, *["--map-weights"] * maps)["graphs"]
        assert (graphs["dynamic"]["weights"]["mapped_bytes"] > 0) == maps


@pytest.mark.parametrize("external", [False, True], ids=["embedded", "external"])
def test_loads_beside_a_writer_never_poison_the_cache(gearshift, tmp_path, external):
    """The writer leaves a mixture between its writes, so only the untouched versions are judged."""
    versions = [save(tmp_path / str(seed), seed, external, layers=8) for seed in (1, 2)]
    name = "data" if external else "model.onnx"
    contents = [(path.parent / name).read_bytes() for path in versions]
    model = shutil.copytree(versions[0].parent, tmp_path / "live") / "model.onnx"
    stop = threading.Event()

    def write():
        with (model.parent / name).open("r+b", buffering=0) as file:
            while not stop.wait(0.003):
                contents.reverse()
                os.pwrite(file.fileno(), contents[0], 0)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        errors = []
        for _ in range(25):
            try:
                gs.Session(model, cache=tmp_path / "cache")
            except gs.Error as error:
                errors.append(str(error))
    finally:
        stop.set()
        writer.join()
    assert errors
    assert all(f"{model.parent / name} changed" in error for error in errors)
    for path in versions:
        assert_gives(gs.Session(path, cache=tmp_path / "cache"), expected_of(path))


def test_a_model_may_have_more_files_than_the_process_may_open(gearshift, tmp_path):
    path = save(tmp_path, 1, external=True, layers=60, all_tensors_to_one_file=False)
    (tmp_path / "request").mkdir()
    np.save(tmp_path / "request/ids.npy", IDS["ids"])
    command = [gearshift.program, "model", "infer", path, "--data", "request", "--output", "out"]
    for _ in ("miss", "hit"):
        subprocess.run(
            [*command, "--cache", "cache", "--threads", "2"],
            cwd=tmp_path,
            check=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
        )
        actual = np.load(tmp_path / "out/request/output_0.npy")
        np.testing.assert_allclose(actual, expected_of(path), atol=1e-3)


def test_experts_move_after_the_file_is_gone(gearshift, tmp_path, tiny_moe):
    load = router_counts(tiny_moe).sum(axis=0)
    write_mindie(tmp_path / "lopsided.json", np.argsort(-load).reshape(len(load), 2, -1))
    case = shutil.copytree(tiny_moe, tmp_path / "case")
    requests = data_sets(case)
    step = ["model", "infer", case / "model.onnx", "--data"]
    alone = gearshift.json(*step, *requests, "--output", "alone")
    step += [*requests * 100, "--output", "out", "--json", "--expert-parallel"]
    step += ["--placement", "lopsided.json", "--rebalance-every", 380]
    with running(gearshift, 2, *step) as (launcher, _):
        (case / "model.onnx").write_bytes(b"")
        output, errors = launcher.communicate(timeout=120)
    assert launcher.returncode == 0, errors
    result = json.loads(output)
    assert result["expert_parallel"]["rebalances"][0]["moved_total"] > 0
    for run, lone in zip(result["runs"][-len(requests) :], alone["runs"], strict=True):
        actual, expected = (Path(each["output"], "output_0.npy") for each in (run, lone))
        assert actual.read_bytes() == expected.read_bytes()


def in_the_hub_cache(hub, source, shared):
    """Links the files as huggingface_hub does. The shared ones end in the cache-wide store."""
    repository = hub / "models--someone--something"
    snapshot = repository / "snapshots" / ("0" * 40) / "onnx"
    for folder in (snapshot, repository / "blobs", hub / "blobs"):
        folder.mkdir(parents=True)
    (hub / "blobs/.huggingface-shared-blobs").write_text("1\n")
    for name, digit in (("model.onnx", "a"), ("data", "b")):
        blob = repository / "blobs" / (digit * 40)
        (snapshot / name).symlink_to(os.path.relpath(blob, snapshot))
        if name in shared:
            (hub / "blobs" / (digit * 2)).mkdir()
            blob.symlink_to(f"../../blobs/{digit * 2}/{digit * 64}")
        shutil.copy(source.parent / name, blob.resolve())
    return snapshot / "model.onnx"


@pytest.mark.parametrize("shared", [(), ("data",), ("model.onnx",), ("model.onnx", "data")])
def test_external_data_loads_from_the_hub_cache(tmp_path, shared):
    source = save(tmp_path / "source", 1, external=True)
    path = in_the_hub_cache(tmp_path / "hub", source, shared)
    assert_gives(gs.Session(path), expected_of(source))


def test_other_ways_out_of_the_hub_cache_are_refused(gearshift, tmp_path):
    source = save(tmp_path / "source", 1, external=True)
    path, other = (in_the_hub_cache(tmp_path / hub, source, ("data",)) for hub in ("hub", "other"))
    stored = (path.parent / "data").resolve()

    def is_refused(model, target):
        (model.parent / "data").unlink(missing_ok=True)
        (model.parent / "data").symlink_to(target)
        return "leaves the model's folder" in gearshift.refusal("model", "inspect", model)

    assert is_refused(path, source.parent / "data")
    assert is_refused(path, shutil.copy(stored, tmp_path / "hub/token"))
    assert is_refused(path, (other.parent / "data").resolve())
    assert is_refused(save(tmp_path / "hub/loose", 1, external=True), stored)
    (tmp_path / "hub/blobs/.huggingface-shared-blobs").unlink()
    assert is_refused(path, stored)


@pytest.mark.parametrize("name", ["model.ort", "renamed.onnx"])
def test_onnx_runtimes_own_format_is_refused_as_such(gearshift, tmp_path, name):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    ort.InferenceSession(model.SerializeToString(), options)
    (tmp_path / "model.ort").rename(tmp_path / name)
    assert "ONNX Runtime's own .ort format" in gearshift.refusal("model", "inspect", name)
