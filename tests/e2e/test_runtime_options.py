"""Runtime options have one schema, which the command, pipelines, C and Python all answer to."""

import json
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import Command
from graph_writer import GraphWriter
from small_models import write_model, write_tensors

import gearshift as gs
from tests.abi import baseline

OLD_PIPELINE = baseline.HERE / "formats/pipeline_1_retired_options.yaml"


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "add.onnx", "Add", {"a": ["n", 3], "b": ["n", 3]})


@pytest.fixture(scope="module")
def built(build_folder, c_flags, tmp_path_factory):
    program, library = tmp_path_factory.mktemp("options") / "program", build_folder / "lib"
    source = Path(__file__).with_name("options_program.c")
    links = ["-L", library, "-lgearshift", f"-Wl,-rpath,{library}"]
    subprocess.run(
        ["cc", *c_flags, "-I", baseline.INCLUDE, source, "-o", program, *links], check=True
    )
    return program


@pytest.fixture
def program(built, tmp_path, build_folder, monkeypatch):
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(build_folder / "examples"))
    return Command(built, tmp_path)


def write_pipeline(folder, step, **options):
    text = f"version: 1\nsteps:\n  - uses: {step}\n    with: {json.dumps(options)}\n"
    (folder / "pipeline.yaml").write_text(text)
    return "pipeline.yaml"


@pytest.fixture(params=["command", "yaml", "c", "python", "python_step"])
def refusal(request, gearshift, program, model, tmp_path):
    """Gives a graph one option through one entrance, and returns why it was refused."""

    def refuse(name, value):
        setting = f"{name}={value}"
        if request.param == "command":
            return gearshift.refusal("model", "inspect", model, "--option", setting)
        if request.param == "yaml":
            file = write_pipeline(tmp_path, "model.inspect", model=str(model), option=[setting])
            message = gearshift.refusal("run", file, "--check")
            assert "pipeline.yaml:4:" in message
            return message
        if request.param == "c":
            return program.refusal("graph", model, setting)
        load = {
            "python": lambda: gs.Session(model, options={name: value}),
            "python_step": lambda: gs.run_step("model.inspect", model=model, option=[setting]),
        }[request.param]
        with pytest.raises(gs.InvalidArgumentError) as raised:
            load()
        return str(raised.value)

    return refuse


def test_a_misspelt_name_is_refused_with_the_nearest(refusal):
    for typed, meant in {
        "gear": "gears",
        "ge.dynamicDim": "ge.dynamicDims",
        "thraeds": "threads",
        "kv_cache_inplace": "kv_cache_in_place",
        "cpu.instructions_set": "cpu.instruction_set",
        "toy.stream": "toy.streams",
    }.items():
        assert f'no option "{typed}"; did you mean "{meant}"?' in refusal(typed, 1)


def test_a_bad_value_is_refused(refusal):
    for name, value, cause in [
        ("threads", 0, "must be from 1 to 1024, not 0"),
        ("streams", 1.5, 'expected a whole number, not "1.5"'),
        ("input_format", "NHCW", '"NHCW" is not a choice; did you mean'),
        ("ge.compileHybridMode", 2, 'expected true or false, not "2"'),
        ("memory_limit_bytes", "1 parsec", "expected an amount of memory"),
        ("toy.streams", 10, "must be from 1 to 9, not 10"),
    ]:
        assert f'option "{name}": {cause}' in refusal(name, value)
    assert "only for the call create" in refusal("workers", 2)


def test_a_retired_setting_names_the_way_that_remains(gearshift, program, model):
    for setting, way in {
        "input_shape_range=[1,3],[1,3]": "ge.inputShape",
        "ge.dynamicNodeType=1": "leave it out",
        "enable_single_stream=1": "set streams to 1",
    }.items():
        assert way in gearshift.refusal("model", "inspect", model, "--option", setting)
        assert way in program.refusal("graph", model, setting)
    advice = "has been removed; give the same value to --input-shape"
    assert advice in gearshift.refusal("model", "inspect", model, "--input-shape-range", "[1,3]")
    with pytest.raises(gs.InvalidArgumentError, match=advice):
        gs.run_step("model.inspect", model=model, input_shape_range="[1,3]")


