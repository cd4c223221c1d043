"""tokenizer.json, against the tokenizers library."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
from mixed_texts import mixed_texts
from small_tokenizers import (
    ALPHABET,
    BYTE_TOKENS,
    STYLES,
    bpe,
    differences,
    metaspace,
    normalizers,
    numbered,
    reference,
    replace,
    special,
    spellings,
    split,
    splitters,
    stage,
    tokenizer,
    unigram,
    write,
)
from tokenizer_api import CONTINUATION, KEEP_SPECIAL, LITERAL, RefusalError, Tokenizer

each_style = pytest.mark.parametrize("style", STYLES)


@pytest.fixture
def opened(tmp_path):
    return lambda spec, **settings: Tokenizer(write(tmp_path, spec, **settings))


@each_style
def test_ids_and_text_are_the_librarys(opened, style):
    spec = STYLES[style]()
    texts = ["", " ", *mixed_texts(1, 400, tokens=spellings(spec))]
    assert list(differences(opened(spec), spec, texts)) == []


@each_style
def test_a_file_that_the_library_saves_in_its_new_format(opened, style):
    spec = json.loads(tokenizers.Tokenizer.from_str(json.dumps(STYLES[style]())).to_str())
    assert spec["version"] == "2.0"
    assert list(differences(opened(spec), spec, mixed_texts(2, 100, tokens=spellings(spec)))) == []


def showing_words(**stages):
    """Its ids tell every byte of the normalised text, and where nearly every word starts."""
    merges = [[a, b] for a in " a0.e" for b in " a0.e"]
    vocab = numbered([*BYTE_TOKENS, *" a0.e", *map("".join, merges)])
    model = stage("BPE", vocab=vocab, merges=merges, byte_fallback=True)
    return tokenizer(model, {}, decoder=stage("ByteFallback"), **stages)


BEHAVIORS = ("Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous")
PATTERNS = (
    r"\w+",
    r"[^\w\s]|\W\b",
    r"\s+$|^ +",
    r"\p{Han}+|\p{Greek}|\u0041",
    r" ?[^(\s|[.,!?…。])]+",
    r"\d{,2}0(?=(\d{3})+\b)",
    r"(?=a)",
)
NORMALIZERS = [
    *map(stage, ("NFC", "NFD", "NFKC", "NFKD", "Lowercase")),
    normalizers(stage("NFD"), stage("StripAccents")),
    stage("Strip", strip_left=True, strip_right=False),
    stage("Strip", strip_left=False, strip_right=True),
    replace(" {2,}", "▁", "Regex"),
    stage("BertNormalizer", clean_text=False, handle_chinese_chars=False, lowercase=False)
    | {"strip_accents": True},
]
SPLITTERS = [
    *(split("[a. ]", way, invert) for way in BEHAVIORS for invert in (False, True)),
    *(split(pattern, "Removed") for pattern in PATTERNS),
    *(stage("Punctuation", behavior=way) for way in ("Removed", "Contiguous")),
    stage("Digits", individual_digits=False),
    stage("Whitespace"),
    stage("CharDelimiterSplit", delimiter="e"),
    *(metaspace(scheme) for scheme in ("always", "first", "never")),
    splitters(stage("Digits", individual_digits=True), stage("WhitespaceSplit")),
]


@pytest.mark.parametrize(
    "stages",
    [{"normalizer": each} for each in NORMALIZERS]
    + [{"pre_tokenizer": each} for each in SPLITTERS],
    ids=lambda stages: json.dumps(*stages.values())[9:80],
)
def test_each_stage(opened, stages):
    spec = showing_words(**stages)
    assert list(differences(opened(spec), spec, mixed_texts(3, 120))) == []


@pytest.mark.parametrize(
    "model",
    [
        lambda: bpe(["<unk>"], False, unk_token="<unk>", fuse_unk=False),
        lambda: bpe(["<unk>"], False, unk_token="<unk>", fuse_unk=True),
        lambda: bpe(["<unk>"], False),
        lambda: unigram(["<unk>"], byte_fallback=True),
    ],
)
def test_characters_that_have_no_token(opened, model):
    spec = tokenizer(model(), special("<unk>"), pre_tokenizer=metaspace())
    assert list(differences(opened(spec), spec, mixed_texts(4, 150))) == []


def test_added_tokens_strip_and_normalise(opened):
    added = {
        "<l>": {"lstrip": True},
        "<r>": {"rstrip": True},
        "<r>x": {},
        "of": {"single_word": True, "special": False},
        "TOKEN": {"normalized": True, "special": False},
    }
    spec = tokenizer(showing_words()["model"], added, normalizer=stage("Lowercase"))
    ours, theirs = opened(spec), reference(spec)
    for text in mixed_texts(5, 300, tokens=[*added] * 6):
        assert ours.encode(text) == theirs.encode(text).ids, text


def test_characters_that_pcre2_does_not_know(opened):
    """Kawi is of Unicode 15 and Garay of 16, and U+180E is no longer a space."""
    spec = showing_words(pre_tokenizer=split(r"\p{Lu}|\p{Lo}|\p{N}|\p{Han}|\s", "Removed"))
    text = "\U00011f04\U00011f50\U00010d50\U0002ebf0\ua7cb\u180e\U00010d70"
    assert bytes(opened(spec).encode(text)).decode() == "\u180e\U00010d70"
    assert bytes(reference(spec).encode(text).ids).decode() == "\u180e\U00010d70"


def test_characters_that_utf8proc_misjudges(opened):
    assert (
        bytes(opened(showing_words(normalizer=stage("NFC"))).encode("가\u11a7")).decode()
        == "가\u11a7"
    )
    # The library replaces a short grapheme whole, accent and all.
    ours = opened(STYLES["xlm_roberta"]())
    assert ours.encode("²\u1acf") == ours.encode("²\u0897") == ours.encode("2")


@pytest.mark.parametrize("style", ["bert", "xlm_roberta", "roberta", "llama3", "qwen"])
def test_pairs_are_typed_and_truncated(opened, style):
    spec = STYLES[style]()
    ours, theirs, rng = opened(spec), reference(spec), random.Random(6)
    for first, second in zip(mixed_texts(6, 120), mixed_texts(7, 120), strict=True):
        pair, most, framed = (
            rng.choice([None, second, second]),
            rng.randint(6, 40),
            rng.randrange(2),
        )
        expected = theirs.encode(
            first if pair is None else (first, pair),
            add_special_tokens=bool(framed),
            truncation=tokenizers.Truncation(most),
        )
        assert ours.encode_typed(first, pair, framed, most) == (expected.ids, expected.type_ids)


def test_a_limit_below_the_frame_is_refused(opened):
    with pytest.raises(RefusalError, match="limit of 2 tokens leaves no room for the 3"):
        opened(STYLES["bert"]()).encode("a", pair="b", max_tokens=2)


@each_style
def test_literal_text_makes_no_special_token(opened, style):
    spec = STYLES[style]()
    ours = opened(spec)
    marked = {t["content"]: t["id"] for t in spec["added_tokens"] if t["special"]}
    forbidden = {number for text, number in marked.items() if "unk" not in text.lower()}
    text = " ".join([*marked, "\uff1c/s>"])
    assert forbidden <= set(ours.encode(text, flags=0))
    assert not forbidden & set(ours.encode(text, flags=LITERAL))


@each_style
def test_streamed_pieces_join_to_the_whole(opened, style):
    ours, rng = opened(STYLES[style]()), random.Random(8)
    for _ in range(100):
        ids = [rng.randrange(-1, ours.info.vocabulary_size + 2) for _ in range(rng.randrange(20))]
        flags = rng.randrange(4)
        assert "".join(ours.stream([[each] for each in ids], flags)) == ours.decode(ids, flags)
        joined = b"".join(ours.token(each)[0] for each in ids).decode(errors="replace")
        assert ours.decode(ids, KEEP_SPECIAL | CONTINUATION) == joined


def test_a_character_comes_with_its_last_byte(opened):
    spec = STYLES["qwen"]()
    ours = opened(spec)
    emoji = [[spec["model"]["vocab"][ALPHABET[byte]]] for byte in "🫨".encode()]
    assert ours.stream(emoji) == ["", "", "", "🫨", ""]
    assert ours.stream(emoji[:3]) == ["", "", "", "\ufffd"]


def test_only_the_start_of_a_text_loses_its_space(opened):
    ours = opened(STYLES["mistral"]())
    ids = ours.encode("the the")
    assert ours.decode(ids) == "the the"
    assert ours.decode(ids, CONTINUATION) == " the the"
    assert ours.decode(ids, KEEP_SPECIAL) == "<s> the the"


@pytest.mark.parametrize("style", ["llama3", "qwen", "gemma", "xlm_roberta", "bert"])
def test_one_long_word(opened, style):
    """Quadratic work would take hours."""
    spec = STYLES[style]()
    texts = ["the" * 30_000, " " * 90_000 + "a", "a" + "\u0301\u0316" * 20_000]
    assert list(differences(opened(spec), spec, texts)) == []


def test_threads_share_a_tokenizer(opened):
    ours, texts = opened(STYLES["qwen"]()), [text * 20 for text in mixed_texts(9, 200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ours.encode, texts)) == list(map(ours.encode, texts))


def test_the_settings_name_and_add_tokens(opened, tmp_path):
    spec = STYLES["smollm"]()
    size = len(spec["model"]["vocab"])
    listed = {str(size + 1): {"content": "<|late|>", "special": True}}
    names = {"bos_token": {"content": "<|im_start|>"}, "eos_token": "<|late|>", "pad_token": None}
    ours = opened(spec, added_tokens_decoder=listed, model_max_length=10**30, **names)
    assert (ours.info.bos_id, ours.stop_ids, ours.info.vocabulary_size) == (1, [size + 1], size + 2)
    assert ours.encode("<|late|>") == [size + 1]
    assert [ours.token(size), ours.token(size + 1)] == [(b"", False), (b"<|late|>", True)]

    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "<|im_end|>"}')
    assert opened(spec, eos_token="<|endoftext|>").stop_ids == [2]

    padded = opened(STYLES["gemma"](), pad_token="<b>")
    assert [padded.token(each) for each in padded.encode("<b>", flags=0)] == [(b"<b>", True)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    spec = STYLES["qwen"]()
    files = {
        "tokenizer.json": json.dumps(spec, indent=1, ensure_ascii=False),
        "chat_template.jinja": "{% if true %}\n<|im_start|>\n{% endif %}\né\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    text = "<|im_start|>\né"
    assert Tokenizer(tmp_path).chat([{}]) == (reference(spec).encode(text).ids, text)


def changed_model(**changes):
    return {"model": bpe([]) | changes}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"version": "3.0"}, "version: 3.0 is not supported"),
        (lambda: {"normalizer": normalizers(stage("Nmt"))}, r"normalizers\[0\]: the type Nmt"),
        (lambda: {"pre_tokenizer": stage("UnicodeScripts")}, "the type UnicodeScripts"),
        (lambda: {"pre_tokenizer": split("a", "Sideways")}, "the behavior Sideways"),
        (lambda: {"pre_tokenizer": split("[a&&b]")}, "'&&' is not supported"),
        (lambda: {"pre_tokenizer": split(r"a\K")}, r"'\\K' is not supported"),
        (lambda: {"pre_tokenizer": split("(a")}, r"pattern \(a: missing closing"),
        (lambda: {"pre_tokenizer": stage("Split")}, "pre_tokenizer.pattern is missing"),
        (lambda: {"post_processor": stage("Magic")}, "post_processor: the type Magic"),
        (lambda: {"decoder": stage("CTC")}, "decoder: the type CTC"),
        (lambda: {"added_tokens": [{"content": "a", "id": 2**40}]}, "is not between 0 and"),
        (lambda: {"added_tokens": [{"content": 1, "id": 2}]}, r"\[0\].content must be a string"),
        (lambda: changed_model(type="WordLevel"), "model: the type WordLevel"),
        (lambda: changed_model(dropout=0.1), "model: dropout"),
        (lambda: changed_model(end_of_word_suffix="</w>"), "end_of_word_suffix"),
        (lambda: changed_model(merges=["a b"]), "merge 0: the vocabulary lacks 'ab'"),
        (lambda: changed_model(vocab={"a": 0, "b": 0}), "two tokens have the id 0"),
    ],
)
def test_what_is_unknown_or_wrong_is_named(opened, change, message):
    with pytest.raises(RefusalError, match=f"tokenizer.json: .*{message}"):
        opened(STYLES["qwen"]() | change())


def test_files_that_are_missing_or_cut_short(tmp_path):
    with pytest.raises(RefusalError, match=r"tokenizer\.json: there is no such file"):
        Tokenizer(tmp_path)
    (tmp_path / "tokenizer.json").write_text('{\n "model": {\n  "vocab": {"a')
    with pytest.raises(RefusalError, match=r"tokenizer\.json: it is not JSON: .*line 3, column 15"):
        Tokenizer(tmp_path)


def test_text_that_is_not_utf8_is_refused(opened):
    with pytest.raises(RefusalError, match="the text is not UTF-8 at byte 2"):
        opened(STYLES["qwen"]()).encode(b"ab\xed\xa0\x80")
