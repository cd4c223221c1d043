"""The operators of a checkpoint's graph, on the CPU, against NumPy."""

import numpy as np
import pytest
from checkpoint_operators import CASES
from instruction_sets import on_each_vector
from numpy.testing import assert_allclose, assert_array_equal

import gearshift as gs


def open_case(case, folder, **options):
    return gs.Session(case.graph.save_model(folder / "m.onnx", case.outputs), **options)


@on_each_vector
@pytest.mark.parametrize("name", CASES)
def test_results_equal_numpys(tmp_path, name, instruction_set):
    case = CASES[name]()
    session = open_case(case, tmp_path, threads=2, options={"cpu.instruction_set": instruction_set})
    for result, expected in zip(session.run(None, case.feed), case.expected, strict=True):
        assert_allclose(result, expected, rtol=1e-5, atol=3e-5)


def test_a_packed_sequence_has_the_same_bits_alone(tmp_path):
    case = CASES["packed-attention"]()
    session = open_case(case, tmp_path, threads=2)
    (together,) = session.run(None, case.feed)
    starts = case.feed["starts"]
    for rows in map(slice, starts, starts[1:]):
        x = case.feed["x"][rows]
        (alone,) = session.run(None, {"x": x, "starts": np.int32([0, len(x)])})
        assert_array_equal(alone, together[rows])


@pytest.mark.parametrize("name", ["packed-attention", "pool-mean"])
@pytest.mark.parametrize(
    "starts", [[1, 255], [0, 254], [0, 300, 255], [0, 9, 9, 255], [0, -4, 255]]
)
def test_starts_that_do_not_cover_the_rows_are_refused(tmp_path, name, starts):
    case = CASES[name]()
    with pytest.raises(
        gs.Error, match="starts must rise from 0 to the number of rows, which is 255"
    ):
        open_case(case, tmp_path).run(None, case.feed | {"starts": np.int32(starts)})
