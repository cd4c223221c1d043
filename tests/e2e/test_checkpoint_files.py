"""A checkpoint's files: the ways to store them, what can be wrong with them, and --weights."""

import json
import struct
import threading

import checkpoint_files as files
import numpy as np
import pytest
import small_checkpoints as small
from ranks import mpirun

from gearshift import Error, Session

CONFIG = small.config_of("llama", 32)
TENSORS = small.tensors_of(CONFIG)
NORM = "model.norm.weight"


def logits(model, **options):
    settings = {f"checkpoint.{name}": value for name, value in options.items()}
    return small.decode(Session(model, options=settings))


def distance(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def refusal(gearshift, model):
    process = gearshift("checkpoint", "inspect", model, status=None)
    assert process.returncode in (1, 2)
    return process.stderr


@pytest.fixture
def folder(tmp_path):
    return small.write("llama", tmp_path / "model", unit=32)


def test_shards_and_16_bit_floats_give_the_same(folder, tmp_path):
    expected = logits(folder)
    files.write_shards(folder, TENSORS)
    np.testing.assert_array_equal(logits(folder), expected)
    for dtype in ("F16", "BF16"):
        narrow = small.write("llama", tmp_path / dtype, unit=32, dtype=dtype)
        np.testing.assert_allclose(logits(narrow), expected, atol=1e-4)


def test_fp8_is_widened_exactly(folder, tmp_path):
    settings = {"quant_method": "fp8", "weight_block_size": [40, 64]}
    narrow = small.write("llama", tmp_path / "fp8", unit=32, quantization_config=settings)
    small.write_safetensors(
        folder / "model.safetensors", files.write_fp8(narrow, TENSORS, (40, 64))
    )
    np.testing.assert_array_equal(logits(narrow), logits(folder))


def test_gguf_may_be_aligned_otherwise_or_in_shards(gearshift, tmp_path):
    whole = files.write_llama_gguf(tmp_path / "a.gguf", CONFIG, TENSORS, "Q4_0")
    expected = logits(whole)
    aligned = files.write_llama_gguf(tmp_path / "blob", CONFIG, TENSORS, "Q4_0", alignment=4096)
    np.testing.assert_array_equal(logits(aligned), expected)
    np.testing.assert_array_equal(logits(whole, weights="q8"), expected)

    (tmp_path / "set").mkdir()
    files.write_llama_gguf(tmp_path / "set/b.gguf", CONFIG, TENSORS, "Q4_0", split_max_tensors=8)
    shards = sorted((tmp_path / "set").iterdir())
    for model in (shards[0], shards[2], tmp_path / "set"):
        np.testing.assert_array_equal(logits(model), expected)
    assert gearshift.json("checkpoint", "inspect", "set")["stop_ids"] == [7, 9]
    shards[1].unlink()
    assert f"the shard {shards[1].name} is missing" in refusal(gearshift, shards[0])
    assert "one of several shards" in refusal(gearshift, shards[0].rename(tmp_path / "c.gguf"))
    assert "several GGUF files" in refusal(gearshift, ".")


def test_inspect_counts_what_the_files_hold(gearshift, folder):
    small.write_json(folder / "generation_config.json", {"eos_token_id": [5, small.EOS, 6.0, -1]})
    config = folder / "config.json"
    config.write_text(json.dumps(CONFIG, indent=1), "utf-8-sig", newline="\r\n")
    report = gearshift.json("checkpoint", "inspect", folder)
    count = sum(values.size for values in TENSORS.values())
    assert (report["architecture"], report["kind"]) == ("llama", "decoder")
    assert (report["parameters"], report["stop_ids"]) == (count, [5, small.EOS, 6])
    assert 4 * count <= report["bytes"] < 4.1 * count
    assert "Parameters" in gearshift("checkpoint", "inspect", folder).stdout
    operators = gearshift.json("model", "inspect", folder)["graphs"]["dynamic"]["operators"]
    assert operators["imported"]["PagedAttention"] == CONFIG["num_hidden_layers"]


def header_with(**changes):
    def damage(content):
        header, data = files.split(content)
        return files.joined(header | {NORM: header[NORM] | changes}, data)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], f"model.safetensors: it is cut short: tensor '{NORM}'"),
        (lambda content: content[:100], "model.safetensors: it is cut short: its header"),
        (lambda _: b"", "model.safetensors: it is cut short"),
        (lambda _: b"<!DOCTYPE html>", "not a safetensors file"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (lambda _: struct.pack("<Q", 9999) + b"[" * 9999, "at most 64 levels"),
        (header_with(data_offsets=[0, 384]), "overlap"),
        (header_with(data_offsets=[-1, 383]), "its data_offsets is not a list of sizes"),
        (header_with(shape=[95]), "it has 384 bytes, but F32 [95] needs 380"),
        (header_with(shape=[2**32, 2**32]), "no tensor can have the shape"),
        (header_with(shape=[2, 48]), "the configuration asks for [96]"),
        (header_with(dtype="I32"), f"'{NORM}' of model.safetensors: its type I32 is not supported"),
    ],
)
def test_damaged_safetensors_are_named(gearshift, folder, damage, message):
    path = folder / "model.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    assert message in refusal(gearshift, folder)


