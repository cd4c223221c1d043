"""Numbers that look like load are read rightly or refused, and true load that looks odd is read."""

import json

import numpy as np
import pytest
from load_checks import refusal_of, shown
from placements import read_mindie
from torch_writer import save as save_torch

MODELS = [(6, 32, 4), (32, 8, 2), (24, 60, 4), (12, 256, 8)]  # Layers, experts and top_k.
each_model = pytest.mark.parametrize("model", MODELS, ids=str)


def route(model, tokens=300, seed=0):
    """The chosen experts as [tokens, layers, top_k], and their counts."""
    layers, experts, top_k = model
    rng = np.random.default_rng(seed)
    scores = rng.normal(0, 0.7, (layers, experts)) + rng.gumbel(size=(tokens, layers, experts))
    ids = np.argsort(-scores)[..., :top_k]
    by_layer = ids.swapaxes(0, 1)
    return ids, np.array([np.bincount(layer.ravel(), minlength=experts) for layer in by_layer])


IDS, COUNTS = route(MODELS[0])


def records(counts):
    return np.array([(*cell, count) for cell, count in np.ndenumerate(counts)])


@pytest.fixture
def save(tmp_path):
    def write(rows, form="csv", header=(), separator=",", end="\n"):
        path = tmp_path / f"numbers.{form}"
        if form == "npy":
            np.save(path, rows)
        elif form == "pt":
            save_torch(path, np.ascontiguousarray(rows))
        elif form == "json":
            path.write_text(json.dumps(rows.tolist(), indent=1))
        else:
            lines = [separator.join(map(str, row)) + end for row in rows]
            path.write_text("".join([separator.join(header) + "\n"] * bool(header) + lines))
        return path

    return write


@each_model
@pytest.mark.parametrize(("form", "dtype"), [("npy", "u1"), ("npy", ">f4"), ("pt", "int64")])
def test_the_ids_of_chosen_experts_are_counted(gearshift, save, model, form, dtype):
    ids, counts = route(model)
    assert shown(gearshift, save(ids.astype(dtype), form)) == counts.tolist()
    assert shown(gearshift, save(ids.swapaxes(0, 1).astype(dtype), form)) == counts.tolist()


@each_model
def test_few_tokens_do_not_tell_their_axis(gearshift, save, model):
    ids, counts = route(model, tokens=20)
    assert "--contents ids-by-token" in refusal_of(gearshift, save(ids, "npy"))
    for order, array in {"ids-by-token": ids, "ids-by-layer": ids.swapaxes(0, 1)}.items():
        stated = ("--contents", order, "--experts", model[1])
        assert shown(gearshift, save(array, "npy"), *stated) == counts.tolist()


def test_other_arrays_of_ids(gearshift, save):
    with_repeats = np.random.default_rng(0).integers(0, 32, IDS.shape)
    for array in (IDS[:, 0], IDS[..., :1], IDS.reshape(300, -1), with_repeats):
        assert "--contents" in refusal_of(gearshift, save(array, "npy"))
    with_dense_layer = save(np.pad(IDS, ((0, 0), (1, 0), (0, 0))), "npy")
    assert shown(gearshift, with_dense_layer) == [[0] * 32, *COUNTS.tolist()]
    ids, counts = route((6, 31, 4))
    assert "--experts" in refusal_of(gearshift, save(ids, "npy"))
    assert shown(gearshift, "numbers.npy", "--experts", 32) == [[*r, 0] for r in counts.tolist()]


