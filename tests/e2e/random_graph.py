"""Grows a random graph over many operators, whose results two correct runtimes must agree on.

Each value records how far it can be trusted. Only an exact one, the same to the bit everywhere,
may enter a function that jumps or is steep, such as Floor, Less or Tan. Only a finite one may enter
an operator whose treatment of NaN and infinity ONNX leaves open.
"""

from dataclasses import dataclass, replace

import numpy as np
from graph_writer import GraphWriter
from onnx import TensorProto

OPSET = 21
MAX_RANK = 5
# The open sizes, in each data set. Only "n" is ever 0.
OPEN_SIZES = [{"n": 2, "m": 5}, {"n": 1, "m": 1}, {"n": 0, "m": 3}, {"n": 3, "m": 19}]
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0], np.float32)


@dataclass(frozen=True)
class Value:
    """A float32 tensor. A size is a number or the name of an open size."""

    name: str
    shape: tuple
    exact: bool = True
    finite: bool = True

    @property
    def rank(self):
        return len(self.shape)


def broadcast(a, b):
    """None unless the shapes broadcast in every data set."""
    a, b = ((1,) * (max(len(a), len(b)) - len(shape)) + shape for shape in (a, b))
    if all(x == y or 1 in (x, y) for x, y in zip(a, b, strict=True)):
        return tuple(y if x == 1 else x for x, y in zip(a, b, strict=True))
    return None


def with_axis(shape, axis, *sizes):
    """The shape with these sizes in place of that axis."""
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class RandomGraph(GraphWriter):
    def __init__(self, seed):
        super().__init__(OPSET, seed)
        self.feeds = [{} for _ in OPEN_SIZES]
        self.values = [self.fresh(("n", "m"))]  # Every graph has both, so one list of gears fits.
        self.outputs = []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.pick(0, 1)

    def grid(self, shape, finite=True):
        """Few distinct numbers, so that there are ties, halves and zeros."""
        x = np.asarray(self.rng.integers(-8, 9, shape) / 4, np.float32)
        special = self.rng.random(shape) < (0 if finite else 0.1)
        return np.where(special, self.rng.choice(SPECIAL, shape), x)

    def fresh(self, shape, finite=True):
        """A new input or, now and then, a weight."""
        if all(isinstance(size, int) for size in shape) and self.flag():
            return Value(self.name_of(self.grid(shape, finite)), shape, finite=finite)
        name = self.input(f"x{len(self.graph.input)}", shape)
        for feed, sizes in zip(self.feeds, OPEN_SIZES, strict=True):
            feed[name] = self.grid([sizes.get(size, size) for size in shape], finite)
        return Value(name, shape, finite=finite)

    def take(self, exact=False, finite=False, rank=0, filled=False):
        """A value of at least this rank, mostly a recent one. A filled one is never empty."""
        fitting = [
            x
            for x in reversed(self.values)
            if x.exact >= exact and x.finite >= finite and rank <= x.rank < MAX_RANK
            if not (filled and "n" in x.shape)
        ]
        place = self.rng.geometric(0.4) - 1
        if place < len(fitting):
            return fitting[place]
        sizes = [1, 2, 3, 9, "m"] + ([] if filled else ["n"])
        shape = tuple(self.pick(*sizes) for _ in range(self.rng.integers(rank, 4)))
        self.values.append(self.fresh(shape, finite or self.flag()))
        return self.values[-1]

    def partner(self, x, exact=False, finite=False):
        """A value that broadcasts with x."""
        fitting = [
            y
            for y in self.values
            if y.exact >= exact and y.finite >= finite and broadcast(x.shape, y.shape) is not None
        ]
        if fitting and self.flag():
            return self.pick(*fitting)
        shape = x.shape[self.rng.integers(x.rank + 1) :]
        return self.fresh(tuple(self.pick(size, size, 1) for size in shape), finite or self.flag())

    def factor_demands(self):
        """Whether 0 times infinity arises must not depend on a last bit."""
        return self.pick({"exact": True}, {"finite": True})

    def axis(self, rank):
        return int(self.rng.integers(-rank, rank))

    def derive(self, name, *sources, exact=True, finite=True, shape=None):
        """Records a result. It is no better than its sources, and by default has their shape."""
        if shape is None:
            shape = ()
            for source in sources:
                shape = broadcast(shape, source.shape)
        exact = exact and all(x.exact for x in sources)
        finite = finite and all(x.finite for x in sources)
        self.values.append(Value(name, tuple(shape), exact, finite))
        return self.values[-1]

    def as_floats(self, name, shape):
        """Records a bool or integer result, which is also an output."""
        self.outputs.append(name)
        self.values.append(Value(self.Cast(name, to=TensorProto.FLOAT), tuple(shape)))

    def save(self, folder, steps):
        for _ in range(self.rng.integers(2, 12)):
            self.pick(*steps)(self)
        # A value that nothing reads would go untested.
        read = {name for node in self.graph.node for name in node.input}
        computed = {name for node in self.graph.node for name in node.output}
        names = [x.name for x in self.values if x.name not in read or self.rng.random() < 0.1]
        outputs = sorted(computed & {*self.outputs, *names})
        return self.save_case(folder, outputs, self.feeds)


