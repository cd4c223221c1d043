"""Thoughts and tool calls, in the formats that templates teach."""

import json

import jsonschema
import pytest
import small_checkpoints as small
from chat_families import ARGUMENTS, CALLS, FAMILIES, JSON, TOOLS, WEATHER
from scripted_models import Scripted
from texts import generate, write_requests

from gearshift import LLM, InvalidArgumentError

ASKED = [{"role": "user", "content": "Weather?"}]
CITY = {"type": "json_schema", "json_schema": {"schema": WEATHER["function"]["parameters"]}}


def calls_of(completion):
    calls = completion.message.get("tool_calls", [])
    return [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls]


def open_model(model):
    return LLM(model.folder, threads=1)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_familys_calls_are_read_forced_and_shown_again(name, gearshift, tmp_path):
    family = FAMILIES[name]
    model = family.model(tmp_path / "model")
    llm = open_model(model)
    answer = llm.chat(ASKED, tools=TOOLS, **model.says("calls"))
    assert calls_of(answer) == CALLS[: family.count]
    assert answer.message["content"] is None
    assert "tool_calls" not in llm.chat(ASKED, **model.says("calls")).message

    # Random text would never end a thought, so this model's prompt has closed it.
    closed = family.template + {"hermes": "</think>", "channels": "<|end|>"}.get(name, "")
    wild = open_model(Scripted(tmp_path / "wild", closed, {"it": "no call"}, family.specials))
    named = {"type": "function", "function": {"name": "get_weather"}}
    for seed, choice in enumerate([named, "required"]):
        forced = wild.chat(ASKED, tools=TOOLS, tool_choice=choice, temperature=2, seed=seed)
        assert calls_of(forced), forced.text
        assert forced.message["content"] is None
        for tool, arguments in calls_of(forced):
            if tool == "get_time":
                assert choice == "required"
                assert arguments == {}
            else:
                jsonschema.validate(arguments, WEATHER["function"]["parameters"])

    answer.message["tool_calls"][0]["id"] = "call_from_elsewhere"
    result = {"role": "tool", "tool_call_id": "call_from_elsewhere", "content": "Sleet"}
    request = {"messages": [*ASKED, answer.message, result], "tools": TOOLS}
    path = write_requests(tmp_path, [request])
    (shown,) = gearshift.json("text", "tokenize", model.folder, "--requests", path)["requests"]
    assert "Tells the weather" in shown["text"]
    after_question = shown["text"].partition("Weather?")[2]
    assert "get_weather" in after_question
    assert "Sleet" in after_question
    assert '\\"days' not in after_question, "the template gets an object"


SCRIPTS = {
    "thinks": "<think>\nIs 1 < 2?\n</think>\n\nYes, <b>it is</b>. ",
    "unended": "\n<think>On and on",
    "thinks_json": f"<think>{{no JSON}}</think>\n{JSON}",
    "talks": 'Looking.\n<tool_call>{"name": "get_time", "arguments": "{}"}</tool_call>\nBye',
    "broken": 'Oh <tool_call>{"name": "get_time", "arguments": {]}',
    "unknown": 'Ah <tool_call>{"name": "rm", "arguments": {}}</tool_call>',
    "nearly": " A <tool_cal",
    "loose": 'So <tool_call>\n{"name": "get_weather", "arguments": {"town": 1}}\n</tool_call>',
}


@pytest.fixture(scope="module")
def hermes(tmp_path_factory):
    model = FAMILIES["hermes"].model(tmp_path_factory.mktemp("hermes"), **SCRIPTS)
    llm = open_model(model)
    return lambda script, **keys: llm.chat(ASKED, **model.says(script), **keys)


def test_a_thought_is_told_from_the_answer_and_the_text_keeps_both(hermes):
    answer = hermes("thinks")
    assert answer.text == SCRIPTS["thinks"]
    assert answer.message["reasoning_content"] == "Is 1 < 2?"
    assert answer.message["content"] == "Yes, <b>it is</b>. "
    message = hermes("unended").message
    assert (message["reasoning_content"], message["content"]) == ("On and on", "")


def test_a_schema_applies_only_after_the_thought(hermes):
    message = hermes("thinks_json", response_format=CITY).message
    assert message["reasoning_content"] == "{no JSON}"
    assert json.loads(message["content"]) == ARGUMENTS


