"""text generate: what it chooses, and that nothing else in the engine changes a bit of it."""

import json

import numpy as np
import pytest
import small_checkpoints as small
from load_checks import shown
from ranks import launch
from texts import TOKENS, bits_of, generate, logprobs_of, write_requests

PROMPT = small.PROMPT.tolist()
SAMPLINGS = [
    {},
    {"temperature": 0.9, "top_k": 8},
    {"temperature": 0.1, "top_p": 0.9},
    {"temperature": 0.7, "min_p": 0.05, "repetition_penalty": 1.2, "frequency_penalty": 0.3},
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small.write("granitemoe", tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def crowd():
    """16 requests that share some of their beginnings, and end at different times."""
    rng = np.random.default_rng(0)
    return [
        {
            "prompt": PROMPT[: rng.choice([0, 20, 37])] + rng.integers(0, 256, 1 + i).tolist(),
            "max_tokens": 20 + i,
            "ignore_eos": True,
            "logprobs": 3,
            "seed": i,
            **SAMPLINGS[i % 4],
        }
        for i in range(16)
    ]


def alone(gearshift, model, requests):
    """Each has the cache to itself, and runs without gears or guesses."""
    plain = ["--speculation", 0, "--engine-option", "decode_gears=0"]
    return [bits_of(generate(gearshift, model, [each], *plain))[0] for each in requests]


def test_greedy_tokens_and_logprobs_are_the_graphs(gearshift, model):
    request = {"prompt": PROMPT, "max_tokens": 12, "logprobs": 4, "score_from": 1}
    result = generate(gearshift, model, [request], "--ignore-eos", "--speculation", 0)
    (completion,) = result["completions"]
    ids = PROMPT + completion["ids"]
    expected = logprobs_of(model, ids[:-1])
    assert completion["ids"] == expected[36:, :TOKENS].argmax(1).tolist()
    scored = completion["prompt_logprobs"] + completion["logprobs"]
    assert [token["id"] for token in scored] == ids[1:]
    for token, row in zip(scored, expected, strict=True):
        assert [each["id"] for each in token["top"]] == np.argsort(-row[:TOKENS])[:4].tolist()
        for each in (token, *token["top"]):
            assert each["logprob"] == pytest.approx(row[each["id"]], abs=1e-5)
    assert (completion["finish_reason"], completion["prompt_tokens"]) == ("length", 37)
    assert result["statistics"]["decoding_steps"] == 11


def test_a_request_has_the_same_bits_however_it_is_run(gearshift, model, crowd):
    expected = alone(gearshift, model, crowd)

    def run(*options, **more):
        result = generate(gearshift, model, crowd, *options, **more)
        assert bits_of(result) == expected
        assert result["statistics"]["pages_in_use"] == 0
        return result

    together = run()
    assert together["statistics"]["steps"] < 40
    in_turn = run("--max-sequences", 1, "--step-tokens", 7)
    assert {each["cached_tokens"] for each in in_turn["completions"]} == {0, 16, 32}
    page_bytes = 16 * gearshift.json("checkpoint", "inspect", model)["kv_bytes_per_token"]
    assert run("--kv-bytes", 9 * page_bytes)["statistics"]["preemptions"] > 0
    ranked = run("--expert-parallel", "--rebalance-every", 16, before=launch(2))
    assert all(rank["rows_served"] > 0 for rank in ranked["expert_parallel"]["ranks"])
    assert ranked["expert_parallel"]["rebalances"]


@pytest.mark.parametrize("sampling", SAMPLINGS[:3], ids=str)
def test_speculation_changes_nothing(gearshift, root, sampling):
    answer = "A gear is a model compiled for one shape, with every launch planned."
    turns = [("user", "What is a gear?"), ("assistant", answer), ("user", "What is a gear?")]
    messages = [{"role": role, "content": content} for role, content in turns]
    request = {"messages": messages, "max_tokens": 60, "ignore_eos": True, "seed": 1, **sampling}
    model = root / "configs/tiny-chat"
    result = generate(gearshift, model, [request], "--logprobs", 2)
    assert result["statistics"]["drafted_tokens"] > result["statistics"]["accepted_tokens"] > 0
    assert bits_of(result) == alone(gearshift, model, [request | {"logprobs": 2}])


def test_candidates_and_whole_rows_give_the_same_draws(gearshift, model):
    request = {"prompt": PROMPT, "temperature": 2, "top_k": 20, "top_p": 0.9, "seed": 5}
    others = [request | {"logit_bias": {"0": 0}}, request | {"seed": 6}, request | {"seed": None}]
    result = generate(gearshift, model, [request, *others, others[-1]], "--max-tokens", 24)
    first, whole, *differing = [tuple(each["ids"]) for each in result["completions"]]
    assert first == whole
    assert len({first, *differing}) == 4


def test_first_tokens_are_drawn_with_the_models_chances(gearshift, model):
    requests = [{"prompt": PROMPT[:3], "seed": seed} for seed in range(600)]
    result = generate(gearshift, model, requests, "--temperature", 0.5, "--max-tokens", 1)
    counts = np.bincount([each["ids"][0] for each in result["completions"]], minlength=TOKENS)
    weights = np.exp(logprobs_of(model, PROMPT[:3])[-1, :TOKENS] / 0.5)
    expected = 600 * weights / weights.sum()
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected) + 2)


