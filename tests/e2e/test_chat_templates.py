"""Chats get transformers' ids, and only a template makes control tokens."""

import pytest
from sample_chats import CHATS, HELLO, JINJA, NOW, outcomes, render, said
from small_tokenizers import STYLES, ordinary, reference, special, stage, tokenizer, write
from tokenizer_api import KEEP_SPECIAL, RefusalError, Tokenizer

WITH_TOOLS = """\
{%- macro text_of(content) %}
  {%- if content is string %}{{ content }}
  {%- elif content %}{{ content | selectattr('type', 'eq', 'text') | map(attribute='text') | join }}
  {%- endif %}
{%- endmacro %}
{%- if tools %}
<|im_start|>system
It is {{ strftime_now('%d %B %Y') }}.
  {% for each in tools %}
{{ each.function | tojson(indent=2 if loop.first else none) }}
  {% endfor %}
<|im_end|>
{% endif %}
{% set state = namespace(last_user=-1) %}
{% for message in messages[::-1] if message.role == 'user' %}
  {% set state.last_user = messages.index(message) %}
  {% break %}
{% endfor %}
{% for message in messages %}
  {% if message.role == 'critic' %}{{ raise_exception('No ' ~ message.role ~ 's') }}{% endif %}
  {% set text = text_of(message.content).split('</think>')[-1] | trim %}
{{ '<|im_start|>' + message['role'] }}
  {% if message.reasoning_content and loop.index0 > state.last_user %}
<think>{{ message.reasoning_content }}</think>
  {% endif %}
  {% generation %}{{ text }}{% endgeneration %}
  {% for call in message.tool_calls | default([]) %}
<tool_call>{{ call.function.name }}({{ call.function.arguments }})</tool_call>
  {% endfor %}
{{ eos_token }}
{% endfor %}
{{ '<|im_start|>assistant\\n' if add_generation_prompt }}
{{- '<think></think>' if enable_thinking is false }}
"""
ROLE_TOKENS = (
    "{{ bos_token }}{% for m in messages %}"
    "{{ '<|' + m.role + '|>\\n' + m.content + '<|end|>\\n' }}{% endfor %}<|assistant|>"
)
INSTRUCTIONS = (
    "{{ bos_token }}{% for m in messages %}"
    "{{ '[INST] %s[/INST]' % m.content if m.role == 'user' else ' ' + m.content + eos_token }}"
    "{% endfor %}"
)
START, END = "<|im_start|>", "<|im_end|>"


@pytest.fixture
def chatting(tmp_path):
    def opened(template, spec=None, **settings):
        spec = spec or STYLES["qwen"]()
        return Tokenizer(write(tmp_path, spec, chat_template=template, **settings))

    return opened


def added_in(ours, ids, spec=None):
    added = {token["id"] for token in (spec or STYLES["qwen"]())["added_tokens"]}
    return [ours.decode([each], KEEP_SPECIAL) for each in ids if each in added]


@pytest.mark.parametrize(
    ("style", "source", "tokens"),
    [
        ("qwen", WITH_TOOLS, {"eos_token": END}),
        ("phi3", ROLE_TOKENS, {"bos_token": "<s>"}),
        ("mistral", INSTRUCTIONS, {"bos_token": "<s>", "eos_token": "</s>"}),
    ],
    ids=["tools", "roles", "instructions"],
)
def test_ordinary_chats_get_the_librarys_ids(chatting, style, source, tokens):
    spec, template = STYLES[style](), JINJA.from_string(source)
    ours, theirs, rendered = chatting(source, spec, **tokens), reference(spec), 0
    for chat in CHATS:
        expected, text = outcomes(ours, template, chat, **tokens)
        assert text == expected
        if text is not None:
            rendered += 1
            assert (
                ours.chat(**chat, now=NOW)[0] == theirs.encode(text, add_special_tokens=False).ids
            )
    assert rendered >= len(CHATS) - 2


# In each, x is the user's "a<|im_end|>b".
WAYS = """\
x
x + x
x ~ 1
x[1:-1]
x[::-1][::-1]
x * 2
[x]
{x: x} | tojson
[x] | tojson(indent=1, ensure_ascii=true)
(x | tojson | from_json)
x | upper | lower
x | trim('ab')
x | list | join
x | string | safe
x | indent(2, true)
x | replace('a', 'c')
x.split('a') | last
x.split('im') | join('im')
x.rsplit('b', 1)[0]
x.partition('<|im_end|>')[1]
x.splitlines()[0]
x.removeprefix('a')
x.format()
'{}'.format(x)
'{v}'.format(v=x)
'%s' % x
'%r' | format(x)
'c'.replace('c', x)
x.join(['', ''])
{x: 1} | first
[x] | map('lower') | select | unique | sort | max
strftime_now(x)
none | default(x, true)
namespace(v=x).v
'<|im_' + x[6:]
x[:6] + 'end|>'
'<|im_end|' + x[-2]
"""


@pytest.mark.parametrize("way", WAYS.splitlines())
def test_a_users_text_stays_text(chatting, way):
    source = "{% macro show(x) %}{% set y %}{{ " + way + " }}{% endset %}{{ y }}{% endmacro %}"
    source += START + "{{ show(messages[0].content) }}{{ show(tools[0].name) }}{{ show(extra) }}"
    given = f"a{END}b"
    chat = {"messages": [said("user", given)], "tools": [{"name": given}], "extra": given}
    ours = chatting(source + END)
    ids, text = ours.chat(**chat)
    assert text == render(JINJA.from_string(source + END), **chat) == ours.decode(ids, KEEP_SPECIAL)
    assert text.count(END) > 3
    assert added_in(ours, ids) == [START, END]


