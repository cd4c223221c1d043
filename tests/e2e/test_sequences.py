"""Sequences and optionals agree with ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graph_writer import verified_paths
from onnx import numpy_helper
from text_models import (
    floats,
    inspected,
    ints,
    load_refusal,
    operators_of,
    parse,
    run_refusal,
    verify_every_way,
    write_case,
    write_cases,
    write_request,
)


def known_length():
    model = parse(
        """(float[3, n] x, float[n] row) => (float[] y, float[] picked, int64 length) {
            rows = SplitToSequence <keepdims = 0> (x)
            more = SequenceInsert(rows, row, one)
            fewer = SequenceErase(more)
            mapped = SequenceMap <body = each (float[] item, float[] other) => (float[] result) {
                result = Mul(item, other) }> (fewer, row)
            wrapped = Optional(mapped)
            unwrapped = OptionalGetElement(wrapped)
            y = ConcatFromSequence <axis = -1, new_axis = 1> (unwrapped)
            picked = SequenceAt(more, last)
            length = SequenceLength(more)
        }""",
        one=ints(1),
        last=ints(-1),
    )
    return model, [{"x": floats(3, n), "row": floats(n)} for n in (1, 4)]


def unknown_length():
    model = parse(
        """(float[2, n, 3] x, float[2, 3] item, int64 at)
            => (float[] y, float[] picked, int64 length) {
            items = SplitToSequence <axis = 1, keepdims = 0> (x)
            more = SequenceInsert(items, item, at)
            fewer = SequenceErase(more, first)
            y = ConcatFromSequence <axis = 1, new_axis = 1> (fewer)
            picked = SequenceAt(more, at)
            length = SequenceLength(more)
        }""",
        first=ints(0),
    )
    pairs = ((1, 0), (4, 4), (4, -2), (3, 1))
    return model, [{"x": floats(2, n, 3), "item": floats(2, 3), "at": ints(at)} for n, at in pairs]


def uneven_parts():
    model = parse("""(int64[a, b] x, int64 each, int64[n] sizes)
        => (seq(int64[]) even, seq(int64[]) listed, int64[] y) {
        even = SplitToSequence <axis = -1> (x, each)
        listed = SplitToSequence(x, sizes)
        y = ConcatFromSequence <axis = 1> (even)
    }""")
    x = np.arange(35).reshape(5, 7)
    splits = ((3, [1, 0, 4]), (7, [5]), (9, [2, 3]))
    return model, [{"x": x, "each": ints(each), "sizes": ints(sizes)} for each, sizes in splits]


def repeat_interleave():
    """As torch exports it."""
    model = parse(
        """(float[n, 2] x, int64[n] repeats) => (float[] y) {
            rows = SplitToSequence(x)
            counts = SplitToSequence(repeats)
            length = SequenceLength(rows)
            empty = SequenceEmpty()
            all = Loop(length, , empty) <body = step (int64 i, bool go, seq(float[]) before)
                => (bool again, seq(float[]) after) {
                again = Identity(go)
                row = SequenceAt(rows, i)
                count = SequenceAt(counts, i)
                shape = Concat <axis = 0> (count, two)
                repeated = Expand(row, shape)
                after = SequenceInsert(before, repeated)
            }>
            y = ConcatFromSequence <axis = 0> (all)
        }""",
        two=ints([2]),
    )
    lists = ([2], [1, 3, 2], [1, 2] * 100)
    return model, [{"x": floats(len(each), 2), "repeats": ints(each)} for each in lists]


def loop_that_reads_what_it_grows():
    model = parse(
        """(float[n] x, int64 count) => (seq(float[]) all) {
        start = SequenceConstruct(x)
        all = Loop(count, , start) <body = step (int64 i, bool go, seq(float[]) before)
            => (bool again, seq(float[]) after) {
            again = Identity(go)
            latest = SequenceAt(before, i)
            lifted = Unsqueeze(latest, zero)
            after = SequenceInsert(before, lifted)
        }>
    }""",
        zero=ints([0]),
    )
    return model, [{"x": floats(3), "count": ints(count)} for count in (0, 3, 1)]


def input_that_a_loop_carries():
    """A gear knows its size, which holds only for the first iteration."""
    model = parse(
        """(seq(float[]) start, int64 count) => (seq(float[]) all) {
        all = Loop(count, , start) <body = step (int64 i, bool go, seq(float[]) before)
            => (bool again, seq(float[]) after) {
            again = Identity(go)
            item = SequenceAt(before, i)
            after = SequenceInsert(before, item, i)
        }>
    }"""
    )
    return model, [{"start": [floats(2), floats(7)], "count": ints(count)} for count in (3, 0)]


def branches_of_two_lengths():
    model = parse("""(float16[n] x, bool both) => (float16[] y) {
        negative = Neg(x)
        items = If(both) <
            then_branch = two () => (seq(float16[]) a) { a = SequenceConstruct(x, negative) },
            else_branch = one () => (seq(float16[]) b) { b = SequenceConstruct(negative) }>
        y = ConcatFromSequence <axis = 0> (items)
    }""")
    x = floats(3).astype(np.float16)
    return model, [{"x": x, "both": np.array(both)} for both in (True, False)]


def mapped_input():
    model = parse("""(seq(float[]) items, float[1] gain)
        => (seq(float[]) scaled, seq(int64[]) shapes) {
        scaled, shapes = SequenceMap <body = each (float[] item, float[1] by)
            => (float[] a, int64[] b) {
            a = Mul(item, by)
            b = Shape(item)
        }> (items, gain)
    }""")
    lists = ([floats(2), floats(3, 1), floats(0, 2), floats()], [floats(5)])
    return model, [{"items": items, "gain": floats(1)} for items in lists]


def optional_input():
    model = parse("""(float[n] x, optional(float[]) bias) => (float[] y, optional(float[]) same) {
        given = OptionalHasElement(bias)
        y = If(given) <
            then_branch = biased () => (float[] a) { b = OptionalGetElement(bias)  a = Add(x, b) },
            else_branch = plain () => (float[] c) { c = Identity(x) }>
        same = Identity(bias)
    }""")
    return model, [{"x": floats(3), "bias": bias} for bias in (floats(2, 3), None, floats(1))]


CASES = (
    known_length,
    unknown_length,
    uneven_parts,
    repeat_interleave,
    loop_that_reads_what_it_grows,
    input_that_a_loop_carries,
    branches_of_two_lengths,
    mapped_input,
    optional_input,
)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("sequences"), CASES)


def test_the_cases_agree(gearshift, cases, tmp_path):
    verify_every_way(gearshift, cases, tmp_path / "cache")


def test_the_cases_agree_beside_a_second_backend(gearshift, cases, on_toy):
    verified_paths(gearshift, *cases, flags=on_toy)


def on_items(operators):
    return {op for op in operators if "Sequence" in op or "Optional" in op}


def test_a_sequence_of_known_length_dissolves(gearshift):
    assert on_items(operators_of(inspected(gearshift, known_length()[0]))) == set()
    model = parse("""(float[n, 3] x) => (float[] y) {
        rows = SplitToSequence(x)
        y = ConcatFromSequence <axis = 1> (rows)
    }""")
    report = inspected(gearshift, model, "--gear", "n=4")
    assert on_items(operators_of(report)) == {"SplitToSequence", "ConcatFromSequence"}
    assert operators_of(report, "gear") == {"Split": 1, "Concat": 1}


def test_a_loop_that_only_appends_does_not_copy_its_sequence(gearshift):
    assert "SequenceInsert" not in operators_of(inspected(gearshift, repeat_interleave()[0]))


def test_infer_writes_onnxs_files(gearshift, tmp_path):
    def outputs(model, feed, name):
        onnx.save(model, tmp_path / "m.onnx")
        request = write_request(tmp_path / name, model, feed)
        for _ in range(2):
            gearshift("model", "infer", "m.onnx", "--data", request, "--output", "out")
        return tmp_path / "out" / name

    model, feeds = mapped_input()
    written = (outputs(model, feeds[0], "a") / "output_1.pb").read_bytes()
    shapes = numpy_helper.to_list(onnx.SequenceProto.FromString(written))
    assert [shape.tolist() for shape in shapes] == [[2], [3, 1], [0, 2], []]
    model, feeds = optional_input()
    for name, feed in zip("bc", feeds, strict=False):
        written = onnx.OptionalProto.FromString(
            (outputs(model, feed, name) / "output_1.pb").read_bytes()
        )
        assert written.HasField("tensor_value") == (feed["bias"] is not None)


def test_verify_compares_each_item(gearshift, tmp_path):
    model, feeds = mapped_input()
    case = write_case(tmp_path / "case", model, feeds[1:])
    for items, reason in (
        ([floats(5)], "item 0: 5 of 5"),
        ([], "it has 1 items and should have 0"),
    ):
        message = numpy_helper.from_list(items, dtype=onnx.SequenceProto.TENSOR)
        (case / "test_data_set_0/output_0.pb").write_bytes(message.SerializeToString())
        assert reason in gearshift.json("model", "verify", case, status=1)["cases"][0]["reason"]


def test_mistakes_are_named(gearshift):
    model, feeds = unknown_length()
    beyond = feeds[1] | {"at": ints(5)}
    assert "position 5 is outside a sequence of 4" in run_refusal(gearshift, model, beyond)
    model = parse(
        "(seq(float[]) items) => (float[] y) { y = ConcatFromSequence <axis = 0> (items) }"
    )
    for items, reason in (
        ([], "the sequence is empty"),
        ([floats(2, 3), floats(2)], "an item of shape [2] cannot be joined to [2,3]"),
        ([ints([1])], "it holds int64, but 'items' takes float32"),
    ):
        assert reason in run_refusal(gearshift, model, {"items": items})
    model = parse("(optional(float[]) x) => (float[] y) { y = OptionalGetElement(x) }")
    assert "the optional has no value" in run_refusal(gearshift, model, {"x": None})
    model = parse("(seq(float[]) items) => (float[] y) { y = Relu(items) }")
    assert "'items' is a sequence of float32, not a tensor" in load_refusal(gearshift, model)
    model = parse("(float[2] x) => (int64 n) { n = SequenceLength(x) }")
    assert "input 0 is float32, but must be a sequence" in load_refusal(gearshift, model)
