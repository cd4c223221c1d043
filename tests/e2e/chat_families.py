"""A small template in the manner of each family, and what its model writes for the same calls."""

import json
from dataclasses import dataclass

from scripted_models import Scripted

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Tells the weather.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string", "maxLength": 8},
                "days": {"type": "integer", "minimum": 1, "maximum": 7},
            },
            "required": ["city", "days"],
        },
    },
}
CLOCK = {"type": "function", "function": {"name": "get_time", "description": "Tells the time."}}
TOOLS = [WEATHER, CLOCK]
ARGUMENTS = {"city": '7 "}" é', "days": 2}
CALLS = [("get_weather", ARGUMENTS), ("get_time", {})]
JSON = json.dumps(ARGUMENTS, ensure_ascii=False)


def template(call, opening="", between="", closing="", answer="{{ m.content }}", guard=""):
    """`call` sees f, the function, and c, the whole call."""
    return (
        "{% if tools %}Tools: {{ tools | tojson }}{% endif %}"
        "{% for m in messages %}<|turn|>{{ m.role }}: {% if m.tool_calls %}"
        f"{guard}{opening}{{% for c in m.tool_calls %}}{{% set f = c.function %}}{call}"
        f"{{{{ '' if loop.last else {between!r} }}}}{{% endfor %}}{closing}"
        f"{{% elif m.role == 'assistant' %}}{answer}{{% else %}}{{{{ m.content }}}}{{% endif %}}"
        "</s>{% endfor %}{% if add_generation_prompt %}<|turn|>assistant: {% endif %}"
    )


def refusal(condition):
    return f"{{% if {condition} %}}{{{{ raise_exception('the template refuses') }}}}{{% endif %}}"


@dataclass
class Family:
    template: str
    calls: str
    count: int = 2
    specials: tuple = ()

    def model(self, folder, **scripts):
        return Scripted(folder, self.template, {"calls": self.calls, **scripts}, self.specials)


OBJECT = '{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}'
THOUGHT = "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n{% endif %}"
FAMILIES = {
    "hermes": Family(
        template(
            f"<tool_call>\n{OBJECT}\n</tool_call>", between="\n", answer=THOUGHT + "{{ m.content }}"
        ),
        f'<tool_call>\n{{"name": "get_weather", "arguments": {JSON}}}\n</tool_call>\n'
        '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>',
    ),
    "llama": Family(
        template(OBJECT.replace('arguments"', 'parameters"'), guard=refusal("m.tool_calls[1]")),
        f'<|python_tag|>{{"name": "get_weather", "parameters": {JSON}}}',
        count=1,
        specials=("<|python_tag|>",),
    ),
    "mistral": Family(
        template(
            OBJECT, "[TOOL_CALLS][", ", ", "]", guard=refusal("m.tool_calls[0].id | length != 9")
        ),
        f'[TOOL_CALLS][{{"name": "get_weather", "arguments": {JSON}}}, '
        '{"name": "get_time", "arguments": {}}]',
        specials=("[TOOL_CALLS]",),
    ),
    "named": Family(
        template("[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}"),
        f"[TOOL_CALLS]get_weather[ARGS]{JSON}[TOOL_CALLS]get_time[ARGS]{{}}",
        specials=("[TOOL_CALLS]", "[ARGS]"),
    ),
    "tagged": Family(
        template(
            "<tool_call>\n<function={{ f.name }}>\n{% for key, value in f.arguments | items %}"
            "<parameter={{ key }}>\n{{ value }}\n</parameter>\n{% endfor %}"
            "</function>\n</tool_call>",
            between="\n",
        ),
        f"<tool_call>\n<function=get_weather>\n<parameter=city>\n{ARGUMENTS['city']}\n</parameter>\n"
        "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>\n"
        "<tool_call>\n<function=get_time>\n</function>\n</tool_call>",
    ),
    "granite": Family(
        "{% if tools %}Write <|tool_call|> and a list. {{ tools | tojson }}{% endif %}"
        "{% for m in messages %}<|turn|>{{ m.role + ': ' + m.content }}</s>{% endfor %}<|turn|>",
        f'<|tool_call|>[{{"arguments": {JSON}, "name": "get_weather"}}, {{"name": "get_time"}}]',
        specials=("<|tool_call|>",),
    ),
    "channels": Family(
        template(
            " to=functions.{{ f.name }}<|channel|>commentary json<|message|>"
            "{{ f.arguments | tojson }}",
            answer="<|channel|>final<|message|>{{ m.content }}",
            guard=refusal("m.tool_calls[1]"),
        ),
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary "
        f"to=functions.get_weather <|constrain|>json<|message|>{JSON}",
        count=1,
        specials=("<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|constrain|>"),
    ),
    "toolless": Family(
        "{% for m in messages %}"
        + refusal("m.role not in ['user', 'assistant']")
        + "<|turn|>{{ m.content + '' }}</s>{% endfor %}<|turn|>",
        f'<tool_call>[{{"arguments": {JSON}, "name": "get_weather"}}, {{"name": "get_time"}}]',
    ),
}
