"""Writes a case's model together with its one feed."""

import functools

import ml_dtypes
import numpy as np
from graph_writer import GraphWriter
from onnx import helper

from tests.gpu.case import Case

BFLOAT16 = ml_dtypes.bfloat16
# One rounding of the type, with room to spare.
TOLERANCES = {np.float32: 1e-4, np.float16: 2e-3, BFLOAT16: 1e-2}
ODD_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-30, 30.0, -200.0, 3e38, np.inf, -np.inf, np.nan]


class OneRun(GraphWriter):
    def __init__(self, opset, dtype):
        super().__init__(opset)
        self.dtype = dtype
        self.feed = {}

    def given(self, values, dtype=None):
        """An input. Only its rank is known at load, unless it is made by `fixed`."""
        array = np.asarray(values, dtype)
        return self._port(array, [None] * array.ndim)

    def fixed(self, array):
        return self._port(array, array.shape)

    def random(self, *shape):
        return super().random(*shape).astype(self.dtype)

    def noise(self, *shape):
        return self.given(self.random(*shape))

    def fused(self, op, *inputs, outputs=1, domain="gearshift", **attributes):
        return self.node(op, inputs, outputs, domain=domain, **attributes)

    def _port(self, array, shape):
        name = self.input(f"input_{len(self.feed)}", shape, array.dtype)
        self.feed[name] = array
        return name

    def model(self, outputs):
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        domains = {node.domain for node in self.graph.node} - {""}
        opsets = [helper.make_opsetid(domain, 1) for domain in sorted(domains)]
        opsets.append(helper.make_opsetid("", self.opset))
        return helper.make_model(self.graph, ir_version=10, opset_imports=opsets)


def case_of(write, *arguments, opset=21, dtype=np.float32, name=None, **options):
    """`write(g, *arguments)` yields the outputs of a OneRun."""

    def make():
        g = OneRun(opset, dtype)
        return g.model(list(write(g, *arguments))), [g.feed]

    name = name or write.__name__
    if dtype != np.float32:
        name += f"-{np.dtype(dtype).name}"
    tolerances = {"rtol": TOLERANCES[dtype], "atol": TOLERANCES[dtype] / 5}
    return Case(name, make, **tolerances | options)


def in_halves(write, **options):
    """Each type costs more builds, so these are left to the long run."""
    make = functools.partial(case_of, write, is_large=True, **options)
    return [make(dtype=np.float16), make(dtype=BFLOAT16)]
