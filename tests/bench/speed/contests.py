"""For each model, the requests that are timed and the set-ups that compete on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tests.bench.speed import decoding, models
from tests.bench.speed.engines import (
    GEARSHIFT,
    ONNX_RUNTIME,
    Feed,
    SetUp,
    on_gearshift,
    on_onnxruntime,
    on_openvino,
    on_peers,
)
from tests.bench.speed.limits import Work
from tools import make_workloads, minilm

# Rounding activations to int8 turns a last bit's difference into a quantisation step's.
ROUNDED_TOLERANCE = 0.15
NIBBLE_BYTES = 0.5 + 4 / models.BLOCK  # With its share of a scale.
REQUESTS_TO_EXPERTS = 8  # Or the same few experts would stay in the caches.


@dataclass(frozen=True)
class Contest:
    requests: Sequence[Feed]  # A timing covers one run of each, and counts their mean.
    ours: SetUp
    peers: Sequence[SetUp]  # The first one's outputs are the expected ones.
    work: Work | None = None
    tolerance: float = 1e-4  # The error's norm, over the output's.


def sentence(batch: int, length: int) -> Feed:
    """Ordinary words and no padding, so that no engine can skip any work."""
    ids = np.random.default_rng(0).integers(2000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def _encoder_work(layers: int, hidden: int, shapes: Sequence[tuple[int, int]]) -> Work:
    weights = layers * 12 * hidden**2
    flops = [2 * b * n * (weights + layers * 2 * n * hidden) for b, n in shapes]
    return Work(float(np.mean(flops)), 4 * weights)


def encoder(*shapes: tuple[int, int]) -> Contest:
    """With one shape, it runs on a gear."""
    model, fused = minilm.download(), models.optimised("minilm")
    requests = [sentence(*shape) for shape in shapes]
    fixed = requests[0] if len(shapes) == 1 else None
    peers = [*on_peers(model, fixed), on_onnxruntime(fused, "fused")]
    if fixed:
        peers.append(on_onnxruntime(fused, "fused", fixed))
    return Contest(requests, on_gearshift(model, fixed), peers, _encoder_work(6, 384, shapes))


def encoder_with_new_lengths() -> Contest:
    return encoder(*((1, int(length)) for length in np.random.default_rng(0).permutation(60) + 5))


def int8_encoder(batch: int, length: int) -> Contest:
    model, feed = minilm.download("onnx/model_quantized.onnx"), sentence(batch, length)
    ours = on_gearshift(model, feed)
    return Contest([feed], ours, on_peers(model, feed), tolerance=ROUNDED_TOLERANCE)


def decoder(new: int, cached: int, all_bits: bool = False) -> Contest:
    fused, plain = (
        (models.all_bits("genai"), models.all_bits("llama-dynamo-23"))
        if all_bits
        else (models.genai_export("fp32"), models.torch_export("llama-dynamo-23"))
    )
    feed = decoding.request(fused, new, cached)
    peers = [
        decoding.in_place_on_onnxruntime(fused),
        on_onnxruntime(plain, "torch's export", feed),
        on_openvino(fused, "fused"),  # With fixed sizes, it takes the past for a buffer.
        on_openvino(plain, "torch's export", feed),
    ]
    work = decoding.work(new, cached, weight_bytes=4 if all_bits else 2)
    return Contest([feed], decoding.in_place_on_gearshift(fused), peers, work, tolerance=1e-3)


def four_bit_decoder(cached: int) -> Contest:
    model = models.genai_export("int4")
    return Contest(
        [decoding.request(model, 1, cached)],
        decoding.in_place_on_gearshift(model),
        [decoding.in_place_on_onnxruntime(model), on_openvino(model, "fused")],
        replace(decoding.work(1, cached, NIBBLE_BYTES), flops=0),
        ROUNDED_TOLERANCE,
    )


def _experts_in_use(logits: np.ndarray, chosen: int) -> int:
    return len(np.unique(np.argsort(logits)[:, -chosen:]))


def expert_layer(tokens: int, op: str = "MoE") -> Contest:
    """OpenVINO cannot load these operators."""
    model = models.expert_layer(op)
    count = max(REQUESTS_TO_EXPERTS // tokens, 1)
    xs = np.random.default_rng(1).standard_normal((count, 1, tokens, models.HIDDEN), np.float32)
    requests = [{"x": x} for x in xs]
    logits = xs[:, 0] @ models.router().T
    weights = 3 * models.HIDDEN * models.INNER
    expert_bytes = weights * (4 if op == "MoE" else NIBBLE_BYTES)
    work = Work(
        2 * tokens * models.CHOSEN * weights,
        expert_bytes * float(np.mean([_experts_in_use(x, models.CHOSEN) for x in logits])),
        expert_bytes * _experts_in_use(np.concatenate(logits), models.CHOSEN),
    )
    peers = [on_onnxruntime(model), on_onnxruntime(model, fixed=requests[0])]
    return Contest(requests, on_gearshift(model, requests[0]), peers, work)


def nibbles_against_floats(tokens: int) -> Contest:
    contest = expert_layer(tokens, "QMoE")
    floats = on_gearshift(models.expert_layer("MoE"), contest.requests[0])
    peer = replace(floats, engine=f"{GEARSHIFT}, float32")
    return replace(contest, peers=[peer], tolerance=2 * ROUNDED_TOLERANCE)


def expert_model(length: int) -> Contest:
    made, model = make_workloads.build("moe", seed=0), models.workload("moe")
    session = make_workloads.reference_session(made)
    feed, _ = make_workloads.draw_data_set(made, session, (1, length))
    _, *logits = session.run(None, feed)
    size, chosen = make_workloads.MOE_SIZE, max(made.routers.values())
    expert, dense = 3 * size.hidden * size.inter, 4 * size.hidden**2
    work = Work(
        2 * length * size.layers * (chosen * expert + dense + length * size.hidden),
        4 * sum(dense + expert * _experts_in_use(layer, chosen) for layer in logits),
    )
    peers = [on_onnxruntime(model), on_onnxruntime(model, fixed=feed)]
    return Contest([feed], on_gearshift(model, feed), peers, work)


def chain(rival: str, gear: bool) -> Contest:
    """A thousand nodes on a few elements each, so that all is overhead."""
    model, feed = models.workload("chain"), make_workloads.build("chain", seed=0).draw_inputs(1, 1)
    peers = [each for each in on_peers(model, feed) if each.engine == rival]
    return Contest([feed], on_gearshift(model, feed if gear else None), peers)


def _picture() -> Feed:
    return {"pixel_values": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}


def vit() -> Contest:
    model, feed = models.torch_export("vit-legacy-eager"), _picture()
    peers = [*on_peers(model, feed), on_onnxruntime(models.optimised("vit"), "fused", feed)]
    peers += [on_openvino(models.torch_export("vit-dynamo-23"), "with Attention", feed)]
    return Contest([feed], on_gearshift(model, feed), peers, _encoder_work(12, 768, [(1, 197)]))


def resnet() -> Contest:
    model, feed = models.torch_export("resnet-dynamo"), _picture()
    work = Work(flops=2 * 4.09e9, bytes_read=4 * 25.5e6)
    return Contest([feed], on_gearshift(model, feed), on_peers(model, feed), work)


def encoder_footprint() -> Contest:
    model, feed = minilm.download(), sentence(8, 128)
    peers = [*on_peers(model, None), on_onnxruntime(models.optimised("minilm"), "fused")]
    return Contest([feed], on_gearshift(model), peers)


def encoder_memory() -> Contest:
    contest = encoder_footprint()
    return replace(contest, peers=[each for each in contest.peers if each.engine == ONNX_RUNTIME])


def decoder_memory(all_bits: bool = False) -> Contest:
    model = models.all_bits("genai") if all_bits else models.genai_export("fp32")
    feed = decoding.tokens(128, 0) | dict(zip(decoding.PASTS, decoding.empty_cache(), strict=True))
    ours, peer = decoding.in_place_on_gearshift(model), decoding.in_place_on_onnxruntime(model)
    return Contest([feed], ours, [peer], tolerance=1e-3)
