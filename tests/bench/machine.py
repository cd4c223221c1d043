"""What the benchmarks run on."""

import os
import platform
from pathlib import Path

from gearshift import __version__


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()]
    return (
        f"{facts.get('model name', 'Unnamed CPU')} ({', '.join([platform.machine(), *vectors])}), "
        f"{len(os.sched_getaffinity(0))} CPUs, load average {os.getloadavg()[0]:.1f}; "
        f"Gearshift {__version__}, Python {platform.python_version()}"
    )
