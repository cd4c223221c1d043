"""Checks of whole ONNX models on a GPU backend."""

from collections import Counter
from pathlib import Path

import numpy as np

from tests.bench.family_requests import gear_for, reference, request


def copies(gearshift, model, backend):
    report = gearshift.json("model", "inspect", model, "--backend", backend)
    operators = report["graphs"]["dynamic"]["entries"][0]["operators"]
    return {op: operators[op] for op in ("Upload", "Download")}


def assert_matches_the_cpu(gearshift, model, backend, shapes, tolerance):
    """On the fallback and on gears, with no node on the CPU and only the outputs coming down.

    Returns the largest error, as a share of its output's largest element.
    """
    from gearshift import Session

    signature = reference(model)
    report = gearshift.json("model", "inspect", model, "--backend", backend)
    assert report["graphs"]["dynamic"]["cpu_nodes"] == []
    assert copies(gearshift, model, backend)["Download"] == len(signature.get_outputs())

    feeds = [request(signature, np.random.default_rng(0), *shape) for shape in shapes]
    gears = [gear_for(signature, feed) for feed in feeds]
    cpu, dynamic = Session(model), Session(model, backend=backend)
    geared = Session(model, backend=backend, gears=gears, fallback=False)
    errors = []
    for feed in feeds:
        outputs = [session.run(None, feed) for session in (cpu, dynamic, geared, geared)]
        for wanted, *actual in zip(*outputs, strict=True):
            errors += [np.abs(each - wanted).max() / np.abs(wanted).max() for each in actual]
            np.testing.assert_array_equal(actual[1], actual[2])
    assert np.max(errors) < tolerance
    return np.max(errors)


def verify_node_cases(gearshift, cases, backend, known_failures=()):
    """No case may give a wrong value. Counts those that pass, and those that need no CPU for it."""
    flags = ("--backend", backend)
    results = gearshift.json("model", "verify", *cases, *flags, status=None, timeout=3600)["cases"]
    failures = {Path(r["case"]).name: r["reason"] for r in results if r["status"] == "failed"}
    assert failures.keys() <= set(known_failures), failures
    counts = Counter(result["status"] for result in results)
    counts["on_device"] = sum(r["status"] == "passed" and not r["cpu_nodes"] for r in results)
    return counts
