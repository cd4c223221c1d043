"""Models with paged attention, a plain loop that does the same, and a scheduler for both."""

from dataclasses import dataclass

import numpy as np
from graph_writer import GraphWriter

OURS = {"domain": "gearshift"}


@dataclass
class Layer:
    heads: int = 4
    kv_heads: int = 2
    key_size: int = 16
    value_size: int = 16
    page_tokens: int = 16
    page_type: str = "float32"
    window: int = 0
    scale: float = 0.0
    softcap: float = 0.0
    sinks: np.ndarray | None = None

    def widths(self):
        return {
            "q": self.heads * self.key_size,
            "k": self.kv_heads * self.key_size,
            "v": self.kv_heads * self.value_size,
        }

    def page_bytes(self):
        sizes = np.array([self.key_size, self.value_size])
        stored = {"float32": 4 * sizes, "float16": 2 * sizes, "int8": (sizes + 31) // 32 * 36}
        return int(self.page_tokens * self.kv_heads * stored[self.page_type].sum())

    def state(self, g, pages):
        return g.State(shape=[pages, self.page_bytes()], **OURS)

    def node(self, g, qkv, pages, indices, **changes):
        names = ("heads", "kv_heads", "page_tokens", "page_type", "window", "scale", "softcap")
        attributes = {name: getattr(self, name) for name in names} | changes
        sinks = [] if self.sinks is None else [self.sinks]
        return g.PagedAttention(*qkv, pages, *indices, *sinks, **attributes, **OURS)

    def inputs(self, g, dtype=np.float32):
        return [g.input(name, ["tokens", width], dtype) for name, width in self.widths().items()]

    def save(self, path, pages, tables=(None, None), index=np.int32):
        g = GraphWriter()
        output = self.node(g, self.inputs(g), self.state(g, pages), index_inputs(g, tables, index))
        return g.save_model(path, [output])

    def random_tokens(self, rng, count):
        return {
            name: rng.standard_normal((count, width), np.float32)
            for name, width in self.widths().items()
        }

    def as_stored(self, x):
        if self.page_type != "int8":
            return x.astype(self.page_type).astype(np.float64)
        blocks = np.split(x, range(32, x.shape[-1], 32), -1)
        scales = [abs(block).max(-1, keepdims=True) / np.float32(127) for block in blocks]
        return np.concatenate([np.rint(b / s) * s for b, s in zip(blocks, scales, strict=True)], -1)

    def plain(self, tokens):
        """The outputs for one whole sequence, a query at a time and in double precision."""
        count, group = len(tokens["q"]), self.heads // self.kv_heads
        q = tokens["q"].reshape(count, self.heads, -1).astype(np.float64)
        k, v = (
            self.as_stored(tokens[name].reshape(count, self.kv_heads, -1)).repeat(group, 1)
            for name in "kv"
        )
        outputs = []
        for i in range(count):
            seen = slice(max(i + 1 - self.window, 0) if self.window else 0, i + 1)
            scores = np.einsum("hd,khd->hk", q[i], k[seen]) * (self.scale or self.key_size**-0.5)
            if self.softcap:
                scores = self.softcap * np.tanh(scores / self.softcap)
            weights = np.exp(scores)
            sums = weights.sum(1) + (0 if self.sinks is None else np.exp(self.sinks))
            outputs.append(np.einsum("hk,khd->hd", weights / sums[:, None], v[seen]).ravel())
        return np.array(outputs)


def index_inputs(g, tables=(None, None), index=np.int32):
    return [
        g.input("positions", ["tokens"], index),
        g.input("sequences", ["tokens"], index),
        g.input("page_tables", list(tables), index),
    ]


def length_of(tokens):
    return len(next(iter(tokens.values())))


class Scheduler:
    """Packs chunks of sequences into steps. A sequence is the model's inputs for its tokens."""

    def __init__(self, session, sequences, tables, page_tokens=16, window=0):
        self.session = session
        self.sequences = sequences
        self.tables = tables
        self.page_tokens = page_tokens
        self.window = window
        self.done = [0] * len(sequences)
        self.outputs = [[] for _ in sequences]

    def left(self, sequence):
        return length_of(self.sequences[sequence]) - self.done[sequence]

    def feed(self, chunks):
        """A chunk is a sequence, or -1 for padding, and a count. Unseen pages go unnamed."""
        tables = np.full_like(self.tables, -1)
        parts = []
        for sequence, count in chunks:
            first = self.done[sequence] if sequence >= 0 else 0
            positions = np.arange(first, first + count, dtype=tables.dtype)
            part = {"positions": positions, "sequences": np.full_like(positions, sequence)}
            parts.append(
                part | {n: x.take(positions, 0) for n, x in self.sequences[sequence].items()}
            )
            if sequence >= 0:
                oldest = max(first + 1 - self.window, 0) if self.window else 0
                seen = slice(oldest // self.page_tokens, positions[-1] // self.page_tokens + 1)
                tables[sequence, seen] = self.tables[sequence, seen]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return joined | {"page_tables": tables}

    def step(self, chunks):
        (output,) = self.session.run(None, self.feed(chunks))
        ends = np.cumsum([count for _, count in chunks])
        for (sequence, count), rows in zip(chunks, np.split(output, ends[:-1]), strict=True):
            if sequence >= 0:
                self.outputs[sequence].append(rows)
                self.done[sequence] += count
        return output

    def finish(self, rng=None, counts=(1, 1, 2, 7, 40, 150)):
        """Random mixes of chunks and single tokens; without a generator, all in one step."""
        while waiting := [s for s in range(len(self.sequences)) if self.left(s)]:
            if rng is None:
                self.step([(s, self.left(s)) for s in waiting])
                continue
            chosen = rng.permutation(waiting)[: rng.integers(1, len(waiting) + 1)]
            chunks = [(s, min(rng.choice(counts), self.left(s))) for s in chosen]
            if rng.random() < 0.3:
                chunks.insert(rng.integers(len(chunks) + 1), (-1, 1))
            self.step(chunks)
        return [np.concatenate(rows) for rows in self.outputs]


def shuffled_tables(rng, sequences, width, index=np.int32):
    return rng.permutation(sequences * width).reshape(sequences, width).astype(index)


def save_decoder(path, layer, pages, tables, vocabulary=97, width=72, inner=136, layers=2):
    """Llama's form: embedding, norms, products, rotary, attention and a gated MLP."""
    g = GraphWriter(opset=23)
    ids = g.input("ids", ["tokens"], np.int64)
    indices = index_inputs(g, tables, np.int64)
    positions = g.Unsqueeze(indices[0], [0])
    angles = np.outer(np.arange(1024), 0.7 ** np.arange(layer.key_size // 2)).astype(np.float32)
    cos, sin = g.name_of(np.cos(angles)), g.name_of(np.sin(angles))

    def product(x, rows, columns):
        return g.MatMul(x, g.random(rows, columns) / np.float32(rows**0.5))

    def norm(x):
        return g.RMSNormalization(x, g.random(width))

    x = g.Gather(g.random(vocabulary, width), g.Unsqueeze(ids, [0]))
    for _ in range(layers):
        normed = norm(x)
        q, k, v = (product(normed, width, columns) for columns in layer.widths().values())
        q = g.RotaryEmbedding(q, cos, sin, positions, num_heads=layer.heads)
        k = g.RotaryEmbedding(k, cos, sin, positions, num_heads=layer.kv_heads)
        context = layer.node(g, [q, k, v], layer.state(g, pages), indices)
        x = g.Add(x, product(context, layer.heads * layer.value_size, width))
        normed = norm(x)
        gate, up = product(normed, width, inner), product(normed, width, inner)
        x = g.Add(x, product(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), inner, width))
    return g.save_model(path, [g.Squeeze(product(norm(x), width, vocabulary), [0])])
