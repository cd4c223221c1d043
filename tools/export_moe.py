"""Exports Mixtral, Qwen-MoE and GraniteMoe decoders in the form that becomes MoE nodes.

It needs torch, transformers and onnxscript. Each export is checked against torch at a second shape,
and written to FOLDER/FAMILY/model.onnx only if it agrees. Run it as:

    python -m tools.export_moe tests/e2e/mixtures    # small, with seeded random weights
    python -m tools.export_moe out/moe --published ibm-granite/granite-3.1-1b-a400m-instruct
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
SMALL = {
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 12},
    "qwen2_moe": QWEN | {"norm_topk_prob": False, "shared_expert_intermediate_size": 12},
    "qwen3_moe": QWEN | {"norm_topk_prob": True},
    "granitemoe": {"num_local_experts": 8, "num_experts_per_tok": 3, "intermediate_size": 5},
}


def random_model(family: str, options: dict[str, Any]) -> Any:
    torch.manual_seed(families.SEED)
    config = transformers.AutoConfig.for_model(family, **BASE | SMALL[family])
    model = transformers.AutoModelForCausalLM.from_config(config, **options)
    families.randomise(model)
    for stack in model.state_dict().values():
        if stack.dim() == 3:  # Each matrix of a stack reads only a row of it at a time.
            stack *= stack.shape[1] ** 0.5
    return model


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
    arguments = parser.parse_args()
    options = OPTIONS | {"dtype": torch.float16 if arguments.float16 else torch.float32}
    arguments.folder.mkdir(parents=True, exist_ok=True)

    if arguments.published:
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.published, **options)
        write(model, arguments.folder / Path(arguments.published).name, small=False)
        return
    for family in SMALL:
        if not (arguments.folder / family).exists():
            write(random_model(family, options), arguments.folder / family, small=True)


if __name__ == "__main__":
    main()
