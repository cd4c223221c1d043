"""Load in .pt and .npy files."""

import pickle
import zipfile

import numpy as np
import pytest
from load_checks import damaged_copies, is_read, refusal_of, shown, warnings_of
from torch_writer import STORAGE_CLASSES, Opcodes, View, encode, name, save

COUNTS = np.arange(1, 25).reshape(2, 3, 4)


@pytest.mark.parametrize("dump", ["sglang_stat.pt", "sglang_per_pass_0.pt", "sglang_per_pass_1.pt"])
def test_files_that_torch_wrote(gearshift, shared_data, dump):
    path = shared_data / "expert-load/synthetic" / dump
    grid = shown(gearshift, path)
    assert np.sum(grid) == 17784
    assert grid[:2] == [[0] * 8, list(range(660, 703, 6))]
    assert shown(gearshift, path, "--window", 2)[3] == [2 * (230 + e) for e in range(8)]


def test_published_recordings(gearshift, shared_data):
    folder = shared_data / "expert-load/sglang"
    grid = shown(gearshift, folder / "expert_distribution_fp4_1k1k_compressed.pt")
    assert (grid[3][:3], np.sum(grid)) == ([19855, 38267, 30454], 496980192)
    message = refusal_of(gearshift, folder / "expert_distribution_fp8_1k1k_compressed.pt")
    assert "fp8_1k1k_compressed.pt: all counts of its 61 layers by 256 columns are zero" in message


def test_dumps_side_by_side_are_not_mixed(gearshift, shared_data):
    message = refusal_of(gearshift, shared_data / "expert-load/synthetic")
    assert all(text in message for text in ["several dumps", "sglang_stat.pt", "trtllm"])


@pytest.mark.parametrize("dtype", STORAGE_CLASSES)
def test_bare_tensor_of_each_type_under_any_name(gearshift, tmp_path, dtype):
    path = save(tmp_path / "load.csv", COUNTS[1].astype(dtype))
    assert shown(gearshift, path) == COUNTS[1].tolist()


def test_short_floats(gearshift, tmp_path):
    halves = np.array([[2.0**-24, 0.5, 1000.5, 65504]], "float16")
    assert shown(gearshift, save(tmp_path / "a.pt", halves)) == halves.tolist()
    bits = (COUNTS.astype("float32").view("uint32") >> 16).astype("uint16").ravel()
    tensor = View(bits, (6, 4), (4, 1), storage_class="BFloat16Storage")
    assert shown(gearshift, save(tmp_path / "b.pt", tensor)) == COUNTS.reshape(6, 4).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_any_strides_read_as_numpy_reads_them(gearshift, tmp_path, seed):
    rng = np.random.default_rng(seed)
    storage = rng.integers(1, 1000, 600)
    shape = tuple(rng.integers(1, 5, 3).tolist())
    strides = (int(rng.choice([0, 1, 150])), *rng.integers(0, 12, 2).tolist())
    offset = int(rng.integers(50))
    expected = np.lib.stride_tricks.as_strided(storage[offset:], shape, [8 * s for s in strides])
    compression = zipfile.ZIP_DEFLATED if seed % 2 else zipfile.ZIP_STORED
    path = save(tmp_path / "a.pt", View(storage, shape, strides, offset), compression)
    assert shown(gearshift, path) == expected.sum(0).tolist()
    assert shown(gearshift, path, "--window", shape[0] - 1) == expected[-1].tolist()


def test_recorder_buffer_drops_unused_steps_and_warns_when_full(gearshift, tmp_path):
    steps = np.pad(COUNTS, ((0, 3), (1, 0), (0, 0))).astype("int32")
    path = save(tmp_path / "dump/a.pt", {"rank": 0, "logical_count": steps, "rate": 0.5})
    assert gearshift.json("hotspot", "show", path)["windows"] == 2
    assert shown(gearshift, path.parent) == steps.sum(0).tolist()
    assert warnings_of(gearshift, path) == ""
    assert "wrapped" in warnings_of(gearshift, save(path, {"logical_count": steps[:2]}))


