"""A broken plugin is named, with the next step, and spoils only what needs it."""

import pytest
from small_plugins import build_plugin, write_pipeline


@pytest.fixture
def folder(gearshift, tmp_path, monkeypatch):
    """On the search path, with one sound plugin."""
    build_plugin(tmp_path / "plugins/sound.so", "sound.version")
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(tmp_path / "plugins"))
    return tmp_path / "plugins"


def assert_the_rest_works(gearshift):
    assert "sound" in [each["name"] for each in gearshift.json("plugins", "list")["plugins"]]
    pipeline = write_pipeline(gearshift.folder / "sound.yaml", "sound.version")
    assert gearshift.json("run", pipeline)["steps"]["it"] == {"version": "1.0"}


def complaint(gearshift):
    process = gearshift("small", "version", status=None)
    assert process.returncode in (1, 2)
    return process.stderr


@pytest.mark.parametrize(
    ("fault", "cause", "advice"),
    [
        ("crash on load", "SIGSEGV", "remove it, or install it again"),
        ("abort in create", "SIGABRT", "plugins check"),
        ("declines the ABI", "declines ABI 1", "rebuild it"),
    ],
)
def test_one_that_does_not_load(gearshift, folder, fault, cause, advice):
    path = build_plugin(folder / "bad.so", fault=fault)
    message = complaint(gearshift)
    assert all(part in message for part in (str(path), cause, advice))
    assert_the_rest_works(gearshift)


@pytest.mark.parametrize("kind", ["operators", "load_reader"])
def test_a_crash_in_one_that_was_only_found_is_a_warning(gearshift, folder, root, tmp_path, kind):
    path = build_plugin(folder / "bad.so", f"{kind}.bad", kind=kind, fault="crash on load")
    process = gearshift("run", root / "configs/quickstart.yaml")
    if kind == "load_reader":
        process = gearshift("hotspot", "show", root / "configs/made-up-dump", "--stage=decode")
    assert f"{path}: it crashed (SIGSEGV)" in process.stderr
    assert (tmp_path / "out/quickstart/report.html").is_file()


def test_an_embedding_program_survives_a_crash_on_load(python, folder):
    path = build_plugin(folder / "bad.so", fault="crash on load")
    script = """import gearshift
try: gearshift.run_step("small.version")
except gearshift.Error as error: print(error)
print(gearshift.run_step("sound.version"))"""
    printed = python("-c", script).stdout
    assert f"{path}: it crashed (SIGSEGV)" in printed
    assert printed.endswith("{'version': '1.0'}\n")


def test_a_wrong_abi(gearshift, folder):
    path = build_plugin(folder / "bad.so", abi=2)
    assert f"refused: {path} (`gearshift plugins list` says why)" in complaint(gearshift)
    (refusal,) = gearshift.json("plugins", "list")["refused"]
    assert refusal["path"] == str(path)
    assert "ABI 2" in refusal["reason"]
    assert "rebuild" in refusal["reason"]
    assert_the_rest_works(gearshift)


def test_one_cut_short_at_a_hundred_lengths(gearshift, folder, tmp_path):
    whole = build_plugin(tmp_path / "whole.so").read_bytes()
    paths = [folder / f"cut{i:02}.so" for i in range(100)]
    for i, path in enumerate(paths):
        path.write_bytes(whole[: (len(whole) - 1) * i // 99])
    refused = gearshift.json("plugins", "list")["refused"]
    assert [each["path"] for each in refused] == list(map(str, paths))
    assert [each for each in refused if "again" not in each["reason"]] == []
    assert str(paths[-1]) in complaint(gearshift)
    assert_the_rest_works(gearshift)


def test_a_cycle(gearshift, folder):
    first = build_plugin(folder / "first.so", needs=[{"name": "other.version"}])
    second = build_plugin(folder / "second.so", "other.version", needs=[{"name": "small.version"}])
    message = complaint(gearshift)
    assert f"first -> second -> first ({first}, {second}); change one" in message
    assert_the_rest_works(gearshift)


def test_a_tie(gearshift, folder):
    first, second = (build_plugin(folder / name) for name in ("first.so", "second.so"))
    assert f"both {first} and {second}; remove one" in complaint(gearshift)
    assert_the_rest_works(gearshift)
