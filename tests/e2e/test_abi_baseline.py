"""What was promised still holds, and the guard that says so notices each kind of break."""

import json
import shutil
from types import ModuleType

import pytest

from tests.abi import baseline
from tests.abi.c_abi import contract_facts, header_facts
from tests.abi.names import manifest_facts, python_facts

FIRST_RELEASE = baseline.RELEASES / "0.1.0"


@pytest.fixture(scope="module")
def facts(build_folder):
    return baseline.current_facts(build_folder)


def test_every_promise_is_kept(facts, unbuilt_backends):
    promised = {
        key: value
        for key, value in baseline.promised_facts().items()
        if not any(f".{name}@" in key for name in unbuilt_backends)
    }
    assert baseline.broken(promised, facts) == [], "see docs/reference/compatibility.md"
    assert {key.split()[0] for key in promised} == {key.split()[0] for key in facts}


def test_drafts_promise_nothing(facts):
    drafts = "".join(path.read_text() for path in baseline.INCLUDE.glob("gearshift/draft/*.h"))
    for name in ("gs_fusion", "GS_FUSION_ID", "gs_model_reader", "GS_MODEL_SOURCE_ID"):
        assert name in drafts
        assert [key for key in facts if name in key] == []


def test_the_library_exports_its_header_and_nothing_else(facts):
    header = (baseline.INCLUDE / "gearshift/embed.h").read_text()
    exports = [key.split()[1] for key in facts if key.startswith("export ")]
    assert [name for name in exports if f" {name}(" not in header] == []
    assert len(exports) == header.count("GS_EXPORT")


@pytest.fixture(scope="module")
def first_facts(tmp_path_factory):
    return dict(header_facts(baseline.thaw(FIRST_RELEASE, tmp_path_factory.mktemp("first"))))


def test_the_baseline_covers_the_frozen_headers(first_facts):
    assert baseline.broken(first_facts, baseline.promised_facts()) == []


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def edit(path, old, new):
    path.write_text(changed(path.read_text(), old, new))


@pytest.mark.parametrize(
    ("header", "old", "new", "breaks"),
    [
        ("step.h", "} gs_step;", "void (*later)(void* self); } gs_step;", []),
        ("base.h", "GS_INTERNAL = 12", "GS_INTERNAL = 12, GS_LATER = 13", []),
        ("step.h", "const char* key, int64_t value", "const char* name, int64_t number", []),
        ("step.h", "int64_t value", "int32_t value", ["member gs_step_call.set_integer was"]),
        ("host.h", "const gs_feature_info* f", "gs_feature_info* f", ["gs_host.list_features was"]),
        ("plugin.h", "void (*destroy)(void* self);", "", ["member gs_plugin.destroy is gone"]),
        (
            "tensor.h",
            "void* handle;\n  size_t offset_bytes;",
            "size_t offset_bytes; void* handle;",
            ["gs_memory.handle was 'void* at 0'", "gs_memory.offset_bytes was"],
        ),
        ("step.h", "gs_status* (*run)", "void* first; gs_status* (*run)", ["gs_step.run was"]),
        ("plugin.h", "} gs_offer;", "size_t flags; } gs_offer;", ["size of gs_offer was '24'"]),
        ("base.h", "GS_INTERNAL = 12", "GS_INTERNAL = 13", ["constant GS_INTERNAL was '12'"]),
        ("step.h", "gearshift.step/1", "gearshift.step/2", ["macro GS_STEP_ID was"]),
        ("base.h", "typedef int32_t gs_code", "typedef uint32_t gs_code", ["type gs_code was"]),
        ("embed.h", "int32_t cancelled", "int64_t cancelled", ["gs_host_set_cancelled was"]),
    ],
)
def test_a_header_may_only_grow(tmp_path, first_facts, header, old, new, breaks):
    include = baseline.thaw(FIRST_RELEASE, tmp_path)
    edit(include / "gearshift" / header, old, new)
    found = sorted(baseline.broken(first_facts, dict(header_facts(include))))
    for message, expected in zip(found, breaks, strict=True):
        assert expected in message


def test_a_receiver_may_not_ask_for_more(tmp_path):
    include = shutil.copytree(baseline.INCLUDE, tmp_path / "include")
    edit(include / "gearshift/cpp/structs.hpp", "(gs_kernel, launch,", "(gs_kernel, flags,")
    (message,) = baseline.broken(
        dict(contract_facts(baseline.INCLUDE)), dict(contract_facts(include))
    )
    assert message.startswith("contract gs_kernel was")


STEP = """{"option_sets": {"common": [{"name": "mode", "type": "string", "choices": ["a", "b"]}]},
  "features": [{"name": "x.y", "version": "1.0", "interface": "gearshift.step/1",
    "options": [{"name": "n", "type": "integer", "default": 1}],
    "include": ["common"], "results": [{"name": "sum"}]}]}"""


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ('"options": [', '"options": [{"name": "m", "type": "path"}, ', False),
        ('"options": [', '"options": [{"name": "m", "type": "path", "required": true}, ', True),
        ('"1.0"', '"1.1"', False),
        ('"1.0"', '"2.0"', True),
        ('"b"', '"b", "c"', False),
        (', "b"', "", True),
        ('"integer"', '"number"', True),
        ('"default": 1', '"default": 2', True),
        ('"sum"', '"total"', True),
    ],
)
def test_a_step_may_only_grow(old, new, breaks):
    before, after = (dict(manifest_facts(json.loads(m))) for m in (STEP, changed(STEP, old, new)))
    assert bool(baseline.broken(before, after)) == breaks


@pytest.mark.parametrize(
    ("method", "breaks"),
    [
        ("run(self, a, b=1, c=2, *, e=0, d=3)", False),
        ("run(self, a, c=2, b=1, *, d=3)", True),
        ("run(self, a, b=2, *, d=3)", True),
        ("run(self, a, b=1, *, d=3, e)", True),
        ("run(self, a, b=1)", True),
        ("go(self, a, b=1, *, d=3)", True),
    ],
)
def test_a_python_class_may_only_grow(method, breaks):
    def facts_of(signature):
        module = ModuleType("package")
        exec(f"class Session:\n  def {signature}: pass", vars(module))
        return dict(python_facts(module))

    before = facts_of("run(self, a, b=1, *, d=3)")
    assert bool(baseline.broken(before, facts_of(method))) == breaks
