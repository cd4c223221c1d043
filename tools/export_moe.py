"""Exports decoders with experts, in forms that become MoE nodes.

It needs torch, transformers and onnxscript. Each export is checked against torch at a second shape,
and written to FOLDER/FAMILY/model.onnx only if it agrees. Run it as:

    python -m tools.export_moe tests/e2e/mixtures    # small, with seeded random weights
    python -m tools.export_moe out/moe --published ibm-granite/granite-3.1-1b-a400m-instruct

With --optimum, that library traces them instead. It needs optimum-onnx, and transformers 4.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from tools import export_families as families

# The default implementation of the experts fails to export.
OPTIONS = {"experts_implementation": "batched_mm"}
HEADS = {"num_key_value_heads": 1, "head_dim": 8}
BASE = families.TEXT | families.INNER | families.NO_SPECIAL_TOKENS | HEADS
QWEN = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 8}
SIGMOID = {
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 6,
    "first_k_dense_replace": 0,
    "routed_scaling_factor": 2.5,
}
LATENT = {
    "num_key_value_heads": 2,
    "q_lora_rank": 8,
    "kv_lora_rank": 6,
    "qk_nope_head_dim": 4,
    "qk_rope_head_dim": 8,
    "v_head_dim": 6,
}
GPT_OSS = {"intermediate_size": 6, "sliding_window": 64, "pad_token_id": None}
SMALL: dict[str, dict[str, Any]] = {
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 12},
    "qwen2_moe": QWEN | {"norm_topk_prob": False, "shared_expert_intermediate_size": 12},
    "qwen3_moe": QWEN | {"norm_topk_prob": True},
    "granitemoe": {"num_local_experts": 8, "num_experts_per_tok": 3, "intermediate_size": 5},
    "deepseek_v3": SIGMOID | LATENT | {"n_routed_experts": 12, "n_group": 4, "topk_group": 2},
    "glm4_moe": SIGMOID | {"n_routed_experts": 5, "n_group": 1, "topk_group": 1},
    "gpt_oss": GPT_OSS | {"num_local_experts": 5, "num_experts_per_tok": 2, "swiglu_limit": 1.5},
}
TRACED = ("qwen3_moe", "deepseek_v3", "gpt_oss")


def random_model(family: str, options: dict[str, Any]) -> Any:
    torch.manual_seed(families.SEED)
    config = transformers.AutoConfig.for_model(family, **BASE | SMALL[family])
    model = transformers.AutoModelForCausalLM.from_config(config, **options)
    families.randomise(model)
    for stack in model.state_dict().values():
        if stack.dim() == 3:  # Each matrix of a stack reads only a row of it at a time.
            stack *= stack.shape[1] ** 0.5
    return model


def trace(model: Any, folder: Path) -> None:
    from optimum.exporters.onnx import onnx_export_from_model

    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        path = Path(scratch) / folder.name / "model.onnx"
        # DeepSeek's trace keeps only the experts that its example chooses, so that is a large one.
        onnx_export_from_model(model, path.parent, task="text-generation-with-past", batch_size=64)
        families.shrink(path)
        path.parent.rename(folder)


def write(model: Any, folder: Path, *, small: bool) -> None:
    decoder = families.Decoder(model)
    decoder.eval()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, torch.no_grad():
        path = Path(scratch) / folder.name / "model.onnx"
        path.parent.mkdir()
        families.export(decoder, families.EXPORTERS["dynamo"], path)
        if small:
            families.shrink(path)
        families.validate(decoder, path)
        path.parent.rename(folder)
    print(f"{folder}: written", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="small exports that it already holds are kept")
    parser.add_argument("--published", help="a checkpoint's folder, or its name on the hub")
    parser.add_argument("--float16", action="store_true", help="in place of float32")
    parser.add_argument("--optimum", action="store_true", help="write FOLDER/optimum-FAMILY")
    arguments = parser.parse_args()
    options = OPTIONS | {"dtype": torch.float16 if arguments.float16 else torch.float32}
    arguments.folder.mkdir(parents=True, exist_ok=True)

    if arguments.optimum:
        for family in TRACED:
            if not (folder := arguments.folder / f"optimum-{family}").exists():
                trace(random_model(family, {}), folder)
        return
    if arguments.published:
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.published, **options)
        write(model, arguments.folder / Path(arguments.published).name, small=False)
        return
    for family in SMALL:
        if not (arguments.folder / family).exists():
            write(random_model(family, options), arguments.folder / family, small=True)


if __name__ == "__main__":
    main()
