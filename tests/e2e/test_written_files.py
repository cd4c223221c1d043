"""Whatever a command writes, it destroys nothing else and exposes nothing."""

import csv
import json
import os
import shutil
import stat
import subprocess
import threading

import numpy as np
import pytest
from small_models import write_case, write_model, write_tensors
from small_plugins import build_plugin

INFER = "model infer case/model.onnx --data case/test_data_set_0 --output out"
PLAN = "hotspot plan load.csv --ranks 2 --slots 2 --effort quick"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def files(gearshift, tmp_path):
    """A case, a load as a CSV and as a store, a stranger's step and a pipeline."""
    write_case(tmp_path / "case", [([1, 2], [-1, -2])])
    (tmp_path / "case/notes.txt").write_text("mine")
    (tmp_path / "load.csv").write_text("9,1,2,3\n1,2,3,9\n")
    gearshift("hotspot", "import", "load.csv", "--store", "load.db")
    (tmp_path / "link.csv").symlink_to("load.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "load.csv")
    (tmp_path / "future.json").symlink_to("plan.json")
    options = [
        {"name": "source", "type": "path"},
        {"name": "output", "type": "path"},
        {"name": "target", "type": "path", "access": "write"},
    ]
    step = {"name": "small.version", "version": "1.0", "interface": "gearshift.step/1"}
    build_plugin(tmp_path / "plugins/small.so", features=[{**step, "options": options}])
    plan = {"input": "load.csv", "ranks": 2, "slots": 2, "output": "${vars.plan}"}
    steps = [
        {"uses": "hotspot.plan", "with": plan},
        {"uses": "hotspot.report", "with": {"input": "load.db", "output": "${plan.output}.html"}},
    ]
    pipeline = {"version": 1, "vars": {"plan": "plan.json"}, "steps": steps}
    (tmp_path / "p.yaml").write_text(json.dumps(pipeline))
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{INFER} --json-file case/model.onnx", "an input, the file of MODEL"),
        (f"{INFER} --json-file load.db", "--json-file writes text"),
        (f"{INFER} --json-file case/test_data_set_0/output_0.pb", "would change the input"),
        (f"{INFER} --profile load.db", "--profile writes text"),
        (f"{INFER} --profile new.db --record-load new.db", "would replace an output"),
        (f"{INFER} --record-shapes s.csv --json-file s.csv", "the file of --record-shapes"),
        (f"distributed launch --ranks 1 {INFER} --json-file case/model.onnx", "file of MODEL"),
        ("model verify case --json-file case/notes.txt", "would change the input"),
        ("plugins list --json-file case/model.onnx", "writes text"),
        (f"{PLAN} --output load.db", "--output writes text"),
        (f"{PLAN} --output link.csv", "would replace an input"),
        (f"{PLAN} --output plan.json --json-file ./plan.json", "the file of --output"),
        (f"{PLAN} --output plan.json --json-file future.json", "the file of --output"),
        ("hotspot report load.csv --output case/model.onnx", "writes text"),
        ("run p.yaml --json-file p.yaml", "the file of PIPELINE"),
        ("run p.yaml --json-file load.csv", "would replace an input"),
        ("run p.yaml --set plan=p.yaml", "the file of PIPELINE"),
        ("plugins lock p.yaml --json-file p.yaml.lock", "the file of --output"),
        ("small version --source load.csv --json-file hard.csv", "the file of --source"),
        ("small version --source load.csv --output link.csv", "the file of --source"),
        ("small version --source case --target case/notes.txt", "would change the input"),
        ("small version --source case/notes.txt --target case", "holds the input"),
    ],
)
def test_a_path_that_would_destroy_a_file_is_refused(gearshift, files, command, message):
    before = contents(files)
    assert message in gearshift.refusal("--plugin-path", "plugins", *command.split())
    assert contents(files) == before


def test_a_path_from_a_result_is_guarded_when_it_arrives(gearshift, files):
    refusal = gearshift.refusal("run", "p.yaml", "--json-file", "plan.json.html")
    assert "the file of --output" in refusal
    assert not (files / "plan.json.html").exists()


def test_programs_get_the_same_guard(python, files):
    call = (
        "gearshift.run_step('hotspot.plan', input='load.csv', ranks=2, slots=2, output='load.db')"
    )
    assert "writes text" in python("-c", f"import gearshift; {call}", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "model verify case --json-file case/result.json --profile case/profile.json",
        f"{INFER} --cache out --json-file out/result.json --record-shapes out/shapes.csv",
        f"{PLAN} --output /dev/stdout --json-file /dev/stdout",
        "run p.yaml --json-file result.json",
        "plugins lock p.yaml",
    ],
)
def test_a_command_renews_its_own_outputs(gearshift, files, command):
    for _ in range(2):
        gearshift(*command.split())