def test_what_a_folder_lacks_is_named(gearshift, folder):
    files.write_shards(folder, TENSORS)
    index = folder / "model.safetensors.index.json"
    (folder / "model-1.safetensors").unlink()
    assert "the shard model-1.safetensors is missing" in refusal(gearshift, folder)
    small.write_json(index, {"weight_map": {"x": "model-0.safetensors"}})
    assert "model-0.safetensors lacks tensor 'x'" in refusal(gearshift, folder)
    small.write_json(index, {"weight_map": {"x": "../a.safetensors"}})
    assert "not in a .safetensors file of this folder" in refusal(gearshift, folder)
    index.rename(folder / "pytorch_model.bin")
    assert "pickled weights" in refusal(gearshift, folder)
    assert "give the folder" in refusal(gearshift, folder / "model-0.safetensors")
    small.write_json(folder / "config.json", {"quantization_config": {"quant_method": "awq"}})
    assert '"awq"' in refusal(gearshift, folder)
    (folder / "config.json").write_text('{\n"a": 1,\n}')
    assert "config.json: malformed JSON: parse error at line 3" in refusal(gearshift, folder)


def with_number(after, skip, number):
    def damage(content):
        at = content.index(after) + len(after) + skip
        return content[:at] + struct.pack("<I", number) + content[at + 4 :]

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-100], "it is cut short: tensor"),
        (lambda content: content[:999], "key 'tokenizer.ggml.tokens': it is cut short"),
        (lambda content: b"ggml" + content[4:], "not a GGUF file"),
        (with_number(b"GGUF", 0, 4), "GGUF version 4"),
        (with_number(b"GGUF", 0, 3 << 24), "big-endian"),
        (with_number(b"GGUF", 8, 1), "the limit for each"),
        (with_number(b"ggml.tokens", 12, 1), "cut short or damaged"),
        (with_number(b"output_norm.weight", 12, 16), "its type IQ2_XXS is not supported"),
        (with_number(b"output_norm.weight", 12, 12), "its rows are not whole q4_k blocks"),
        (with_number(b"output_norm.weight", 16, 0), "overlap"),
    ],
)
def test_damaged_gguf_is_named(gearshift, tmp_path, damage, message):
    path = files.write_llama_gguf(tmp_path / "a.gguf", CONFIG, TENSORS)
    path.write_bytes(damage(path.read_bytes()))
    text = refusal(gearshift, "a.gguf")
    assert "a.gguf: " in text
    assert message in text


