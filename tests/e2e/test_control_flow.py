"""If and Loop agree with ONNX Runtime."""

import json

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from small_models import write_tensors


def is_positive(g, x):
    return g.Greater(g.ReduceSum(x, keepdims=0), 0.0)


def branch(g, condition, then, otherwise):
    """Each of the two is given a writer, and returns its branch's result."""
    bodies = {}
    for name, build in (("then_branch", then), ("else_branch", otherwise)):
        inner = g.nested()
        bodies[name] = inner.as_body([(inner.Identity(build(inner)), np.float32)])
    return g.If(condition, **bodies)


def loop_body(g, *carried):
    """Returns the writer, the iteration, the condition and the carried inputs of these ranks."""
    inner = g.nested()
    ports = [([], np.int64), ([], bool), *(([None] * rank, np.float32) for rank in carried)]
    return inner, *(inner.input(f"{inner.prefix}in_{i}", *port) for i, port in enumerate(ports))


def feeds_of(g, *lengths):
    return [{"x": g.random(n, 4) + sign * 3} for n in lengths for sign in (1, -1)]


def nested_ifs(g, x):
    shared = g.Tanh(x)
    weight = g.name_of(g.random(4, 4))

    def inner(b):
        return branch(
            b,
            is_positive(b, b.Sin(x)),
            lambda c: c.Add(shared, c.MatMul(shared, weight)),
            lambda c: c.Concat(shared, x, axis=0),
        )

    return [g.Relu(branch(g, is_positive(g, x), inner, lambda b: b.Neg(shared)))]


def decided_by_shape(g, x):
    """A gear knows the condition, and keeps only one branch."""
    is_long = g.Greater(g.Gather(g.Shape(x), np.int64(0)), np.int64(2))
    return [g.Exp(branch(g, is_long, lambda b: b.ReduceMean(x, axes=[0]), lambda b: b.Abs(x)))]


def constant_branches(g, x):
    chosen = branch(g, is_positive(g, x), lambda b: b.random(4), lambda b: b.random(4))
    return [g.Add(x, chosen), chosen]


def counted_loop(g, x):
    """Two carried values trade places, and each iteration leaves a row."""
    b, i, go, first, second = loop_body(g, 2, 2)
    step = b.Tanh(b.Add(b.MatMul(first, b.random(4, 4)), b.Cast(i, to=1)))
    results = [b.Identity(second), step, b.ReduceSum(b.Mul(step, x), [0], keepdims=0)]
    body = b.as_body([(b.Identity(go), bool), *((each, np.float32) for each in results)])
    count = g.Gather(g.Shape(x), np.int64(0))
    return g.node("Loop", [count, np.bool_(True), x, g.Neg(x)], 3, body=body)


def growing_loop(g, x):
    """It runs while its condition holds, which may be never, and holds an If."""
    b, _, _, rows = loop_body(g, 2)
    more = branch(b, is_positive(b, rows), lambda c: c.Mul(x, -2.0), lambda c: c.Sigmoid(rows))
    grown = b.Concat(rows, more, axis=0)
    go = b.Less(b.Gather(b.Shape(grown), np.int64(0)), np.int64(20))
    body = b.as_body([(go, bool), (grown, np.float32)])
    return [g.Tanh(g.Loop("", is_positive(g, x), x, body=body))]


MODELS = [nested_ifs, decided_by_shape, constant_branches, counted_loop, growing_loop]


@pytest.mark.parametrize("split", [False, True], ids=["cpu", "split"])
@pytest.mark.parametrize("streams", [1, 2])
def test_models_agree_with_onnx_runtime(gearshift, tmp_path, on_toy, streams, split):
    cases = []
    for write in MODELS:
        g = GraphWriter()
        x = g.input("x", ["n", 4])
        # A branch beside it gives the second stream something to do.
        # The sums around it give the second backend something to do.
        results = write(g, g.Add(g.Mul(x, 0.5), 0.25))
        outputs = [*results, g.Add(results[0], 1.0), g.Sigmoid(g.Abs(x))]
        cases.append(g.save_case(tmp_path / write.__name__, outputs, feeds_of(g, 1, 5, 2)))
    verify_on_both_paths(
        gearshift, *cases, flags=("--streams", streams, *(on_toy if split else ()))
    )


def project(g, x):
    """It fits only a width of 4."""
    return g.MatMul(x, g.random(4, 3))


