"""Paged attention against a plain loop, and a token's bits against what else is in its step."""

import numpy as np
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_allclose, assert_array_equal
from paged_models import Layer, Scheduler, index_inputs, save_decoder, shuffled_tables

import gearshift as gs

PAGE_TYPES = ["float32", "float16", "int8"]


@pytest.fixture(params=["best", "avx2", "baseline"])
def instruction_set(request, monkeypatch, tmp_path):
    if request.param == "best":
        return
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", request.param)
    try:
        gs.Session(Layer().save(tmp_path / "probe.onnx", 1))
    except gs.InvalidArgumentError:
        pytest.skip(f"this processor lacks {request.param}")


def random_layer(rng, page_type):
    kv_heads = int(rng.integers(1, 4))
    heads = kv_heads * int(rng.choice([1, 2, 3, 4, 7]))
    return Layer(
        heads=heads,
        kv_heads=kv_heads,
        key_size=int(rng.choice([64, rng.integers(1, 100)])),
        value_size=int(rng.choice([64, rng.integers(1, 150)])),
        page_tokens=int(rng.choice([16, 48, 256])),
        page_type=page_type,
        window=int(rng.choice([0, 0, 1, 5, 37, 200])),
        scale=float(rng.choice([0, 0.25])),
        softcap=float(rng.choice([0, 3])),
        sinks=rng.standard_normal(heads, np.float32) * 2 if rng.random() < 0.5 else None,
    )


def bits(array):
    return array.view(np.uint32)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("seed", range(12))
