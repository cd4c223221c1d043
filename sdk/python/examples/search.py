"""Finds the sentences that are nearest in meaning to a question, with all-MiniLM-L6-v2."""

import argparse

import numpy as np
from tokenizers import Padding, Tokenizer

import gearshift

SENTENCES = [
    "The cat sleeps on the warm windowsill.",
    "Interest rates rose for the third time this year.",
    "Knead the dough, then let it rise for an hour.",
    "The striker scored in the last minute.",
    "A flat tyre made the cyclist late.",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="model.onnx")
parser.add_argument("tokenizer", help="tokenizer.json")
parser.add_argument("question")
arguments = parser.parse_args()

tokenizer = Tokenizer.from_file(arguments.tokenizer).compile()
encodings = tokenizer.encode_batch([arguments.question, *SENTENCES], padding=Padding())
ids = np.array([each.ids for each in encodings], np.int64)
mask = np.array([each.attention_mask for each in encodings], np.int64)

session = gearshift.Session(arguments.model)
feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
(states,) = session.run(["last_hidden_state"], feed)

# A text's meaning is the direction of the sum of its tokens' states.
sums = (states * mask[..., None]).sum(axis=1)
meanings = sums / np.linalg.norm(sums, axis=1, keepdims=True)
for score, sentence in sorted(zip(meanings[1:] @ meanings[0], SENTENCES, strict=True))[::-1]:
    print(f"{score:5.2f}  {sentence}")
