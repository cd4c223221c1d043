"""Seeded convolutions, pools and resizes against ONNX Runtime, and what fusion makes of them."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verified_paths, verify_on_both_paths
from instruction_sets import on_each_vector


def window(g, rank):
    taps = g.rng.integers(1, 4, rank)
    return {
        "kernel_shape": taps.tolist(),
        "strides": g.rng.integers(1, 4, rank).tolist(),
        "dilations": g.rng.integers(1, 3, rank).tolist(),
        "pads": g.rng.integers(0, np.tile(taps, 2)).tolist(),
    }


def channels_last(g, x, channels, rank):
    return g.Conv(x, g.random(channels, channels, *[1] * rank) / channels)


def convolutions(g, x, channels, rank):
    outputs = []
    for group, filters in (1, 53), (3, 12), (channels, channels), (channels, 2 * channels):
        attributes = window(g, rank) | {"group": group}
        w = g.random(filters, channels // group, *attributes["kernel_shape"]) / 4
        outputs.append(g.Relu(g.Conv(x, w, g.random(filters), **attributes)))
        outputs.append(g.Conv(x, g.Mul(w, g.Cos(g.ReduceMax(x, keepdims=0))), **attributes))
    return outputs


def transposed_convolutions(g, x, channels, rank):
    outputs = []
    for group, filters in (1, 19), (3, 2), (channels, 1):
        attributes = window(g, rank) | {"group": group}
        attributes["output_padding"] = g.rng.integers(0, attributes["strides"]).tolist()
        w = g.random(channels, filters, *attributes["kernel_shape"]) / 4
        outputs.append(g.Relu(g.ConvTranspose(x, w, g.random(group * filters), **attributes)))
        outputs.append(
            g.ConvTranspose(x, g.Mul(w, g.Cos(g.ReduceMax(x, keepdims=0))), **attributes)
        )
    return outputs


def pools(g, x, channels, rank):
    outputs = g.node("MaxPool", [x], 2, storage_order=int(g.rng.integers(2)), **window(g, rank))
    for image in x, channels_last(g, x, channels, rank):
        ceil_mode, counted = g.rng.integers(0, 2, 2).tolist()
        attributes = window(g, rank) | {"ceil_mode": ceil_mode, "dilations": [1] * rank}
        outputs.append(g.MaxPool(image, **attributes))
        outputs.append(g.AveragePool(image, count_include_pad=counted, **attributes))
    outputs += [g.LpPool(x, p=p, **window(g, rank)) for p in (2, 3)]
    outputs += [g.MaxPool(g.Cast(g.Clip(x, 0.0, 9.0), to=to), **window(g, rank)) for to in (2, 3)]
    return [*outputs, g.GlobalLpPool(x), g.GlobalMaxPool(x), g.GlobalAveragePool(x)]


def residual_blocks(g, x, channels, rank):
    def block(image, group):
        w = g.random(channels, channels // group, *[3] * rank) / 16
        statistics = [np.abs(g.random(channels)) + 1 for _ in range(4)]
        y = g.Conv(image, w, g.random(channels), group=group, auto_pad="SAME_LOWER")
        return g.BatchNormalization(y, *statistics)

    stem = g.Relu(channels_last(g, x, channels, rank))
    first = g.Relu(g.Add(stem, block(stem, 1)))
    second = g.Relu(g.Add(block(g.Clip(first, 0.0, 1.0), channels), first))
    shared = block(second, 3)
    pooled = channels_last(g, g.GlobalAveragePool(x), channels, rank)
    return [g.Relu(g.Add(shared, second)), shared, g.Relu(g.Add(pooled, second))]


def resizes(g, x, channels, rank):
    scales = np.float32([1, 1, *g.rng.choice([0.5, 0.75, 2, 2.5], rank)])
    modes = ["nearest", "linear", "cubic"][: {1: 1, 2: 3, 3: 2}[rank]]
    return [
        g.Resize(x, "", scales, mode=mode, coordinate_transformation_mode=mapping)
        for mode in modes
        for mapping in ("half_pixel", "asymmetric")
    ]


@on_each_vector
@pytest.mark.parametrize(
    "build", [convolutions, transposed_convolutions, pools, residual_blocks, resizes]
)
def test_random_windows_match_onnx_runtime(
    gearshift, monkeypatch, tmp_path, build, instruction_set
):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    cases = []
    for seed in range(12):
        g = GraphWriter(opset=19, seed=seed)
        rank, channels = seed % 3 + 1, int(g.rng.choice([3, 18, 48]))
        extents = g.rng.integers(5, [300, 30, 9][rank - 1], (2, rank)).tolist()
        is_fixed = seed % 2 == 0
        x = g.input("x", ["batch", channels, *(extents[0] if is_fixed else "dhw"[:rank])])
        feeds = [
            {"x": g.random(batch, channels, *extents[0 if is_fixed else i])}
            for i, batch in enumerate([1, 3])
        ]
        cases.append(g.save_case(tmp_path / str(seed), build(g, x, channels, rank), feeds))
    verify_on_both_paths(gearshift, *cases, flags=("--threads", 3))


@pytest.mark.parametrize(
    ("weights", "attributes", "message"),
    [
        ((4, 2, 3, 3), {}, "the image has 3 channels, but the weights are for 2"),
        ((4, 3, 9, 3), {}, "a window that spans 9 does not fit a padded size of 8"),
        ((4, 3, 3, 3), {"strides": [0, 1]}, "strides holds 0"),
        ((4, 3, 3, 3), {"pads": [1, 1]}, "pads is for 1 axes"),
        ((4, 1, 3, 3), {"group": 3}, "do not divide into 3 groups"),
    ],
)
def test_a_bad_convolution_is_refused(gearshift, tmp_path, weights, attributes, message):
    g = GraphWriter()
    y = g.Conv(g.input("x", [1, 3, 8, 8]), g.random(*weights), **attributes)
    result = gearshift("model", "inspect", g.save_model(tmp_path / "m.onnx", [y]), status=None)
    assert result.returncode != 0
    assert message in result.stderr


def test_images_are_transposed_only_at_the_ends(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", ["batch", 4, "height", "width"])
    stem = g.MaxPool(g.Relu(channels_last(g, x, 4, 2)), kernel_shape=[2, 2])
    statistics = [np.abs(g.random(4)) for _ in range(4)]
    y = g.Relu(g.Add(stem, g.BatchNormalization(channels_last(g, stem, 4, 2), *statistics)))
    report = gearshift.json("model", "inspect", g.save_model(tmp_path / "m.onnx", [y]))
    found = report["graphs"]["dynamic"]["entries"][0]["operators"]
    assert {op.split(".")[-1]: count for op, count in found.items()} == {
        "ChannelsLastConv": 2,
        "ChannelsLastMaxPool": 1,
        "Transpose": 2,
    }


def test_a_large_image_is_convolved_in_strips(gearshift, tmp_path):
    g = GraphWriter()
    stem = channels_last(g, g.input("x", ["batch", 40, 70, 70]), 40, 2)
    y = g.Relu(g.Add(g.Conv(stem, g.random(40, 40, 3, 3) / 16, pads=[1] * 4), stem))
    feeds = [{"x": g.random(batch, 40, 70, 70)} for batch in (2, 0)]
    case = g.save_case(tmp_path / "case", [y], feeds)
    for threads in 1, 3:
        assert verified_paths(gearshift, case, flags=("--threads", threads)) == {"dynamic"}


@on_each_vector
@pytest.mark.parametrize("seed", range(4))
def test_wide_filters_of_three_by_three(gearshift, monkeypatch, tmp_path, seed, instruction_set):
    """They take Winograd's method, which must not turn an infinity into NaN."""
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = GraphWriter(seed=seed)
    inputs, outputs, height, width = g.rng.integers([32, 32, 9, 9], [70, 70, 30, 30]).tolist()
    x = g.input("x", ["batch", inputs, height, width])
    w, pads = g.random(outputs, inputs, 3, 3) / 16, g.rng.integers(0, 3, 4).tolist()
    y = g.Conv(x, w, g.random(outputs), pads=pads)
    feeds = [{"x": g.random(batch, inputs, height, width)} for batch in (1, 3, 1)]
    feeds[-1]["x"][0, 5, 4, 4] = np.inf
    case = g.save_case(tmp_path / "case", [g.Relu(y) if seed % 2 else y], feeds)
    for threads in 1, 3:
        assert verified_paths(gearshift, case, flags=("--threads", threads)) == {"dynamic"}


