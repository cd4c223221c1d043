"""Seeded strings of mixed scripts, emoji and white space."""

import random

WORDS = (
    "the The THE of and token tokens tokenizer shifting gears experts I'm you're don't WE'LL it's "
    "camelCase snake_case HTTPServer naïve café cafe\u0301 Straße İstanbul ΟΔΟΣ λόγος привет Мир "
    "שלום مرحبا नमस्ते क़ि தமிழ் สวัสดี 你好 世界 こんにちは カタカナ ｶﾀｶﾅ 안녕 \u1112\u1161\u11ab "
    'Việt ﬁne \uff46\uff55n x² ½ Ⅷ ① 3.14 1234567 ٣٤ 2026-12-31 a@b.c https://a.b/c?d=e {"k":[1]} '
    "... -- !? 's ## ▁ Ġ <0x41> <b> </s> <|"
)
EMOJI = "😀 👍🏽 👨‍👩‍👧 🇯🇵 ❤️ 1️⃣ 🫨 🫩 🏳️‍🌈 ☃ ™"
SPACES = [" "] * 12 + ["  ", "    ", "\n", "\n\n", "\r\n", "\t", " \n ", ""] * 2
SPACES += list("\v\f\r\x1c\x85\xa0\u1680\u180e\u2003\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd\0")

# Versions of the tokenizers library disagree about characters that are newer than Unicode 9. These
# blocks have none that matter.
SETTLED = [
    (0x20, 0x7E),
    (0x1, 0x52F),
    (0x5D0, 0x5EA),
    (0x620, 0x6FF),
    (0x900, 0x97F),
    (0xE01, 0xE5B),
    (0x1100, 0x11FF),
    (0x1E00, 0x208E),
    (0x20A0, 0x27FF),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FFF),
    (0xAC00, 0xD7A3),
    (0xFB00, 0xFB4F),
    (0xFF00, 0xFFEF),
    (0x1D400, 0x1D69F),
    (0x1F300, 0x1FAFF),
]
ANYWHERE = [*SETTLED, (0x530, 0xD7FF), (0x530, 0x33FF), (0x10000, 0x1FFFF), (0xE000, 0x10FFFF)]


def mixed_texts(seed, count, blocks=SETTLED, tokens=()):
    rng = random.Random(seed)
    words, emoji = [*WORDS.split(), *tokens], EMOJI.split()

    def piece():
        kind = rng.random()
        if kind < 0.55:
            return rng.choice(words)
        if kind < 0.65:
            return rng.choice(emoji)
        if kind < 0.7:
            return rng.choice("a0.= ") * rng.randrange(2, 24)
        block = rng.choice(blocks)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 4)))

    for _ in range(count):
        parts = (rng.choice(SPACES) + piece() for _ in range(rng.randrange(9)))
        yield ("".join(parts) + rng.choice(SPACES))[rng.randrange(2) :]
