"""RNN, GRU, LSTM and DynamicQuantizeLSTM against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graph_writer import verified_paths, verify_on_both_paths
from instruction_sets import on_each_vector
from one_node import NodeCase
from onnx import numpy_helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
# With the number of their parameters.
ACTIVATIONS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1}
ACTIVATIONS |= {"ThresholdedRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}


def some_attributes(g, op, sides):
    attributes = {"direction": "bidirectional" if sides == 2 else g.pick("forward", "reverse")}
    if g.pick(False, True):
        attributes["clip"] = 0.7
    if op != "RNN":
        attributes["input_forget" if op == "LSTM" else "linear_before_reset"] = g.pick(0, 1)
    if g.pick(False, True):
        # ONNX Runtime's RNN takes its parameters by direction, and not in turn.
        names = [g.pick(*ACTIVATIONS) for _ in range(FUNCTIONS[op])] * sides
        attributes["activations"] = names
        for place, name in enumerate(["activation_alpha", "activation_beta"]):
            count = sum(op == "RNN" or ACTIVATIONS[each] > place for each in names)
            attributes |= {name: g.rng.uniform(0.2, 0.9, count).tolist()} if count else {}
    return attributes


def some_inputs(g, op, sides, steps, batch, depth, width):
    def maybe(array):
        return array if g.pick(False, True, True) else None

    columns = GATES[op] * width
    inputs = [
        g.random(steps, batch, depth),
        g.random(sides, columns, depth) / depth,
        g.random(sides, columns, width) / width,
        maybe(g.random(sides, 2 * columns) / 4),
        maybe(g.rng.integers(1, steps + 1, batch, np.int32)),
        maybe(g.random(sides, batch, width)),
    ]
    if op == "LSTM":
        inputs += [maybe(g.random(sides, batch, width)), maybe(g.random(sides, 3 * width) / 4)]
    return inputs


def add_node(g, op, inputs, **attributes):
    names = [g.fed(inputs[0]), *("" if each is None else g.either(each) for each in inputs[1:])]
    return g.node(op, names, 2 if op in ("RNN", "GRU") else 3, **attributes)


def some_node(g, op, *sizes):
    sides = g.pick(1, 2)
    sizes = sizes or (g.pick(1, 2, 5), g.pick(1, 3, 7), g.pick(1, 4, 21), g.pick(1, 5, 16, 37))
    inputs = some_inputs(g, op, sides, *sizes)
    return add_node(g, op, inputs, hidden_size=sizes[-1], **some_attributes(g, op, sides))


@on_each_vector
@pytest.mark.parametrize("op", GATES)
def test_random_nodes_match_onnx_runtime(gearshift, tmp_path, monkeypatch, op, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase()
    outputs = [name for _ in range(40) for name in some_node(g, op)]
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


def test_every_way_of_sharing_among_threads_agrees(gearshift, tmp_path):
    g = NodeCase()
    sizes = [(6, 1, 9, 300), (3, 35, 9, 290), (9, 7, 30, 64)]
    outputs = [name for op in GATES for each in sizes for name in some_node(g, op, *each)]
    case = g.like_onnx_runtime(tmp_path / "case", outputs)
    for threads in 1, 2, 5:
        verified_paths(gearshift, case, flags=("--threads", threads))


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(gearshift, tmp_path, op):
    """ONNX Runtime lacks that layout, so its results for the other are turned."""
    plain, turned = NodeCase(), NodeCase()
    inputs = some_inputs(plain, op, 2, 4, 3, 5, 6)
    attributes = {"hidden_size": 6, "direction": "bidirectional"}
    case = plain.like_onnx_runtime(tmp_path / "plain", add_node(plain, op, inputs, **attributes))
    files = sorted(case.glob("*/output_*.pb"))
    y, *states = (numpy_helper.to_array(onnx.load_tensor(file)) for file in files)

    inputs = [
        each.swapaxes(0, 1) if i in (0, 5, 6) and each is not None else each
        for i, each in enumerate(inputs)
    ]
    outputs = add_node(turned, op, inputs, layout=1, **attributes)
    values = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    expected = dict(zip(outputs, values, strict=True))
    verify_on_both_paths(gearshift, turned.expecting(tmp_path / "turned", expected))


def test_an_empty_sequence_ends_with_zeros_and_y_may_be_left_out(gearshift, tmp_path):
    g = NodeCase()
    inputs = some_inputs(g, "LSTM", 1, 3, 2, 4, 5)
    inputs[4:6] = np.int32([0, 2]), g.random(1, 2, 5)
    _, *states = add_node(g, "LSTM", inputs, hidden_size=5)
    g.graph.node[0].output[0] = ""
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", states))


def test_quantised_weights_match_onnx_runtime(gearshift, tmp_path):
    g = NodeCase()
    outputs = []
    for _ in range(16):
        sides, dtype, width = g.pick(1, 2), g.pick(np.int8, np.uint8), g.pick(3, 20)
        inputs = some_inputs(g, "LSTM", sides, g.pick(1, 4), g.pick(1, 3), g.pick(2, 19), width)
        inputs[4] = None  # There it rounds over the range of sequences that have ended.
        shape = g.pick([sides], [sides, 4 * width])
        for weight in 1, 2:
            # Its sums saturate on some processors, unless the codes have seven bits.
            inputs[weight] = g.codes(dtype, *inputs[weight].swapaxes(1, 2).shape) // 2
            scales = g.rng.uniform(0.001, 0.004, shape).astype(np.float32)
            inputs += [scales, np.full(shape, 64 if dtype == np.uint8 else 0, dtype)]
        direction = "bidirectional" if sides == 2 else "reverse"
        attributes = {"hidden_size": width, "direction": direction, "domain": "com.microsoft"}
        outputs += add_node(g, "DynamicQuantizeLSTM", inputs, **attributes)
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


@pytest.mark.parametrize(
    ("place", "value", "attributes", "reason"),
    [
        (4, np.int32([1, 4]), {}, "sequence_lens holds 4, but X has 3 steps"),
        (4, np.int32([-1, 1]), {}, "sequence_lens holds -1"),
        (1, np.zeros([1, 15, 9], np.float32), {}, "W has shape [1,15,9], but must have [1,15,4]"),
        (4, None, {"hidden_size": 6}, "but must have [1,18,"),
        (4, None, {"activations": ["Tanh"]}, "activations has 1 names, but must have 2"),
        (4, None, {"activations": ["Tanh", "Gelu"]}, "the activation 'Gelu' is not supported"),
    ],
)
def test_mistakes_are_named(gearshift, tmp_path, place, value, attributes, reason):
    g = NodeCase()
    inputs = some_inputs(g, "GRU", 1, 3, 2, 4, 5)
    inputs[place] = value
    assert reason in g.refusal(gearshift, tmp_path, add_node(g, "GRU", inputs, **attributes)[0])