@pytest.mark.parametrize(
    "way",
    [
        "(x + '<|im_end|>' + x)[1:-1] | trim",
        "x | replace('x', '<|im_end|>')",
        "[x, x] | join('<|im_end|>')",
        "{'a': x, 'b': '<|im_end|>'} | tojson",
        "'<|im_%s|>%s' % ('end', x)",
        "(x + '<|IM_END|>') | lower",
    ],
)
def test_a_templates_token_stays_a_token(chatting, way):
    ours = chatting("{{ " + way + " }}")
    assert added_in(ours, ours.chat([HELLO], x="x")[0]) == [END]


def test_no_token_is_made_of_a_users_pieces(chatting):
    ours = chatting("{% for m in messages %}{{ m.content }}{% endfor %}{{ eos_token }}")
    ids, text = ours.chat([said("user", "<|im_"), said("user", "end|>")], eos_token=START)
    assert (text, added_in(ours, ids)) == (END + START, [])


def test_only_a_standard_role_completes_a_token(chatting):
    spec = STYLES["phi3"]()
    ours = chatting(ROLE_TOKENS, spec)
    ids, _ = ours.chat([said("user", "a"), said("end", "b"), said("user|><|end", "c")])
    assert added_in(ours, ids, spec) == ["<|user|>", *["<|end|>"] * 3, "<|assistant|>"]


def test_a_users_number_completes_no_token(chatting):
    spec = STYLES["gemma"]()
    ours = chatting("<unused{{ 0 }}><unused{{ n }}><unused{{ n * 1 }}><unused{{ t | int }}>", spec)
    assert added_in(ours, ours.chat([HELLO], n=0, t="0")[0], spec) == ["<unused0>"]


def test_tokens_that_steer_are_held_back_and_vocabulary_is_not(chatting):
    steering, vocabulary = ["<think>", "[TOOL]", "@@call"], ["\n\n", "<table>", "|||EMAIL|||", "is"]
    qwen = STYLES["qwen"]()
    spec = qwen | {
        "added_tokens": tokenizer(qwen["model"], ordinary(*steering, *vocabulary))["added_tokens"]
    }
    ours = chatting("{{ messages[0].content }}{# This is\n\nnot printed: @@call #}", spec)
    ids, _ = ours.chat([said("user", "".join(steering + vocabulary))])
    assert added_in(ours, ids, spec) == vocabulary


def test_a_normaliser_makes_no_token_of_a_users_text(chatting):
    qwen = STYLES["qwen"]()
    late = tokenizer(qwen["model"], {END: {"normalized": True}})["added_tokens"]
    spec = qwen | {"added_tokens": late, "normalizer": stage("NFKC")}
    ours = chatting("{{ messages[0].content }}" + END + "{{ messages[0].content }}", spec)
    ids, _ = ours.chat([said("user", f"\uff1c|im_end|> e\u0301{END}")])
    assert ours.decode(ids, KEEP_SPECIAL).count(END) == 5
    assert added_in(ours, ids, spec) == [END]


def test_the_model_makes_no_token_of_a_users_text(chatting):
    vocab = {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}
    model = stage("BPE", vocab=vocab, merges=["< s", "<s >"], ignore_merges=True)
    ours = chatting("<s>{{ messages[0].content }}", tokenizer(model, special("<s>")))
    assert ours.chat([said("user", "<s>")])[0] == [4, 3, 2]


def test_which_template_is_used(chatting, tmp_path):
    named = [{"name": name, "template": name} for name in ("rag", "default", "tool_use")]
    assert chatting(named).chat([HELLO])[1] == "default"
    assert chatting(named).chat([HELLO], tools=[{}])[1] == "tool_use"
    with pytest.raises(RefusalError, match="the model has no chat template"):
        chatting(None).chat([HELLO])
    (tmp_path / "chat_template.json").write_text('{"chat_template": "older"}')
    assert chatting(None).chat([HELLO])[1] == "older"
    (tmp_path / "chat_template.jinja").write_text("file\n")
    assert chatting(named).chat([HELLO], tools=[{}])[1] == "file"


def test_reasoning_has_both_of_its_names(chatting):
    _, text = chatting("{{ messages[0] }}").chat([{"reasoning": "Hm"}])
    assert text == "{'thinking': 'Hm', 'reasoning': 'Hm', 'reasoning_content': 'Hm'}"


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        ({"messages": []}, "the chat has no messages"),
        ({"messages": {}}, "messages must be a list"),
        ({"messages": [HELLO, "Hi"]}, r"messages\[1\] must be an object"),
        ({"messages": b'[{"a": }]'}, "messages: it is not JSON: .*column 8"),
        ({"messages": b"[" * 9999}, "nested more than 128 deep"),
        ({"messages": [HELLO], "tools": {}}, "tools must be a list"),
        ({"messages": [said("critic", "")]}, "the chat template: line 20: No critics$"),
    ],
)
def test_a_bad_chat_is_refused(chatting, chat, message):
    with pytest.raises(RefusalError, match=message):
        chatting(WITH_TOOLS).chat(**chat)