def projected_if_positive(g, x):
    return branch(g, is_positive(g, x), lambda b: project(b, x), lambda b: b.Relu(x))


def projected_unless_negative(g, x):
    return branch(g, g.Not(is_positive(g, x)), lambda b: b.Relu(x), lambda b: project(b, x))


def projected_if_it_fits(g, x):
    fits = g.Equal(g.Gather(g.Shape(x), np.int64(1)), np.int64(4))
    return branch(g, fits, lambda b: project(b, x), lambda b: b.Relu(x))


def projected_either_way_within(g, x):
    def inner(b):
        return branch(b, is_positive(b, b.Sin(x)), lambda c: project(c, x), lambda c: project(c, x))

    return branch(g, is_positive(g, x), inner, lambda b: b.Relu(x))


def projected_in_a_loop(g, x):
    b, _, go, rows = loop_body(g, 2)
    results = [(b.Identity(go), bool), (b.Neg(rows), np.float32), (project(b, rows), np.float32)]
    return g.node("Loop", [np.int64(2), is_positive(g, x), x], 2, body=b.as_body(results))[0]


def never_gathered(g, x, condition=None):
    """The index is out of range, whatever the shapes."""
    condition = condition or g.Greater(g.ReduceMax(x, keepdims=0), 100.0)
    return branch(g, condition, lambda b: b.Gather(b.random(2, 3), [7]), lambda b: b.Relu(x))


UNTAKEN = [
    projected_if_positive,
    projected_unless_negative,
    projected_if_it_fits,
    projected_either_way_within,
    projected_in_a_loop,
    never_gathered,
    lambda g, x: never_gathered(g, x, g.name_of(np.False_)),
]


@pytest.mark.parametrize("streams", [1, 2])
def test_a_body_that_is_not_entered_need_not_fit(gearshift, tmp_path, streams):
    cases = []
    for number, write in enumerate(UNTAKEN):
        g = GraphWriter()
        y = g.Tanh(write(g, g.input("x", ["n", "width"])))
        feeds = [{"x": g.random(2, 4) + 3}, {"x": g.random(2, 5) - 3}]
        cases.append(g.save_case(tmp_path / f"{write.__name__}_{number}", [y], feeds))
    for _ in ("stores", "loads"):
        verify_on_both_paths(gearshift, *cases, flags=("--streams", streams, "--cache", "cache"))


@pytest.mark.parametrize("streams", [1, 2])
@pytest.mark.parametrize("write", [projected_if_positive, projected_in_a_loop])
def test_a_run_that_enters_such_a_body_fails(gearshift, tmp_path, write, streams):
    g = GraphWriter()
    model = g.save_model(tmp_path / "model.onnx", [write(g, g.input("x", ["n", "width"]))])
    flags = ("--gear", "n=2,width=5", "--no-fallback", "--streams", streams, "--output", "out")
    for name, sign in (("skips", -1), ("enters", 1)):
        write_tensors(tmp_path / name, {"x.npy": g.random(2, 5) + sign * 3})
    gearshift("model", "infer", model, "--data", "skips", *flags)
    failed = gearshift("model", "infer", model, "--data", "enters", *flags, status=None)
    assert failed.returncode > 0
    assert "shapes [2,5] and [4,3] cannot be multiplied" in failed.stderr


def test_an_if_that_no_run_could_pass_is_refused(gearshift, tmp_path):
    def write(g, x):
        wrong = [lambda b: b.MatMul(x, b.random(5, 3))] * 2
        return [branch(g, is_positive(g, x), *wrong)]

    assert "cannot be multiplied" in inspect(gearshift, tmp_path, write, status=2).stderr


def inspect(gearshift, tmp_path, write, *flags, status=0):
    g = GraphWriter()
    model = g.save_model(tmp_path / "model.onnx", write(g, g.input("x", ["n", 4])))
    return gearshift("model", "inspect", model, "--json", *flags, status=status)


def test_a_gear_drops_an_if_that_its_shapes_decide(gearshift, tmp_path):
    assert '"If"' in inspect(gearshift, tmp_path, decided_by_shape).stdout
    flags = ("--gear", "n=3", "--no-fallback")
    graphs = json.loads(inspect(gearshift, tmp_path, decided_by_shape, *flags).stdout)["graphs"]
    assert graphs["gear"]["entries"][0]["operators"] == {"ReduceMean": 1, "Exp": 1}
