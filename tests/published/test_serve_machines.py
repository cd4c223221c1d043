"""A server under mpirun on two machines, which are namespaces with a veth pair between them.

It needs root, `ip`, `unshare` and `nsenter`. Nothing in it can reach a real network.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from live_traffic import inference, live, output_bits, steered_feed, write_steered
from serving import Server, wait_until

from tests.e2e.conftest import BUILD, ROOT

HERE, THERE = "10.77.0.1", "10.77.0.2"
PROGRAM = BUILD / "bin/gearshift"


def sh(*words):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def second_machine(folder):
    """Returns the process that holds its namespaces, and what mpirun takes for ssh."""
    script = "hostname there && echo && exec sleep 600"
    command = ["unshare", "--net", "--uts", "--ipc", "sh", "-c", script]
    holder = subprocess.Popen(command, stdout=subprocess.PIPE)
    holder.stdout.readline()
    enter = ["nsenter", "--net", "--uts", "--ipc", "--target", holder.pid]
    sh("ip", "link", "add", "here", "type", "veth", "peer", "name", "there", "netns", holder.pid)
    for before, name, address in (([], "here", HERE), (enter, "there", THERE)):
        sh(*before, "ip", "address", "add", f"{address}/24", "dev", name)
        sh(*before, "ip", "link", "set", name, "up")
        sh(*before, "ip", "link", "set", "lo", "up")
    agent = folder / "agent"
    agent.write_text(f'#!/bin/sh\nshift\nexec {" ".join(map(str, enter))} sh -c "$*"\n')
    agent.chmod(0o755)
    return holder, agent


def serve_across(folder, agent, model):
    command = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--host", f"{HERE},{THERE}"]
    command += ["--mca", "plm_rsh_agent", agent, "--mca", "btl", "self,tcp", PROGRAM, "--verbose"]
    command += ["serve", model, "--threads", 1, "--pid-file", folder / "pid"]
    return Server(command)  # Both would take port 8000, if both listened.


def check_across(folder, agent, holder):
    model, rng = write_steered(folder / "m.onnx"), np.random.default_rng(0)
    with (
        Server([PROGRAM, "serve", model, "--port", 0]) as alone,
        serve_across(folder, agent, model) as server,
    ):

        def has_moved():
            feed = steered_feed(rng, hot=range(4))
            assert output_bits(server, feed) == output_bits(alone, feed)
            return live(server)["experts"]["rebalances"]

        wait_until(has_moved, 300)
        has_moved()
        assert ":1F40 " not in Path(f"/proc/{holder.pid}/net/tcp").read_text(), (
            "only rank 0 listens"
        )
        os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
        assert server.process.wait(120) == 0, server.log()

    with serve_across(folder, agent, model) as server:
        ready = wait_until(lambda: re.search(r"rank 1 is ready: process (\d+)", server.log()))
        os.kill(int(ready[1]), signal.SIGKILL)
        assert server.post("/v2/models/m/infer", *inference(steered_feed(rng))).status >= 500
        assert server.process.wait(120) != 0


def test_ranks_on_two_machines_rebalance_drain_and_fail_together(tmp_path):
    if subprocess.run(["unshare", "--net", "true"]).returncode != 0:
        pytest.skip("this user may not make network namespaces")
    paths = {"PYTHONPATH": f"{ROOT}:{ROOT}/tests/e2e"}
    command = ["unshare", "--net", sys.executable, __file__, tmp_path]
    subprocess.run(command, env=os.environ | paths, check=True, timeout=900)


if __name__ == "__main__":
    there, ssh = second_machine(Path(sys.argv[1]))
    try:
        check_across(Path(sys.argv[1]), ssh, there)
    finally:
        there.kill()