def test_a_plan_may_replace_the_one_it_starts_from(gearshift, files):
    gearshift(*PLAN.split(), "--output", "plan.json")
    gearshift(*PLAN.split(), "--output", "plan.json", "--from", "plan.json")


@pytest.mark.parametrize("data", ["case", "copy"])
def test_infer_leaves_expected_outputs_alone(gearshift, tmp_path, data):
    write_model(tmp_path / "case/model.onnx", "Neg", {"x": [2]})
    wrong = {"x.npy": np.float32([1, 2]), "output_0.npy": np.float32([7, 7])}
    write_tensors(tmp_path / "case/test_data_set_0", wrong)
    shutil.copytree(tmp_path / "case", tmp_path / "copy")
    infer = ("model", "infer", "case/model.onnx", "--data", f"{data}/test_data_set_0")
    assert "would write into a request" in gearshift.refusal(*infer, "--output", "case")
    gearshift("model", "verify", "case", status=1)


def test_a_reused_output_keeps_nothing_of_another_model(gearshift, files):
    results = write_tensors(
        files / "out/test_data_set_0", {f"output_{i}.npy": np.zeros(1) for i in range(12)}
    )
    (results / "notes.txt").write_text("mine")
    gearshift(*INFER.split())
    assert sorted(path.name for path in results.iterdir()) == ["notes.txt", "output_0.npy"]
    assert np.load(results / "output_0.npy").tolist() == [-1, -2]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_mode_and_its_links(gearshift, tmp_path, mode):
    target = tmp_path / "kept/result.json"
    target.parent.mkdir()
    target.write_text("old")
    target.chmod(mode)
    (tmp_path / "link.json").symlink_to("kept/result.json")
    gearshift("plugins", "list", "--json-file", "link.json")
    assert (tmp_path / "link.json").is_symlink()
    assert "plugins" in json.loads(target.read_text())
    assert stat.S_IMODE(target.stat().st_mode) == mode


def test_a_pipe_is_written_into(gearshift, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)
    reader.start()
    gearshift("plugins", "list", "--json-file", pipe)
    assert pipe.is_fifo()
    reader.join(10)
    assert "plugins" in json.loads(heard[0])


def test_a_device_is_written_into(gearshift, tmp_path):
    device = tmp_path / "null"
    try:
        os.mknod(device, stat.S_IFCHR | 0o666, os.makedev(1, 3))
        device.write_text("")
    except PermissionError:
        pytest.skip("devices cannot be made here")
    gearshift("plugins", "list", "--json-file", device)
    assert device.is_char_device()


def test_a_redirected_standard_output_is_added_to(gearshift, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        command = [gearshift.program, "plugins", "list", "--json-file", "/dev/fd/1"]
        subprocess.run(command, stdout=stream, check=True)
    assert log.read_text().startswith("earlier\n")
    assert '"plugins": [' in log.read_text()


@pytest.mark.parametrize("name", ['a"b', "a,b", '"a";b', "# a", "a\nb", " a", "=1+1", "a\x1b[2J"])
def test_a_shape_record_holds_any_name(gearshift, tmp_path, name):
    model = write_model(tmp_path / "model.onnx", "Neg", {name: [None]})
    write_tensors(tmp_path / "data", {"input_0.npy": np.zeros(3, np.float32)})
    for _ in range(2):
        gearshift(*f"model infer {model} --data data --output out --record-shapes s.csv".split())
    with (tmp_path / "s.csv").open(newline="") as file:
        _, header, row = csv.reader(file)
    assert row == ["3", "2", "0"]
    assert header[0].endswith("[0]")
    assert not header[0].startswith("=")
    if '"' in name or "," in name:
        assert header[0] == f"{name}[0]"


@pytest.mark.parametrize("code", ["\x1b[2J", "\x9b2J", "\r", "\x07"])
def test_no_control_character_of_a_name_reaches_the_terminal(gearshift, tmp_path, code):
    name = f"x{code}y"
    write_model(tmp_path / "model.onnx", "Neg", {name: [f"n{code}"]})
    write_model(tmp_path / "unknown.onnx", name, {"x": [1]})
    for arguments in (["model.onnx"], ["unknown.onnx"], ["model.onnx", "--json"]):
        command = [gearshift.program, "model", "inspect", *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True)
        shown = (process.stdout + process.stderr).decode()
        assert code[0] not in shown
        assert "x?" in shown or json.loads(shown)["inputs"][0]["name"] == name
