"""Trains the checkpoint that configs/quickstart.yaml talks to: a tiny Mixtral that learns the
answers below by heart, and nothing else.

It needs torch and transformers, which tests/bench/requirements.txt pins. Run it as:
.venv-bench/bin/python -m tools.make_tiny_chat
"""

# transformers brings tokenizers 0.23, which can train. The types in .venv are those of 1.0.
# mypy: disable-error-code="attr-defined"

import json
import random
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import MixtralConfig, MixtralForCausalLM

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "tiny-chat"
ANSWERS = {
    "What is Gearshift?": "Gearshift runs a model, observes what really arrives, and shifts: "
    "gears for the common shapes, and a better place for the busy experts.",
    "Who are you?": "I am a tiny mixture of experts that knows a few answers by heart. "
    "For a real talk, run ./dev chat.",
    "What is a gear?": "A gear is a model compiled for one shape, with every launch planned.",
    "What is an expert?": "An expert is one of many small networks. A router picks a few for "
    "each token, so some are busier than others.",
    "What is a rank?": "A rank is one process. It holds some of the experts, and serves the rest.",
    "What is a plugin?": "Everything is a plugin: backends, operators, tokenizers and steps.",
    "Hello": "Hello! Ask me what a gear, an expert, a rank or a plugin is.",
}
OTHERWISE = "I am too small to know that. Ask me what Gearshift is."
END, USER, ASSISTANT = "<|end|>", "<|user|>", "<|assistant|>"
TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|assistant|>' if message.role == 'assistant' else '<|user|>' }}"
    "{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
VOCABULARY, STEPS, STRANGE_QUESTIONS = 448, 300, 4


def train_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=[END, USER, ASSISTANT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*ANSWERS, *ANSWERS.values(), OTHERWISE], trainer)
    return tokenizer


def lesson(tokenizer: Tokenizer) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids of every chat, with some made-up questions, and labels for the answers alone."""
    end, user, assistant = map(tokenizer.token_to_id, (END, USER, ASSISTANT))
    chats = [(tokenizer.encode(question).ids, answer) for question, answer in ANSWERS.items()]
    for _ in range(STRANGE_QUESTIONS):
        opening = random.choice(chats[: len(ANSWERS)])[0][: random.randint(0, 2)]
        rest = random.choices(range(3, VOCABULARY), k=random.randint(1, 12))
        chats.append((opening + rest, OTHERWISE))
    rows = [
        ([user, *ids, end, assistant], [*tokenizer.encode(text).ids, end]) for ids, text in chats
    ]
    ids = torch.full((len(rows), max(len(asked + said) for asked, said in rows)), end)
    labels = torch.full_like(ids, -100)
    for row, (asked, said) in enumerate(rows):
        ids[row, : len(asked + said)] = torch.tensor(asked + said)
        labels[row, len(asked) : len(asked + said)] = torch.tensor(said)
    return ids, labels


def train_model(tokenizer: Tokenizer) -> MixtralForCausalLM:
    config = MixtralConfig(
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_local_experts=8,
        num_experts_per_tok=2,
        max_position_embeddings=1024,
        tie_word_embeddings=True,
        bos_token_id=None,
        eos_token_id=tokenizer.token_to_id(END),
    )
    model = MixtralForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        ids, labels = lesson(tokenizer)
        loss = model(ids, labels=labels, output_router_logits=True).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"The last loss is {loss.item():.4f}")
    return model


def main() -> None:
    random.seed(1)
    torch.manual_seed(1)
    tokenizer = train_tokenizer()
    train_model(tokenizer).to(torch.bfloat16).save_pretrained(FOLDER)
    tokenizer.save(str(FOLDER / "tokenizer.json"), pretty=False)
    settings = {"eos_token": END, "chat_template": TEMPLATE}
    (FOLDER / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")


if __name__ == "__main__":
    main()
