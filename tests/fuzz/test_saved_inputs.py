"""Each fuzz target's seeds, and the inputs that once were findings, with no fuzzer."""

import subprocess

import pytest
import run as fuzzing


@pytest.mark.parametrize("name", fuzzing.TARGETS)
def test_no_input_is_a_finding(name, tmp_path):
    files = [path for folder in fuzzing.saved_inputs(name, tmp_path) for path in folder.iterdir()]
    assert files
    process = subprocess.run(
        [fuzzing.RELEASE / f"tests/fuzz_{fuzzing.TARGETS[name].program}", *sorted(files)],
        env=fuzzing.environment_for([name], tmp_path),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert process.returncode == 0, process.stderr[-2000:]
