"""`plugins new` from the build folder: names, folders and refusals."""

import json

import pytest
from conftest import Command


def test_the_printed_commands_work_whatever_the_folder_is_called(gearshift, tmp_path):
    folder = "Ada's plugins/first one"
    made = gearshift.json("plugins", "new", "no", folder, "--language", "c")
    assert made["features"] == ["no.hello"]
    shell = Command("sh", tmp_path)
    build, _, drop_in, use = made["commands"]
    for command in (build, drop_in):
        shell("-c", command)
    steps = json.loads(shell("-c", f"{use} --json").stdout)["steps"]
    assert steps["first"]["greeting"] == "hello, world"
    hello = ("no", "hello", "--plugin-path", "my-plugins", "--name")
    assert gearshift.json(*hello, "Ada" * 999)["greeting"] == "hello, " + "Ada" * 999


@pytest.mark.parametrize(
    "kind", ["step", "operator", "load-reader", "placement-policy", "architecture", "backend"]
)
def test_the_name_reaches_the_manifest_and_the_samples_are_intact(gearshift, root, tmp_path, kind):
    made = gearshift.json("plugins", "new", "my-2nd_try", "p", "--kind", kind)
    assert json.loads((tmp_path / "p/manifest.json").read_text())["name"] == "my-2nd_try"
    assert all("my-2nd_try" in feature.split(".") for feature in made["features"])
    written = [path for path in (tmp_path / "p").rglob("*") if path.is_file()]
    assert sorted(str(path.relative_to(tmp_path / "p")) for path in written) == made["files"]
    for name in made["files"]:
        if name.startswith(("case/", "sample/")) and not name.endswith(".json"):
            original = root / "sdk/template" / kind / name
            assert (tmp_path / "p" / name).read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(((name,), "cannot name a plugin") for name in ("a.b", "../up", "9th", "Big", "_a", "é")),
        (('a"b',), "cannot name a plugin"),
        (("a" * 65,), "up to 64"),
        (("run",), "a command of its own"),
        (("help",), "a command of its own"),
        (("cpu",), "is already the plugin cpu"),
        (("greedy", "--kind", "placement-policy"), "already offers placement_policy.greedy"),
        (("demo", "--kind", "operater"), "operator"),
        (("demo", "--kind", "backend", "--language", "c"), "is in c++"),
    ],
)
def test_a_bad_request_writes_nothing(gearshift, tmp_path, arguments, cause):
    name, *options = arguments
    assert cause in gearshift.refusal("plugins", "new", name, "project", *options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("theirs", ["p", "p/notes.txt", "p/plugin.cpp", "p/.gitignore"])
def test_nothing_is_overwritten(gearshift, tmp_path, theirs):
    path = tmp_path / theirs
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    assert str(tmp_path / "p") in gearshift.refusal("plugins", "new", "demo", "p")
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]
    assert path.read_text() == "mine"


def test_a_new_repository_counts_as_empty(gearshift, tmp_path):
    (tmp_path / ".git").mkdir()
    assert "make -C . test" in gearshift("plugins", "new", "demo", ".").stdout


def test_a_failed_write_leaves_the_folder_empty(gearshift, tmp_path):
    # The kernels' source is too large for this limit, which the files before it are not.
    line = f"ulimit -f 8; exec {gearshift.program} plugins new demo p --kind backend"
    assert "kernels.cpp: cannot write" in Command("sh", tmp_path)("-c", line, status=1).stderr
    assert list((tmp_path / "p").iterdir()) == []
