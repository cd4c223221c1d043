"""Small tokenizers in the styles of published ones, and the tokenizers library as a reference."""

import base64
import json
import math
import struct
from collections import Counter
from functools import cache
from itertools import pairwise

import tokenizers
from mixed_texts import mixed_texts

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
ALPHABET = [chr(b if b in _PRINTABLE else 256 + _OTHERS.index(b)) for b in range(256)]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def reference(spec):
    """Version 1 of the library compiles a tokenizer before it is used."""
    loaded = tokenizers.Tokenizer.from_str(json.dumps(spec | {"truncation": None, "padding": None}))
    return loaded.compile() if hasattr(loaded, "compile") else loaded


def write(folder, spec, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def stage(kind, **settings):
    return {"type": kind, **settings}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return stage("Split", pattern={kind: pattern}, behavior=behavior, invert=invert)


def replace(pattern, content, kind="String"):
    return stage("Replace", pattern={kind: pattern}, content=content)


def byte_level(use_regex=True, add_prefix_space=False):
    return stage(
        "ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex
    )


def metaspace(scheme="always", splits=True):
    return stage("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def frame(single, pair, ids):
    def items(text):
        for name, _, number in (word.partition(":") for word in text.split()):
            kind = "SpecialToken" if name in ids else "Sequence"
            yield {kind: {"id": name, "type_id": int(number or 0)}}

    listed = {name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in ids}
    return stage(
        "TemplateProcessing", single=[*items(single)], pair=[*items(pair)], special_tokens=listed
    )


def character_map(replacements):
    """SentencePiece's double-array trie, with a block of 256 units for each node."""
    units, texts = [0] * 256, b""

    def place(position, prefix):
        nonlocal texts
        block = len(units)
        units.extend([1 << 31] * 256)
        units[position] |= (position ^ block) << 10
        if prefix in keys:
            units[position] |= 1 << 8
            units[block] |= len(texts)
            texts += keys[prefix] + b"\0"
        for byte in sorted({key[len(prefix)] for key in keys if key[:-1].startswith(prefix)}):
            units[block ^ byte] = byte
            place(block ^ byte, prefix + bytes([byte]))

    keys = {key.encode(): text.encode() for key, text in replacements.items()}
    place(0, b"")
    return struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + texts


REPLACEMENTS = {
    "ﬁ": "fi",
    "\xa0": " ",
    "e\u0301": "é",
    "\u200b": "",
    "²": "2",
    "\t": " ",
    "\uff1c": "<",
}


@cache
def corpus():
    words = (word for text in mixed_texts(0, 400) for word in text.split(" "))
    return Counter(word for word in words if word and "<0x" not in word)


def common(counts, most):
    return [item for item, _ in counts.most_common(most)]


@cache
def train_bpe(is_byte_level, rounds=120):
    """The tokens that are not bytes, and the merges."""

    def spell(word):
        return [ALPHABET[b] for b in f" {word}".encode()] if is_byte_level else ["▁", *word]

    words = [(spell(word), count) for word, count in corpus().most_common(150)]
    space = spell("")[0]
    words.append(([space] * 4, 50))
    letters = ALPHABET if is_byte_level else sorted({c for word, _ in words for c in word})
    merges = []
    for _ in range(rounds):
        pairs = Counter()
        for word, count in words:
            pairs.update(dict.fromkeys(pairwise(word), count))
        merges.append(best := list(common(pairs, 1)[0]))
        for word, _ in words:
            for at in range(len(word)):
                if word[at : at + 2] == best:
                    word[at : at + 2] = ["".join(best)]
    return list(dict.fromkeys([*letters, *map("".join, merges)])), merges


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def bpe(specials, is_byte_level=True, whole_words=(), **settings):
    tokens, merges = train_bpe(is_byte_level)
    fallback = BYTE_TOKENS if settings.get("byte_fallback") else []
    vocab = numbered([*specials, *fallback, *tokens, *whole_words])
    return stage("BPE", vocab=vocab, merges=merges, **settings)


def substrings(spell):
    counts = Counter()
    for word, count in corpus().most_common(300):
        text = spell(word)
        for at in range(len(text)):
            counts.update({text[at : at + size]: count for size in range(1, 6)})
    return counts


def unigram(specials, **settings):
    counts = substrings("▁{}".format)
    # Eighths add up exactly, so ties are real ties.
    pieces = {p: round(8 * math.log(counts[p] / counts.total())) / 8 for p in common(counts, 900)}
    fallback = BYTE_TOKENS if settings.get("byte_fallback") else []
    vocab = pieces | dict.fromkeys([*specials, *fallback], 0.0)
    order = numbered([*specials, *fallback, *pieces])
    return (
        stage("Unigram", unk_id=specials.index("<unk>"), vocab=[[p, vocab[p]] for p in order])
        | settings
    )


def word_piece(specials):
    pieces = common(substrings(str.lower), 700)
    vocab = numbered([*specials, *pieces, *(f"##{piece}" for piece in pieces)])
    options = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return stage("WordPiece", vocab=vocab, unk_token="[UNK]", **options)


def tokenizer(model, added, **stages):
    """`added` maps each token to what sets it apart from a plain special one."""
    vocab = model["vocab"]
    ids = dict(vocab) if isinstance(vocab, dict) else numbered(piece for piece, _ in vocab)
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokens = [
        {"id": ids.setdefault(text, len(ids)), "content": text, "special": True} | plain | flags
        for text, flags in added.items()
    ]
    absent = dict.fromkeys(("normalizer", "pre_tokenizer", "post_processor", "decoder"))
    return {"version": "1.0", "added_tokens": tokens, "model": model} | absent | stages


def special(*tokens):
    return {token: {} for token in tokens}


def ordinary(*tokens):
    return {token: {"special": False} for token in tokens}


def splitters(*stages):
    return stage("Sequence", pretokenizers=stages)


def normalizers(*stages):
    return stage("Sequence", normalizers=stages)


def llama3():
    model = bpe([], whole_words=["Ġtokenizer", "snake"], ignore_merges=True)
    start = {"<|begin_of_text|>": len(model["vocab"])}
    framed = frame("<|begin_of_text|> A", "<|begin_of_text|> A <|begin_of_text|>:1 B:1", start)
    return tokenizer(
        model,
        special(*start, "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"),
        pre_tokenizer=splitters(split(LLAMA3_WORDS), byte_level(use_regex=False)),
        post_processor=stage("Sequence", processors=[byte_level(), framed]),
        decoder=byte_level(),
    )


def qwen():
    words = split(LLAMA3_WORDS.replace("{1,3}", ""))
    return tokenizer(
        bpe([], continuing_subword_prefix="", end_of_word_suffix=""),
        special("<|endoftext|>", "<|im_start|>", "<|im_end|>")
        | ordinary("<think>", "</think>", "<tool_call>", "</tool_call>"),
        normalizer=stage("NFC"),
        pre_tokenizer=splitters(words, byte_level(use_regex=False)),
        post_processor=byte_level(),
        decoder=byte_level(),
    )


def smollm():
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    model = bpe(specials)
    return tokenizer(
        model | {"merges": [" ".join(merge) for merge in model["merges"]]},
        special(*specials),
        pre_tokenizer=splitters(stage("Digits", individual_digits=True), byte_level()),
        decoder=byte_level(),
    )


def roberta():
    return tokenizer(
        bpe(["<s>", "</s>"]),
        special("<s>", "</s>") | {"<mask>": {"lstrip": True, "normalized": True}},
        pre_tokenizer=byte_level(add_prefix_space=True),
        post_processor=stage("RobertaProcessing", cls=["<s>", 0], sep=["</s>", 1])
        | {"trim_offsets": True, "add_prefix_space": True},
        decoder=byte_level(),
    )


def sentence_piece(specials, added, strips, **stages):
    decoders = [replace("▁", " "), stage("ByteFallback"), stage("Fuse")]
    decoders += [stage("Strip", content=" ", start=1, stop=0)] * strips
    start = specials[1]
    return tokenizer(
        bpe(specials, False, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        special(*specials) | added,
        post_processor=frame(f"{start} A", f"{start} A {start}:1 B:1", {start: 1}),
        decoder=stage("Sequence", decoders=decoders),
        **stages,
    )


def gemma():
    return sentence_piece(
        ["<unk>", "<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"],
        ordinary("\n\n", "<b>", "<unused0>"),
        strips=False,
        normalizer=replace(" ", "▁"),
        pre_tokenizer=split(" ", "MergedWithPrevious", kind="String"),
    )


def phi3():
    return sentence_piece(
        ["<unk>", "<s>", "</s>"],
        {token: {"rstrip": True} for token in ("</s>", "<|user|>", "<|assistant|>", "<|end|>")},
        strips=True,
        normalizer=normalizers(stage("Prepend", prepend="▁"), replace(" ", "▁")),
    )


def mistral():
    specials = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
    return sentence_piece(specials, {}, strips=True, pre_tokenizer=metaspace("first", False))


def bert():
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    switches = dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True)
    return tokenizer(
        word_piece(specials),
        special(*specials),
        normalizer=stage("BertNormalizer", strip_accents=None, **switches),
        pre_tokenizer=stage("BertPreTokenizer"),
        post_processor=stage("BertProcessing", cls=["[CLS]", 2], sep=["[SEP]", 3]),
        decoder=stage("WordPiece", prefix="##", cleanup=True),
    )


def xlm_roberta():
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    table = base64.b64encode(character_map(REPLACEMENTS)).decode()
    return tokenizer(
        unigram(specials),
        special(*specials),
        normalizer=stage("Precompiled", precompiled_charsmap=table),
        pre_tokenizer=splitters(stage("WhitespaceSplit"), metaspace()),
        post_processor=frame("<s> A </s>", "<s> A </s> </s> B </s>", {"<s>": 0, "</s>": 2}),
        decoder=metaspace(),
    )


STYLES = {
    style.__name__: style
    for style in (llama3, qwen, smollm, roberta, gemma, phi3, mistral, bert, xlm_roberta)
}


def spellings(spec, most=12):
    """Its added tokens and halves of them, to mix into texts."""
    tokens = [token["content"] for token in spec["added_tokens"]][-most:]
    return [*tokens, *(token[: len(token) // 2] for token in tokens[:2])]


def differences(ours, spec, texts):
    """The texts whose ids, or whose ids decoded, are not the library's."""
    theirs = reference(spec)
    for text in texts:
        ids = theirs.encode(text).ids
        if ours.encode(text) != ids or ours.decode(ids) != theirs.decode(ids):
            yield text
