"""A plugin and a program, built against each release's frozen headers, run with today's build.

tests/abi/peer.h gives their structs the sizes of older and newer peers, and ends each at a page
that faults.
"""

import json
import subprocess

import numpy as np
import pytest
from conftest import Command
from small_models import write_model, write_tensors

from tests.abi import baseline

# Each of these ends before its optional members.
OLDER = {
    "gs_async_run": 64,
    "gs_backend": 144,
    "gs_executor_statistics": 16,
    "gs_host_options": 24,
    "gs_kernel": 88,
    "gs_model_source": 40,
    "gs_observer": 16,
    "gs_operators": 40,
}
AGES = {"older": OLDER, "released": {}, "newer": {"EXTRA": 64}}
RELEASES = sorted(baseline.RELEASES.iterdir())
# A newer peer knows all of today's members, so its nonsense comes after those.
at_each_age = pytest.mark.parametrize(
    ("built", "age"),
    [
        *(
            pytest.param(release, age, id=f"{release.name}-{age}")
            for release in RELEASES
            for age in ("older", "released")
        ),
        pytest.param(None, "newer", id="newer"),
    ],
    indirect=["built"],
    scope="module",
)

TWICE = ("peer", "twice", 21)
INFER = ("model", "infer", "shift.onnx", "--data", "request", "--output", "out")
ON_PEER = (*INFER, "--backend", "peer")
SHOW = ("hotspot", "show", "load.peer")
PLAN = ("hotspot", "plan", "load.peer", "--ranks", 2, "--slots", 2, "--output", "plan.json")
DEAL = (*PLAN, "--policy", "peer")
REPORT = ("feature", "report", "--backend", "peer")


@pytest.fixture(scope="module")
def built(request, root, build_folder, c_flags, tmp_path_factory):
    """The peers, against a release's headers (by default the first), or with None today's."""
    release = getattr(request, "param", RELEASES[0])
    folder, library = tmp_path_factory.mktemp("peers"), build_folder / "lib"
    include = baseline.thaw(release, folder / "include") if release else root / "sdk/include"
    cc = ["cc", *c_flags, "-I", include]
    plugin = [baseline.HERE / "peer_plugin.c", "-shared", "-fPIC", "-o", folder / "peer.so"]
    program = [baseline.HERE / "peer_program.c", "-o", folder / "program"]
    subprocess.run([*cc, *plugin], check=True)
    subprocess.run(
        [*cc, *program, "-L", library, "-lgearshift", f"-Wl,-rpath,{library}"], check=True
    )
    return folder


@pytest.fixture
def resize(built, gearshift, tmp_path, monkeypatch):
    """Installs the plugin and writes the inputs. Gives a function that sets the structs' sizes."""
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(built))
    write_model(tmp_path / "shift.onnx", "Shift", {"x": ["n"]}, domain="org.peer")
    write_tensors(tmp_path / "request", {"x.npy": np.float32([1, 2, 3])})
    (tmp_path / "load.peer").write_text("peer4321")
    (tmp_path / "twice.yaml").write_text("version: 1\nsteps: [{uses: peer.twice, with: {n: 4}}]")

    def set_sizes(sizes):
        for struct, size in sizes.items():
            monkeypatch.setenv(f"PEER_{struct}", str(size))

    return set_sizes


@pytest.fixture
def program(built, tmp_path):
    command = Command(built / "program", tmp_path)
    return lambda **options: command(built, "twice.yaml", "shift.onnx", **options)


@at_each_age
def test_each_kind_of_plugin_works(gearshift, resize, tmp_path, age):
    resize(AGES[age])
    assert gearshift.json(*TWICE) == {"twice": 42}
    for command, expected in ((INFER, [2, 3, 4]), ((*ON_PEER, "--cache", "cache"), [3, 4, 5])):
        gearshift(*command)
        assert np.load(tmp_path / "out/request/output_0.npy").tolist() == expected
    cells = gearshift.json(*SHOW)["cells"]
    assert [(cell["rank"], cell["load"]) for cell in cells] == [(0, 4), (0, 3), (1, 2), (1, 1)]
    # The peer's policy puts 4 + 2 against 3 + 1, which our own would beat.
    assert gearshift.json(*DEAL)["imbalance"] == pytest.approx(6 / 5)

    (backend,) = gearshift.json(*REPORT)["backends"]
    (feature,) = (each for each in backend["features"] if each["name"] == "PEER")
    assert feature["reason"] == ("query unsupported" if age == "older" else "same version")


@at_each_age
def test_an_embedding_program_works(resize, program, age):
    resize(AGES[age])
    pipeline, *lines = program().stdout.splitlines()
    assert json.loads(pipeline) == {"steps": {"twice": {"twice": 8}}}
    assert lines == [
        *([] if age == "older" else ["traced Shift"]),
        "run 2 3 4",
        "runs 1",
        "async 2 3 4",
        "imbalance 1.4 1 1",
        "attributes 1",
    ]


@pytest.mark.parametrize(
    ("struct", "command"),
    [
        ("gs_plugin", TWICE),
        ("gs_step", TWICE),
        ("gs_operators", INFER),
        ("gs_operator", INFER),
        ("gs_kernel", INFER),
        ("gs_backend", ON_PEER),
        ("gs_load_reader", SHOW),
        ("gs_load_shape", SHOW),
        ("gs_placement", SHOW),
        ("gs_placement_policy", DEAL),
    ],
    ids=lambda each: each if isinstance(each, str) else each[1],
)
def test_a_plugins_short_struct_is_refused_by_name(gearshift, resize, struct, command):
    resize({struct: 8})
    process = gearshift(*command, status=None)
    assert process.returncode in (1, 2)
    assert f"{struct} is too short: its struct_size of 8" in process.stderr


@pytest.mark.parametrize(
    "struct",
    [
        "gs_allocators",
        "gs_async_run",
        "gs_compile_request",
        "gs_expert_loads",
        "gs_feature_decision",
        "gs_host_options",
        "gs_model_source",
        "gs_observer",
        "gs_pipeline_request",
        "gs_placement",
        "gs_placement_score",
        "gs_plan_outcome",
        "gs_plan_request",
        "gs_run_memory",
        "gs_tracer",
    ],
)
def test_a_programs_short_struct_is_refused_by_name(resize, program, struct):
    resize({struct: 8})
    assert f"{struct} is too short: its struct_size of 8" in program(status=1).stderr


def test_a_backend_that_declares_no_options_gets_those_with_its_name(gearshift, resize):
    assert "it arrived" in gearshift.refusal(*ON_PEER, "--option", "peer.refuse_with=it arrived")
    gearshift(*ON_PEER, "--option", "peer.anything=1")
    assert 'no option "peers.level"' in gearshift.refusal(*ON_PEER, "--option", "peers.level=1")