def test_the_ways_in_which_a_text_ends(gearshift, model):
    only = {"logit_bias": {str(ord("é".encode()[:1])): 100}, "max_tokens": 2}
    ending = {"logit_bias": {str(small.EOS): 100}}
    letters = {"logit_bias": dict.fromkeys(map(ord, "abc"), 100), "temperature": 9, "seed": 2}
    requests = [only, ending, ending | {"min_tokens": 3}, {"max_tokens": 0}, letters]
    requests += [letters | {"stop": ["never", "cab"]}]
    result = generate(
        gearshift, model, [{"prompt": "Hello"} | each for each in requests], "--context", 100
    )
    cut, ended, late, nothing, full, stopped = result["completions"]
    assert (cut["text"], cut["finish_reason"]) == ("\ufffd\ufffd", "length")
    assert (ended["text"], ended["ids"], ended["finish_reason"]) == ("", [small.EOS], "stop")
    assert late["ids"].index(small.EOS) == 3
    assert (nothing["ids"], nothing["finish_reason"]) == ([], "length")
    assert (len(full["ids"]), full["finish_reason"]) == (95, "length")
    assert stopped["text"] == full["text"][: full["text"].index("cab")]
    assert (len(stopped["ids"]), stopped["finish_reason"]) == (len(stopped["text"]) + 3, "stop")


def test_output_is_held_to_a_schema_in_a_file(gearshift, model, tmp_path):
    schema = {"type": "object", "properties": {"z": {"enum": [1, 2]}, "a": {"type": "boolean"}}}
    schema |= {"required": ["z", "a"], "additionalProperties": False}
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    printed = gearshift("text", "generate", model, "--prompt", "x", "--json-schema", "schema.json")
    assert list(json.loads(printed.stdout)) == ["z", "a"]


