"""Negotiation with a backend whose answers the test sets, and what follows for a profile."""

import json
import shutil

import numpy as np
import pytest
from conftest import Command
from graph_writer import GraphWriter
from small_models import write_tensors
from traces import Trace

X = np.arange(1000, dtype=np.float32)
DELAY_MS = 5


def record(name="ATTR", flag="1", version="1", component="all", release="all", info="a note"):
    return "|".join([name, flag, version, component, release, info])


def both(**fields):
    return [record("ATTR", **fields), record("MemoryAccess", **fields)]


class Probe:
    """Commands with backend.probe; tests/plugins/feature/probe.cpp describes its settings."""

    def __init__(self, gearshift, build_folder, monkeypatch):
        self.gearshift = gearshift
        self.flags = ("--plugin-path", build_folder / "tests/probe", "--backend", "probe", "--json")
        self.monkeypatch = monkeypatch
        g = GraphWriter()
        doubled = g.Add(g.input("x", ["n"]), "x")
        y = g.Scale(doubled, domain="org.example", factor=0.5, delay_ms=DELAY_MS)
        g.save_model(gearshift.folder / "model.onnx", [y])
        write_tensors(gearshift.folder / "request", {"x.npy": X})

    def answers(self, records, **settings):
        for name, value in ({"records": "\n".join(records)} | settings).items():
            self.monkeypatch.setenv(f"PROBE_{name.upper()}", str(value))
        return self

    def report(self):
        """The features by name, and the lines that were logged."""
        process = self.gearshift("feature", "report", *self.flags)
        [backend] = json.loads(process.stdout)["backends"]
        return {one["name"]: one for one in backend["features"]}, process.stderr.splitlines()

    def profile(self, *flags):
        """The trace of a run whose output was right, and what was logged of features."""
        step = ("model", "infer", "model.onnx", "--data", "request", "--output", "out")
        process = self.gearshift(*step, "--profile", "trace.json", *self.flags, *flags)
        np.testing.assert_array_equal(
            np.load(self.gearshift.folder / "out/request/output_0.npy"), X
        )
        logged = [line for line in process.stderr.splitlines() if "run on the CPU" not in line]
        return Trace(self.gearshift.folder / "trace.json"), logged


@pytest.fixture
def probe(gearshift, build_folder, monkeypatch):
    return Probe(gearshift, build_folder, monkeypatch)


def details_of(trace, op):
    [event] = trace.named(op)
    return event["args"].keys() & {"attributes", "memory"}


YES = ("same version", "newer and compatible")


# Each row: the records, other settings, the reason, and the levels of what is logged.
@pytest.mark.parametrize(
    ("records", "settings", "reason", "levels"),
    [
        (both(version="1", flag="1"), {}, "same version", []),
        (both(version="01", flag="0"), {}, "same version", []),
        (both(version="2", flag="1"), {}, "newer and compatible", []),
        (both(version="2", flag="0"), {}, "newer and incompatible", []),
        (both(version="2", flag="01"), {}, "newer and incompatible", []),
        (both(version="0", flag="1"), {}, "provider too old", []),
        (both(version="0", flag="0"), {}, "provider too old", []),
        (both(), {"bytes": 300}, "same version", []),
        (both(component="gearshift"), {}, "same version", []),
        (both(version="0") + both() + both(version="x"), {}, "same version", ["error"] * 2),
        ([], {"query": "null", "bytes": 0}, "not offered", []),
        (both(component="PTA"), {}, "not offered", []),
        (both(release="0.0"), {}, "not offered", []),
        ([record("attr")], {}, "not offered", ["warning"]),
        ([record("A" * 64)], {}, "not offered", ["error"]),
        (both(version="1.0"), {}, "malformed", ["error"] * 2),
        (both(version="-1"), {}, "malformed", ["error"] * 2),
        (both(version="1" * 16), {}, "malformed", ["error"] * 2),
        (both(info=""), {}, "malformed", ["error"] * 2),
        (both(info="x" * 128, component="PTA"), {}, "malformed", ["error"] * 2),
        (both(), {"query": "missing"}, "query unsupported", ["warning"]),
        (both(), {"query": "unsupported"}, "query unsupported", ["warning"]),
        (both(), {"query": "failed"}, "query failed", ["error"]),
        (both(), {"query": "null"}, "query failed", ["error"]),
        (both(), {"bytes": 255}, "query failed", ["error"]),
        (both() * 512, {}, "same version", []),
        ([*both() * 512, record()], {}, "query failed", ["error"]),
    ],
)
def test_a_profile_has_exactly_what_was_agreed(probe, records, settings, reason, levels):
    trace, log = probe.answers(records, **settings).profile()
    assert details_of(trace, "Scale") == ({"attributes", "memory"} if reason in YES else set())
    assert details_of(trace, "Add") == {"attributes", "memory"}
    assert len(log) == len(levels)
    assert all(level in line for level, line in zip(levels, log, strict=True))

    features, _ = probe.report()
    for name in ("ATTR", "MemoryAccess"):
        assert (features[name]["reason"], features[name]["supported"]) == (reason, reason in YES)
    assert {"backend": "probe", "features": list(features.values())} in trace.ranks[0]["features"]


