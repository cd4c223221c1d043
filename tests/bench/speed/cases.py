"""The rows of the table, and the ratio that we hold each to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.bench.speed import contests
from tests.bench.speed.engines import ONNX_RUNTIME, OPENVINO
from tests.bench.speed.measures import Measure, load_time, peak_memory, run_time

THREE_QUARTERS = 1 / 0.75


@dataclass(frozen=True)
class Case:
    name: str
    target: float  # The best peer's time, or memory, over ours.
    contest: Callable[[], contests.Contest]
    measure: Measure = run_time
    charted: bool = True


def _encoders() -> list[Case]:
    targets = {(1, 16): 1.2, (1, 32): 1.15, (1, 128): 1.1, (8, 128): 1.1}
    return [
        *(
            Case(f"MiniLM, {batch}x{length}", target, partial(contests.encoder, (batch, length)))
            for (batch, length), target in targets.items()
        ),
        Case("MiniLM, a new length each call", 1.1, contests.encoder_with_new_lengths),
        Case("MiniLM int8, 1x16", 1.0, partial(contests.int8_encoder, 1, 16), charted=False),
        Case("MiniLM int8, 1x128", 1.0, partial(contests.int8_encoder, 1, 128)),
    ]


def _decoders() -> list[Case]:
    steps = {"one token, 128 cached": (1, 128), "one token, 1,024 cached": (1, 1024)}
    return [
        *(
            Case(f"SmolLM2, {name}", 1.3, partial(contests.decoder, *step))
            for name, step in steps.items()
        ),
        *(
            Case(f"SmolLM2 with all 32 bits, {name}", 1.3, partial(contests.decoder, *step, True))
            for name, step in steps.items()
        ),
        Case("SmolLM2, prefill 1x32", 1.15, partial(contests.decoder, 32, 0)),
        Case("SmolLM2, prefill 1x128", 1.0, partial(contests.decoder, 128, 0)),
        *(
            Case(f"SmolLM2 4-bit, {name}", 1.1, partial(contests.four_bit_decoder, cached))
            for name, (_, cached) in steps.items()
        ),
    ]


def _experts() -> list[Case]:
    layer, against_floats = contests.expert_layer, contests.nibbles_against_floats
    return [
        *(
            Case(f"MoE layer, 1x{tokens}", target, partial(layer, tokens))
            for tokens, target in {1: 1.3, 16: 1.7, 128: 2.0}.items()
        ),
        *(Case(f"QMoE layer, 1x{n}", 2.0, partial(layer, n, "QMoE")) for n in (1, 16, 128)),
        *(
            Case(f"QMoE against our MoE, 1x{n}", 1.0, partial(against_floats, n), charted=False)
            for n in (1, 16)
        ),
        *(Case(f"MoE model, 1x{n}", 1.5, partial(contests.expert_model, n)) for n in (16, 128)),
    ]


def _chains() -> list[Case]:
    targets = {(ONNX_RUNTIME, True): 4.0, (OPENVINO, True): 1.0, (ONNX_RUNTIME, False): 1.5}
    return [
        Case(
            f"Chain, {'gear' if gear else 'fallback'}, against {rival}",
            target,
            partial(contests.chain, rival, gear),
            charted=False,
        )
        for (rival, gear), target in targets.items()
    ]


def _footprints() -> list[Case]:
    memories: dict[str, Callable[[], contests.Contest]] = {
        "MiniLM": contests.encoder_memory,
        "SmolLM2": contests.decoder_memory,
        "SmolLM2 with all 32 bits": partial(contests.decoder_memory, True),
    }
    return [
        Case("Loading MiniLM", 1.0, contests.encoder_footprint, load_time, charted=False),
        *(
            Case(f"Peak memory, {name}", THREE_QUARTERS, contest, peak_memory, charted=False)
            for name, contest in memories.items()
        ),
    ]


CASES = [
    *_encoders(),
    *_decoders(),
    *_experts(),
    Case("ViT-base", 1.0, contests.vit),
    Case("ResNet-50", 1.0, contests.resnet),
    *_chains(),
    *_footprints(),
]
