"""The archive of `./dev gpu-check`, unpacked where neither the checkout nor the build is seen."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu.devices import require_device

ROOT = Path(__file__).resolve().parents[2]
HIDDEN = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs none "$0" && "$@"',
    ROOT,
]


def test_the_archive_passes_by_itself_and_fails_on_a_wrong_output(tmp_path):
    require_device("opencl")
    if subprocess.run([*HIDDEN, "true"]).returncode != 0:
        pytest.skip("the checkout cannot be hidden without a mount namespace")
    archive = tmp_path / "check.tar.xz"
    paths = {"PYTHONPATH": f"{ROOT}:{ROOT}/tests/e2e"}
    subprocess.run(
        [sys.executable, "-m", "tests.gpu.archive", archive], env=os.environ | paths, check=True
    )
    assert archive.stat().st_size < 60e6
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)

    def check(*words):
        script = ["gearshift-gpu-check/check", "--backend", "opencl", "--seconds", "3600"]
        return subprocess.run(
            [*HIDDEN, *script, *words], cwd=tmp_path, capture_output=True, text=True
        )

    passed = check()
    assert passed.returncode == 0, passed.stdout + passed.stderr

    wanted = tmp_path / "gearshift-gpu-check/models/vit-dynamo/test_data_set_0/output_0.pb"
    wanted.write_bytes(wanted.read_bytes()[:-1] + b"\x7e")
    failed = check("models", "--only", "vit")
    assert (failed.returncode, "FAILED models-vit-dynamo" in failed.stdout) == (1, True)
