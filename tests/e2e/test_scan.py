"""Scan, which becomes a Loop at load, agrees with ONNX Runtime."""

import itertools

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths


def running_sum(g):
    """A body of one state and two scanned inputs, which also reads a value from outside."""
    scale = g.Tanh(g.random(3))
    body = g.nested()
    state, a, b = (body.input(name, [2, 3]) for name in ("state", "a", "b"))
    total = body.Add(body.Mul(state, scale), body.Sub(a, b))
    return body.as_body([(name, np.float32) for name in (total, body.Neg(total), body.Abs(a))])


def scan_graph(axis=0, **attributes):
    g = GraphWriter()
    shape = [2, 3]
    shape.insert(axis % 3, None)
    inputs = [g.input("first", [2, 3]), g.input("x", [None, 2, 3]), g.input("y", shape)]
    attributes = {"num_scan_inputs": 2, "scan_input_axes": [0, axis]} | attributes
    return g, g.node("Scan", inputs, 3, body=running_sum(g), **attributes)


def scan_feed(g, steps, axis=0):
    y = np.moveaxis(g.random(steps, 2, 3), 0, axis)
    return {"first": g.random(2, 3), "x": g.random(steps, 2, 3), "y": y}


def request_of(folder, feed):
    (folder / "request").mkdir()
    for name, array in feed.items():
        np.save(folder / f"request/{name}.npy", array)
    return folder / "request"


def test_every_axis_and_direction(gearshift, tmp_path):
    cases = []
    for axis, backward in itertools.product((0, 1, -1), (0, 1)):
        g, outputs = scan_graph(
            axis,
            scan_input_directions=[1 - backward, backward],
            scan_output_axes=[axis, -2],
            scan_output_directions=[backward, 0],
        )
        feeds = [scan_feed(g, steps, axis) for steps in (1, 5)]
        cases.append(g.save_case(tmp_path / f"case_{len(cases)}", outputs, feeds))
    cached = ("--cache", tmp_path / "cache")
    for flags in ((), cached, cached):
        verify_on_both_paths(gearshift, *cases, flags=flags)


def test_no_steps_leave_the_state_as_it_was(gearshift, tmp_path):
    g, outputs = scan_graph(scan_output_axes=[0, 1], scan_output_directions=[1, 0])
    model = g.save_model(tmp_path / "model.onnx", outputs)
    feed = scan_feed(g, 0)

    gearshift("model", "infer", model, "--data", request_of(tmp_path, feed), "--output", "out")

    state, *stacks = (np.load(tmp_path / f"out/request/output_{i}.npy") for i in range(3))
    assert np.array_equal(state, feed["first"])
    assert [stack.shape for stack in stacks] == [(0, 2, 3), (2, 0, 3)]


def test_opset_8_scans_each_item_of_a_batch(gearshift, tmp_path):
    g = GraphWriter(opset=8)
    inputs = [g.input("first", [None, 2, 3]), *(g.input(name, [None, None, 2, 3]) for name in "xy")]
    attributes = {"body": running_sum(g), "num_scan_inputs": 2, "directions": [0, 1]}
    outputs = g.node("Scan", ["", *inputs], 3, **attributes)
    feed = {"first": g.random(4, 2, 3), "x": g.random(4, 5, 2, 3), "y": g.random(4, 5, 2, 3)}
    verify_on_both_paths(gearshift, g.save_case(tmp_path / "case", outputs, [feed]))


@pytest.mark.parametrize(
    ("attributes", "steps_of_y", "reason"),
    [
        ({}, 5, "index 4 is out of range"),
        ({}, 3, "index 3 is out of range"),
        ({"num_scan_inputs": 4}, 4, "num_scan_inputs is 4"),
        ({"scan_input_axes": [0]}, 4, "scan_input_axes has 1 entries for 2"),
        ({"scan_output_axes": [0, 3]}, 4, "axis 3 is outside rank 3"),
        ({"scan_input_directions": [0, 2]}, 4, "may hold only 0 and 1"),
    ],
)
def test_bad_scans_are_named(gearshift, tmp_path, attributes, steps_of_y, reason):
    g, outputs = scan_graph(**attributes)
    model = g.save_model(tmp_path / "model.onnx", outputs)
    request = request_of(tmp_path, scan_feed(g, 4) | {"y": g.random(steps_of_y, 2, 3)})

    process = gearshift("model", "infer", model, "--data", request, "--output", "out", status=None)

    assert process.returncode != 0
    assert "Scan" in process.stderr
    assert reason in process.stderr
