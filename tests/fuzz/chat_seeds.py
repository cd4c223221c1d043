"""Seeds for the readers of OpenAI's bodies, and of models' answers."""

import json

from chat_families import FAMILIES, TOOLS


def bodies(_folder):
    call = {"id": "1", "type": "function", "function": {"name": "get_time", "arguments": "{}"}}
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Hello"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Noon"},
    ]
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS[1:]}}
    for body in (
        {"prompt": ["a", [1, 2]], "n": 2, "seed": 1, "echo": True, "logprobs": 1, "stop": None},
        {"prompt": [7], "stream": True, "stream_options": {"include_usage": True}},
        {"messages": messages, "tools": TOOLS, "tool_choice": TOOLS[1], "logprobs": True},
        {"messages": messages, "tools": TOOLS[1:], "tool_choice": allowed, "top_logprobs": 0},
    ):
        yield json.dumps(body).encode()


def answers(_folder):
    for family in FAMILIES.values():
        yield family.calls.encode()
        yield f"<think>\nHm. </think> So {family.calls} Bye".encode()
