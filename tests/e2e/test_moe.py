"""com.microsoft.MoE against ONNX Runtime, and the nodes that are refused."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from instruction_sets import on_each_vector
from small_models import write_tensors

SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
FORMS = [
    {},
    *({"activation_type": name} for name in ("relu", "gelu", "silu", "identity")),
    SWIGLU,
    SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.75},
    SWIGLU | {"swiglu_limit": float("inf")},
]


class Layer:
    """One MoE node. A test may change its inputs and attributes before it is saved."""

    def __init__(self, seed=0, sizes=(4, 6, 5), biases=(True, True), rank=2, **attributes):
        self.g = g = GraphWriter(seed=seed)
        self.experts, self.hidden, inner = experts, hidden, _ = sizes
        self.attributes = attributes
        columns = 2 * inner if attributes.get("activation_type") == "swiglu" else inner
        self.inputs = {
            "x": g.input("x", [*["batch", "sequence"][3 - rank :], hidden]),
            "logits": g.input("logits", ["tokens", experts]),
            "fc1": g.random(experts, columns, hidden) / hidden**0.5,
            "fc1_bias": g.random(experts, columns) if biases[0] else "",
            "fc2": g.random(experts, hidden, inner) / inner**0.5,
            "fc2_bias": g.random(experts, hidden) if biases[1] else "",
        }

    def feed(self, *tokens):
        logits = self.g.random(np.prod(tokens), self.experts)
        return {"x": self.g.random(*tokens, self.hidden), "logits": logits}

    def declare_transposed(self):
        for name in ("fc1", "fc2"):
            experts, rows, columns = self.inputs[name].shape
            self.inputs[name] = self.inputs[name].reshape(experts, columns, rows)

    def node(self):
        return self.g.MoE(*self.inputs.values(), domain="com.microsoft", **self.attributes)

    def save_case(self, folder, feeds):
        return self.g.save_case(folder, [self.node()], feeds)

    def save_model(self, folder):
        return self.g.save_model(folder / "model.onnx", [self.node()])


def infer(gearshift, model, feed, *options):
    folder = gearshift.folder
    write_tensors(folder / "request", {f"{name}.npy": value for name, value in feed.items()})
    gearshift("model", "infer", model, "--data", "request", "--output", "out", *options)
    return np.load(folder / "out/request/output_0.npy")


@pytest.fixture(scope="module")
def random_cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moe")
    cases = []
    for seed, form in enumerate(FORMS * 4):
        rng = np.random.default_rng(seed)
        experts, hidden, inner = map(int, rng.integers(1, [12, 200, 200]))
        rank = int(rng.integers(2, 4))
        layer = Layer(
            seed,
            (experts, hidden, inner),
            biases=rng.integers(2, size=2),
            rank=rank,
            k=int(rng.integers(1, experts + 1)),
            normalize_routing_weights=int(rng.integers(2)),
            **form,
        )
        if seed >= 3 * len(FORMS):
            layer.declare_transposed()
        feeds = [layer.feed(*shape[3 - rank :]) for shape in ((1, 1), (3, 7), (1, 301))]
        cases.append(layer.save_case(folder / f"case_{seed}", feeds))
    return cases


@pytest.mark.parametrize("threads", [1, 2])
@on_each_vector
def test_random_layers(gearshift, monkeypatch, random_cases, instruction_set, threads):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    verify_on_both_paths(gearshift, *random_cases, "--threads", threads)


@pytest.mark.parametrize("normalize", [0, 1])
def test_ties_masks_and_skewed_routing(gearshift, tmp_path, normalize):
    layer = Layer(sizes=(9, 33, 20), k=3, normalize_routing_weights=normalize)
    tied, masked, skewed = layer.feed(50), layer.feed(20), layer.feed(1000)
    tied["logits"] = tied["logits"].round()
    masked["logits"][:, 1:] = np.where(masked["logits"][:, 1:] > 0.5, 2, -np.inf)
    skewed["logits"][:] = 0  # Every token goes to the last three experts.
    verify_on_both_paths(gearshift, layer.save_case(tmp_path / "case", [tied, masked, skewed]))


@pytest.mark.parametrize("tokens", [1, 5, 400])
def test_threads_do_not_change_the_result(gearshift, tmp_path, tokens):
    layer = Layer(sizes=(7, 210, 170), k=3, **SWIGLU)
    model, feed = layer.save_model(tmp_path), layer.feed(tokens)
    alone = infer(gearshift, model, feed, "--threads", 1)
    for threads in (2, 5):
        np.testing.assert_array_equal(infer(gearshift, model, feed, "--threads", threads), alone)


def test_swiglu_in_halves(gearshift, tmp_path):
    """ONNX Runtime runs only the interleaved form, so the expected outputs come from that."""
    form = SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.75}
    interleaved = Layer(sizes=(4, 9, 37), k=2, **form)
    case = interleaved.save_case(tmp_path / "case", [interleaved.feed(1), interleaved.feed(30)])
    halves = Layer(sizes=(4, 9, 37), k=2, **form | {"swiglu_fusion": 2})
    for name in ("fc1", "fc1_bias"):
        rows = halves.inputs[name]
        halves.inputs[name] = np.concatenate([rows[:, ::2], rows[:, 1::2]], axis=1)
    halves.save_model(case)
    verify_on_both_paths(gearshift, case)


def test_swiglu_limit_after_activation(gearshift, tmp_path):
    """ONNX Runtime has it only for CUDA, so this is the formula in its schema."""
    alpha, beta, limit = 1.702, 1.0, 0.4
    form = {"activation_alpha": alpha, "activation_beta": beta, "swiglu_limit": limit}
    layer = Layer(sizes=(1, 9, 37), **SWIGLU, **form, swiglu_limit_after_activation=1)
    feed = layer.feed(30)
    fc1, fc1_bias, fc2, fc2_bias = (x[0] for x in list(layer.inputs.values())[2:])
    z = feed["x"] @ fc1.T + fc1_bias
    gate, up = z[:, ::2], z[:, 1::2]
    inner = np.minimum(gate / (1 + np.exp(-alpha * gate)), limit) * (up.clip(-limit, limit) + beta)
    y = infer(gearshift, layer.save_model(tmp_path), feed)
    np.testing.assert_allclose(y, inner @ fc2.T + fc2_bias, atol=1e-5)


def test_no_tokens(gearshift, tmp_path):
    layer = Layer(rank=3)
    assert infer(gearshift, layer.save_model(tmp_path), layer.feed(2, 0)).shape == (2, 0, 6)


@pytest.mark.parametrize("normalize", [0, 1])
def test_a_nan_logit_spoils_only_its_token(gearshift, tmp_path, normalize):
    layer = Layer(k=2, normalize_routing_weights=normalize)
    model, feed = layer.save_model(tmp_path), layer.feed(6)
    expected = infer(gearshift, model, feed)
    feed["logits"][0, 0] = feed["logits"][2, 3] = feed["logits"][4] = expected[::2] = np.nan
    np.testing.assert_array_equal(infer(gearshift, model, feed), expected)


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("attributes", "inputs", "cause"),
    [
        ({"use_sparse_mixer": 1}, {}, "use_sparse_mixer is not supported"),
        ({"activation_type": "swiglu"}, {}, "swiglu_fusion is 0"),
        (SWIGLU | {"swiglu_fusion": 3}, {}, "swiglu_fusion is 3"),
        (SWIGLU | {"swiglu_limit": -1.0}, {}, "swiglu_limit is -1"),
        ({"swiglu_limit_after_activation": 1}, {}, "must be 0, or 1 with swiglu"),
        ({"activation_type": "mish"}, {}, "activation_type is 'mish'"),
        ({"normalize_routing_weights": 2}, {}, "normalize_routing_weights is 2"),
        ({"k": 0}, {}, "k is 0"),
        ({"k": 5}, {}, "there are only 4 experts"),
        ({}, {"fc3": zeros(4, 5, 6)}, "fc3 is not supported"),
        ({}, {"fc2": ""}, "input 4 is missing"),
        ({}, {"fc1": zeros(4, 30)}, "must have 3 axes"),
        ({}, {"fc1": zeros(4, 0, 6), "fc2": zeros(4, 6, 0)}, "must not be empty"),
        ({}, {"fc1": zeros(3, 5, 6)}, "needs [experts, inner, hidden]"),
        (SWIGLU, {"fc1": zeros(4, 5, 6)}, "needs [experts, 2 * inner, hidden]"),
        ({}, {"fc1_bias": zeros(4, 6)}, "the bias of fc1 has shape"),
        ({}, {"fc2_bias": zeros(6)}, "the bias of fc2 has shape"),
        ({}, {"logits": zeros(2, 3)}, "router_probs has shape"),
        ({}, {"x": zeros(6)}, "must have 2 or 3 axes"),
    ],
)
def test_refused_nodes(gearshift, tmp_path, attributes, inputs, cause):
    layer = Layer(**attributes)
    layer.inputs |= inputs
    assert cause in refusal(gearshift, layer, layer.feed(2))


def refusal(gearshift, layer, feed):
    write_tensors(gearshift.folder / "request", {f"{name}.npy": x for name, x in feed.items()})
    model = layer.save_model(gearshift.folder)
    process = gearshift(
        "model", "infer", model, "--data", "request", "--output", "out", status=None
    )
    assert process.returncode > 0
    assert "MoE" in process.stderr
    return process.stderr


def test_other_types_are_refused(gearshift):
    layer = Layer(biases=(False, False))
    for name in ("x", "logits", "fc1", "fc2"):
        layer.inputs[name] = layer.g.Cast(layer.inputs[name], to=11)
    assert "takes float32, and input 0 is float64" in refusal(gearshift, layer, layer.feed(2))


def test_weights_must_be_constant(gearshift):
    layer = Layer()
    feed = layer.feed(2) | {"fc1": layer.inputs["fc1"]}
    layer.inputs["fc1"] = layer.g.input("fc1", feed["fc1"].shape)
    assert "needs constant weights" in refusal(gearshift, layer, feed)


def test_each_token_needs_its_logits(gearshift):
    layer = Layer()
    assert "router_probs has shape" in refusal(gearshift, layer, layer.feed(2) | {"x": zeros(3, 6)})


def test_transposed_weights_need_a_known_hidden_size(gearshift):
    layer = Layer(biases=(False, False))
    layer.declare_transposed()
    layer.g.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "hidden"
    assert "a hidden size that is known at load" in refusal(gearshift, layer, layer.feed(2))
