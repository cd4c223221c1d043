"""Load by slot is credited to the experts that the slots held."""

import json
import struct

import numpy as np
import pytest
import yaml
from load_checks import refusal_of
from placements import imbalance, write_mindie
from planning import EXPERTS, LAYERS, check_result, score, write_csv, write_dump
from pytest import approx  # noqa: PT013

RANKS, TOP_K, TOKENS = 4, 2, 60_000
NUMBERS = [3, 4, 5, 6]


@pytest.fixture
def load(tmp_path):
    """Its layers add up alike. It is also in load.csv."""
    rng = np.random.default_rng(0)
    counts = rng.multinomial(TOKENS * TOP_K, rng.dirichlet(np.full(EXPERTS, 2), LAYERS))
    write_csv(tmp_path / "load.csv", counts)
    return counts


def by_slot(load, placement):
    """Replicas share evenly, and the first gets the remainder."""
    rows = []
    for counts, held in zip(load, placement.reshape(LAYERS, -1), strict=True):
        copies = np.bincount(held)
        rows.append((counts // copies)[held])
        rows[-1][np.unique(held, return_index=True)[1]] += counts % copies
    return np.array(rows)


def write_statistics(folder, counts, layers_of_ranks):
    """TensorRT-LLM's. The first rank that has a layer counts all of its load."""
    folder.mkdir()
    (folder / "meta_info.json").write_text(json.dumps({"num_experts": counts.shape[1]}))
    left = counts.astype("<i8")
    for rank, layers in enumerate(layers_of_ranks):
        header, data = {}, b""
        for layer in layers:
            span = [len(data), len(data) + left[layer].nbytes]
            tensor = {"dtype": "I64", "shape": [counts.shape[1]], "data_offsets": span}
            header[f"100_{NUMBERS[layer]}"] = tensor
            data += left[layer].tobytes()
            left[layer] = 0
        text = json.dumps(header).encode()
        (folder / f"rank{rank}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    return folder


@pytest.mark.parametrize("slots", [4, 5])
@pytest.mark.parametrize("stages", [[range(4)], [range(2), range(2, 4)]], ids=["whole", "pipeline"])
def test_following_the_guide_with_tensorrt_llm(gearshift, planner, load, tmp_path, slots, stages):
    path = tmp_path / "served.yaml"
    promised = planner(slots=slots, format="trtllm", dense_layers="0-2", output=path)["imbalance"]
    rows = yaml.safe_load(path.read_text())["initial_global_assignments"]
    served = np.reshape(list(rows.values()), (LAYERS, RANKS, slots))
    dump = write_statistics(tmp_path / "dump", by_slot(load, served), stages * RANKS)

    for words in (["show"], ["import", "--store", "load.db"], ["score", "--placement", path]):
        assert "--recorded-under" in gearshift.refusal("hotspot", words[0], dump, *words[1:])
    assert score(gearshift, dump, path, "--recorded-under", path)["imbalance"] == approx(promised)
    gearshift("hotspot", "import", dump, "--store", "load.db", "--recorded-under", path)
    check_result(planner("load.db", slots=slots), load, served, planner.written())

    path.write_text(path.read_text().replace("per_iter: 0", "per_iter: 2"))
    assert "moved experts" in gearshift.refusal("hotspot", "show", dump, "--recorded-under", path)


def test_a_table_may_be_by_slot_too(gearshift, planner, load, tmp_path):
    planner(output="served.json", format="sglang", dispatch="modulo")
    planner()
    served = planner.written()
    write_csv(tmp_path / "slots.csv", by_slot(load, served))
    result = planner("slots.csv", recorded_under="served.json")
    check_result(result, load, served, planner.written())

    (tmp_path / "sglang.json").write_text(json.dumps({"logical_count": load.tolist()}))
    gearshift("hotspot", "import", "load.csv", "--store", "load.db")
    causes = {"load.csv": "16 columns", "sglang.json": "counts experts", "load.db": "its import"}
    for source, cause in causes.items():
        assert cause in planner.process(source, recorded_under="served.json", status=2).stderr


CONSECUTIVE = np.tile(np.arange(EXPERTS).reshape(RANKS, -1), (LAYERS, 1, 1))


def test_mindie_with_the_shared_expert_in_its_spare_slots(planner, load, tmp_path):
    shared = np.full((LAYERS, RANKS, 1), TOKENS // RANKS)
    slots = np.concatenate([load.reshape(LAYERS, RANKS, -1), shared], axis=2)
    result = planner(write_dump(tmp_path / "dump", slots.reshape(1, LAYERS, -1), RANKS))
    assert result["imbalance"] == approx(imbalance(load, planner.written()))


def test_mindie_with_replicas_in_its_spare_slots(gearshift, planner, load, tmp_path):
    own = np.concatenate([CONSECUTIVE, CONSECUTIVE[..., :1]], axis=2)
    dump = write_dump(tmp_path / "dump", by_slot(load, own)[None], RANKS)
    assert "--recorded-under" in planner.refusal(dump)
    assert "--recorded-under" in gearshift.refusal("hotspot", "report", dump, "--output", "r.html")
    for stated in ("none", write_mindie(tmp_path / "map.json", own)):
        result = planner(dump, recorded_under=stated)
        assert result["imbalance_before"] == approx(imbalance(load, own))
        assert result["imbalance"] == approx(imbalance(load, planner.written()))

    for source in (dump, "map.json"):
        gearshift("hotspot", "import", source, "--store", "load.db")
    assert planner("load.db")["imbalance"] == result["imbalance"]


def test_mindie_after_a_reset_may_have_moved_experts(planner, load, tmp_path):
    dump = write_dump(tmp_path / "dump", np.array([2 * load, -load]), RANKS)
    assert "dynamic balancing" in planner.refusal(dump, slots=4)
    result = planner(dump, slots=4, recorded_under="none")
    check_result(result, load, CONSECUTIVE, planner.written())


def test_a_pipeline_can_say_none(gearshift, load, tmp_path):
    write_statistics(tmp_path / "dump", load, [range(4)])
    assert "--recorded-under none" in refusal_of(gearshift, "dump")
    (tmp_path / "run.yaml").write_text("""version: 1
steps:
  - {id: see, uses: hotspot.show@1, with: {input: dump, recorded_under: none}}
""")
    cells = gearshift.json("run", "run.yaml")["steps"]["see"]["cells"]
    assert [cell["load"] for cell in cells if cell["expert"] >= 0] == load.ravel().tolist()
