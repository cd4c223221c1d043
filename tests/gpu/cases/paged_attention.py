"""PagedAttention, and the decoder's small kernels."""

from functools import cache

import numpy as np
from checkpoint_operators import CASES as CHECKPOINT_CASES
from paged_models import Layer, Scheduler, index_inputs, shuffled_tables

from tests.gpu.case import Case
from tests.gpu.judged import judged, same_bits, shared_case
from tests.gpu.one_run import OneRun, case_of


def attention(name, layer, steps, index=np.int32, spoil=None, **options):
    """A step lists (sequence, tokens). First, another sequence fills every page with NaN."""

    @cache
    def written():
        g = OneRun(23, np.float32)
        lengths = np.zeros(4, int)
        for sequence, count in (chunk for step in steps for chunk in step):
            lengths[sequence] += count * (sequence >= 0)
        width = lengths.max() // layer.page_tokens + 1
        tables = shuffled_tables(g.rng, 4, width, index)
        output = layer.node(
            g, layer.inputs(g), layer.state(g, tables.size), index_inputs(g, index=index)
        )
        tokens = [layer.random_tokens(g.rng, max(length, 8)) for length in lengths]
        plain = [layer.plain(each) for each in tokens]
        scheduler = Scheduler(None, tokens, tables, layer.page_tokens, layer.window)
        runs = [stale_run(layer, tables, index)]
        for chunks in steps:
            feed = scheduler.feed(chunks)
            places = zip(feed["sequences"], feed["positions"], strict=True)
            runs.append((feed, np.array([plain[s][p] * (s >= 0) for s, p in places])))
            for sequence, count in chunks:
                scheduler.done[sequence] += count * (sequence >= 0)
        if spoil:
            spoil(runs[-1][0])
        return g.model([output]), runs

    def expected(feed):
        return [next(np.float32(y) for each, y in written()[1] if each is feed)]

    options = {"atol": 5e-5} | options
    return Case(
        name,
        lambda: (written()[0], [feed for feed, _ in written()[1]]),
        expected=expected,
        **options,
    )


def stale_run(layer, tables, index):
    """Leaves NaN at the end of each page of the first sequence, as a table of one page each."""
    pages = tables[0, :, None]
    feed = {
        name: np.full((len(pages), width), np.nan, np.float32)
        for name, width in layer.widths().items()
    }
    feed["positions"] = np.full(len(pages), layer.page_tokens - 1, index)
    feed["sequences"] = np.arange(len(pages), dtype=index)
    return feed | {"page_tables": pages}, np.full(
        (len(pages), layer.heads * layer.value_size), np.nan
    )


