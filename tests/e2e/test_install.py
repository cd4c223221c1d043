"""The installed tree, moved and read-only, used as the manual tells a newcomer to use it."""

import json
import os
import re
import shutil
import subprocess
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest
from conftest import Command
from small_models import write_model


def install(build_folder, prefix, *options):
    Command("cmake", build_folder)("--install", ".", "--prefix", prefix, *options)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def prefix(build_folder, tmp_path_factory):
    first = tmp_path_factory.mktemp("installed") / "first"
    install(build_folder, first)
    moved = first.rename(first.with_name("moved"))
    subprocess.run(["chmod", "-R", "a-w", moved], check=True)
    before = contents(moved)
    yield moved
    # The superuser writes even where nobody may.
    assert contents(moved) == before
    subprocess.run(["chmod", "-R", "u+w", moved], check=True)


@pytest.fixture
def shell(prefix, tmp_path, monkeypatch):
    """Runs a line in an empty folder, with the installed command on PATH; gives its output."""
    monkeypatch.delenv("GEARSHIFT_PLUGIN_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/pkgconfig"))
    monkeypatch.setenv("BUILD_TYPE", "None")  # Compiles in half the time.
    return lambda line: Command("sh", tmp_path)("-ec", line).stdout


def test_no_file_leads_back_to_the_checkout(prefix, root, build_folder):
    for path in prefix.rglob("*"):
        assert path.resolve().is_relative_to(prefix)
        content = path.read_bytes() if path.is_file() else b""
        if content.startswith(b"\x7fELF"):
            content = subprocess.check_output(
                ["readelf", "--dynamic", "--wide", path.name], cwd=path.parent
            )
        for folder in (root, build_folder, prefix.parent):
            assert f"{folder}/".encode() not in content, path


def test_the_quick_start_runs(shell, root, prefix, tmp_path):
    line = blocks(root / "docs/guide/install.md", "sh")[0]
    assert json.loads(shell(f"{line.strip()} --json"))["steps"]["ranks"]["passed"] == 1
    assert (tmp_path / "out/quickstart/report.html").is_file()
    assert json.loads(shell("gearshift plugins list --json"))["folders"] == [
        str(prefix / "lib/gearshift")
    ]


def says_hello(steps):
    assert steps["again"]["greeting"] == "hello, hello, world"


def runs_the_operator(steps):
    assert steps["verify"]["passed"] == 1


def reads_the_log(steps):
    assert [cell["load"] for cell in steps["show"]["cells"]] == [30, 1, 5, 12, 5, 170, 9, 16]


def spreads_the_load(steps):
    assert steps["plan"]["imbalance"] == 1 < steps["plan"]["imbalance_before"]


def knows_the_architecture(steps):
    assert len(steps["infer"]["runs"]) == 1


def shares_the_model(steps):
    (model,) = steps["inspect"]["graphs"]["gear"]["entries"][0]["static_models"]
    backends = {launch["op"]: launch["backend"] for launch in model["launches"]}
    assert [backends[op] for op in ("Gather", "Linear", "Softmax")] == ["demo", "demo", "cpu"]


@pytest.mark.parametrize(
    ("kind", "compiler", "expect"),
    [
        ("step", "g++", says_hello),
        ("step --language c", "gcc", says_hello),
        ("operator", "clang++-19", runs_the_operator),
        ("load-reader", "clang-19", reads_the_log),
        ("placement-policy", "g++", spreads_the_load),
        ("architecture", "clang++-19", knows_the_architecture),
        ("backend", "g++", shares_the_model),
    ],
)
def test_five_commands_lead_to_a_working_plugin(shell, root, monkeypatch, kind, compiler, expect):
    monkeypatch.setenv("CXX" if "++" in compiler else "CC", compiler)
    commands = blocks(root / "docs/guide/plugins.md", "sh")[0].replace(
        "--kind step", f"--kind {kind}"
    )
    new, build, check, drop_in, use = commands.splitlines()

    assert json.loads(shell(f"{new} --json"))["commands"] == [build, check, drop_in, use]
    assert "100% tests passed" in shell(build)
    assert ("clang" in shell("readelf -p .comment demo/build/demo.so")) == ("clang" in compiler)
    shell(drop_in)
    shell("rm -r demo/build")
    expect(json.loads(shell(f"{use} --json"))["steps"])
    shell(f"! {use.removesuffix('--plugin-path my-plugins')}")


