"""Continues a text with a decoder, such as GPT-2 or SmolLM2, whose cache stays in place."""

import argparse

import numpy as np
from tokenizers import Tokenizer

import gearshift

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="model.onnx, exported with its cache")
parser.add_argument("tokenizer", help="tokenizer.json")
parser.add_argument("prompt")
parser.add_argument("--tokens", type=int, default=32, help="how many to add (default: 32)")
parser.add_argument("--head-size", type=int, default=64, help="if the model leaves it open")
arguments = parser.parse_args()

tokenizer = Tokenizer.from_file(arguments.tokenizer).compile()
session = gearshift.Session(arguments.model, kv_cache_in_place=True)
wanted = {port.name for port in session.get_inputs()}
cache = session.new_kv_cache(head_size=arguments.head_size)

tokens = list(tokenizer.encode(arguments.prompt).ids)
for _ in range(arguments.tokens):
    step = {
        "input_ids": np.array([tokens[cache.length :]], np.int64),
        "position_ids": np.arange(cache.length, len(tokens))[None],
        "attention_mask": np.ones((1, len(tokens)), np.int64),
    }
    feed = {name: step[name] for name in step.keys() & wanted}
    (logits,) = session.run(["logits"], feed, kv_cache=cache)
    tokens.append(int(logits[0, -1].argmax()))
print(tokenizer.decode(tokens))
