"""PagedAttention against a plain loop, and the decoder's small kernels."""

from functools import cache

import numpy as np
from checkpoint_operators import CASES as CHECKPOINT_CASES
from paged_models import Layer, Scheduler, index_inputs, shuffled_tables

from tests.gpu.case import Case
from tests.gpu.judged import judged, same_bits, shared_case
from tests.gpu.one_run import OneRun, case_of

SEQUENCES = 4


def stale_run(layer, page):
    """Leaves NaN in a page's last place, as an earlier owner might."""
    widths = layer.widths().items()
    feed = {name: np.full((1, width), np.nan, np.float32) for name, width in widths}
    feed["positions"] = np.full(1, layer.page_tokens - 1, page.dtype)
    feed["sequences"] = np.zeros(1, page.dtype)
    feed["page_tables"] = page.reshape(1, 1)
    return feed, np.full((1, layer.heads * layer.value_size), np.nan)


def scheduled_runs(g, layer, steps, index, skipped):
    """Sequence 0 starts after some tokens that are left as the zeros which new pages hold."""
    lengths = np.array([skipped, 0, 0, 0])
    for sequence, count in (chunk for step in steps for chunk in step):
        lengths[sequence] += count * (sequence >= 0)
    tables = shuffled_tables(g.rng, SEQUENCES, lengths.max() // layer.page_tokens + 1, index)
    tokens = [layer.random_tokens(g.rng, max(length, 2)) for length in lengths]
    tokens[0]["k"][:skipped] = tokens[0]["v"][:skipped] = 0
    plain = [layer.plain(each) for each in tokens]
    scheduler = Scheduler(None, tokens, tables, layer.page_tokens, layer.window)
    scheduler.done[0] = skipped
    runs = [stale_run(layer, tables[1, 0])]
    for chunks in steps:
        feed = scheduler.feed(chunks)
        places = zip(feed["sequences"], feed["positions"], strict=True)
        runs.append((feed, np.array([plain[s][p] * (s >= 0) for s, p in places])))
        for sequence, count in chunks:
            scheduler.done[sequence] += count * (sequence >= 0)
    return runs, tables.size


def attention(name, layer, steps, index=np.int32, skipped=0, spoil=None, **options):
    """A step lists (sequence, tokens)."""

    @cache
    def written():
        g = OneRun(23, np.float32)
        runs, pages = scheduled_runs(g, layer, steps, index, skipped)
        if spoil:
            runs = runs[-1:]
            runs[0][0][spoil[0]].fill(spoil[1])
        inputs = layer.inputs(g), layer.state(g, pages), index_inputs(g, index=index)
        return g.model([layer.node(g, *inputs)]), runs

    def make():
        model, runs = written()
        return model, [feed for feed, _ in runs]

    def expected(feed):
        return [np.float32(y) for each, y in written()[1] if each is feed]

    return Case(f"attention-{name}", make, atol=5e-5, expected=expected, **options)


def alone_and_in_a_prompt(g, layer, begin, end):
    """Two nodes store the same tokens. One lists them in order, and so works on several at once.
    The other's are shuffled, and have a page table each, as in a step of decoding."""
    count = end - begin
    tokens = layer.random_tokens(g.rng, count)
    table = np.arange(end // 16 + 1, dtype=np.int32)
    order = g.rng.permutation(count)
    outputs = []
    for rows, sequences in (np.arange(count), np.zeros(count, int)), (order, np.arange(count)):
        qkv = [g.fixed(x[rows]) for x in tokens.values()]
        tables = np.tile(table, (sequences.max() + 1, 1))
        indices = [g.given(each, np.int32) for each in (begin + rows, sequences, tables)]
        outputs.append(layer.node(g, qkv, layer.state(g, len(table)), indices))
    yield same_bits(g, outputs[0], order, outputs[1], layer.heads * layer.value_size)


def normed_heads(g):
    """Only a part of each head turns."""
    x, positions = g.fixed(g.random(3, 5 * 70)), g.given([0, 7, 99_999], np.int32)
    weights = np.float32(0.8 ** np.arange(33)), g.random(70), g.random(70)
    yield from g.fused("RotaryHeads", x, positions, *weights, outputs=3, heads=3, kv_heads=1)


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


def candidates(g, rows, width, count):
    """There are many ties, and NaN ranks first."""
    x = g.random(rows, width).round(1)
    x[1:, width // 2] = np.nan
    limit = width - 30
    ids = np.argsort(-np.nan_to_num(x[:, :limit], nan=np.inf), kind="stable")[:, :count]
    outputs = g.fused("TopCandidates", g.fixed(x), outputs=3, count=count, limit=limit)
    expected = ids, np.take_along_axis(x, ids, 1), np.log(np.exp(np.float64(x)).sum(1))
    return zip(outputs, expected, strict=True)


SINKS = np.linspace(-2, 3, 2, dtype=np.float32)
ODD = Layer(3, 1, 22, 13)
WINDOWED = Layer(2, 1, 16, 132, 32, "float16", window=9, scale=0.4, softcap=3.0, sinks=SINKS)
SHORT = [[(0, 5), (-1, 1), (1, 11)], [(1, 1), (-1, 1), (0, 1)]]
MIXED = [[(0, 70), (-1, 2), (1, 5), (2, 1)], [(2, 1), (0, 61)], [(1, 1), (0, 3), (-1, 1)]]
LONG = [[(0, 300), (1, 5)], [(1, 150), (0, 900)], [(1, 1), (0, 3), (-1, 1)]]
LARGE = {
    "float32": (Layer(4, 1, 128, 128), MIXED),
    "float16": (Layer(4, 2, 64, 64, page_type="float16"), MIXED),
    "int8-whole-blocks": (Layer(2, 1, 96, 96, page_type="int8"), MIXED),
    "long": (Layer(2, 1, 8, 8), LONG),
    "long-window": (Layer(1, 1, 10, 6, 48, "float16", window=200, softcap=2.0), LONG),
    "large-heads": (Layer(2, 1, 256, 256), SHORT),
    "latent": (Layer(2, 1, 576, 512, scale=0.05), SHORT),
    "many-sharing": (Layer(37, 1, 40, 24), SHORT),
}
BAD_INDICES = {
    ("sequences", 4): "of sequence 4, but there are 4 page tables",
    ("sequences", -2): "of sequence -2",
    ("positions", 16): "position 16, but a page table has room for 16",
    ("positions", -1): "position -1",
    ("page_tables", 4): "is 4, but there are 4 pages",
    ("page_tables", -1): "is -1, but there are 4 pages",
}
SAME_BITS = {"fragments": (Layer(4, 1, 64, 64), 0, 250), "window": (Layer(window=70), 0, 256)}
CASES = [
    attention("odd", ODD, SHORT, skipped=125),
    attention("window", WINDOWED, SHORT[:1], np.int64, skipped=30),
    attention("int8", Layer(9, 1, 40, 35, page_type="int8"), [[(1, 2)]]),
    *(attention(name, *both, is_large=True) for name, both in LARGE.items()),
    *(
        attention("bad-{}-{}".format(*spoil), ODD, [[(0, 1)]], spoil=spoil, fails=error)
        for spoil, error in BAD_INDICES.items()
    ),
    judged(alone_and_in_a_prompt, ODD, 121, 130),
    *(
        judged(alone_and_in_a_prompt, *each, name=f"attention-same-bits-{name}", is_large=True)
        for name, each in SAME_BITS.items()
    ),
    case_of(normed_heads),
    case_of(rms_norms, opset=23),
    judged(candidates, 2, 4500, 20, name="candidates-in-two-rounds"),
    judged(candidates, 1, 270_001, 64, name="candidates-in-three-rounds", is_large=True),
    *(
        shared_case(name, is_large=True)
        for name in CHECKPOINT_CASES
        if name.startswith(("rotary", "candidates"))
    ),
]