@pytest.mark.parametrize(
    ("language", "added", "linkage"), [("c", "more.cpp", 'extern "C"'), ("c++", "src/a/more.c", "")]
)
def test_a_template_builds_the_sources_that_are_added(shell, tmp_path, language, added, linkage):
    shell(f"gearshift plugins new demo demo --language {language} && make -C demo")
    source = tmp_path / "demo" / added
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(f"{linkage} int added_by_the_author(void) {{ return 1; }}")
    assert "100% tests passed" in shell("make -C demo test")
    assert "added_by_the_author" in shell("nm demo/build/demo.so")


def test_our_plugins_build_alone_and_replace_the_shipped_ones(
    shell, root, prefix, c_flags, tmp_path
):
    if c_flags:
        pytest.skip("the support libraries of this build need a sanitizer")
    shell(f"cp -r {prefix} own && chmod -R u+w own")
    quickly = "-DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0"
    for name in ("lowering", "hotspot", "model"):
        shutil.copytree(root / "plugins" / name, tmp_path / name)
        shell(f"CXX=clang++-19 cmake -S {name} -B {name}/build -G Ninja {quickly}")
        shell(f"cmake --build {name}/build && cp {name}/build/{name}.so own/lib/gearshift")
    result = shell("own/bin/gearshift run own/share/gearshift/configs/quickstart.yaml --json")
    assert json.loads(result)["steps"]["ranks"]["passed"] == 1
    assert (tmp_path / "out/quickstart/report.html").is_file()


def test_programs_embed_the_host(shell, root, prefix, c_flags, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", " ".join(c_flags))
    shell(f"cp {prefix}/share/gearshift/examples/*.c . && mkdir my-plugins")
    shell("cc -shared -fPIC $(pkg-config --cflags gearshift) greet.c -o my-plugins/greet.so")

    (project,) = blocks(root / "docs/guide/embedding.md", "cmake")
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
        project(Embed C)
        {project}
        file(WRITE plugin-folder ${{Gearshift_PLUGIN_DIR}})""")
    shell("cmake -B build && cmake --build build")
    result = shell("""build/embed my-plugins hello.greet '{"name": "Ada"}'""")
    assert json.loads(result)["greeting"] == "hello, Ada!"
    for folder in (shell("cat plugin-folder"), shell("pkg-config --variable=plugindir gearshift")):
        assert Path(folder.strip()).resolve() == prefix / "lib/gearshift"

    shell(
        "cc $CFLAGS own_memory.c $(pkg-config --cflags --libs gearshift) -o own_memory"
        " -Wl,-rpath,$(pkg-config --variable=libdir gearshift)"
    )
    write_model(tmp_path / "model.onnx", "Exp", {"x": (1, "n")})
    scores = np.array(shell("./own_memory model.onnx 0.5 -1 2").split(), float)
    np.testing.assert_allclose(scores, np.exp([0.5, -1, 2]), rtol=1e-5)


def test_the_snippets_on_embedding_are_from_the_examples(root):
    first, second = blocks(root / "docs/guide/embedding.md", "c")
    assert textwrap.indent(first, "  ") in (root / "sdk/examples/embed.c").read_text()
    assert textwrap.indent(second, "  ") in (root / "sdk/examples/own_memory.c").read_text()


def test_the_layout_of_a_wheel_serves_an_author(root, build_folder, python, tmp_path, monkeypatch):
    if not list(build_folder.glob("python/gearshift/_native*.so")):
        pytest.skip("this build has no Python package")
    settings = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["scikit-build"]
    package = tmp_path / "site" / settings["wheel"]["install-dir"]
    shutil.copytree(root / settings["wheel"]["packages"][0], package)
    for component in settings["install"]["components"]:
        install(build_folder, package, "--component", component)
    assert [path for path in package.rglob("*") if path.is_symlink()] == []

    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    maps = python("-c", "import gearshift; print(open('/proc/self/maps').read())").stdout
    assert f"{package}/lib/libgearshift.so.1" in maps
    python("-m", "gearshift", "plugins", "new", "demo", "demo", "--language", "c")
    assert "100% tests passed" in Command("make", tmp_path)("-C", "demo", "test").stdout
    assert f"={package}/lib/cmake" in (tmp_path / "demo/build/CMakeCache.txt").read_text()