def rarer_operators(g, x):
    def pick(*choices):
        return choices[g.rng.integers(len(choices))]

    pixels = g.Cast(g.Mul(g.Abs(x), 40.0), to=2)
    filters = g.rng.integers(0, 256, (6, 2, 2, 2), np.uint8)
    scales = np.float32(g.rng.uniform(0.01, 0.02, 6))
    same = {"auto_pad": pick("SAME_UPPER", "SAME_LOWER"), "strides": [2, 1]}
    corners = g.rng.uniform(-2, 12, (5, 2, 2))
    return [
        g.ConvInteger(pixels, filters, np.uint8(7), np.uint8(100), group=2, **same),
        g.QLinearConv(
            *(pixels, 0.1, np.uint8(7), filters, scales, np.full(6, 128, np.uint8)),
            *(0.3, np.uint8(90), np.arange(6, dtype=np.int32)),
            group=2,
        ),
        g.ConvTranspose(x, g.random(4, 2, 3, 2), **same),
        g.GridSample(
            x,
            g.random(2, 3, 5, 2),
            mode=pick("linear", "nearest", "cubic"),
            padding_mode=pick("zeros", "border", "reflection"),
            align_corners=pick(0, 1),
        ),
        g.RoiAlign(
            x,
            np.float32(np.sort(corners, 1).reshape(5, 4)),
            g.rng.integers(0, 2, 5),
            mode=pick("avg", "max"),
            sampling_ratio=pick(0, 1, 2),
            output_height=2,
        ),
        g.Resize(x, "", "", [2, 4, pick(3, 5, 13), 4], mode=pick("linear", "cubic"), antialias=1),
        g.NonMaxSuppression(g.Reshape(x, [2, -1, 4]), g.random(2, 3, 72), [9], [np.float32(0.3)]),
        g.LRN(x, size=3, alpha=0.5),
        g.InstanceNormalization(x, g.random(4), g.random(4)),
    ]