def alone_and_in_a_prompt(g, layer, length):
    """Two nodes store the same prompt. One lists its tokens in order, and so works on several at
    once. The other's are shuffled, and have a page table each, as in a step of decoding."""
    tokens = layer.random_tokens(g.rng, length)
    table = np.arange(length // 16 + 1, dtype=np.int32)
    order = g.rng.permutation(length)
    outputs = []
    for rows, sequences in (np.arange(length), np.zeros(length)), (order, np.arange(length)):
        qkv = [g.fixed(x[rows]) for x in tokens.values()]
        tables = np.tile(table, (int(sequences.max()) + 1, 1))
        indices = [g.given(each, np.int32) for each in (rows, sequences, tables)]
        outputs.append(layer.node(g, qkv, layer.state(g, len(table)), indices))
    yield same_bits(g, outputs[0], order, outputs[1])


def setting(name, value):
    return lambda feed: feed[name].fill(value)


def rms_norms(g):
    for shape in [(3, 1), (2, 3, 77), (2, 4500)]:
        x, scale = g.given(g.random(*shape)), g.random(shape[-1])
        fixed = g.fixed(g.random(*shape))
        yield g.RMSNormalization(fixed, scale)
        yield g.SimplifiedLayerNormalization(fixed, g.fixed(scale), epsilon=0.1)
        skip = g.fixed(g.random(*shape[-2:]))
        name = f"sum_{shape[-1]}"
        inputs = x, skip, scale, g.random(shape[-1])
        yield from g.fused("SkipSimplifiedLayerNormalization", *inputs, domain="com.microsoft")
        g.graph.node[-1].output.extend(["", "", name])
        yield name
    yield g.RMSNormalization(g.fixed(g.random(2, 5, 7)), g.random(5, 7), axis=1)


def candidates_in_three_rounds(g):
    x = g.random(1, 270_001).round(1)
    ids = np.argsort(-x[:, :269_000], kind="stable")[:, :64]
    outputs = g.fused("TopCandidates", g.fixed(x), outputs=3, count=64, limit=269_000)
    expected = ids, x[0, ids], np.logaddexp.reduce(x.astype(np.float64), 1)
    return zip(outputs, expected, strict=True)


SINKS = np.linspace(-2, 3, 6, dtype=np.float32)
ODD = Layer(3, 1, 22, 13)
SHORT = [[(0, 5), (-1, 1), (1, 19)], [(1, 1), (-1, 1), (0, 1)]]
LONG = [[(0, 131), (-1, 2), (1, 5)], [(1, 1), (-1, 1), (0, 1)]]
MIXED = [[(0, 70), (-1, 2), (1, 5), (2, 1)], [(2, 1), (0, 61)], [(1, 1), (0, 3), (-1, 1)]]
LONGEST = [[(0, 300), (1, 5)], [(1, 150), (0, 900)], [(1, 1), (0, 3), (-1, 1)]]
LARGE = {
    "float32": (Layer(4, 1, 128, 128), MIXED),
    "float16": (Layer(4, 2, 64, 64, page_type="float16"), MIXED),
    "int8-whole-blocks": (Layer(2, 1, 96, 96, page_type="int8"), MIXED),
    "long": (Layer(2, 1, 8, 8), LONGEST),
    "long-window": (Layer(1, 1, 10, 6, 48, "float16", window=200, softcap=2.0), LONGEST),
    "latent": (Layer(2, 1, 576, 512, scale=0.05), SHORT),
    "many-sharing": (Layer(37, 1, 40, 24), SHORT),
}
CASES = [
    attention("attention-odd", ODD, LONG),
    attention(
        "attention-window", Layer(6, 2, 16, 132, 32, "float16", 9, 0.4, 3.0, SINKS), SHORT, np.int64
    ),
    attention("attention-int8", Layer(9, 1, 40, 35, page_type="int8"), SHORT[:1]),
    *(attention(f"attention-{name}", *both, is_large=True) for name, both in LARGE.items()),
    *(
        attention(
            f"attention-bad-{name}-{value}",
            ODD,
            [[(0, 2)]],
            spoil=setting(name, value),
            fails=error,
        )
        for name, value, error in [
            ("sequences", 4, "of sequence 4, but there are 4 page tables"),
            ("sequences", -2, "of sequence -2"),
            ("positions", 16, "position 16, but a page table has room for 16"),
            ("positions", -1, "position -1"),
            ("page_tables", 4, "is 4, but there are 4 pages"),
            ("page_tables", -1, "is -1, but there are 4 pages"),
        ]
    ),
    *(
        judged(
            alone_and_in_a_prompt,
            layer,
            length,
            name=f"attention-same-bits-{name}",
            is_large=name != "odd",
        )
        for name, layer, length in [
            ("odd", ODD, 135),
            ("whole-fragments", Layer(4, 1, 64, 64), 250),
            ("window", Layer(window=70), 256),
        ]
    ),
    case_of(rms_norms, opset=23),
    *(shared_case(name) for name in CHECKPOINT_CASES if name.startswith(("rotary", "candidates"))),
    judged(candidates_in_three_rounds, is_large=True),
]
