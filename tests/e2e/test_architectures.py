"""Each architecture's graph against transformers, on small random checkpoints."""

import json
import shutil

import numpy as np
import pytest
import small_checkpoints as small
from small_configs import LLAMA3, ORIGINAL

from gearshift import Error, Session

REFERENCES = np.load(small.REFERENCES)
WITH_EXPERTS = [name for name in small.DECODERS if "num_experts_per_tok" in small.config_of(name)]


def load(folder, **options):
    named = {f"checkpoint.{name}": value for name, value in options.items()}
    return Session(folder, threads=1, options={"checkpoint.pages": 4, **named})


def assert_as_transformers(logits, name):
    log_sums = np.logaddexp.reduce(logits, axis=1, keepdims=True)
    found = np.concatenate([logits[:, small.COLUMNS], log_sums], axis=1)
    np.testing.assert_allclose(found, REFERENCES[name], rtol=0, atol=2e-4)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", small.DECODERS)
def test_a_decoder_matches_transformers_however_its_prompt_is_cut(tmp_path, name):
    dtype = ["F32", "BF16", "F16"][small.DECODERS.index(name) % 3]
    session = load(small.write(name, tmp_path, dtype=dtype))
    logits = small.decode(session)
    assert_as_transformers(logits, name)
    for chunks in ([5, 17, 2, 13], [1] * len(small.PROMPT)):
        np.testing.assert_array_equal(small.decode(session, chunks), logits)


@pytest.mark.parametrize("name", WITH_EXPERTS)
def test_experts_may_be_stored_stacked(tmp_path, name):
    assert_as_transformers(small.decode(load(small.write(name, tmp_path, fused=True))), name)


@pytest.mark.parametrize("name", ["llama_biased", "phi3", "qwen3_moe", "deepseek_v3", "gpt_oss"])
def test_quantised_weights_stay_near_and_a_gear_changes_no_bit(tmp_path, name):
    floats = small.decode(load(small.write(name, tmp_path, unit=32)))
    gear = {"tokens": 1, "rows": 1, "pages": 3, "picks": 1, "whole": 1}
    session = Session(tmp_path, gears=gear, threads=2, options={"checkpoint.weights": "q8"})
    logits = small.decode(session)
    assert 0 < np.median(np.abs(logits - floats).max(axis=1)) < 0.25 * floats.std()
    np.testing.assert_array_equal(small.decode(session, [1] * len(logits)), logits)
    assert session.statistics().gear_hits == [len(logits)]


@pytest.mark.parametrize("name", small.ENCODERS)
def test_an_encoder_matches_sentence_transformers(tmp_path, name):
    (found,) = load(small.write(name, tmp_path)).run(None, small.encoder_feed(name))
    np.testing.assert_allclose(found, REFERENCES[name], rtol=0, atol=5e-5)


@pytest.mark.parametrize("name", ["llama", "granitemoe"])
@pytest.mark.parametrize(("picks", "whole"), [([9, 2, 4], [1]), ([3], []), ([], [])])
def test_only_picks_get_candidates_and_only_some_all_their_logits(tmp_path, name, picks, whole):
    session = load(small.write(name, tmp_path), candidates=5, vocabulary=100)
    picked = small.decode(session)[picks]
    feed = {"ids": small.PROMPT[:10], "positions": range(10), "sequences": [0] * 10}
    feed |= {"page_tables": [[0]], "picks": picks, "whole": whole}
    ids, top, log_sum, logits = session.run(
        None, {key: np.array(values, np.int32) for key, values in feed.items()}
    )
    np.testing.assert_array_equal(ids, np.argsort(-picked[:, :100])[:, :5])
    np.testing.assert_array_equal(top, np.take_along_axis(picked, ids, 1))
    np.testing.assert_allclose(log_sum, np.logaddexp.reduce(picked, axis=1), atol=1e-5)
    np.testing.assert_array_equal(logits, picked[whole])


@pytest.mark.parametrize("name", small.DECODERS + small.ENCODERS)
def test_the_config_alone_tells_the_size_of_the_weights(gearshift, tmp_path, name):
    folder = small.write(name, tmp_path / "model")
    edit(folder / "config.json", dtype="float32")
    real = gearshift.json("checkpoint", "inspect", folder)
    (folder / "model.safetensors").unlink()
    made_up = gearshift.json("checkpoint", "inspect", folder, "--random-weights")
    assert made_up["bytes"] == real["bytes"]