def test_later_protocols_and_cycles_in_other_keys(gearshift, tmp_path):
    cycle = [b"bytes", 2**70, -(2**40), "text" * 100]
    cycle.append(cycle)
    deep = Opcodes(b"N" + b"\x85" * 200_000)
    value = {"cycle": Opcodes(pickle.dumps(cycle, 5)[:-1]), "deep": deep, "logical_count": COUNTS}
    assert shown(gearshift, save(tmp_path / "a.pt", value)) == COUNTS.sum(0).tolist()


FLAT = COUNTS.ravel()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (Opcodes(name("builtins", "print") + b")R"), "refers to builtins.print, which is refused"),
        (Opcodes(b"\x8c\x02os\x8c\x06getcwd\x93)R"), "refers to os.getcwd"),
        (Opcodes(b"}Nb"), "byte 4: opcode 0x62 is refused"),
        (Opcodes(b"h\x07"), "memo entry 7 does not exist"),
        (Opcodes(b"Nr\xff\xff\xff\x7f"), "out of order"),
        (Opcodes(b"N(\x85"), "lacks its operands"),
        (Opcodes(b"X\xff\xff\xff\xff"), "cut short"),
        (Opcodes(b"N" * 2**21), "its stack grows past"),
        (Opcodes(b"N" + b"\x85" * 2**22), "lists, tuples and dicts"),
        ({"weight": COUNTS}, "neither one tensor nor a dict"),
        ({"logical_count": None}, "logical_count: it is not a tensor"),
        (FLAT, "its shape is [24]; expected [layers, experts]"),
        (np.zeros((0, 4)), "is empty"),
        (COUNTS * 0, "are zero"),
        (np.where(COUNTS == 19, -7, COUNTS), "window 1, row 1: column 2: -7 is negative"),
        (np.array([[1, np.nan]]), "row 0: column 1: nan is not a number"),
        (View(FLAT, (6, 4), (4, 1), 1), "reaches outside its storage of 24"),
        (View(FLAT, (2, 4), (4, 1), -1), "reaches outside"),
        (View(FLAT, (2, 4), (-4, 1), 8), "stride of -4"),
        (View(FLAT, (5, 4), (2**62, 1)), "out of range"),
        (View(FLAT, (2, 4), (1,)), "strides do not match"),
        (View(FLAT, (60, 4), (4, 1), claimed_size=240), "too few for 240 elements"),
        (View(FLAT, (2**20, 2**20), (0, 0)), "beyond the limit"),
        (View(FLAT, (2**20, 64, 256), (0, 0, 0)), "expands to more than 256 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_is_named(gearshift, tmp_path, value, cause):
    message = refusal_of(gearshift, save(tmp_path / "bad.pt", value))
    assert "bad.pt: " in message
    assert cause in message


def test_bad_containers_are_named(gearshift, tmp_path):
    path = tmp_path / "bad.pt"
    save(path, np.zeros((256, 64, 256)), zipfile.ZIP_DEFLATED)
    assert "expands to more than" in refusal_of(gearshift, path)
    assert "byte order" in refusal_of(gearshift, save(path, COUNTS, byte_order="big"))
    path.write_bytes(save(path, COUNTS).read_bytes()[:-30])
    assert "cut short" in refusal_of(gearshift, path)
    path.write_bytes(pickle.dumps(0x1950A86A20F9469CFC6C, 2) + pickle.dumps(1001, 2))
    assert "Save it again" in refusal_of(gearshift, path)
    np.savez(tmp_path / "a.npz", COUNTS, COUNTS)
    assert "it holds 2 arrays" in refusal_of(gearshift, "a.npz")


def test_damage_is_refused_or_harmless(gearshift, tmp_path):
    path = save(tmp_path / "a.pt", {"logical_count": COUNTS})
    refused = 0
    for data in damaged_copies(path.read_bytes(), seed=1, count=40):
        path.write_bytes(data)
        if is_read(gearshift, path):
            assert shown(gearshift, path) == COUNTS.sum(0).tolist()
        else:
            refused += 1
    assert refused > 20


def test_damaged_pickle_behind_a_good_checksum(gearshift, tmp_path):
    outcomes = set()
    for data in damaged_copies(encode({"logical_count": COUNTS}, []), seed=2, count=60):
        with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
            archive.writestr("a/data.pkl", data + b".")
            archive.writestr("a/data/0", COUNTS.tobytes())
        outcomes.add(is_read(gearshift, "a.pt"))
    assert outcomes == {True, False}


SLOT_MAP = np.array([[0, 1, 2, 0], [2, 2, 1, 0]])


def slot_counts(rank, forward_pass):
    return np.array([[1, 2, 3, 4], [5, 6, 7, 8]], "int32") * (10 * rank + forward_pass)


def save_rank(path, rank, passes=(9, 10), slot_map=SLOT_MAP, **options):
    records = [
        {
            "forward_pass_id": number,
            "rank": rank,
            "topk_ids_of_layer": np.full((2, 3, 2), -1, "int32"),
            "global_physical_count": slot_counts(rank, number),
        }
        for number in passes
    ]
    return save(path, {"records": records, "last_physical_to_logical_map": slot_map}, **options)


def folded(ranks, passes):
    counts = sum(slot_counts(rank, number) for rank in ranks for number in passes)
    return [np.bincount(*row).tolist() for row in zip(SLOT_MAP, counts, strict=True)]


def test_ranks_are_summed_by_pass_and_folded(gearshift, tmp_path):
    folder = tmp_path / "dump"
    save_rank(folder / "node0/a.pt", 0, (10, 9))
    save_rank(folder / "node1/b.pt", 1, (9, 9, 10), compression=zipfile.ZIP_DEFLATED)
    assert shown(gearshift, folder, "--window", 0) == folded([0, 1, 1], [9])
    assert shown(gearshift, folder, "--window", 1) == folded([0, 1], [10])
    assert "not the contiguous one" in warnings_of(gearshift, folder)


def test_one_rank_brings_in_the_rest_of_its_own_recording(gearshift, tmp_path):
    def path(time, rank):
        return tmp_path / f"dump/expert_distribution_recorder_{time}.{rank}71_{rank}.pt"

    for rank in range(3):
        save_rank(path(100, rank), rank)
        save_rank(path(200, rank), rank, (50, 51))
    assert shown(gearshift, path(100, 1)) == folded(range(3), [9, 10])
    assert "summed with the 2 other" in warnings_of(gearshift, path(200, 0))
    assert "are both rank 0" in refusal_of(gearshift, "dump")
    path(100, 2).write_bytes(b"")
    assert path(100, 2).name in refusal_of(gearshift, path(100, 0))


def test_ranks_that_are_missing_or_disagree(gearshift, tmp_path):
    folder = tmp_path / "dump"
    assert "only rank 0 was found" in warnings_of(gearshift, save_rank(folder / "r_0.pt", 0))
    save_rank(folder / "r_2.pt", 2)
    assert "rank 1 is missing" in refusal_of(gearshift, folder)
    save_rank(folder / "r_1.pt", 1, [9])
    assert "r_1.pt: it lacks 1 of the 2 passes" in warnings_of(gearshift, folder)
    for slot_map, cause in [
        (SLOT_MAP[::-1], "differ in last_physical_to_logical_map"),
        (SLOT_MAP[:1], "record 0: global_physical_count is 2 by 4, but"),
        (SLOT_MAP * 2, "expert 4 cannot be in a layer of 4 slots"),
    ]:
        save_rank(folder / "r_1.pt", 1, slot_map=slot_map)
        assert cause in refusal_of(gearshift, folder)


@pytest.mark.parametrize("array", [COUNTS, COUNTS[0].astype(">u2"), np.asfortranarray(COUNTS / 4)])
def test_npy(gearshift, tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert shown(gearshift, "a.npy") == array.reshape(-1, 3, 4).sum(0).tolist()


def test_bad_npy(gearshift, tmp_path):
    path = tmp_path / "a.npy"
    for array, cause in [(-COUNTS[0], "row 0: column 0: -1 is"), (COUNTS > 1, "type bool")]:
        np.save(path, array)
        assert cause in refusal_of(gearshift, path)
    np.save(path, COUNTS.astype("uint8"))
    outcomes = set()
    for data in damaged_copies(path.read_bytes(), seed=3, count=30):
        path.write_bytes(data)
        outcomes.add(is_read(gearshift, path))
    assert False in outcomes
