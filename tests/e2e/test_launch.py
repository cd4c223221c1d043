"""distributed launch, and how a step is written inside another."""

import json
import os
import shutil

import pytest
from ranks import launch

PIPELINE = """\
version: 1
vars: {name: results}
steps:
  - id: job
    uses: distributed.launch
    with:
      ranks: 2
      step:
        uses: model.infer@1
        with:
          model: case/model.onnx
          data: [case/test_data_set_0, case/test_data_set_1]
          output: ${vars.name}
          record_load: load.db
          expert_parallel: yes
  - uses: hotspot.show
    with: {input: "${job.store}"}
"""


@pytest.fixture
def pipeline(tmp_path, tiny_moe):
    shutil.copytree(tiny_moe, tmp_path / "conf/case")
    (tmp_path / "conf/p.yaml").write_text(PIPELINE)
    return tmp_path / "conf/p.yaml"


def test_paths_references_and_results_work_as_in_any_step(gearshift, pipeline, tmp_path):
    name = os.fsdecode(b"-a $(b); [c,d] : \xff")
    steps = gearshift.json("run", pipeline, "--set", f"name={name}")["steps"]
    assert (tmp_path / name / "test_data_set_1/output_0.npy").is_file()
    assert steps["job"]["store"] == str(tmp_path / "conf/load.db")
    assert (steps["show"]["rows"], steps["show"]["columns"]) == (4, 16)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("record_load", "record_lod", 'p.yaml:14:11: model.infer has no option "record_lod"'),
        ("parallel: yes", "parallel: maybe", "p.yaml:15:28: "),
        ("model.infer@1", "model.infer@7", "p.yaml:9:15: "),
        ("vars.name", "vars.nmae", 'no variable "nmae"'),
        ("job.store", "job.stroe", 'model.infer has no result "stroe"'),
        ("        uses: model", "        use: model", "p.yaml:9:9: a step inside another has no"),
    ],
)
def test_the_inner_step_is_checked_with_the_pipeline(gearshift, pipeline, right, wrong, message):
    pipeline.write_text(PIPELINE.replace(right, wrong))
    assert message in gearshift.refusal("run", pipeline, "--check")


def test_any_step_runs_with_the_launchers_plugins_and_flags(gearshift, build_folder, tmp_path):
    step = ["hello", "greet", "Ada", "--plugin-path", build_folder / "examples"]
    alone = gearshift.json(*step)
    shown = gearshift(*launch(1, *step, "--json-file", "result.json")).stdout
    assert shown == gearshift(*step).stdout
    assert json.loads((tmp_path / "result.json").read_text()) == alone


def test_more_arguments_than_mpirun_can_pass_on(gearshift, tiny_moe):
    shapes = ["batch=1,sequence=" + "1".zfill(1000)] * 150
    step = ["model", "bench", tiny_moe / "model.onnx", "--runs", 1, "--expert-parallel"]
    assert len(gearshift.json(*launch(2, *step, "--shape", *shapes))["results"]) == len(shapes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (launch(2), "needs STEP"),
        (launch(0, "model", "bench", "m.onnx"), "--ranks"),
        (launch(2, "model"), "expected a step"),
        (launch(2, "model", "bensh", "m.onnx"), "model.bensh"),
        (launch(2, "--", "model", "bench", "m.onnx", "--rnus", 1), "--runs"),
        (launch(2, "model", "infer", "m.onnx", "--output", "o"), "model.infer needs --data"),
        (launch(2, "model", "bench", "m.onnx"), "install Open MPI"),
        (launch(2, "--mpirun", "absent", "model", "bench", "m.onnx"), "absent is not a program"),
    ],
)
def test_refusals_where_there_is_no_mpirun(gearshift, monkeypatch, tmp_path, words, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert message in gearshift.refusal(*words)
