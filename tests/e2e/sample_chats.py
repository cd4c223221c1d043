"""Chats of every shape that templates tell apart, and Jinja2 as transformers sets it up."""

import json
from datetime import datetime

import jinja2.ext
import jinja2.sandbox
from tokenizer_api import RefusalError

NOW = 1_720_000_000


class Generation(jinja2.ext.Extension):
    tags = frozenset({"generation"})

    def parse(self, parser):
        line = next(parser.stream).lineno
        body = parser.parse_statements(["name:endgeneration"], drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("show"), [], [], body).set_lineno(line)

    def show(self, caller):
        return caller()


def raise_exception(message):
    raise jinja2.TemplateError(message)


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    style = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
    return json.dumps(value, ensure_ascii=ensure_ascii, **style)


JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
)
JINJA.filters |= {"tojson": tojson, "from_json": json.loads}
JINJA.globals["raise_exception"] = raise_exception
JINJA.globals["strftime_now"] = datetime.fromtimestamp(NOW).strftime


def render(template, messages, **variables):
    """`template` comes from JINJA.from_string."""
    given = {"tools": None, "documents": None, "add_generation_prompt": True} | variables
    return template.render(messages=messages, **given)


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def tool(name, description, required, **properties):
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def call(number, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


TOOLS = [
    tool(
        "weather",
        'The "weather" in a <city> & its côte.\nTwo lines.',
        ["city"],
        city={"type": "string", "description": "It's a name"},
        unit={"type": "string", "enum": ["°C", "°F"], "default": "°C", "description": "A unit"},
        days={"type": "integer", "minimum": 1, "maximum": 2**64 - 1, "description": "How long"},
    ),
    tool(
        "plot",
        "Draws",
        [],
        points={"type": "array", "items": {"type": "number"}, "description": "Heights"},
        style={
            "type": "object",
            "description": "Looks",
            "properties": {"width": {"type": "number", "default": 0.5, "description": "Of lines"}},
        },
        title={"type": ["string", "null"], "description": "Optional"},
    ),
]
ARGUMENTS = {"points": [1, 2.5, 1e-7], "style": {"width": 1.0, "bold": True}, "title": None}
HELLO = said("user", "Hello!")
TURNS = [HELLO, said("assistant", " Hi. 你好 😀\n"), said("user", "  What's 1 < 2?\n\nTell me.  ")]


def with_calls(*calls, content=""):
    results = [
        said("tool", '{"t": 21.5}', tool_call_id=each["id"], name=each["function"]["name"])
        for each in calls
    ]
    return [HELLO, said("assistant", content, tool_calls=list(calls)), *results]


WEATHER, PLOT = call(1, "weather", {"city": "Zürich", "days": 2}), call(2, "plot", ARGUMENTS)
THOUGHT = {"thinking": "Hm.", "role": "assistant", "content": "Yes.", "reasoning_content": "Hm."}
CHATS = [
    {"messages": [HELLO]},
    {"messages": [said("system", "Be brief."), *TURNS]},
    {"messages": TURNS[:2], "add_generation_prompt": False},
    {"messages": [said("user", "")], "tools": []},
    {"messages": TURNS, "enable_thinking": False, "thinking": False},
    {"messages": TURNS, "enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
    {"messages": [HELLO, THOUGHT, HELLO, THOUGHT], "add_generation_prompt": False},
    {"messages": [HELLO, said("assistant", "<think>\nHm.\n</think>\n\nYes."), HELLO]},
    {"messages": [said("user", [{"type": "text", "text": t} for t in ("One.", "Two.")])]},
    {"messages": [HELLO, HELLO, said("system", "Late."), said("critic", "No.")]},
    {"messages": [HELLO], "tools": TOOLS},
    {"messages": [said("system", "Use tools."), *with_calls(WEATHER)], "tools": TOOLS},
    {"messages": [*with_calls(WEATHER, PLOT, content="Wait."), *TURNS[1:]], "tools": TOOLS},
    {"messages": with_calls(PLOT, content=None), "tools": TOOLS[1:]},
    {"messages": with_calls(call(1, "weather", '{"city": "Oslo"}')), "tools": TOOLS[:1]},
    {
        "messages": [HELLO],
        "documents": [{"doc_id": 1, "title": "Gears", "text": "They shift."}],
        "controls": {"citations": True, "length": "short"},
    },
]


def outcomes(ours, template, chat, **tokens):
    """What Jinja2 renders and what we do, each None if it refuses the chat."""
    try:
        expected = render(template, **tokens, **chat)
    except Exception:  # A template fails with whatever Python raises.
        expected = None
    try:
        return expected, ours.chat(**chat, now=NOW)[1]
    except RefusalError:
        return expected, None