def test_gpt_oss_in_mxfp4_equals_its_floats(tmp_path):
    config = small.config_of("gpt_oss", 32)
    floats, packed = small.tensors_of(config), small.tensors_of(config)
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    random = np.random.RandomState(0)
    for name in [name for name in floats if name.endswith("_proj")]:
        experts, depth, rows = packed.pop(name).shape
        codes = random.randint(0, 16, (experts, rows, depth // 32, 32)).astype(np.uint8)
        scales = random.randint(121, 124, codes.shape[:-1]).astype(np.uint8)
        packed[f"{name}_blocks"] = codes[..., 0::2] | codes[..., 1::2] << 4
        packed[f"{name}_scales"] = scales
        values = np.append(magnitudes, -magnitudes)[codes] * 2.0 ** (scales[..., None] - 127.0)
        floats[name] = values.reshape(experts, rows, depth).swapaxes(1, 2).astype(np.float32)
    method = {"quantization_config": {"quant_method": "mxfp4"}}
    logits = []
    for tensors, changes in ((floats, {}), (packed, method)):
        folder = small.write("gpt_oss", tmp_path / str(len(logits)), unit=32, **changes)
        small.write_safetensors(folder / "model.safetensors", tensors)
        logits.append(small.decode(load(folder)))
    # The kernels of a quantised weight round activations, which may change a router's choice.
    assert np.median(np.abs(logits[1] - logits[0]).max(axis=1)) < 0.05 * logits[0].std()


@pytest.mark.parametrize(
    ("name", "changes", "context"),
    [
        ("llama", {}, 512),
        ("qwen2", {"max_position_embeddings": 128}, 512),  # What yarn stretches it to.
        ("phi3", {}, 128),  # Where longrope would change its factors.
        ("bert", {}, 48),  # sentence_bert_config.json
        ("bert_plain", {}, 70),
        ("xlm_roberta_reranker", {}, 68),
    ],
)
def test_the_default_context(gearshift, tmp_path, name, changes, context):
    folder = small.write(name, tmp_path / "model", **changes)
    assert gearshift.json("checkpoint", "inspect", folder)["context"] == context


@pytest.mark.parametrize(("name", "most"), [("phi3", 128), ("llama_dynamic", 512), ("bert", 70)])
def test_a_context_that_cannot_be_computed_faithfully_is_refused(tmp_path, name, most):
    load(small.write(name, tmp_path), context=most)
    with pytest.raises(Error, match=f"context of {most + 1} tokens.* {most}"):
        load(tmp_path, context=most + 1)


def test_settings_that_change_no_result_are_let_be(tmp_path):
    folder = small.write("llama", tmp_path)
    notes = {"_name_or_path": "a/b", "unsloth_fixed": True, "transformers.js_config": {"a": 1}}
    training = {"attention_dropout": 0.1, "initializer_range": 0.02, "router_aux_loss_coef": 0.1}
    off = {"sliding_window": None, "rope_interleaved": False, "pruned_heads": {}}
    edit(folder / "config.json", **notes, **training, **off, attn_implementation="sdpa")
    assert_as_transformers(small.decode(load(folder)), "llama")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("llama", {"model_type": "mamba"}, "'mamba' is not supported.*llama"),
        ("llama", {"model_type": None}, "no model_type"),
        ("llama", {"sliding_window": 4}, "sliding_window is not handled"),
        ("llama", {"use_qk_norm": True}, "use_qk_norm is not handled"),
        ("llama", {"logits_scaling": 2}, "logits_scaling is not handled"),
        ("llama", {"is_causal": False}, "is_causal"),
        ("llama", {"partial_rotary_factor": 0.4}, "partial_rotary_factor"),
        ("llama", {"layer_types": ["full_attention", "linear_attention"]}, "'linear_attention'"),
        ("llama", {"hidden_act": "relu2"}, "hidden_act is 'relu2'"),
        ("llama", {"rope_scaling": {"rope_type": "spiral"}}, "rope_type is 'spiral'"),
        ("llama", {"rope_scaling": {**LLAMA3, "mrope_section": [1]}}, "mrope_section"),
        ("llama", {"rope_scaling": {"type": "linear"}}, "rope_scaling/factor is missing"),
        ("llama", {"rope_scaling": "linear"}, "rope_scaling.* must be an object"),
        ("llama", {"hidden_size": "60"}, "hidden_size must be a number"),
        ("llama", {"hidden_size": 61}, r"embed_tokens.weight.*shape"),
        ("llama", {"num_attention_heads": 0}, "num_attention_heads must be a whole number"),
        ("llama", {"num_hidden_layers": 3}, "layers.2.input_layernorm.weight.* is missing"),
        ("llama", {"num_hidden_layers": 1}, "model.layers.1.* has no use"),
        ("llama", {"tie_word_embeddings": False}, "lm_head.weight.* is missing"),
        ("llama_biased", {"mlp_bias": False}, "down_proj.bias has no use"),
        ("gemma3_text", {"attn_logit_softcapping": 50}, "attn_logit_softcapping"),
        ("gemma3_text", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("phi3", {ORIGINAL: 64, "partial_rotary_factor": 1}, "short_factor must list 5"),
        ("mixtral", {"hidden_act": "gelu"}, "hidden_act must be 'silu'"),
        ("mixtral", {"num_experts_per_tok": 6}, "6 of 5 experts"),
        ("granitemoe", {"position_embedding_type": "nope"}, "position_embedding_type"),
        ("deepseek_v3", {"scoring_func": "softmax"}, "scoring_func is 'softmax'"),
        ("bert", {"position_embedding_type": "relative_key"}, "'relative_key'"),
        ("bert", {"is_decoder": True}, "is_decoder"),
        ("bert_reranker", {"sbert_ce_default_activation_function": "torch.nn.ELU"}, "ELU"),
    ],
)
def test_what_is_not_handled_is_refused_by_name(tmp_path, name, changes, cause):
    edit(small.write(name, tmp_path) / "config.json", **changes)
    with pytest.raises(Error, match=cause):
        load(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "weightedmean"}, "weightedmean"),
        ("2_Dense/config.json", {"out_features": 23, "use_residual": True}, "use_residual"),
        ("modules.json", [{"type": "a.LSTM", "path": "1"}], "LSTM"),
        ("modules.json", [{"type": "a.Pooling", "path": "9_Pooling"}], "9_Pooling/config.json"),
        ("sentence_bert_config.json", {"do_lower_case": True}, "do_lower_case"),
        ("config_sentence_transformers.json", {"default_prompt_name": "q"}, "default_prompt_name"),
    ],
)
def test_a_sentence_module_that_is_not_handled_is_refused(tmp_path, file, content, cause):
    small.write_json(small.write("bert", tmp_path) / file, content)
    with pytest.raises(Error, match=cause):
        load(tmp_path)


