"""Other ways to store the tensors of a small checkpoint: shards, FP8 and GGUF."""

import json

import gguf
import ml_dtypes
import numpy as np
import small_checkpoints as small

GGUF_NAMES = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 8)


def split(content):
    """A safetensors file's header and data."""
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def joined(header, data):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def write_shards(folder, tensors, count=3):
    names = {name: f"model-{i % count}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(names.values()):
        part = {name: values for name, values in tensors.items() if names[name] == shard}
        small.write_safetensors(folder / shard, part)
    small.write_json(folder / "model.safetensors.index.json", {"weight_map": names})
    (folder / "model.safetensors").unlink(missing_ok=True)


def write_fp8(folder, tensors, tile):
    """Returns the weights that the file stands for."""
    stored, exact = dict(tensors), dict(tensors)
    matrices = [name for name in tensors if "_proj" in name]
    for name in matrices:
        rows, depth = tensors[name].shape
        tiles = (-(-rows // tile[0]), -(-depth // tile[1]))
        scales = np.random.default_rng(rows).uniform(0.01, 0.5, tiles).astype(np.float32)
        spread = np.kron(scales, np.ones(tile, np.float32))[:rows, :depth]
        codes = (tensors[name] / spread).astype(ml_dtypes.float8_e4m3fn)
        stored |= {name: codes.view(np.uint8), f"{name}_scale_inv": scales}
        exact[name] = codes.astype(np.float32) * spread
    path = folder / "model.safetensors"
    small.write_safetensors(path, stored)
    header, data = split(path.read_bytes())
    for name in matrices:
        header[name]["dtype"] = "F8_E4M3"
    path.write_bytes(joined(header, data))
    return exact


def write_llama_gguf(path, config, tensors, kind="F32", alignment=None, **splitting):
    writer = gguf.GGUFWriter(path, "llama", **splitting)
    if alignment:
        writer.add_custom_alignment(alignment)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_token_list([str(i) for i in range(config["vocab_size"])])
    writer.add_eos_token_id(7)
    writer.add_eot_token_id(9)
    for name, values in tensors.items():
        stored_as = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        stored = gguf.quantize(values, stored_as)
        writer.add_tensor(GGUF_NAMES.get_name(name, [".weight"]), stored, raw_dtype=stored_as)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