def test_a_thought_that_the_prompt_opens(tmp_path):
    template = FAMILIES["hermes"].template.replace(
        "assistant: {% endif", "assistant: <think>{% endif"
    )
    model = Scripted(tmp_path, template, {"it": f"Well.</think>{JSON}"}, ["</think>"])
    for keys in ({}, {"response_format": CITY}):
        message = open_model(model).chat(ASKED, **model.says("it"), **keys).message
        assert (message["reasoning_content"], message["content"]) == ("Well.", JSON)


def test_channels_hold_a_thought_and_an_answer(tmp_path):
    family = FAMILIES["channels"]
    script = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"
    model = Scripted(tmp_path, family.template, {"it": script + JSON}, family.specials)
    message = open_model(model).chat(ASKED, **model.says("it")).message
    assert (message["reasoning_content"], message["content"]) == ("Hm.", JSON)


def test_text_around_calls_is_content(hermes):
    answer = hermes("talks", tools=TOOLS)
    assert calls_of(answer) == [("get_time", {})]
    assert answer.message["content"].split() == ["Looking.", "Bye"]


@pytest.mark.parametrize("script", ["broken", "unknown", "nearly"])
def test_what_is_no_call_is_content(hermes, script):
    assert hermes(script, tools=TOOLS).message == {"role": "assistant", "content": SCRIPTS[script]}


def test_the_choice_of_tools(hermes):
    assert calls_of(hermes("calls", tools=TOOLS, tool_choice="none")) == []
    assert calls_of(hermes("calls", tools=TOOLS, parallel_tool_calls=False)) == CALLS[:1]
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [WEATHER]}}
    assert calls_of(hermes("calls", tools=TOOLS, tool_choice=allowed)) == CALLS[:1]
    assert calls_of(hermes("calls", tools=TOOLS, tool_choice="required")) == CALLS
    assert calls_of(hermes("calls", tools=TOOLS, response_format=CITY)) == CALLS
    with pytest.raises(InvalidArgumentError, match="tool_choice: there is no tool"):
        hermes("calls", tools=[WEATHER], tool_choice=TOOLS[1])


def test_a_strict_tools_arguments_are_held_to_its_schema(hermes):
    assert calls_of(hermes("loose", tools=TOOLS)) == [("get_weather", {"town": 1})]
    strict = [{"type": "function", "function": WEATHER["function"] | {"strict": True}}]
    ((_, arguments),) = calls_of(hermes("loose", tools=strict, parallel_tool_calls=False))
    jsonschema.validate(arguments, WEATHER["function"]["parameters"])
    assert hermes("thinks", tools=strict).text == SCRIPTS["thinks"]


def test_a_developer_is_the_system_unless_the_template_knows_one(gearshift, tmp_path):
    folder = small.write("llama", tmp_path / "model")
    path = write_requests(tmp_path, [{"messages": [{"role": "developer", "content": "Be brief"}]}])
    command = ("text", "tokenize", folder, "--requests", path)
    assert "system\nBe brief" in gearshift.json(*command)["requests"][0]["text"]
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ 'Rule: ' if m.role == 'developer' }}{{ m.content }}{% endfor %}"
    )
    assert gearshift.json(*command)["requests"][0]["text"] == "Rule: Be brief"


def test_the_command_gives_n_answers_an_echo_and_a_message(gearshift, tmp_path):
    folder = small.write("llama", tmp_path / "model")
    drawn = {"messages": ASKED, "temperature": 1, "max_tokens": 6}
    echo = {"prompt": "Once", "echo": True, "logprobs": 1, "max_tokens": 0}
    requests = [drawn | {"n": 2, "seed": 7}, drawn | {"seed": 8}, echo]
    first, second, alone, echoed = generate(gearshift, folder, requests)["completions"]
    assert first["ids"] != second["ids"] == alone["ids"]
    assert first["message"] == {"role": "assistant", "content": first["text"]}
    assert echoed["text"] == "Once"
    assert [each["id"] for each in echoed["prompt_logprobs"]] == list(b"Once")
    assert [each["logprob"] is None for each in echoed["prompt_logprobs"]] == [True] + [False] * 3