def exact_function(g):
    x = g.take(exact=True)
    op = g.pick("Abs", "Neg", "Floor", "Ceil", "Round", "Identity", "LeakyRelu", "ThresholdedRelu")
    g.derive(getattr(g, op)(x.name), x)


def gentle_function(g):
    x = g.take()
    op, attributes = g.pick(
        *((op, {}) for op in ("Tanh", "Sigmoid", "Erf", "Atan", "Asinh", "Softplus", "Softsign")),
        *((op, {}) for op in ("Sin", "Cos", "Relu", "HardSwish", "Mish", "Elu", "Selu")),
        ("Elu", {"alpha": 0.5}),
        ("Celu", {"alpha": 2.0}),
        ("Selu", {"alpha": 2.0, "gamma": 0.75}),
        ("HardSigmoid", {"alpha": 0.5, "beta": 0.25}),
        ("LeakyRelu", {"alpha": -1.5}),
    )
    g.derive(getattr(g, op)(x.name, **attributes), x, exact=False)


def steep_function(g):
    x = g.take(exact=True)
    op = g.pick(
        "Exp", "Log", "Sqrt", "Reciprocal", "Tan", "Asin", "Acos", "Sinh", "Cosh", "Acosh", "Atanh"
    )  # fmt: skip
    y = getattr(g, op)(x.name)
    g.outputs.append(y)
    g.derive(g.Tanh(y), x, exact=False, finite=False)


def stepped_function(g):
    x = g.take(exact=True, finite=True)
    y = g.Sign(x.name) if g.flag() else g.Shrink(x.name, lambd=0.75, bias=g.pick(0.0, 0.5))
    g.derive(y, x)


def clip(g):
    x = g.take()
    g.derive(g.Clip(x.name, g.pick("", -0.75), g.pick(1.25, -1.0)), x)


def arithmetic(g):
    x = g.take()
    y = g.partner(x)
    operands = g.pick((x.name, y.name), (y.name, x.name))
    op = g.pick("Add", "Sub", "Max", "Min", "Sum", "Mean")
    g.derive(getattr(g, op)(*operands), x, y)


def product(g):
    demands = g.factor_demands()
    x = g.take(**demands)
    y = g.partner(x, **demands)
    is_slope = broadcast(x.shape, y.shape) == x.shape and g.flag()
    g.derive((g.PRelu if is_slope else g.Mul)(x.name, y.name), x, y)


def division(g):
    x = g.take(exact=True)
    y = g.partner(x, exact=True)
    op, attributes = g.pick(("Div", {}), ("Pow", {}), ("Mod", {"fmod": 1}))
    # The sign of a computed zero is not pinned down, and would decide that of an infinity.
    z = getattr(g, op)(g.Add(x.name, 0.0), g.Add(y.name, 0.0), **attributes)
    g.outputs.append(z)
    g.derive(g.Tanh(z), x, y, exact=False, finite=False)


