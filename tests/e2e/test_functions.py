"""A model's own functions are inlined."""

import numpy as np
import onnx
import pytest
from graph_writer import verify_on_both_paths
from small_models import write_tensors

from tests.bench.family_requests import reference

HEADER = '<ir_version: 10, opset_import: ["": 18, "own": 1]>'
OWN = '<domain: "own", opset_import: ["": 18, "own": 1]>'

NESTED = f"""{HEADER}
main (float[n, 4] x) => (float[n, 4] y, float[n, 4] z) {{
    t = own.Leak(x)
    u = own.Twice <slope = 0.7> (t)
    low = Constant <value = float {{-0.2}}> ()
    y = own.Bounded(u, low)
    w = own.Bounded(u)
    z = own.Choose(w, x)
}}
{OWN} Leak <slope: float = 0.3> (x) => (y) {{
    factor = Constant <value_float: float = @slope> ()
    t = Mul(x, factor)
    y = Max(x, t)
}}
{OWN} Twice <slope> (x) => (y) {{
    t = own.Leak <slope: float = @slope> (x)
    y = own.Leak(t)
}}
{OWN} Bounded (x, low) => (y) {{ y = Clip(x, low) }}
{OWN} Choose (x, y) => (z) {{
    sum = ReduceSum <keepdims = 0> (y)
    zero = Constant <value = float {{0}}> ()
    positive = Greater(sum, zero)
    z = If (positive) <
        then_branch = yes () => (float[n, 4] t) {{ t = own.Leak(y) }},
        else_branch = no () => (float[n, 4] u) {{ u = Sub(x, y) }}>
}}
"""


def save(text, folder):
    folder.mkdir()
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


def test_calls_attributes_omitted_inputs_and_bodies(gearshift, tmp_path):
    model = save(NESTED, tmp_path / "case")
    session = reference(model)
    rng = np.random.default_rng(0)
    for number, shift in enumerate((-1, 1)):
        x = rng.standard_normal((3 + number, 4), np.float32) + shift
        files = {f"output_{i}.pb": y for i, y in enumerate(session.run(None, {"x": x}))}
        write_tensors(model.parent / f"test_data_set_{number}", files | {"input_0.pb": x})
    verify_on_both_paths(gearshift, model.parent)


def doubling(levels):
    calls = "".join(
        f"{OWN} F{i} (x) => (y) {{ t = own.F{i + 1}(x) y = own.F{i + 1}(t) }}\n"
        for i in range(levels)
    )
    return f"{calls}{OWN} F{levels} (x) => (y) {{ y = Neg(x) }}"


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (f"{OWN} F0 (x) => (y) {{ y = own.F0(x) }}", "function 'F0' are nested more than 32 deep"),
        (doubling(30), "its functions expand to more than"),
        (f"{doubling(0)} {doubling(0)}", "function 'F0' is defined twice"),
        (f"{OWN} F0 () => (y) {{ y = Neg(x) }}", "too many inputs or outputs"),
        (f"{OWN} F0 (other) => (y) {{ y = Neg(x) }}", "nothing defines tensor 'F0#0/x'"),
    ],
    ids=["recursive", "exponential", "twice", "arity", "scope"],
)
def test_refusal(gearshift, tmp_path, functions, message):
    text = f"{HEADER} main (float[2] x) => (float[2] y) {{ y = own.F0(x) }} {functions}"
    process = gearshift("model", "inspect", save(text, tmp_path / "case"), status=None)
    assert process.returncode > 0
    assert message in process.stderr