def test_the_rarer_operators_match_onnx_runtime(gearshift, tmp_path):
    cases = []
    for seed in range(24):
        g = GraphWriter(opset=20, seed=seed)
        outputs = rarer_operators(g, g.input("x", [2, 4, 9, 8]))
        cases.append(g.save_case(tmp_path / str(seed), outputs, [{"x": g.random(2, 4, 9, 8)}]))
    verified_paths(gearshift, *cases)


def test_resizes_to_sizes_that_are_not_whole(gearshift, tmp_path):
    cases = []
    mappings = ["align_corners", "tf_crop_and_resize", "half_pixel", "pytorch_half_pixel"]
    for mapping in [*mappings, "half_pixel_symmetric", "asymmetric"]:
        g = GraphWriter(opset=19)
        x = g.input("x", [1, 2, "height", "width"])
        region = np.float32([0, 0, 0.1, 0.2, 1, 1, 0.9, 0.7])
        scales = [(1.5, 1.5), (0.63, 2.31), (0.3, 0.77)]
        # ONNX Runtime does not even crop an image whose size stays.
        scales += [] if mapping == "tf_crop_and_resize" else [(1.05, 1.1)]
        form = {"coordinate_transformation_mode": mapping}
        outputs = [
            g.Resize(x, region, np.float32([1, 1, *scale]), mode=mode, **form)
            for scale in scales
            for mode in ("nearest", "linear", "cubic")
        ]
        feeds = [{"x": g.random(1, 2, *size)} for size in ((7, 7), (4, 9), (13, 17))]
        cases.append(g.save_case(tmp_path / mapping, outputs, feeds))
    verify_on_both_paths(gearshift, *cases)


def test_unpooling_puts_each_value_where_it_came_from(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", ["batch", 3, "height", "width"])
    outputs = []
    for taps, stride in ((2, 2), (3, 2), (3, 3)):
        form = {"kernel_shape": [taps] * 2, "strides": [stride] * 2}
        outputs.append(g.MaxUnpool(*g.node("MaxPool", [x], 2, **form), g.Shape(x), **form))
    sizes = [(1, 5, 5), (2, 7, 4), (1, 3, 3), (2, 6, 11)]
    feeds = [{"x": g.random(batch, 3, *size)} for batch, *size in sizes]
    verify_on_both_paths(gearshift, g.save_case(tmp_path / "case", outputs, feeds))