def choice(g):
    x = g.take(exact=True)
    y = g.partner(x, exact=True)
    compare = g.pick("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
    special = g.IsNaN(x.name) if g.flag() else g.IsInf(x.name, detect_negative=g.flag())
    mask = getattr(g, g.pick("And", "Or", "Xor"))(
        getattr(g, compare)(x.name, y.name), g.pick(special, g.Not(special))
    )
    both = replace(x, shape=broadcast(x.shape, y.shape))
    other = g.partner(both)
    g.as_floats(mask, both.shape)
    g.derive(g.Where(mask, y.name, other.name), both, y, other)


def integers(g):
    x = g.take(exact=True, finite=True)
    y = g.partner(x, exact=True, finite=True)
    to = g.pick(TensorProto.INT32, TensorProto.INT64)
    a, b = (g.Cast(g.Mul(v.name, 4.0), to=to) for v in (x, y))
    op = g.pick("Div", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Sub", "Max")
    odd = g.BitwiseOr(b, g.Cast(np.int64(1), to=to))
    z = getattr(g, g.pick("Sign", "BitwiseNot", "Neg"))(getattr(g, op)(a, odd))
    g.as_floats(g.Mod(z, g.Cast(np.int64(3), to=to)), broadcast(x.shape, y.shape))
    g.outputs.append(z)


def reduce(g, op, x):
    axes = [int(axis) for axis in g.rng.permutation(x.rank)[: g.rng.integers(x.rank + 1)]]
    keeps = g.flag()
    shape = [
        1 if axis in axes or not axes else size
        for axis, size in enumerate(x.shape)
        if keeps or (axes and axis not in axes)
    ]
    # On an empty tensor, ONNX Runtime ignores the negative axes, which it honours on any other.
    axes = [axis - (0 if "n" in x.shape else x.rank * g.flag()) for axis in axes]
    return getattr(g, op)(x.name, np.array(axes, np.int64), keepdims=keeps), shape


def total(g):
    op = g.pick("ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare")
    # ONNX Runtime's mean of nothing is 0, and NumPy's NaN.
    x = g.take(filled=op == "ReduceMean")
    y, shape = reduce(g, op, x)
    g.derive(g.Asinh(y), x, shape=shape, exact=False)


def steep_total(g):
    x = g.take(exact=True, finite=True)
    op = g.pick("ReduceProd", "ReduceLogSum", "ReduceLogSumExp")
    g.outputs.append(reduce(g, op, replace(x, name=g.Add(g.Sigmoid(x.name), 0.5)))[0])


def extreme(g):
    """In ONNX Runtime, whether these pass on a NaN depends on its place in the line."""
    x = g.take(finite=True, filled=True)
    y, shape = reduce(g, g.pick("ReduceMax", "ReduceMin"), x)
    g.derive(y, x, shape=shape)


def ranking(g):
    x = g.take(exact=True, finite=True, rank=1, filled=True)
    axis = g.axis(x.rank)
    op = g.pick("ArgMax", "ArgMin", "TopK", "Hardmax")
    if op == "Hardmax":
        g.derive(g.Hardmax(x.name, axis=axis), x)
    elif op == "TopK":
        k = 1 if x.shape[axis] == "m" else int(g.rng.integers(x.shape[axis])) + 1
        values, places = g.node(op, [x.name, [k]], 2, axis=axis, largest=g.flag())
        g.outputs.append(places)
        g.derive(values, x, shape=with_axis(x.shape, axis, k))
    else:
        keeps = g.flag()
        places = getattr(g, op)(x.name, axis=axis, keepdims=keeps, select_last_index=g.flag())
        g.as_floats(places, with_axis(x.shape, axis, *[1] * keeps))


def scan(g):
    x = g.take(rank=1)
    y = g.CumSum(x.name, np.int64(g.axis(x.rank)), exclusive=g.flag(), reverse=g.flag())
    g.derive(g.Asinh(y), x, exact=False)


def softmax(g):
    x = g.take(rank=1)
    op = g.pick("Softmax", "LogSoftmax")
    g.derive(getattr(g, op)(x.name, axis=g.axis(x.rank)), x, exact=False)


def transpose(g):
    x = g.take(rank=1)
    order = g.rng.permutation(x.rank).tolist()
    g.derive(g.Transpose(x.name, perm=order), x, shape=[x.shape[axis] for axis in order])


def view(g):
    x = g.take()
    axis = g.axis(x.rank + 1)
    wider = g.Unsqueeze(x.name, [axis])
    g.derive(wider, x, shape=np.insert(np.array(x.shape, object), axis % (x.rank + 1), 1))
    flat = g.Flatten(g.Neg(g.Squeeze(wider, [axis])), axis=int(g.rng.integers(x.rank + 1)))
    g.derive(g.Reshape(flat, g.Shape(x.name), allowzero=1), x)


def expand(g):
    x = g.take()
    y = g.partner(x)
    g.derive(g.Expand(x.name, g.Shape(y.name)), x, shape=broadcast(x.shape, y.shape))


def rejoin(g):
    """Doubles an axis, and takes half of it back."""
    x = g.take(rank=1)
    axis = g.axis(x.rank)
    twice = g.Concat(x.name, g.Neg(x.name), axis=axis)
    size = g.Gather(g.Shape(x.name), [axis])
    half = g.pick(
        lambda: g.Slice(twice, size, [2**62], [axis]),
        lambda: g.Slice(twice, [-1], [-(2**62)], [axis], [-2]),
        lambda: g.node("Split", [twice, g.Concat(size, size, axis=0)], 2, axis=axis)[g.flag()],
    )
    g.derive(half(), x)


def gather(g):
    x = g.take(rank=1, filled=True)
    axis = g.axis(x.rank)
    size = 1 if x.shape[axis] == "m" else x.shape[axis]
    places = np.asarray(g.rng.integers(-size, size, g.pick((), (3,), (2, 1))))
    y = g.Gather(x.name, places, axis=axis)
    g.derive(y, x, shape=with_axis(x.shape, axis, *places.shape))


def rearrangement(g):
    x = g.take(rank=2)
    axis = g.axis(x.rank)
    step = np.eye(x.rank, dtype=np.int64)[axis]
    size = g.Gather(g.Shape(x.name), [axis])
    longer = g.pick(
        lambda: g.Pad(x.name, np.concatenate([2 * step, step]), 0.75),
        lambda: g.Tile(x.name, 1 + step),
    )()
    y = g.Slice(longer, [1], g.Add(size, [1]), [axis])
    g.derive(g.Trilu(y, np.int64(g.pick(-1, 0, 2)), upper=g.flag()), x)


def selection(g):
    """Sizes that depend on data."""
    x = g.take(exact=True, rank=1)
    places = g.Transpose(g.NonZero(g.Greater(x.name, 0.5)))
    g.outputs.append(places)
    g.derive(g.ScatterND(x.name, places, g.Neg(g.GatherND(x.name, places))), x)


def branch(g):
    x = g.take()
    condition = g.Greater(g.Size(x.name), np.int64(g.pick(0, 4)))
    bodies = {}
    for name, op in (("then_branch", "Neg"), ("else_branch", "Abs")):
        body = g.nested()
        bodies[name] = body.as_body([(getattr(body, op)(x.name), np.float32)])
    g.derive(g.If(condition, **bodies), x)


def contraction(g):
    x = g.take(rank=1, **g.factor_demands())
    columns = g.pick(1, 3, 17, "m")
    w = g.fresh((x.shape[-1], columns))
    y = g.Einsum(x.name, w.name, equation="...i,ij->...j") if g.flag() else g.MatMul(x.name, w.name)
    g.derive(g.Asinh(y), x, shape=(*x.shape[:-1], columns), exact=False)


# The patterns that fusion looks for. Later steps and the outputs may use their inner values.


def linear(g):
    x = g.take(rank=1, **g.factor_demands())
    depth = x.shape[-1]
    if not isinstance(depth, int):
        x, depth = g.fresh((*x.shape, 3)), 3
    shape = (*x.shape[:-1], 9)
    y = g.derive(g.MatMul(x.name, g.grid((depth, 9)) / 2), x, shape=shape, exact=False)
    y = g.derive(g.Add(y.name, g.grid(g.pick((9,), (1,), ()))), y)
    y = g.derive(getattr(g, g.pick("Relu", "Gelu" if x.finite else "Relu", "Identity"))(y.name), y)
    residual = g.partner(y)
    g.derive(g.Add(residual.name, y.name), y, residual)


def gelu(g):
    """Finite, since the fused form gives the limit at minus infinity, and this one NaN."""
    x = g.take(finite=True)
    erf = g.derive(g.Erf(g.Div(x.name, 2**0.5)), x, exact=False)
    twice = g.derive(g.Mul(x.name, g.Add(erf.name, 1.0)), erf)
    g.derive(g.Mul(twice.name, 0.5), twice)


def gated_silu(g):
    x = g.take()
    gate = g.derive(g.Sigmoid(x.name), x, exact=False)
    silu = g.derive(g.Mul(x.name, gate.name), gate)
    up = g.partner(x, finite=True)
    g.derive(g.Mul(silu.name, up.name), silu, up)


def normalization(g):
    x = g.take(rank=1, filled=True)
    last = np.array([-1])
    if g.flag():
        x = g.derive(g.Sub(x.name, g.ReduceMean(x.name, last)), x, exact=False)
    variance = g.ReduceMean(g.Pow(x.name, 2.0), last)
    spread = g.Sqrt(g.Add(variance, 0.25))
    g.derive(spread, x, shape=with_axis(x.shape, -1, 1), exact=False)
    y = g.derive(g.Div(x.name, spread), x, exact=False)
    for op in (g.Mul, g.Add):
        weight = g.partner(y, finite=True)
        y = g.derive(op(y.name, weight.name), y, weight)


def attention(g):
    batch, queries, keys = g.pick(1, "n"), g.pick(1, 3, "m", "n"), g.pick(2, "m")
    q, k, v = (g.fresh((batch, 2, length, 4), g.pick(1, 1, 0)) for length in (queries, keys, keys))
    scores = g.Mul(g.MatMul(q.name, g.Transpose(k.name, perm=[0, 1, 3, 2])), 0.5)
    scores = g.derive(scores, q, k, shape=(batch, 2, queries, keys), exact=False)
    mask = g.partner(scores)
    scores = g.derive(g.Add(scores.name, mask.name), scores, mask)
    weights = g.derive(g.Softmax(scores.name, axis=-1), scores)
    g.derive(g.MatMul(weights.name, v.name), weights, v, shape=with_axis(weights.shape, -1, 4))


STEPS = [
    *(exact_function, gentle_function, gentle_function, steep_function, stepped_function, clip),
    *(arithmetic, arithmetic, product, division, choice, integers),
    *(total, steep_total, extreme, ranking, scan, softmax),
    *(transpose, view, expand, rejoin, gather, rearrangement, selection, branch, contraction),
    *(linear, gelu, gated_silu, normalization, attention),
]
