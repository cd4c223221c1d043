"""Writes plugins/tokenizer/unicode/tables.hpp, by asking the tokenizers library about characters.

Its stages know four versions of Unicode between them, and models were trained on what they do. Run
this with Python 3.11, whose Unicode 14 is that of PCRE2 10.42, and then run clang-format:

    pip install "tokenizers==0.23.*" unicodedata2
"""

# The version that is installed for tests has none of these methods.
# mypy: disable-error-code="attr-defined, no-any-return"

import bisect
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

import unicodedata2  # type: ignore[import-not-found]
from tokenizers import Regex, normalizers, pre_tokenizers

TARGET = Path(__file__).resolve().parents[1] / "plugins/tokenizer/unicode/tables.hpp"
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Cf"
ASSIGNED = [c for c in map(chr, range(0x110000)) if unicodedata2.category(c) not in ("Cn", "Cs")]
PUBLIC = [c for c in ASSIGNED if unicodedata2.category(c) != "Co"]
VOWEL_SEPARATOR, WORD_JOINER = 0x180E, 0x2060

HEAD = """\
// Written by tools/write_unicode_tables.py: characters as the tokenizers library classes them.
#pragma once

#include <cstdint>

namespace gs::tokenizer::tables {

struct Range {
  char32_t first;
  char32_t last;
};

struct Mapping {
  char32_t first;
  char32_t last;
  int32_t value;
};
"""


def table(name: str, comment: str, values: dict[int, int] | Iterable[str]) -> str:
    mapped = values if isinstance(values, dict) else dict.fromkeys(map(ord, values), 0)
    rows: list[list[int]] = []
    for code, value in sorted(mapped.items()):
        if rows and rows[-1][1:] == [code - 1, value]:
            rows[-1][1] = code
        else:
            rows.append([code, code, value])
    kind, width = ("Mapping", 3) if mapped is values else ("Range", 2)
    cells = ", ".join("{" + ", ".join(map(hex, row[:width])) + "}" for row in rows)
    return f"\n// {comment}\ninline constexpr {kind} {name}[] = {{{cells}}};\n"


def removed_by(change: Callable[[str], str], characters: list[str] = PUBLIC) -> set[str]:
    return {c for c in characters if not change(c)}


def stand_ins() -> dict[int, int]:
    found = {VOWEL_SEPARATOR: WORD_JOINER}
    everything = "".join(PUBLIC)
    for category in CATEGORIES.split():
        only = normalizers.Replace(Regex(rf"\P{{{category}}}+"), "").normalize_str(everything)
        known = [ord(c) for c in only if unicodedata.category(c) == category]
        for new in (c for c in only if unicodedata.category(c) != category):
            at = bisect.bisect(known, ord(new))
            near = known[max(at - 1, 0) : at + 1]
            fitting = [code for code in near if len(chr(code).encode()) == len(new.encode())]
            # No connector, dash or bracket lies beyond U+FFFF, so other punctuation stands in.
            found[ord(new)] = fitting[0] if fitting else 0x10100
    return found


def unnormalized() -> set[str]:
    ours = normalizers.NFKD().normalize_str
    probes = {c: f"a\u0345{c}\u0334" for c in PUBLIC}
    newer = {c for c, text in probes.items() if ours(text) != unicodedata2.normalize("NFKD", text)}
    return newer | {unicodedata2.normalize("NFD", c)[0] for c in newer}


def main() -> None:
    def bert(**switches: bool) -> Callable[[str], str]:
        off = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
        return normalizers.BertNormalizer(**dict.fromkeys(off, False) | switches).normalize_str

    lower = normalizers.Lowercase().normalize_str
    digits = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    unpunctuated = pre_tokenizers.Punctuation("removed").pre_tokenize_str
    tables = [
        table("kControl", "What BERT drops.", removed_by(bert(clean_text=True), ASSIGNED)),
        table("kNonspacing", "BERT's accents.", removed_by(bert(strip_accents=True))),
        table("kMarks", "For StripAccents.", removed_by(normalizers.StripAccents().normalize_str)),
        table("kPunctuation", "With ASCII's symbols.", (c for c in PUBLIC if not unpunctuated(c))),
        table("kNumeric", "For Digits.", (c for c in PUBLIC if len(digits("a" + c)) == 2)),
        table("kUnnormalized", "Too new for the normal forms, which pass them.", unnormalized()),
        table(
            "kNewCapitals",
            "Since Unicode 14, with the distance to the small letter.",
            {ord(c): ord(lower(c)) - ord(c) for c in PUBLIC if lower(c) != c.lower()},
        ),
        table(
            "kStandIns",
            "What PCRE2 misjudges, with a character of the right class and as many bytes.",
            stand_ins(),
        ),
    ]
    TARGET.write_text(HEAD + "".join(tables) + "\n}  // namespace gs::tokenizer::tables\n")


if __name__ == "__main__":
    main()
