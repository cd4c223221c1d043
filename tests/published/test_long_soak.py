"""10,000 requests, with hang-ups, malformed bodies and bursts, leave the server as it was.

.venv/bin/python -m pytest tests/published/test_long_soak.py -rP
"""

import re
import time
from pathlib import Path

from serving import Server
from soak import ROUND, Soak

from tests.e2e.conftest import BUILD, ROOT, Command


def resident_after_a_thousand(soak, server):
    soak.run(server, rounds=1000 // ROUND)
    time.sleep(2)  # An idle server trims its heap.
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) << 10


def test_nothing_is_lost_and_memory_stays_level(tmp_path):
    gearshift = Command(BUILD / "bin/gearshift", tmp_path)
    soak = Soak(gearshift, ROOT)
    with Server([gearshift.program, "serve", "--port", 0, *soak.arguments]) as server:
        resident = [resident_after_a_thousand(soak, server) for _ in range(10)]
    print(dict(soak.outcomes), "MiB after each 1,000:", [round(n / 2**20, 1) for n in resident])
    assert soak.outcomes.total() == 10_000
    assert soak.outcomes["right"] > 5000
    assert abs(resident[-1] / resident[0] - 1) <= 0.05