def test_any_value_of_any_setting_loads_or_is_refused_as_bad_input(tmp_path):
    random = np.random.RandomState(0)
    values = [None, -1, 0, 1, 3, 0.5, 1e300, 2**24, 2**63, "x", "", [], [[1]], {"type": 1}, True]
    for name in small.DECODERS + small.ENCODERS:
        folder, config = small.write(name, tmp_path / name), small.config_of(name)
        for key in random.choice(list(config), 8):
            changed = config | {key: values[random.randint(len(values))]}
            small.write_json(folder / "config.json", changed)
            try:
                load(folder)
            except Error as error:
                kind = type(error).__name__
                assert kind in ("InvalidArgumentError", "UnsupportedError"), (changed, error)  # noqa: PT017


def test_plugins_check_holds_an_architecture_to_its_sample(gearshift, root, build_folder, tmp_path):
    sample = shutil.copytree(root / "sdk/template/architecture/sample", tmp_path / "sample")
    check = ("plugins", "check", build_folder / "examples/late_norms.so", "--sample")
    assert gearshift.json(*check, sample)["complete"]
    edit(sample / "config.json", rms_norm_eps=0.01)
    assert "output_3.npy: element" in gearshift(*check, sample, status=1).stderr
    other = small.write("llama", tmp_path / "other")
    assert "a checkpoint of architecture.llama" in gearshift(*check, other, status=1).stderr