def lookalikes(model):
    layers, experts, _ = model
    rng = np.random.default_rng(1)
    counts = route(model)[1]
    spares = rng.integers(0, experts, (layers, 4))
    placement = rng.permuted(np.c_[np.tile(np.arange(experts), (layers, 1)), spares], axis=1)
    order = counts.argsort(axis=1).argsort(axis=1)
    sparse = records(route(model, tokens=12)[1])
    return [
        (placement, "placement"),
        (order, "placement"),
        ((counts > counts.mean()).astype(int), "mask"),
        ((order >= experts // 2) * 255, "mask"),
        (records(counts), "records"),
        (rng.permutation(records(counts))[:, ::-1], "records"),
        (sparse[sparse[:, 2] > 0], "records"),
        (np.c_[np.full((layers, 2), [4000, 300]), counts], "column 1 is the same"),
        (np.c_[counts, counts.sum(axis=1)], f"column {experts + 1} is the same"),
        (np.r_[counts, [counts.sum(axis=0)]], "totals"),
        (counts.T, "Transpose|records"),
    ]


@pytest.mark.parametrize(
    ("model", "form"), [*zip(MODELS, ["npy", "csv", "pt", "json"], strict=True)]
)
def test_what_is_no_load_is_refused_until_the_user_says_it_is(gearshift, save, model, form):
    for array, causes in lookalikes(model):
        path = save(array, form)
        message = refusal_of(gearshift, path)
        assert any(cause in message for cause in causes.split("|")), message
        assert "--contents counts" in message
    assert shown(gearshift, path, "--contents", "counts") == array.tolist()


def test_other_parts_of_a_placement(gearshift, save):
    placement = lookalikes(MODELS[3])[0][0]
    assert "placement" in refusal_of(gearshift, save(placement.reshape(12, 26, 10), "npy"))
    assert "replicas" in refusal_of(gearshift, save([np.bincount(row) for row in placement]))
    first_slots = [np.unique(row, return_index=True)[1] for row in placement]
    assert "look like ids" in refusal_of(gearshift, save(first_slots))


@each_model
@pytest.mark.parametrize("tokens", [1, 2, 3, 8, 30, 128])
def test_small_and_sparse_load_is_read(gearshift, save, model, tokens):
    windows = np.array([route(model, tokens, seed)[1] for seed in range(5)])
    assert shown(gearshift, save(windows, "npy")) == windows.sum(axis=0).tolist()
    assert shown(gearshift, save(windows[0], end=",\n")) == windows[0].tolist()


@pytest.mark.parametrize("name", ["expert_{}", "E{}", "{}", "Tokens to expert {}", "gpu0.e{}"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["step", "num_tokens"], ["shared"]),
        (["Global Step", "seen"], ["shared_0", "shared_1"]),
        ([], ["p99", "SharedExpert", "dropped"]),
    ],
    ids=str,
)
def test_only_the_experts_columns_are_counts(gearshift, save, name, before, after):
    header = [*before, *map(name.format, range(32)), *after]
    rows = [[4000] * len(before) + [*row] + [300] * len(after) for row in COUNTS]
    assert shown(gearshift, save(rows, header=header, separator=";")) == COUNTS.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step,layer,e0,e1\n1,0,5,6\n1,1,7,4\n2,0,5,6\n", "layer 0 appears twice"),
        ("Step,e0,e1\n10,5,6\n20,7,4\n", 'the rows differ in "Step"'),
        ("n0,n1,p0,p1\n5,6,0.4,0.6\n", "could both be the experts' counts"),
        ("e0,e1,e3\n5,6,7\n", "for expert 2"),
        ("e0,e1,e1\n5,6,7\n", "two columns are named"),
        ("e0,e1,e2,exp3\n5,6,7,8\n", '"exp3" may be an expert'),
        ("step,e0,e1,note\n9,5,6,\n9,7,4,\n", "the header has 4 columns"),
    ],
)
def test_a_header_that_leaves_doubt(gearshift, tmp_path, text, cause):
    (tmp_path / "load.csv").write_text(text)
    assert cause in refusal_of(gearshift, "load.csv")


@pytest.mark.parametrize(("model", "separator"), [*zip(MODELS, ",;\t,", strict=True)])
def test_an_expert_without_values(gearshift, save, model, separator):
    counts = route(model)[1]
    for rows in ([[*row[:-1], ""] for row in counts], [["", *row[1:]] for row in counts]):
        assert "empty cell" in refusal_of(gearshift, save(rows, separator=separator))


def test_sums_tell_an_index_and_a_header_from_counts(gearshift, save):
    counts = [[5, 9, 6], [8, 8, 4]]
    assert shown(gearshift, save([[i, *row] for i, row in enumerate(counts)])) == counts
    assert shown(gearshift, save([[1, 2, 3], *counts])) == counts
    one_looks_like_a_header = [[0, 1, 2], [3, 0, 0], [1, 1, 1]]
    assert shown(gearshift, save(one_looks_like_a_header)) == one_looks_like_a_header


@pytest.mark.parametrize("form", ["npy", "pt", "json", "csv"])
@pytest.mark.parametrize("idle", [0, 3])
def test_a_layer_of_zeros_keeps_its_place(gearshift, planner, save, form, idle):
    counts = COUNTS.copy()
    counts[idle] = 0
    path = save(counts, form)
    planner(path, slots=9)
    kept = read_mindie(planner.output)
    assert len(kept) == 6
    assert kept[idle].ravel().tolist() == [slot % 32 for slot in range(36)]
    assert planner(path, slots=9, zero_rows="dense", dense_layers=idle)["layers"] == 5
    assert "--zero-rows" in planner.process(path, slots=9, dense_layers=idle, status=2).stderr


def test_other_ways_to_save_load(gearshift, save, tmp_path):
    np.savez(tmp_path / "plain.npz", COUNTS)
    np.savez_compressed(tmp_path / "small.npz", load=COUNTS)
    lines = [
        json.dumps({"token_idx": token, "layer": layer, "topk_ids": IDS[token, layer].tolist()})
        for token, layer in np.ndindex(IDS.shape[:2])
    ]
    (tmp_path / "tokens.jsonl").write_text("\n".join(['{"model": "mine"}', *lines]))
    for source in ("plain.npz", "small.npz", "tokens.jsonl", save(COUNTS, "json")):
        assert shown(gearshift, source) == COUNTS.tolist()
    for header in (("layer_idx", "expert_idx", "tokens"), ("Layer", "Expert ID", "Hits")):
        assert shown(gearshift, save(records(COUNTS), header=header)) == COUNTS.tolist()


def test_a_list_of_records_may_lack_its_last_experts(gearshift, save):
    path = save(records(COUNTS[:, :-1]), header=("layer", "expert", "count"))
    assert "--experts" in refusal_of(gearshift, path)
    assert shown(gearshift, path, "--experts", 32) == [[*row[:-1], 0] for row in COUNTS.tolist()]
