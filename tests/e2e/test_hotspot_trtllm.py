"""TensorRT-LLM's expert statistics."""

import json
import struct

import numpy as np
import pytest
from load_checks import damaged_copies, is_read, refusal_of, shown, warnings_of

ITERATIONS = [100, 9, 10]
LAYERS = [10, 2]
BY_EXPERT = ("--recorded-under", "none")


def counts(rank, iteration, layer):
    return (np.arange(4) + 1000 * rank + 20 * iteration + layer).astype("i4" if rank else "i8")


def write_rank(folder, rank, change=lambda header: None, sign=1):
    header = {"__metadata__": {"format": "pt"}}
    data = b""
    for iteration in ITERATIONS:
        for layer in LAYERS:
            vector = counts(rank, iteration, layer) * sign
            header[f"{iteration}_{layer}"] = {
                "dtype": f"I{8 * vector.itemsize}",
                "shape": [4],
                "data_offsets": [len(data), len(data) + vector.nbytes],
            }
            data += vector.tobytes()
    change(header)
    text = json.dumps(header).encode()
    (folder / f"rank{rank}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.fixture
def dump(tmp_path):
    folder = tmp_path / "run/statistics"
    folder.mkdir(parents=True)
    (folder / "meta_info.json").write_text('{"num_experts": 4, "num_experts_per_token": 2}')
    for rank in range(3):
        write_rank(folder, rank)
    return folder


def test_the_sample(gearshift, shared_data):
    grid = shown(gearshift, shared_data / "expert-load/synthetic/trtllm", *BY_EXPERT)
    assert (np.sum(grid), grid[1]) == (17784, list(range(660, 703, 6)))


def test_iterations_are_windows_in_numeric_order_and_layers_keep_their_numbers(gearshift, dump):
    for window, iteration in enumerate(sorted(ITERATIONS)):
        expected = np.zeros((11, 4))
        for layer in LAYERS:
            expected[layer] = sum(counts(rank, iteration, layer) for rank in range(3))
        assert shown(gearshift, dump, "--window", window, *BY_EXPERT) == expected.tolist()


@pytest.mark.parametrize("source", ["..", "rank1.safetensors", "meta_info.json"])
def test_any_part_of_the_dump_stands_for_all_ranks(gearshift, dump, source):
    assert shown(gearshift, dump / source, *BY_EXPERT) == shown(gearshift, dump, *BY_EXPERT)
    assert ("all ranks" in warnings_of(gearshift, dump / source, *BY_EXPERT)) == (source != "..")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"shape": [5]}, "expected [4]"),
        ({"dtype": "C64"}, "dtype"),
        ({"data_offsets": [96, 112]}, "data_offsets are [96, 112]"),
        ({"data_offsets": [16, 0]}, "data_offsets are [16, 0]"),
        ({"data_offsets": [-16, 0]}, "not negative"),
        ({"data_offsets": [8, 24]}, "overlap"),
    ],
)
def test_a_bad_tensor_is_named(gearshift, dump, fields, cause):
    write_rank(dump, 1, lambda header: header["9_2"].update(fields))
    message = refusal_of(gearshift, dump)
    assert all(text in message for text in ["rank1.safetensors: ", "9_2", cause])


def test_missing_parts_and_bad_counts_are_named(gearshift, dump):
    write_rank(dump, 1, lambda header: header.pop("10_2"))
    assert "rank1.safetensors: it lacks the tensor 10_2" in refusal_of(gearshift, dump)
    write_rank(dump, 1, lambda header: header.update(weight=header.pop("10_2")))
    assert "<iteration>_<layer>" in refusal_of(gearshift, dump)
    write_rank(dump, 1, sign=-1)
    message = refusal_of(gearshift, dump, *BY_EXPERT)
    assert "rank1.safetensors: tensor 9_2: column 0: -1182 is" in message
    (dump / "rank1.safetensors").unlink()
    assert "rank 1 is missing" in refusal_of(gearshift, dump)
    (dump / "meta_info.json").unlink()
    assert "no meta_info.json" in refusal_of(gearshift, dump)


def test_damage(gearshift, dump):
    path = dump / "rank2.safetensors"
    outcomes = set()
    for data in damaged_copies(path.read_bytes(), seed=4, count=40):
        path.write_bytes(data)
        outcomes.add(is_read(gearshift, dump, *BY_EXPERT))
    assert False in outcomes
