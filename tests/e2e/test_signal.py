"""The Fourier transforms against NumPy, and the windows and mel filters against ONNX Runtime."""

import numpy as np
import pytest
from graph_writer import verified_paths
from instruction_sets import on_each_vector
from one_node import NodeCase

# Each radix, their mixtures, and primes that take the way of the chirp.
LENGTHS = [*range(1, 15), 20, 49, 64, 97, 210, 400, 512, 1009]


def in_parts(numbers, dtype):
    parts = [numbers.real, numbers.imag] if np.iscomplexobj(numbers) else [numbers]
    return np.stack(parts, -1).astype(dtype)


def some_signal(g, is_complex, *shape):
    return g.random(*shape).astype(np.float64) + (1j * g.random(*shape) if is_complex else 0)


def some_dft(g, length):
    inverse, onesided, dtype = g.pick(0, 1), g.pick(0, 1), g.pick(np.float32, np.float64)
    shape = [g.pick(1, 2, 9) for _ in range(g.pick(1, 2, 3))]
    axis = g.rng.integers(len(shape))
    shape[axis] = g.pick(length, length + 2, length // 2 + 1)
    x = some_signal(g, inverse if onesided else g.pick(False, True), *shape)
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    given = [g.either(np.int32(length)), g.either(g.pick(axis, axis - len(shape) - 1))]
    y = g.DFT(g.fed(in_parts(x, dtype)), *given, inverse=inverse, onesided=onesided)
    return y, in_parts(transform(x, length, axis), dtype)


def some_stft(g, length):
    onesided, step = g.pick(0, 1), g.pick(1, 5, length)
    x = some_signal(g, not onesided and g.pick(False, True), g.pick(1, 3), 3 * length + 11)
    window = g.pick(None, g.random(length))
    frames = np.lib.stride_tricks.sliding_window_view(x, length, 1)[:, ::step]
    spectra = (np.fft.rfft if onesided else np.fft.fft)(frames * (1 if window is None else window))
    given = ["", length] if window is None else [g.either(window), g.pick("", length)]
    y = g.STFT(g.fed(in_parts(x, np.float32)), step, *given, onesided=onesided)
    return y, in_parts(spectra, np.float32)


@on_each_vector
def test_transforms_of_any_length(gearshift, tmp_path, monkeypatch, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase()
    nodes = [some_dft(g, length) for length in LENGTHS * 3]
    nodes += [some_stft(g, length) for length in LENGTHS[:-3]]
    case = g.expecting(tmp_path, dict(nodes))
    verified_paths(gearshift, case, flags=("--threads", 3))


def test_a_long_prime_is_exact_to_float64(gearshift, tmp_path):
    g = NodeCase(opset=17)
    x = some_signal(g, True, 1, 100_003)
    y = g.DFT(g.fed(in_parts(x, np.float64)))
    case = g.expecting(tmp_path, {y: in_parts(np.fft.fft(x), np.float64)})
    assert gearshift.json("model", "verify", case, "--rtol", 0, "--atol", 1e-10)["passed"] == 1


def test_windows_and_mel_filters(gearshift, tmp_path):
    g = NodeCase(opset=17)
    outputs = [
        g.node(op, [g.either(size)], 1, periodic=periodic, output_datatype=g.pick(1, 11))[0]
        for op in ("HannWindow", "HammingWindow", "BlackmanWindow")
        for size in (2, 7, 400)
        for periodic in (0, 1)
    ]
    for sizes in (80, 400, 16000), (128, 2048, 44100), (5, 30, 16000):
        edges = np.float32([g.pick(0, 20, 300), sizes[2] / 2 - g.pick(0, 400)])
        outputs.append(g.MelWeightMatrix(*map(g.either, [*sizes, *edges])))
    verified_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


REAL, COMPLEX = np.zeros([1, 8, 1], np.float32), np.zeros([1, 8, 2], np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("DFT", [np.zeros([1, 8, 3], np.float32)], "needs a last axis of 1 for real numbers"),
        ("DFT", [REAL, 0], "dft_length is 0, but must lie between 1 and"),
        ("DFT", [REAL, 8, -1], "the last axis holds the parts of a number"),
        ("STFT", [COMPLEX, 2], "onesided needs a real signal"),
        ("STFT", [REAL, 0], "frame_step is 0"),
        ("STFT", [REAL, 1, np.ones(9, np.float32)], "a frame of 9 samples does not fit"),
        ("MelWeightMatrix", [4, 16, 8000, np.float32(0), np.float32(9e3)], "half the sample rate"),
    ],
)
def test_mistakes_are_named(gearshift, tmp_path, op, inputs, reason):
    g = NodeCase()
    assert reason in g.refusal(gearshift, tmp_path, g.node(op, map(g.fed, inputs), 1)[0])
