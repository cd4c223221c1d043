"""Tool calls, embeddings and reranking with published templates and checkpoints.

    CHAT_TEMPLATES=FOLDER .venv/bin/python -m pytest tests/published/test_openai.py -rs

The folder holds .jinja files, as models/templates in llama.cpp's source does. It downloads 3 GB.
GRANITE may name another copy of that model, such as a GGUF file. The last test skips unless
sentence-transformers is installed.
"""

import json
import math
import os
import re
from pathlib import Path

import jinja2
import jsonschema
import openai
import pytest
from chat_families import CALLS, TOOLS, WEATHER
from conftest import build_folder  # noqa: F401 (a fixture)
from sample_chats import JINJA
from scripted_models import Scripted
from serving import serve  # noqa: F401 (a fixture)

from gearshift import LLM

TEMPLATES = Path(os.environ.get("CHAT_TEMPLATES", "absent"))
GRANITE = os.environ.get("GRANITE", "ibm-granite/granite-3.1-1b-a400m-instruct")
ASKED = [{"role": "user", "content": "What is the weather in Paris for the next 2 days?"}]
NO_PARAMETERS = {"parameters": {"type": "object", "properties": {}, "required": []}}
LISTED = [WEATHER, {"type": "function", "function": TOOLS[1]["function"] | NO_PARAMETERS}]
NAMED = {"bos_token": "<s>", "eos_token": "</s>"}
THOUGHTS = {"<think>": "</think>", "<|START_THINKING|>": "<|END_THINKING|>"}

# Their calls are in none of the three kinds of format.
UNREAD = ("GigaChat3-", "Kimi-K3", "MiniMax-M3", "gemma-4", "Inkling", "LFM", "muse-", "v3.2")


def written_calls(template):
    """What the template writes for the calls after its own generation prompt, and their number."""

    def render(messages, prompts):
        variables = NAMED | {"add_generation_prompt": prompts}
        return template.render(messages=messages, tools=LISTED, **variables).partition("days?")[2]

    calls = [
        {"id": f"abcdefgh{i}", "type": "function", "function": {"name": name, "arguments": given}}
        for i, (name, given) in enumerate(CALLS)
    ]
    for count in (2, 1):
        try:
            prompt = render(ASKED, True)
            text = render(
                [*ASKED, {"role": "assistant", "content": "", "tool_calls": calls[:count]}], False
            )
        except (jinja2.TemplateError, TypeError):
            continue
        if CALLS[count - 1][0] in text:
            shared = next(
                prompt[:n] for n in range(len(prompt), -1, -1) if text.startswith(prompt[:n])
            )
            return text[len(re.sub(r"<[^>]*$", "", shared)) :], count
    pytest.skip("it writes no calls")


@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("*.jinja")), ids=lambda path: path.stem)
def test_a_model_that_writes_calls_as_its_template_does(path, tmp_path):
    source = path.read_text()
    text, count = written_calls(JINJA.from_string(source))
    if any(part in path.stem for part in UNREAD):
        pytest.skip("its format is not read")
    prompt = JINJA.from_string(source).render(
        messages=ASKED, tools=LISTED, add_generation_prompt=True, **NAMED
    )
    closing = next((end for start, end in THOUGHTS.items() if prompt.rstrip().endswith(start)), "")
    if closing:
        text = f"Hm.{closing}{text.rpartition(closing)[2]}"
    model = Scripted(tmp_path, source, {"calls": text.partition("</s>")[0]})
    llm = LLM(tmp_path, threads=1)
    message = llm.chat(ASKED, tools=LISTED, **model.says("calls")).message
    calls = [call["function"] for call in message.get("tool_calls", [])]
    assert [(f["name"], json.loads(f["arguments"])) for f in calls] == CALLS[:count], (
        text,
        message,
    )

    # This one only ends a thought that the prompt has opened, and is kept from spelling another.
    llm = LLM(Scripted(tmp_path / "mute", source, {"it": "Hm." + closing}).folder, threads=1)
    thoughtless = dict.fromkeys(b"<hs", -100)
    forced = llm.chat(ASKED, tools=LISTED, tool_choice=LISTED[1], logit_bias=thoughtless)
    assert forced.message["tool_calls"][0]["function"] == {"name": "get_time", "arguments": "{}"}


def test_granite_calls_a_tool_and_reads_its_result(serve):  # noqa: F811
    with serve(f"granite={GRANITE}", "--context", 2048) as server:
        client = openai.OpenAI(base_url=server.url + "/v1", api_key="none")

        def answer(messages, **keys):
            keys |= {"model": "granite", "tools": TOOLS, "temperature": 0, "max_tokens": 80}
            return client.chat.completions.create(messages=messages, **keys).choices[0].message

        for choice in ("required", "auto"):
            message = answer(ASKED, tool_choice=choice)
            assert message.tool_calls, message
            arguments = json.loads(message.tool_calls[0].function.arguments)
            jsonschema.validate(arguments, WEATHER["function"]["parameters"])
            assert arguments == {"city": "Paris", "days": 2}
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Snow, -7 C"}
        assert "-7" in answer([*ASKED, message, result]).content


def test_minilm_and_its_reranker_agree_with_sentence_transformers(serve):  # noqa: F811
    reference = pytest.importorskip("sentence_transformers")
    names = ("sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2")
    texts = ["A cat", "Jane Austen wrote Emma.", " ".join(f"word{i}" for i in range(400))]
    with serve(*names) as server:
        data = server.post("/v1/embeddings", {"input": texts}).json()["data"]
        asked = {"query": "Who wrote Emma?", "documents": texts}
        results = server.post("/v1/rerank", asked).json()["results"]
    rows = reference.SentenceTransformer(names[0]).encode(texts)
    for each, row in zip(data, rows, strict=True):
        assert each["embedding"] == pytest.approx(row.tolist(), abs=1e-5)
    logits = reference.CrossEncoder(names[1]).predict([(asked["query"], text) for text in texts])
    for result in results:
        expected = 1 / (1 + math.exp(-logits[result["index"]]))
        assert result["relevance_score"] == pytest.approx(expected, rel=1e-3)
