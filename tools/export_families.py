"""Exports BERT, RoBERTa, GPT-2, Llama, ViT and ResNet with each of torch's exporters.

It needs torch, transformers and onnxscript. Each export is checked against torch at a second shape,
and written to FOLDER/FAMILY-EXPORTER/model.onnx only if it agrees. Run it as:

    python -m tools.export_families tests/e2e/families      # small, with seeded random weights
    python -m tools.export_families out/families --full     # full size, with published weights
    python -m tools.export_families tests/e2e/families-float16 --float16 --only llama-dynamo
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import torch
import transformers

SEED = 1
Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Exporter:
    dynamo: bool
    opset: int
    attention: str


EXPORTERS = {
    "legacy": Exporter(dynamo=False, opset=17, attention="sdpa"),
    "dynamo": Exporter(dynamo=True, opset=20, attention="sdpa"),
    "legacy-eager": Exporter(dynamo=False, opset=14, attention="eager"),
    "dynamo-eager": Exporter(dynamo=True, opset=20, attention="eager"),
    "dynamo-23": Exporter(dynamo=True, opset=23, attention="sdpa"),
}


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """A model as it is exported: flat tensors in and out, with the names of their open sizes."""

    auto_class = "AutoModel"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        result = self.model(input_ids=ids, attention_mask=mask, token_type_ids=types)
        return result.last_hidden_state, result.pooler_output

    def example(self, batch: int, length: int, past: int) -> Inputs:
        config = self.model.config
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[0, -2:] = 0
        return {
            "input_ids": torch.randint(2, config.vocab_size, (batch, length)),
            "attention_mask": mask,
            "token_type_ids": torch.randint(config.type_vocab_size, (batch, length)),
        }

    def outputs(self) -> list[str]:
        return ["last_hidden_state", "pooler_output"]

    def open_axes(self, name: str) -> dict[int, str]:
        return {0: "batch"} if name == "pooler_output" else {0: "batch", 1: "sequence"}


class Classifier(Encoder):
    auto_class = "AutoModelForImageClassification"

    def forward(self, pixels: torch.Tensor) -> Any:  # type: ignore[override]
        return (self.model(pixel_values=pixels).logits,)

    def example(self, batch: int, length: int, past: int) -> Inputs:
        side = getattr(self.model.config, "image_size", 8 * length)
        return {"pixel_values": torch.randn(batch, 3, side, side, dtype=self.model.dtype)}

    def outputs(self) -> list[str]:
        return ["logits"]

    def open_axes(self, name: str) -> dict[int, str]:
        if name == "logits" or hasattr(self.model.config, "image_size"):
            return {0: "batch"}
        return {0: "batch", 2: "height", 3: "width"}


class Decoder(Encoder):
    auto_class = "AutoModelForCausalLM"

    def forward(self, *tensors: torch.Tensor) -> Any:
        ids, mask, positions, *past = tensors
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            key, value = past[2 * layer : 2 * layer + 2]
            # An update would join them to an empty tensor, and leave that in the graph.
            cache.update(key[:, :, :0], value[:, :, :0], layer)
            cache.layers[layer].keys, cache.layers[layer].values = key, value
        result = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return result.logits, *present

    def cache_names(self, prefix: str) -> list[str]:
        layers = range(self.model.config.num_hidden_layers)
        return [f"{prefix}.{layer}.{part}" for layer in layers for part in ("key", "value")]

    def example(self, batch: int, length: int, past: int) -> Inputs:
        config = self.model.config
        cache = self.model(input_ids=torch.zeros(1, 1, dtype=torch.int64)).past_key_values
        parts = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        mask = torch.ones(batch, past + length, dtype=torch.int64)
        mask[0, :2] = 0
        return {
            "input_ids": torch.randint(config.vocab_size, (batch, length)),
            "attention_mask": mask,
            "position_ids": torch.arange(past, past + length).repeat(batch, 1),
        } | {
            name: torch.randn(batch, part.shape[1], past, part.shape[3], dtype=self.model.dtype)
            for name, part in zip(self.cache_names("past_key_values"), parts, strict=True)
        }

    def outputs(self) -> list[str]:
        return ["logits", *self.cache_names("present")]

    def open_axes(self, name: str) -> dict[int, str]:
        if name.startswith(("past", "present")):
            return {0: "batch", 2: "past" if name.startswith("past") else "total"}
        return {0: "batch", 1: "total" if name == "attention_mask" else "sequence"}


@dataclass(frozen=True)
class Family:
    wrapper: type[Encoder]
    published: str
    small: dict[str, Any]
    exporters: tuple[str, ...] = tuple(EXPORTERS)


BLOCKS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = BLOCKS | {"vocab_size": 48, "max_position_embeddings": 80}
INNER = {"intermediate_size": 24}
NO_SPECIAL_TOKENS = {"bos_token_id": None, "eos_token_id": None}
GROUPED = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
STAGES = {"embedding_size": 8, "hidden_sizes": [16, 16, 24, 32], "depths": [2, 1, 1, 1]}
FAMILIES = {
    "resnet": Family(
        Classifier, "microsoft/resnet-50", STAGES | {"num_labels": 10}, ("legacy", "dynamo")
    ),
    "vit": Family(
        Classifier,
        "google/vit-base-patch16-224",
        BLOCKS | INNER | {"image_size": 16, "patch_size": 4, "num_labels": 10},
    ),
    "llama": Family(
        Decoder,
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        TEXT | INNER | GROUPED | {"tie_word_embeddings": True},
    ),
    "gpt2": Family(Decoder, "openai-community/gpt2", TEXT | NO_SPECIAL_TOKENS | {"n_inner": 24}),
    "bert": Family(Encoder, "google-bert/bert-base-uncased", TEXT | INNER),
    "roberta": Family(Encoder, "FacebookAI/roberta-base", TEXT | INNER),
}


def randomise(model: Any) -> None:
    """Fresh models have zero biases, unit scales and even attention, which would hide mistakes."""
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if tensor.dim() > 1:
            tensor.normal_(std=1.4 * tensor[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.6, 1.4)
        else:
            tensor.normal_(std=0.1)


def load(name: str, exporter: Exporter, arguments: argparse.Namespace) -> Encoder:
    family = FAMILIES[name]
    auto = getattr(transformers, family.wrapper.auto_class)
    options: dict[str, Any] = {"dtype": torch.float16 if arguments.float16 else torch.float32}
    if name != "resnet":
        options["attn_implementation"] = exporter.attention
    torch.manual_seed(SEED)
    if arguments.full:
        folder = arguments.weights and arguments.weights / Path(family.published).name
        model = auto.from_pretrained(folder or family.published, **options)
    else:
        model = auto.from_config(transformers.AutoConfig.for_model(name, **family.small), **options)
        randomise(model)
    wrapper = family.wrapper(model)
    wrapper.eval()
    return wrapper


def export(model: Encoder, exporter: Exporter, path: Path) -> None:
    inputs = model.example(batch=2, length=5, past=7)
    options: dict[str, Any]
    if exporter.dynamo:
        shapes = tuple(model.open_axes(name) for name in inputs)
        options = {"dynamic_shapes": (shapes,) if isinstance(model, Decoder) else shapes}
    else:
        options = {"dynamic_axes": {n: model.open_axes(n) for n in [*inputs, *model.outputs()]}}
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        str(path),
        input_names=list(inputs),
        output_names=model.outputs(),
        opset_version=exporter.opset,
        dynamo=exporter.dynamo,
        verbose=False,
        **options,
    )


def shrink(path: Path) -> None:
    """Leaves one file with the same nodes, without stack traces, hints and long names."""
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    names = {"": ""} | {value.name: value.name for value in (*graph.input, *graph.output)}
    for tensor in graph.initializer:
        tensor.name = names.setdefault(tensor.name, str(len(names)))
    for node in graph.node:
        node.ClearField("name")
        for values in (node.input, node.output):
            values[:] = [names.setdefault(name, str(len(names))) for name in values]
    for file in path.parent.iterdir():
        file.unlink()
    onnx.save(model, path)


def validate(model: Encoder, path: Path) -> None:
    inputs = model.example(batch=3, length=9, past=4)
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    results = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    for actual, expected in zip(results, model(*inputs.values()), strict=True):
        share = 2e-2 if expected.dtype == torch.float16 else 1e-3
        tolerance = share * float(expected.abs().max())
        np.testing.assert_allclose(actual, expected.numpy(), rtol=1e-3, atol=tolerance)


def write(name: str, exporter: Exporter, folder: Path, arguments: argparse.Namespace) -> None:
    model = load(name, exporter, arguments)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, torch.no_grad():
        path = Path(scratch) / folder.name / "model.onnx"
        path.parent.mkdir()
        export(model, exporter, path)
        if not arguments.full:
            shrink(path)
        validate(model, path)
        path.parent.rename(folder)


def all_exports() -> Iterator[str]:
    for name, family in FAMILIES.items():
        yield from (f"{name}-{exporter}" for exporter in family.exporters)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="exports that it already holds are kept")
    parser.add_argument("--full", action="store_true", help="export the published models")
    parser.add_argument("--float16", action="store_true", help="in place of float32")
    parser.add_argument("--weights", type=Path, help="a folder of checkpoints, in place of the hub")
    parser.add_argument("--only", nargs="+", choices=list(all_exports()), metavar="FAMILY-EXPORTER")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    failures = 0
    for wanted in arguments.only or all_exports():
        if (arguments.folder / wanted).exists():
            continue
        name, exporter = wanted.split("-", 1)
        try:
            write(name, EXPORTERS[exporter], arguments.folder / wanted, arguments)
            print(f"{wanted}: written", flush=True)
        except Exception as error:  # Exporters fail in many ways, and the others may still work.
            print(f"{wanted}: FAILED: {error}", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
