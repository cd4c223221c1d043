"""What the tests of jobs with several ranks share."""

import os
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

# Open MPI's settings for each transport that a job may report. TCP stands in for several machines.
TRANSPORTS = {
    "shared": {"btl": "self,vader", "osc": "sm,pt2pt"},
    "rma": {"btl": "self,tcp", "osc": "pt2pt"},
}


def use_transport(monkeypatch, transport):
    for name, value in TRANSPORTS[transport].items():
        monkeypatch.setenv(f"OMPI_MCA_{name}", value)


def launch(ranks, *step):
    return ["distributed", "launch", "--ranks", ranks, *step]


def mpirun(gearshift, *commands):
    """Starts one rank for each command, as a user would by hand, and returns the finished job."""
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    for command in commands:
        words += ["-np", 1, gearshift.program, *command, ":"]
    interfaces = ("OMPI_MCA_oob_tcp", "OMPI_MCA_btl_tcp", "PMIX_MCA_ptl_base")
    return subprocess.run(
        list(map(str, words[:-1])),
        cwd=gearshift.folder,
        env=os.environ | {f"{name}_if_include": "lo" for name in interfaces},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


@contextmanager
def running(gearshift, ranks, *step):
    """Yields the launcher, once all ranks are ready, and the ranks' process ids."""
    command = [gearshift.program, "--verbose", *map(str, launch(ranks, *step))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=gearshift.folder, **pipes) as launcher:
        try:
            ids, log = {}, ""
            while len(ids) < ranks:
                line = launcher.stderr.readline()
                assert line, f"the job ended before its ranks were ready:\n{log}"
                log += line
                if ready := re.search(r"rank (\d+) is ready: process (\d+)", line):
                    ids[int(ready[1])] = int(ready[2])
            yield launcher, ids
        finally:
            launcher.kill()


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink() == folder:
                found.append(link.parent.name)
    return found


@contextmanager
def leaving_nothing(folder):
    """No process that ran in the folder is left, and no new shared-memory file."""
    before = set(Path("/dev/shm").iterdir())
    yield
    limit = time.monotonic() + 20
    while left := [*processes_in(folder), *set(Path("/dev/shm").iterdir()) - before]:
        assert time.monotonic() < limit, f"the job left {left}"
        time.sleep(0.05)


def data_sets(case):
    return sorted(case.glob("test_data_set_*"))


def read_input(folder, position, name):
    if (folder / f"{name}.npy").exists():
        return np.load(folder / f"{name}.npy")
    return numpy_helper.to_array(onnx.load_tensor(folder / f"input_{position}.pb"))


def router_counts(case):
    """[data set, layer, expert]: the top choices among the logits that ONNX Runtime computes."""
    model = onnx.load(case / "model.onnx")
    routers = {
        node.input[1]: helper.get_node_attr_value(node, "k")
        for node in model.graph.node
        if node.op_type == "MoE"
    }
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, routers))
    session = ort.InferenceSession(model.SerializeToString())

    def count(logits, k):
        return np.bincount(np.argsort(-logits)[:, :k].ravel(), minlength=logits.shape[1])

    counts = []
    for folder in data_sets(case):
        feed = {p.name: read_input(folder, i, p.name) for i, p in enumerate(model.graph.input)}
        counts.append(list(map(count, session.run(list(routers), feed), routers.values())))
    return np.array(counts)