def test_random_mixes_equal_a_plain_loop(tmp_path, seed):
    rng = np.random.default_rng(seed)
    layer = random_layer(rng, PAGE_TYPES[seed % 3])
    index = [np.int32, np.int64][seed % 2]
    sequences = [layer.random_tokens(rng, rng.integers(low, 420)) for low in (300, 300, 300, 1)]
    tables = shuffled_tables(rng, 4, 420 // layer.page_tokens + 1, index)
    session = gs.Session(layer.save(tmp_path / "m.onnx", tables.size, index=index), threads=2)
    scheduler = Scheduler(session, sequences, tables, layer.page_tokens, layer.window)

    # Two sequences start with the first one's pages, and one of them while those are being filled.
    pages = rng.integers(1, 290 // layer.page_tokens + 1)
    shared = pages * layer.page_tokens
    for twin in (1, 2):
        tables[twin, :pages] = tables[0, :pages]
        scheduler.done[twin] = shared
        for name, x in sequences[twin].items():
            x[:shared] = sequences[0][name][:shared]
    output = scheduler.step([(1, 3), (-1, 2), (0, shared + 1)])
    assert not output[3:5].any()

    for result, tokens in zip(scheduler.finish(rng), sequences, strict=True):
        assert_allclose(result, layer.plain(tokens)[-len(result) :], atol=2e-5)


def test_more_heads_share_a_key_than_a_block_has_rows(tmp_path):
    rng = np.random.default_rng(0)
    layer = Layer(heads=128, kv_heads=1, key_size=24, value_size=8)
    tokens = layer.random_tokens(rng, 140)
    session = gs.Session(layer.save(tmp_path / "m.onnx", 9), threads=2)
    (result,) = Scheduler(session, [tokens], shuffled_tables(rng, 1, 9)).finish(rng, (1, 40))
    assert_allclose(result, layer.plain(tokens), atol=2e-5)


def check_independence(model, sequences, rng, **layout):
    """The first sequence alone in one step, and then in every other company."""

    def run(threads, company, *mix, **options):
        session = gs.Session(model, threads=threads, **options)
        tables = shuffled_tables(rng, 16, 44, np.int64)
        return bits(Scheduler(session, sequences[:company], tables, **layout).finish(*mix)[0])

    alone = run(1, 1)
    assert np.isfinite(alone.view(np.float32)).all()
    for threads in (1, 2):
        assert_array_equal(run(threads, 16), alone)
        assert_array_equal(run(threads, 16, rng), alone)
        assert_array_equal(run(threads, 1, rng), alone)
    gears = [{"tokens": count} for count in (1, 2)]
    assert_array_equal(run(2, 1, rng, [1], gears=gears, fallback=False), alone)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("seed", range(6))
def test_a_sequence_has_the_same_bits_in_any_company(tmp_path, seed):
    rng = np.random.default_rng(100 + seed)
    layer = random_layer(rng, PAGE_TYPES[seed % 3])
    layer.window = [0, 300][seed // 3]
    lengths = [700, *rng.integers(1, 60, 15)]
    model = layer.save(tmp_path / "m.onnx", 16 * 44, (16, 44), np.int64)
    sequences = [layer.random_tokens(rng, length) for length in lengths]
    check_independence(model, sequences, rng, page_tokens=layer.page_tokens, window=layer.window)


@pytest.mark.usefixtures("instruction_set")
def test_so_it_has_through_a_whole_decoder(tmp_path):
    rng = np.random.default_rng(0)
    layer = Layer(heads=6, kv_heads=3, key_size=40, value_size=40, page_type="float16")
    model = save_decoder(tmp_path / "m.onnx", layer, 16 * 44, (16, 44))
    lengths = [400, *rng.integers(1, 40, 15)]
    check_independence(model, [{"ids": rng.integers(0, 97, n)} for n in lengths], rng)


@pytest.mark.parametrize("page_type", PAGE_TYPES)
@pytest.mark.parametrize("spoilt", "kv")
def test_what_a_token_does_not_see_never_affects_it(tmp_path, page_type, spoilt):
    """Neither an earlier owner of its pages, nor a token beyond its window or after it."""
    rng = np.random.default_rng(0)
    layer = Layer(page_type=page_type, window=9)
    tokens, tables = layer.random_tokens(rng, 45), shuffled_tables(rng, 1, 3)
    session = gs.Session(layer.save(tmp_path / "m.onnx", 3))
    (clean,) = Scheduler(session, [tokens], tables).finish()

    rubbish = {name: x * np.nan for name, x in layer.random_tokens(rng, 48).items()}
    Scheduler(session, [rubbish], tables).finish()
    tokens[spoilt][20] = np.nan
    (result,) = Scheduler(session, [tokens], tables).finish()
    assert np.isnan(result[20:29]).all()
    result[20:29] = clean[20:29]
    assert_array_equal(bits(result), bits(clean))


def test_queries_may_be_float16(tmp_path):
    rng = np.random.default_rng(0)
    layer, g = Layer(page_type="float16"), GraphWriter()
    output = layer.node(g, layer.inputs(g, np.float16), layer.state(g, 3), index_inputs(g))
    session = gs.Session(g.save_model(tmp_path / "m.onnx", [output]))
    tokens = {name: x.astype(np.float16) for name, x in layer.random_tokens(rng, 40).items()}
    (result,) = Scheduler(session, [tokens], shuffled_tables(rng, 1, 3)).finish(rng)
    assert_allclose(result, layer.plain(tokens), atol=2e-3)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("sequences", 2, 2, "token 2 is of sequence 2, but there are 2 page tables"),
        ("sequences", 2, -2, "token 2 is of sequence -2"),
        ("positions", 2, 32, "token 2 is at position 32, but a page table has 2 pages of 16"),
        ("positions", 2, -1, "token 2 is at position -1"),
        ("positions", 2, 2**63 - 1, f"token 2 is at position {2**63 - 1}"),
        ("positions", 2, 16, "entry 1 of page table 1 is -1, but there are 4 pages"),
        ("page_tables", (1, 0), 4, "entry 0 of page table 1 is 4, but there are 4 pages"),
        ("page_tables", (1, 0), 0, "two tokens would both be stored in place 0 of page 0"),
    ],
)
def test_a_bad_index_is_named_and_changes_no_page(tmp_path, name, place, value, message):
    rng = np.random.default_rng(0)
    layer, tables = Layer(), np.arange(4).reshape(2, 2)
    session = gs.Session(layer.save(tmp_path / "m.onnx", 4, index=np.int64))
    tokens = layer.random_tokens(rng, 9)
    good = Scheduler(session, [tokens], tables)
    good.step([(0, 5)])

    others = [layer.random_tokens(rng, 2) for _ in range(2)]
    feed = Scheduler(session, others, tables).feed([(0, 2), (1, 1)])
    feed[name][place] = value
    with pytest.raises(gs.Error, match=f"PagedAttention.*{message}"):
        session.run(None, feed)
    assert_allclose(good.finish()[0], layer.plain(tokens), atol=2e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"page_type": "float16"}, r"has shape \[3,4096\], but must have \[\?,2048\]"),
        ({"page_type": "int4"}, "page_type is 'int4', not float32, float16 or int8"),
        ({"page_tokens": 24}, "page_tokens is 24, not a multiple of 16"),
        ({"kv_heads": 3}, "4 query heads cannot share 3 key heads"),
        ({"heads": 6}, "does not divide into 6 heads"),
        ({"kv_heads": 4}, "the key has shape"),
        ({"window": -1}, "window is -1"),
        ({"windows": 3}, "the attribute windows is not supported"),
    ],
)
def test_a_bad_node_is_refused_at_load(tmp_path, changes, message):
    layer, g = Layer(), GraphWriter()
    output = layer.node(g, layer.inputs(g), layer.state(g, 3), index_inputs(g), **changes)
    with pytest.raises(gs.Error, match=message):
        gs.Session(g.save_model(tmp_path / "m.onnx", [output]))
