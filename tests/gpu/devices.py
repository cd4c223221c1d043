"""Which devices this machine has, for tests that need one."""

from functools import cache

import pytest


@cache
def _survey():
    import gearshift

    return gearshift.run_step("gpu.devices")


def require_device(backend):
    """Skips the test, with the reason, unless the backend has a device that it can use."""
    for entry in _survey()["missing"]:
        if entry["backend"] == backend:
            pytest.skip(f"{backend}: {entry['reason']}")
    if not any(each["backend"] == backend and each["is_default"] for each in _survey()["devices"]):
        pytest.skip(f"{backend} has no device that it can use")