def test_a_stored_pipeline_keeps_the_meaning_of_retired_options(gearshift, model, tmp_path):
    def write_request(rows):
        ones = np.ones((rows, 3), np.float32)
        write_tensors(tmp_path / "two", {"a.npy": ones, "b.npy": ones})

    g = GraphWriter()
    x = g.input("x", [64, 256])
    branches = [g.Tanh(g.MatMul(x, g.random(256, 256))) for _ in range(2)]
    case = g.save_case(tmp_path / "case", [g.Add(*branches)], [{"x": g.random(64, 256)}])
    shutil.copy(case / "model.onnx", tmp_path / "branches.onnx")
    pipeline = shutil.copy(OLD_PIPELINE, tmp_path)

    write_request(2)
    steps = gearshift.json("run", pipeline)["steps"]
    for name in ("flag", "option"):
        assert np.load(tmp_path / name / "two/output_0.npy").tolist() == [[2, 2, 2]] * 2
    for name, streams in (("one_stream", 1), ("two_streams", 2)):
        assert steps[name]["graphs"]["dynamic"]["entries"][0]["streams"] == streams

    write_request(3)  # Beyond the ranges.
    assert "step flag" in gearshift.refusal("run", pipeline)
    assert "step option" in gearshift.refusal("run", pipeline, "--set", "ranges=[3,3],[3,3]")


def test_gears_have_the_fallback_in_c_too(program, model):
    assert program("graph", model, "gears=n=1").stdout == "gears 1, dynamic 1\n"
    for no in ("0", "false", " off "):
        done = program("graph", model, "gears=n=1", f"ge.compileHybridMode={no}")
        assert done.stdout == "gears 1, dynamic 0\n"


def test_the_other_owners_check_theirs(gearshift, program, model, tmp_path):
    assert 'did you mean "workers"' in program.refusal("manager", model, "worker=2")
    assert 'no option "threads"' in program.refusal("manager", model, "threads=2")
    assert 'did you mean "max_events"' in program.refusal("profile", "p.json", "max_event=2")
    assert '"of" is not a choice' in program.refusal("profile", "p.json", "memory=of")
    assert 'did you mean "deadline"' in program.refusal("ranks", "", "dedline=2")
    assert "from 4096 to" in program.refusal("ranks", "", "window_bytes=1")

    # Before any rank starts.
    inner = ("model", "bench", model, "--expert-parallel", "--rank-option", "transprot=rma")
    launch = ("distributed", "launch", "--ranks", 2, "--mpirun", "absent", *inner)
    assert 'did you mean "transport"' in gearshift.refusal(*launch)
    file = write_pipeline(tmp_path, "model.bench", model=str(model), threads=0, profile_events=0)
    mistakes = gearshift.refusal("run", file, "--check")
    assert 'option "threads": must be from 1' in mistakes
    assert 'option "profile_events": must be from 1' in mistakes


def test_every_entrance_fills_the_same_cache(gearshift, program, model, tmp_path):
    """Since they all end up with the same options, which are part of its key."""
    folder = tmp_path / "new/cache"
    program("graph", model, f"ge.graph_compiler_cache_dir={folder}")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    bench = ("model", "bench", model, "--shape", "n=1", "--runs", 1, "--cache", folder)
    assert gearshift.json(*bench, "--streams", 2)["cache"] == "miss"
    assert gs.Session(model, cache=folder, streams=2).statistics().cache == "hit"
    assert len(list(folder.glob("*.signature-*"))) == 2
    assert gs.Session(model, cache=folder).statistics().cache == "miss"
    assert len(list(folder.glob("*.signature-*"))) == 2  # It took the one that C had stored.


def test_the_schemas_are_printed_whole(gearshift):
    features = {each["name"]: each for each in gearshift.json("plugins", "options")["features"]}
    options = {
        (name, option["name"]): option for name in features for option in features[name]["options"]
    }
    assert [key for key, option in options.items() if not option["help"]] == []
    assert not features["lowering.compiler"]["is_step"]
    assert options["hybrid.manager", "ge.compileHybridMode"]["default"] is True

    flag, declared = options["model.infer", "streams"], options["lowering.compiler", "streams"]
    assert flag.pop("flag") == "--streams"
    assert flag.pop("sets") == {"feature": "hybrid.manager", "option": "streams"}
    assert flag == declared
    assert (declared["default"], declared["minimum"], declared["maximum"]) == (1, 1, 64)
    assert declared["help"] in gearshift("model", "infer", "--help").stdout

    one = gearshift("plugins", "options", "profile.profiler").stdout
    assert "max_events" in one
    assert "threads" not in one
