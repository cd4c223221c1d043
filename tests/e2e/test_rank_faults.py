"""Whatever happens to one rank, the whole job ends, says why, and leaves nothing behind."""

import os
import shutil
import signal

import onnx
import pytest
from placements import contiguous, write_mindie
from ranks import data_sets, launch, leaving_nothing, mpirun, running, use_transport


@pytest.fixture(autouse=True)
def _tidy_job(tmp_path, monkeypatch):
    # mpirun would give the surviving ranks a second or two to end by themselves.
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")
    with leaving_nothing(tmp_path):
        yield


@pytest.fixture
def endless(tiny_moe):
    step = ["model", "bench", tiny_moe / "model.onnx", "--data", *data_sets(tiny_moe)]
    return [*step, "--seconds", 1000, "--expert-parallel"]


def infer(model, requests, *options):
    step = ["model", "infer", model, "--output", "out", "--expert-parallel"]
    return [*step, "--data", *requests, *options]


def message_of_failure(launcher):
    output, errors = launcher.communicate(timeout=30)
    assert (launcher.returncode, output) == (1, "")
    return errors


def test_a_killed_rank(gearshift, endless):
    with running(gearshift, 3, *endless) as (launcher, ranks):
        os.kill(ranks[1], signal.SIGKILL)
        message = message_of_failure(launcher)
    assert "rank 1" in message
    assert "signal 9" in message


@pytest.mark.parametrize(("transport", "stopped"), [("shared", 0), ("rma", 1)])
def test_a_stopped_rank(gearshift, monkeypatch, endless, transport, stopped):
    use_transport(monkeypatch, transport)
    with running(gearshift, 2, *endless, "--deadline", 2) as (launcher, ranks):
        os.kill(ranks[stopped], signal.SIGSTOP)
        message = message_of_failure(launcher)
    assert f"timeout: rank {1 - stopped}" in message
    assert f"rank {stopped}" in message


def test_ctrl_c(gearshift, endless):
    with running(gearshift, 2, *endless) as (launcher, _):
        launcher.send_signal(signal.SIGINT)
        assert "interrupted" in message_of_failure(launcher)


def test_a_killed_launcher_takes_its_ranks_along(gearshift, monkeypatch, endless):
    monkeypatch.setenv("TMPDIR", str(gearshift.folder))
    with running(gearshift, 2, *endless) as (launcher, _):
        launcher.kill()
        assert launcher.wait() == -signal.SIGKILL


def test_a_rank_with_a_bad_request(gearshift, tiny_moe, tmp_path):
    good = data_sets(tiny_moe)[0]
    shutil.copytree(good, tmp_path / "bad")
    (tmp_path / "bad/input_ids.npy").write_text("no tensor")
    step = infer(tiny_moe / "model.onnx", [good, "bad", good], "--record-load", "load.db")
    message = gearshift(*launch(2, *step), status=2, timeout=30).stderr
    assert message.startswith(f"error: rank 1: {tmp_path}/bad/input_ids.npy")
    assert not (tmp_path / "load.db").exists()


@pytest.mark.parametrize("shape", [(3, 16, 2, 8), (4, 12, 2, 6)], ids=["layers", "experts"])
def test_a_placement_that_does_not_fit(gearshift, tiny_moe, tmp_path, shape):
    write_mindie(tmp_path / "other.json", contiguous(*shape))
    step = infer(tiny_moe / "model.onnx", data_sets(tiny_moe), "--placement", "other.json")
    assert gearshift.refusal(*launch(2, *step)).count("other.json") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("subject", ["model", "placement"])
def test_ranks_that_disagree(gearshift, tiny_moe, tmp_path, subject):
    model, requests = tiny_moe / "model.onnx", data_sets(tiny_moe)
    if subject == "model":
        changed = onnx.load(model)
        weight = max(changed.graph.initializer, key=lambda tensor: len(tensor.raw_data))
        weight.raw_data = weight.raw_data[:-4] + bytes(4)
        onnx.save(changed, tmp_path / "changed.onnx")
        other = infer("changed.onnx", requests)
    else:
        write_mindie(tmp_path / "swapped.json", contiguous(4, 16, 2, 8)[:, ::-1])
        other = infer(model, requests, "--placement", "swapped.json")
    job = mpirun(gearshift, infer(model, requests), other)
    assert job.returncode != 0
    assert f"the {subject}" in job.stderr
    assert not (tmp_path / "out").exists()
