"""Versions side by side, pins, lock files, the stored formats, and Ctrl-C."""

import hashlib
import json
import shutil
import signal
import subprocess
import time

import pytest
from small_plugins import build_plugin, write_pipeline

from tests.abi import baseline

FORMATS = baseline.HERE / "formats"
VERSIONS = ("1.0", "1.4", "2.0", "3.1")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    for version in VERSIONS:
        build_plugin(folder / f"{version}.so", version=version, name="small")
    return folder


@pytest.fixture
def folder(gearshift, built, tmp_path, monkeypatch):
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(tmp_path / "plugins"))
    return shutil.copytree(built, tmp_path / "plugins")


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def version_in(gearshift, pipeline, *flags):
    return gearshift.json("run", pipeline, *flags)["steps"]["it"]["version"]


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [
        ("1", "1.4"),
        ("1.2", "1.4"),
        ("=1.0", "1.0"),
        ("=1", "1.4"),
        (">=1.2,<3", "2.0"),
        ("<=3", "3.1"),
        (">2", "3.1"),
        ("<1.4", "1.0"),
    ],
)
def test_a_range_means_the_same_everywhere(gearshift, folder, tmp_path, versions, chosen):
    pin, pipeline = f"small.version@{versions}", tmp_path / "p.yaml"
    assert gearshift.json("small", f"version@{versions}")["version"] == chosen
    assert gearshift.json("small", "version", "--pin", pin)["version"] == chosen
    assert version_in(gearshift, write_pipeline(pipeline, pin)) == chosen
    write_pipeline(pipeline, "small.version", pins={"small.version": versions})
    assert version_in(gearshift, pipeline) == chosen
    assert version_in(gearshift, pipeline, "--pin", "small.version@2") == "2.0"


def test_two_versions_run_in_one_pipeline(gearshift, folder, tmp_path):
    steps = [{"id": f"v{major}", "uses": f"small.version@{major}"} for major in (1, 3)]
    (tmp_path / "p.yaml").write_text(json.dumps({"version": 1, "steps": steps}))
    assert gearshift.json("run", "p.yaml")["steps"] == {
        "v1": {"version": "1.4"},
        "v3": {"version": "3.1"},
    }


@pytest.mark.parametrize(
    ("step", "pin", "cause"),
    [
        ("version", "small.version@4", "found version"),
        ("version@2", "small.version@1", "change the pin"),
        ("version", "smal.version@1", 'did you mean "small.version"'),
        ("version", "small.version", "FEATURE@RANGE"),
        ("version", "small.version@~1", "~1"),
    ],
)
def test_a_pin_that_cannot_hold_is_refused(gearshift, folder, step, pin, cause):
    assert cause in gearshift.refusal("small", step, "--pin", pin)


def test_explain_gives_each_file_its_reason(gearshift, folder):
    (folder / "junk.so").write_text("junk")
    result = gearshift.json("plugins", "explain", "small.version@<3", "--pin", "small.version@>1.0")
    assert {each["version"]: each["verdict"] for each in result["candidates"]} == {
        "3.1": "not the version asked for",
        "2.0": "chosen",
        "1.4": "shadowed by a higher version",
        "1.0": "not the pinned version",
    }
    assert [each["path"] for each in result["refused"]] == [str(folder / "junk.so")]


@pytest.fixture
def locked(gearshift, folder, tmp_path):
    pipeline = write_pipeline(tmp_path / "p.yaml", "small.version@1")
    gearshift("plugins", "lock", pipeline)
    return pipeline


def test_a_lock_holds_to_the_content(gearshift, folder, locked, tmp_path):
    (entry,) = json.loads((tmp_path / "p.yaml.lock").read_text())["plugins"]
    assert entry["sha256"] == digest(folder / "1.4.so")
    build_plugin(folder / "newer.so", version="1.9", name="small")
    (folder / "1.4.so").rename(folder / "renamed.so")
    assert version_in(gearshift, locked) == "1.4"

    with (folder / "renamed.so").open("ab") as file:
        file.write(b"\0")
    assert "has changed" in gearshift.refusal("run", locked)
    assert f"gearshift plugins lock {locked}" in gearshift.refusal("run", locked)
    gearshift("plugins", "lock", locked)
    assert version_in(gearshift, locked) == "1.9"

    shutil.rmtree(folder)
    assert "(newer.so) is missing" in gearshift.refusal("run", locked)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1,', '"version": 2,', "reads version 1, not 2"),
        ('"sha256": "', '"sha256": "x', "hexadecimal"),
        ("]", "", "line"),
    ],
)
def test_a_bad_lock_is_never_passed_over(gearshift, locked, tmp_path, old, new, cause):
    lock = tmp_path / "p.yaml.lock"
    lock.write_text(lock.read_text().replace(old, new))
    message = gearshift.refusal("run", locked)
    assert str(lock) in message
    assert cause in message


def test_the_quick_start_runs_locked_on_all_its_ranks(gearshift, root, tmp_path):
    pipeline = root / "configs/quickstart.yaml"
    gearshift("plugins", "lock", pipeline, "--output", "my.lock")
    later = build_plugin(
        tmp_path / "later/bad.so", "operators.bad", "1.0", "operators", "crash on load"
    )
    process = gearshift(
        "run", pipeline, "--lock", "my.lock", "--plugin-path", later.parent, "--json"
    )
    assert json.loads(process.stdout)["steps"]["ranks"]["passed"] == 1
    assert "crashed" not in process.stderr


def test_version_1_of_a_pipeline_runs(gearshift, built, tmp_path):
    shutil.copytree(built, tmp_path / "plugins")
    (tmp_path / "load.csv").write_text("4,3,2,1\n")
    steps = gearshift.json("run", shutil.copy(FORMATS / "pipeline_1.yaml", tmp_path))["steps"]
    assert steps["plan"]["imbalance"] == 1
    assert (tmp_path / "plan-${1.4}.json").is_file()


def test_version_1_of_a_lock_holds(gearshift, folder, tmp_path):
    text = (FORMATS / "lock_1.json").read_text().replace("0" * 64, digest(folder / "2.0.so"))
    (tmp_path / "pipeline.yaml.lock").write_text(text, "utf-8-sig", newline="\r\n")
    assert (
        version_in(gearshift, write_pipeline(tmp_path / "pipeline.yaml", "small.version")) == "2.0"
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_step_that_ignores_an_interrupt_is_ended_and_leaves_no_draft(gearshift, tmp_path, stop):
    plugin = build_plugin(tmp_path / "plugins/deaf.so", fault="deaf while writing")
    command = [gearshift.program, "small", "version", "--plugin-path", plugin.parent]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "result.1.tmp").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
        assert "was interrupted" in process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert list(tmp_path.iterdir()) == [plugin.parent]


def test_a_name_that_the_manifest_spells_with_an_escape_is_found(gearshift, tmp_path):
    path = build_plugin(tmp_path / "plugins/odd.so", summary="12345")
    manifest = b'"small.version", "version": "1.0", "interface": "gearshift.step/1"'
    code = path.read_bytes().replace(b', "summary": "12345"', b', "summary": ""')
    path.write_bytes(code.replace(manifest, manifest.replace(b"small", rb"\u0073mall")))
    assert rb"\u0073mall" in path.read_bytes()
    assert gearshift.json("small", "version", "--plugin-path", path.parent) == {"version": "1.0"}
