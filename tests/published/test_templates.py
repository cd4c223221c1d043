"""Real chat templates render as Jinja2 does, and a user's text makes none of their tokens.

    CHAT_TEMPLATES=FOLDER .venv/bin/python -m pytest tests/published/test_templates.py -rP

The folder holds .jinja files, as models/templates in llama.cpp's source does.
"""

import json
import os
import re
from pathlib import Path

import pytest
from sample_chats import CHATS, JINJA, NOW, outcomes
from small_tokenizers import STYLES, ordinary, reference, tokenizer, write
from tokenizer_api import RefusalError, Tokenizer

TEMPLATES = sorted(Path(os.environ.get("CHAT_TEMPLATES", "absent")).glob("*.jinja"))
NAMED = {"bos_token": "<|begin|>", "eos_token": "<|end|>"}


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_a_template(path, tmp_path):
    source = path.read_text()
    template = JINJA.from_string(source)
    # Whatever looks like a token in the template is one, though not a special one.
    tokens = sorted(
        {*NAMED.values(), *re.findall(r"<[^<>\s'\"{}\\]{5,}>|\[/?[A-Z_]{4,}\]", source)}
    )
    qwen = STYLES["qwen"]()
    added = tokenizer(qwen["model"], ordinary(*tokens))["added_tokens"]
    spec, control = qwen | {"added_tokens": added}, {token["id"] for token in added}
    ours = Tokenizer(write(tmp_path, spec, chat_template=source, **NAMED))
    theirs, rendered = reference(spec), 0

    for chat in CHATS:
        expected, text = outcomes(ours, template, chat, **NAMED)
        assert text == expected
        if text is None:
            continue
        rendered += 1
        ids, _ = ours.chat(**chat, now=NOW)
        if "<think>" not in json.dumps(chat):
            assert ids == theirs.encode(text).ids

        typed = json.dumps("Hello!" + "".join(tokens))
        try:
            again, _ = ours.chat(**json.loads(json.dumps(chat).replace('"Hello!"', typed)), now=NOW)
        except RefusalError:
            continue
        assert [each for each in again if each in control] == [i for i in ids if i in control]

    print(f"{rendered} of {len(CHATS)} chats are rendered; Jinja2 refuses the rest too")
    if rendered == 0:
        pytest.skip("Jinja2 refuses every chat too")