def test_a_prompt_beyond_the_context_is_refused_with_both_numbers(gearshift, model, tmp_path):
    path = write_requests(tmp_path, [{"prompt": [1] * 40}, {"prompt": [1] * 41}])
    command = ["text", "generate", model, "--requests", path]
    message = gearshift.refusal(*command, "--context", 40)
    assert "requests.jsonl:2: the prompt has 41 tokens, but the context holds 40" in message
    page_bytes = 16 * gearshift.json("checkpoint", "inspect", model)["kv_bytes_per_token"]
    message = gearshift.refusal(*command, "--kv-bytes", 2 * page_bytes)
    assert "40 tokens, but the context holds 32, which is all that fits kv_bytes" in message


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("Hello", "each line must be one JSON object"),
        ("{}", 'needs either "prompt" or "messages"'),
        ('{"prompt": ""}', "the prompt has no tokens"),
        ('{"prompt": [260]}', "prompt: expected a whole number from 0 to 259, not 260"),
        ('{"prompt": "a", "logit_bias": {"-1": 1}}', "logit_bias: expected a whole number"),
        ('{"prompt": "a", "temprature": 1}', "did you mean 'temperature'"),
        ('{"prompt": "a", "top_p": "1"}', "top_p: expected a number"),
        ('{"prompt": "a", "n": 0}', "n: expected a whole number from 1 to 128"),
        ('{"prompt": "a", "stop": [""]}', "stop: each needs 1 to"),
        ('{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}', "only text"),
        ('{"prompt": ' + "[" * 100, "at most 64 levels"),
    ],
)
def test_a_bad_request_is_refused_with_its_line(gearshift, model, tmp_path, line, complaint):
    (tmp_path / "bad.jsonl").write_text('{"prompt": "a"}\n\n' + line)
    message = gearshift.refusal("text", "generate", model, "--requests", "bad.jsonl")
    assert "bad.jsonl:3: " in message
    assert complaint in message


def test_a_file_as_windows_saves_it_with_keys_of_its_own(gearshift, model, tmp_path):
    text = '{"prompt": "é", "topic": 1, "stop": null}\r\n \r\n{"prompt": "b", "topic": 2}'
    (tmp_path / "saved.jsonl").write_bytes(text.encode("utf-16"))
    command = ["text", "generate", model, "--max-tokens", 3, "--json"]
    process = gearshift(*command, "--requests", "saved.jsonl")
    assert process.stderr.count('"topic"') == 1
    assert bits_of(json.loads(process.stdout)) == bits_of(
        json.loads(gearshift(*command, "--prompt", "é", "b").stdout)
    )


def test_load_is_recorded_by_stage_alike_on_ranks_and_gives_a_placement(gearshift, model):
    requests = [{"prompt": PROMPT[i : i + 5], "max_tokens": 7} for i in range(6)]
    result = generate(gearshift, model, requests, "--ignore-eos", "--record-load", "one.db")
    options = ["--ignore-eos", "--expert-parallel"]
    generate(gearshift, model, requests, *options, "--record-load", "two.db", before=launch(2))
    for stage, tokens in {"prefill": 6 * 5, "decode": 6 * 6}.items():
        load = shown(gearshift, "one.db", "--stage", stage)
        assert np.sum(load, axis=1).tolist() == [2 * tokens] * 2
        assert shown(gearshift, "two.db", "--stage", stage) == load

    plan = ["--stage", "decode", "--ranks", 2, "--slots", 3, "--output", "plan.json"]
    gearshift("hotspot", "plan", "one.db", *plan)
    options += ["--placement", "plan.json"]
    placed = generate(gearshift, model, requests, *options, before=launch(2))
    assert [rank["experts_held"] for rank in placed["expert_parallel"]["ranks"]] == [6, 6]
    assert bits_of(placed) == bits_of(result)


def test_a_profile_has_every_step_and_the_cache_is_found_again(gearshift, model):
    requests = [{"prompt": PROMPT, "max_tokens": 5, "ignore_eos": True}]
    first = generate(gearshift, model, requests, "--cache", "cache", "--profile", "profile.json")
    assert first["profile"]["runs"] == first["statistics"]["steps"]
    assert any("BlockMoE" in each["op"] for each in first["profile"]["operators"])
    second = generate(gearshift, model, requests, "--cache", "cache")
    assert (first["cache"], second["cache"]) == ("miss", "hit")
    assert bits_of(first) == bits_of(second)


def test_with_a_backend_the_result_names_the_nodes_on_the_cpu(gearshift, model, on_toy):
    result = generate(gearshift, model, [{"prompt": PROMPT, "max_tokens": 4}], *on_toy)
    assert result["backend"] == "toy"
    reasons = {node["op"].split(".")[-1]: node["reason"] for node in result["cpu_nodes"]}
    assert reasons["PagedAttention"]