@pytest.mark.parametrize(
    ("name", "unit", "formats"),
    [("llama", 256, {"q4_k", "q6_k"}), ("llama", 32, {"q5_0", "q8_0"}), ("gpt_oss", 32, {"q5_0"})],
)
def test_quantised_weights_are_small_and_close(gearshift, tmp_path, name, unit, formats):
    model = small.write(name, tmp_path / "model", unit=unit)
    exact = logits(model)
    assert 0 < distance(logits(model, weights="q8"), exact) < 0.05
    assert distance(logits(model, weights="q4"), exact) < 0.3
    for weights, most in {"q8": 1.12, "q4": 0.85}.items():
        report = gearshift.json("checkpoint", "inspect", model, "--weights", weights)
        assert report["bytes"] < most * report["parameters"]
    assert formats <= set(report["formats"])


@pytest.mark.parametrize(
    ("sizes", "q4_k_m"),
    [
        (("llama", 30, 576, 1536, 9, 3, 49152, None), 103_668_480),
        (("granitemoe", 24, 1024, 512, 16, 8, 49155, 32), 820_107_736),
    ],
    ids=["SmolLM2-135M", "Granite-1B-A400M"],
)
def test_q4_takes_the_bytes_of_llama_cpps_q4_k_m(gearshift, tmp_path, sizes, q4_k_m):
    keys = ["model_type", "num_hidden_layers", "hidden_size", "intermediate_size"]
    keys += ["num_attention_heads", "num_key_value_heads", "vocab_size", "num_local_experts"]
    config = {key: size for key, size in zip(keys, sizes, strict=True) if size}
    small.write_json(tmp_path / "config.json", config | {"tie_word_embeddings": True})
    report = gearshift.json("checkpoint", "inspect", ".", "--random-weights", "--weights", "q4")
    assert 0.99 * q4_k_m < report["bytes"] <= q4_k_m


def test_rows_that_no_block_divides_stay(tmp_path):
    model = small.write("llama", tmp_path / "model")
    np.testing.assert_array_equal(logits(model, weights="q4"), logits(model))


def test_the_cache_keeps_quantised_weights_and_follows_the_files(folder, tmp_path):
    def load():
        options = {"checkpoint.weights": "q4"}
        session = Session(folder, cache=tmp_path / "cache", options=options)
        return session.statistics().cache, small.decode(session)

    for tensors in (TENSORS, {name: -values for name, values in TENSORS.items()}):
        small.write_safetensors(folder / "model.safetensors", tensors)
        for expected in ("miss", "hit"):
            outcome, found = load()
            assert outcome == expected
            np.testing.assert_array_equal(found, logits(folder, weights="q4"))


@pytest.mark.parametrize("weights", ["stored", "q4"])
def test_random_weights_need_only_the_config(tmp_path, weights):
    small.write_json(tmp_path / "config.json", small.config_of("mixtral", 256))
    found = logits(tmp_path, random_weights=True, weights=weights)
    assert 0.1 < found.std() < 1


def test_a_model_beyond_memory_says_so(tmp_path):
    sizes = {"hidden_size": 6 << 13, "intermediate_size": 1 << 22, "num_hidden_layers": 40}
    small.write_json(tmp_path / "config.json", CONFIG | sizes)
    with pytest.raises(Error, match=r"its weights need 45\.\d TiB of memory, but only"):
        logits(tmp_path, random_weights=True, pages=1)


def test_ranks_refuse_checkpoints_that_differ_in_any_weight(gearshift, tmp_path):
    for name in ("a", "b"):
        folder = small.write("mixtral", tmp_path / name)
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))  # One of the head's, so no expert's.
    flags = "--prompt", "x", "--max-tokens", 1, "--expert-parallel"
    job = mpirun(gearshift, *(["text", "generate", name, *flags] for name in ("a", "b")))
    assert job.returncode != 0
    assert "the ranks disagree on the model" in job.stderr


def test_a_file_that_changes_under_a_load_is_an_error(folder):
    is_over = threading.Event()

    def rewrite():
        with (folder / "model.safetensors").open("r+b", buffering=0) as file:
            while not is_over.wait(0.0005):
                file.seek(-4, 2)
                file.write(np.float32(np.random.rand()).tobytes())

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        with pytest.raises(Error, match="safetensors changed while the model was loading"):
            [Session(folder) for _ in range(50)]
    finally:
        is_over.set()
        writer.join()