@pytest.mark.parametrize(
    ("ours", "theirs", "flag", "reason"),
    [
        (2, 1, "1", "provider too old"),
        (9, 10, "1", "newer and compatible"),
        (10, 9, "1", "provider too old"),
        (10, 10, "0", "same version"),
    ],
)
def test_a_registered_name_has_its_own_version(probe, ours, theirs, flag, reason):
    features, log = probe.answers([record("Extra", flag, str(theirs))], version=ours).report()
    assert log == []
    assert features["Extra"] == {
        "name": "Extra",
        "version": ours,
        "provider_version": theirs,
        "supported": reason in YES,
        "reason": reason,
        "info": "a note",
    }


def test_no_plugin_can_replace_a_known_name(probe):
    features, [warning] = probe.answers(both(), name="ATTR", version=7).report()
    assert (features["ATTR"]["version"], features["ATTR"]["supported"]) == (1, True)
    assert "the name 'ATTR' is taken" in warning


def test_an_unknown_feature_warns_with_its_note(probe):
    features, [warning] = probe.answers([record("Future", info="Get 2.0"), *both()]).report()
    assert "'Future': Get 2.0" in warning
    assert (features["Future"]["reason"], features["Future"]["version"]) == (
        "unknown feature",
        None,
    )
    assert features["ATTR"]["supported"]


def test_a_record_may_address_one_release(probe, gearshift):
    release = gearshift("--version").stdout.split()[-1]
    features, _ = probe.answers(both(component="gearshift", release=release)).report()
    assert features["ATTR"]["supported"]


@pytest.mark.parametrize(
    ("offered", "granted", "refused"),
    [("ATTR", "attributes", "MemoryAccess"), ("MemoryAccess", "memory", "ATTR")],
)
def test_a_refusal_warns_once_and_only_if_asked(probe, offered, granted, refused):
    probe.answers([record(offered), record(refused, "0", "2", info="Update it")])
    assert probe.profile()[1] == []
    asked = ("--profile-attributes", "on", "--profile-memory", "on", "--gear", "n=1000")
    trace, [warning] = probe.profile(*asked)
    assert details_of(trace, "Scale") == {granted}
    assert f"backend probe: {refused}: newer and incompatible. It says: Update it" in warning


@pytest.mark.parametrize(("off", "left"), [("attributes", "memory"), ("memory", "attributes")])
def test_each_detail_can_be_switched_off(probe, off, left):
    trace, log = probe.answers(both()).profile(f"--profile-{off}", "off")
    assert (details_of(trace, "Scale"), details_of(trace, "Add"), log) == ({left}, {left}, [])


def test_an_asynchronous_kernel_is_timed_in_its_stream(probe):
    trace, _ = probe.answers(both()).profile()
    upload, scale, download = (event for event in trace.events if "probe" in event["track"])
    assert scale["args"]["attributes"] == {"delay_ms": DELAY_MS, "factor": 0.5}
    # The kernel sleeps there, and its launch returns at once.
    assert scale["dur"] >= DELAY_MS * 1000
    assert upload["end"] <= scale["ts"] < scale["end"] <= download["ts"]
    assert trace.run_of(download) is trace.run_of(*trace.named("Add"))


def test_the_report_covers_every_backend(gearshift):
    rows = [line.split() for line in gearshift("feature", "report").stdout.splitlines()]
    assert ["cpu", "MemoryAccess", "1", "1", "yes", "same", "version"] in [row[:7] for row in rows]
    assert "backend.absent" in gearshift.refusal("feature", "report", "--backend", "absent")


def test_models_run_without_the_plugin(probe, build_folder, tmp_path):
    copy = tmp_path / "installed"
    for folder in ("bin", "lib"):
        shutil.copytree(
            build_folder / folder, copy / folder, ignore=shutil.ignore_patterns("feature.so")
        )
    probe.gearshift = Command(copy / "bin/gearshift", tmp_path)
    trace, log = probe.answers(both()).profile()
    assert (details_of(trace, "Scale"), details_of(trace, "Add"), log) == (set(), set(), [])
    _, log = probe.profile("--profile-memory", "on")
    assert ["the feature plugin is missing" in line for line in log] == [True, True]
