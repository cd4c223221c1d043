"""Checkpoints that say what a test wants said, cut into tokens at odd places.

model = Scripted(folder, TEMPLATE, {"greeting": "Hello!"})
llm.chat(messages, **model.says("greeting"))

Each token has one successor, and a bias picks the first.
"""

import json
import random
from itertools import pairwise

import numpy as np
import small_checkpoints as small
from small_configs import EOS

SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in SHOWN]
FIRST_FREE_ID = max(small.SPECIAL_TOKENS) + 1


def spelling(piece):
    """As a byte-level vocabulary writes it."""
    return "".join(chr(b if b in SHOWN else 256 + HIDDEN.index(b)) for b in piece)


def cut(text, specials, used, draw):
    """Into pieces that are not yet used. A special token's later appearances are spelt out."""
    pieces, rest = [], text.encode()
    while rest:
        unused = [each for each in specials if each not in used]
        size = next((len(each) for each in unused if rest.startswith(each)), None)
        if size is None:
            size = draw.randint(2, 6)
            size = min([size, *(at for each in unused if (at := rest.find(each)) > 1)])
            while size < len(rest) and (rest[:size] in used or len(rest) - size == 1):
                size += 1
        piece, rest = rest[:size], rest[size:]
        while piece in used or len(piece) == 1:
            piece = pieces.pop() + piece
        used.add(piece)
        pieces.append(piece)
    return pieces


class Scripted:
    def __init__(self, folder, template, scripts, specials=(), ends=()):
        """`ends` are further tokens that end a text."""
        self.folder = folder
        marks = [each.encode() for each in specials]
        used, draw = (
            {each.encode() for each in (*small.SPECIAL_TOKENS.values(), *ends)},
            random.Random(1),
        )
        chains = {name: cut(text, marks, used, draw) for name, text in scripts.items()}
        added = [*marks, *(each.encode() for each in ends)]
        plain = [piece for chain in chains.values() for piece in chain if piece not in marks]
        ids = {piece: FIRST_FREE_ID + i for i, piece in enumerate(added + plain)}
        self.starts = {name: ids[chain[0]] for name, chain in chains.items()}

        links = [[ids[piece] for piece in chain] + [EOS] for chain in chains.values()]
        successors = {a: b for chain in links for a, b in pairwise(chain)}
        self._write_model(successors, FIRST_FREE_ID + len(ids), [ids[e.encode()] for e in ends])
        self._write_tokenizer(template, ids, added)

    def says(self, name):
        return {"logit_bias": {str(self.starts[name]): 15}, "temperature": 0}

    def _write_model(self, successors, vocabulary, end_ids):
        hidden = len(successors) + 1
        config = small.config_of("llama") | {
            "vocab_size": vocabulary,
            "hidden_size": hidden,
            "intermediate_size": 4,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
            "head_dim": 2,
            "max_position_embeddings": 16384,
            "rms_norm_eps": 1e-9,
            "rope_scaling": None,
            "tie_word_embeddings": False,
            "eos_token_id": [EOS, *end_ids],
        }
        tensors = {name: np.zeros_like(each) for name, each in small.tensors_of(config).items()}
        tensors["model.norm.weight"][:] = hidden**-0.5
        embedding, head = tensors["model.embed_tokens.weight"], tensors["lm_head.weight"]
        embedding[:, 0] = 1
        head[list(self.starts.values()), 0] = 10
        for state, (token, successor) in enumerate(successors.items(), 1):
            embedding[token] = np.arange(hidden) == state
            head[successor, state] = 40
        small.write_json(self.folder / "config.json", config)
        small.write_safetensors(self.folder / "model.safetensors", tensors)

    def _write_tokenizer(self, template, ids, added):
        small.write_tokenizer(self.folder, None)
        (self.folder / "chat_template.jinja").write_text(template)
        spec = json.loads((self.folder / "tokenizer.json").read_text())
        like = spec["added_tokens"][0]
        spec["added_tokens"] += [
            like | {"id": ids[each], "content": each.decode()} for each in added
        ]
        spec["model"]["vocab"] |= {each["content"]: each["id"] for each in spec["added_tokens"]}
        spec["model"]["vocab"] |= {spelling(each): ids[each] for each in ids if each not in added}
        small.write_json(self.folder / "tokenizer.json", spec)
