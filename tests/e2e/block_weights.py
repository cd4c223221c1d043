"""Random matrices in each block format, with what the gguf package reads from them."""

import gguf
import ml_dtypes
import numpy as np

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
QUANTISED = [
    *("q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl", "mxfp4"),
    *("q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_xs"),
]
FORMATS = [*FLOATS, *QUANTISED]


def block_size(name):
    return gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name.upper()]][0]


def random_matrix(rng, name, *shape):
    """Returns the bytes, [..., bytes of a row], and the weights, which are below 1."""
    if name in FLOATS:
        weights = rng.uniform(-1, 1, shape).astype(FLOATS[name])
        return weights.view(np.uint8), weights.astype(np.float32)
    kind = gguf.GGMLQuantizationType[name.upper()]
    size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    # Any bytes are a block, so every bit is tried. Those with wild scales are passed over.
    blocks = rng.integers(0, 256, (2048, block_bytes), np.uint8)
    # Some have the largest codes nearly everywhere, whose sums no instruction may saturate.
    extremes = rng.choice(np.uint8([0, 0x80, 0xFF]), (1024, 1))
    blocks[:1024, 4:] = np.where(
        rng.random((1024, block_bytes - 4)) < 0.95, extremes, blocks[:1024, 4:]
    )
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(blocks, kind)).max(axis=1)
    blocks = blocks[(largest > 1 / 64) & (largest < 1)]
    stored = rng.choice(blocks, np.prod(shape) // size).reshape(*shape[:-1], -1)
    return stored, gguf.dequantize(stored, kind)


def whole_bytes(rng, rows, depth):
    """Activations that rounding to 8 bits leaves as they are, in blocks of 16 or of 32."""
    codes = rng.integers(-127, 128, (rows, -(-depth // 32), 32))
    codes[..., [3, 20]] = 127, -127
    scales = 2.0 ** rng.integers(-11, -7, (*codes.shape[:2], 1))
    return np.float32(codes * scales).reshape(rows, -1)[:, :depth].copy()
