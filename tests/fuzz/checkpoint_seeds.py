"""First inputs of the checkpoint's fuzz target."""

import checkpoint_files
import numpy as np
import small_checkpoints as small
from seeds import encoded, files

TENSORS = {
    "model.layers.0.mlp.up_proj.weight": np.linspace(-1, 1, 512, dtype=np.float32).reshape(16, 32),
    "model.norm.weight": np.ones(3, np.float32),
}


def checkpoints(folder):
    def with_config(config):
        stored = {path.name: path for path in sorted(folder.glob("model*"))}
        return files({"config.json": config} | stored)

    small.write_safetensors(folder / "model.safetensors", TENSORS, "BF16")
    yield with_config({"eos_token_id": [1, 2]})
    checkpoint_files.write_fp8(folder, TENSORS, (5, 20))
    yield with_config(
        {"quantization_config": {"quant_method": "fp8", "weight_block_size": [5, 20]}}
    )
    blocks = {
        "a_blocks": np.ones((2, 3, 1, 16), np.uint8),
        "a_scales": np.ones((2, 3, 1), np.uint8),
    }
    checkpoint_files.write_shards(folder, blocks)
    yield with_config({"quantization_config": {"quant_method": "mxfp4"}})

    config = small.config_of("llama") | {"vocab_size": 3}
    for kind in ("F16", "Q4_0"):
        yield encoded(checkpoint_files.write_llama_gguf(folder / "a.gguf", config, TENSORS, kind))

    for name in ("config.json", "1_Pooling/config.json", "q/a-Q4_0-00001-of-00002.gguf"):
        model = b"a/b@main:q4_0\n" if name.endswith("gguf") else b"a/b\n"
        yield model + encoded([{"type": "file", "path": name, "size": 1}])
