"""What hotspot plan and score refuse."""

import numpy as np
import pytest
from placements import (
    contiguous,
    write_mindie,
)
from planning import LAYERS, skewed, write_csv, write_dump


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slots": 3}, "4 ranks x 3 slots = 12 cannot hold 16 experts"),
        ({"slots": 17}, "17 slots on a rank are more than the 16 experts"),
        ({"slots": 9, "nodes": 2, "groups": 4}, "more than the 8 experts that each of 2 nodes"),
        ({"nodes": 3, "groups": 4}, "4 ranks do not divide into 3 equal nodes"),
        ({"nodes": 2, "groups": 6}, "16 experts do not divide into 6 equal groups"),
        ({"groups": 4}, "--groups 4 needs --nodes"),
        ({"ranks": 0}, "--ranks"),
        ({"ranks": 2**62}, "more than the limit of 4096"),
        ({"slots": 2**62}, "more than the limit of 65536"),
        ({"max_moves": -1}, "--max-moves"),
        ({"policy": "serch"}, "did you mean 'search'?"),
        ({"hold_out": 0.5}, "load.csv has a single window"),
        ({"hold_out": "load.csv"}, "leaves nothing to plan from"),
        ({"hold_out": "nan"}, "nor one of the workloads: load.csv"),
        ({"dense_layers": "9"}, "names layer 9"),
        ({"from_": "load.csv"}, "load.csv: this is no placement"),
        ({"from_": "absent.json"}, "absent.json"),
        ({"output": "."}, "must name a regular file"),
    ],
)
def test_impossible_requests_are_named(planner, load, options, message):
    assert message in planner.refusal(**options)


def test_workloads_must_agree_in_shape(planner, load, tmp_path):
    write_csv(tmp_path / "wide.csv", skewed(0, LAYERS, 20))
    message = planner.refusal("load.csv", "wide.csv")
    assert "load.csv has 4 MoE layers of 16 experts, and wide.csv has 4 of 20" in message


@pytest.mark.parametrize(
    ("placement", "cause"),
    [
        (contiguous(3, 16, 4, 5), "3 MoE layers, but the load has 4"),
        (contiguous(4, 20, 4, 5), "experts 0 to 19, but the load has 16"),
        (contiguous(4, 12, 4, 5), "experts 0 to 11, but the load has 16"),
        (np.maximum(contiguous(4, 16, 4, 5), 1), "no rank holds expert 0"),
        (np.r_[contiguous(3, 16, 4, 5), contiguous(1, 15, 4, 5)], "layer 3 of the placement, no"),
    ],
)
def test_a_placement_that_does_not_fit_is_named(gearshift, planner, load, placement, cause):
    path = write_mindie(gearshift.folder / "bad.json", placement)
    scoring = gearshift.refusal("hotspot", "score", "load.csv", "--placement", path)
    for message in (scoring, planner.refusal(from_=path)):
        assert "bad.json" in message
        assert cause in message


def test_the_ranks_and_slots_of_a_placement_must_be_known_and_right(gearshift, planner, load):
    planner(format="sglang", output="map.json")
    assert "--ranks" in gearshift.refusal("hotspot", "score", "load.csv", "--placement", "map.json")
    assert "5 slots on each rank, but --slots is 6" in planner.refusal(from_="map.json", slots=6)
    assert "among 3 ranks" in planner.refusal(from_="map.json", ranks=3, slots=7)


def test_an_input_is_never_written_over(planner, load, tmp_path):
    dump = write_dump(tmp_path / "dump", load[None], ranks=4)
    (tmp_path / "link").symlink_to(tmp_path)
    files = {path: path.read_bytes() for path in [tmp_path / "load.csv", *dump.glob("*/*")]}
    assert "would replace an input" in planner.refusal(output="link/load.csv")
    for name in ("decode_1.csv", "model_gen_config.json", "decode_global_deployment.json"):
        assert "would change the input" in planner.refusal(dump, output=f"link/dump/decode/{name}")
    assert files == {path: path.read_bytes() for path in [tmp_path / "load.csv", *dump.glob("*/*")]}
    for _ in range(2):
        planner(dump, output="dump/plans/new.json")
    assert [path.name for path in (dump / "plans").iterdir()] == ["new.json"]
