"""Fixtures for tests that use the built command as a user would."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from planning import load, planner  # noqa: F401 (fixtures)
from serving import serve  # noqa: F401 (a fixture)

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GEARSHIFT_BUILD", ROOT / "build")).resolve()
sys.path.insert(0, str(BUILD / "python"))  # The target python_package, with GEARSHIFT_PYTHON on.

# PoCL then builds kernels with barriers several times faster, and builds each only once.
os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")

# `./dev sanitize` sets these for Python, which has no sanitizers. Nothing else may inherit them.
FOR_PYTHON_ALONE = [
    f"{name}={os.environ.pop(name)}"
    for name in ("LD_PRELOAD", "LSAN_OPTIONS")
    if name in os.environ
]
NO_RANKS = re.compile("ranks need MPI|no folder of PATH holds mpirun")


def pytest_addoption(parser):
    parser.addoption(
        "--install",
        action="append",
        metavar="SOURCE",
        help="install this wheel or git+file:// address into a new environment, and test it there",
    )
    parser.addoption(
        "--peers",
        type=Path,
        metavar="SITE_PACKAGES",
        help="where --install finds onnx, onnxruntime and torch, to be tested beside them",
    )
    parser.addoption(
        "--families",
        type=Path,
        metavar="FOLDER",
        help="test the exports in this folder, such as full-size ones, in place of the small ones",
    )
    parser.addoption(
        "--all-splits",
        action="store_true",
        help="run the large workloads too on two streams and on two backends",
    )
    parser.addoption(
        "--all-ranks",
        action="store_true",
        help="run every MoE workload with every number of ranks, placement and transport",
    )


@cache
def has_mpi():
    return b"libmpi.so" in (BUILD / "lib/gearshift/distributed.so").read_bytes()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In a build without MPI, a test that is refused its ranks has not failed."""
    report = yield
    if report.failed and NO_RANKS.search(report.longreprtext + report.capstderr) and not has_mpi():
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, "Skipped: this build has no MPI")
    return report


class Command:
    """The gearshift command, run in a folder of the test's own."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def __call__(self, *arguments, status=0, timeout=300):
        """Returns the finished process. Its exit status must be `status`, unless that is None."""
        process = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        assert status in (None, process.returncode), (
            f"exit status {process.returncode}\n{process.stdout[-4000:]}\n{process.stderr[-4000:]}"
        )
        return process

    def json(self, *arguments, **options):
        """Returns the result, which must be all that --json prints on standard output."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments):
        """Returns the message of a command that must be refused as bad usage or bad input."""
        return self(*arguments, status=2).stderr


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    """The folder of third-party data beside the checkout. It holds expert-load/, among others."""
    folder = ROOT.parent / "shared/data"
    if not folder.is_dir():
        pytest.skip(f"the third-party data in {folder} is absent")
    return folder


@pytest.fixture(scope="session")
def build_folder():
    """build/, or the folder that GEARSHIFT_BUILD names."""
    if not (BUILD / "bin/gearshift").is_file():
        pytest.fail(f"{BUILD} holds no bin/gearshift; run ./dev build", pytrace=False)
    return BUILD


@pytest.fixture(scope="session")
def c_flags(build_folder):
    """What a program needs to link with the built library."""
    cache = (build_folder / "CMakeCache.txt").read_text()
    sanitizers = re.findall(r"^GEARSHIFT_SANITIZER:STRING=(.+)", cache, re.MULTILINE)
    return [f"-fsanitize={each}" for each in sanitizers]


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    """A program named python, alone in its folder, that starts as this one was started."""
    path = tmp_path_factory.mktemp("interpreter") / "python"
    command = shlex.join(["env", *FOR_PYTHON_ALONE, sys.executable])
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)
    return path


@pytest.fixture(scope="session")
def on_toy(build_folder):
    """The flags that split a model between the SDK's example backend and the CPU."""
    return ("--plugin-path", build_folder / "examples", "--backend", "toy")


@pytest.fixture(scope="session")
def tiny_moe():
    """The case that ships with the project: 4 MoE layers of 16 experts, and 4 data sets."""
    return ROOT / "configs/tiny-moe"


@pytest.fixture
def gearshift(build_folder, tmp_path, monkeypatch):
    monkeypatch.delenv("GEARSHIFT_PLUGIN_PATH", raising=False)
    return Command(build_folder / "bin/gearshift", tmp_path)


@pytest.fixture
def python(interpreter, tmp_path, monkeypatch):
    """Another interpreter, which can import the built package and the checkout's modules."""
    monkeypatch.setenv("PYTHONPATH", f"{BUILD / 'python'}:{ROOT}")
    return Command(interpreter, tmp_path)


@pytest.fixture(scope="session")
def unbuilt_backends(build_folder):
    """Those that the build left out, for lack of their headers."""
    plugins = build_folder / "lib/gearshift"
    return [name for name in ("cuda", "opencl") if not (plugins / f"{name}.so").exists()]
