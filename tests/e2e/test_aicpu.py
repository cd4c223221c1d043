"""aicpu decode and aicpu encode, on a worked example and on what PyPTO's own routines gave."""

import json
import struct

import pytest

EXAMPLE = (
    "271 | 2 2 23 | 4 2 1 3 10 | 6 4 64 256 1 16 128 | 14 4 8 1 2 16 128 32 256 1 2 1 2 4 8 | 0"
)
CODE = [int(word) for word in EXAMPLE.replace("|", "").split()]
WAIT = {
    "out": [2, 23],
    "pred": [2, 1],
    "signal_coa": 10,
    "raw_shape": [4, 64, 256],
    "shape": [1, 16, 128],
    "view_shape": [32, 256],
    "tile_shape": [16, 128],
    "expected_sum": 4,
    "stride": 8,
    "reset": True,
}
EXPRESSION = 1 << 63
CONTEXT = {
    "rank_id": 1,
    "rank_num": 4,
    "status_index": 4,
    "win_status_size": 1764,  # The example's signal is the last word.
    "win_addr": [hex(window << 20) for window in range(12)],
}
TASK = {
    "code": CODE,
    "op_attrs": [0] * 11 + [hex(EXPRESSION + 2), EXPRESSION + 3, 128],
    "expr_table": [777, 999, 2, 48],
    "raw_tensor_desc": [0],
    "raw_tensor_addr": ["0x0500200000000400"],
    "contexts": [CONTEXT],
}


def changed(words):
    return [words.get(index, word) for index, word in enumerate(CODE)]


def joined(words, form="{}", separator=" "):
    return separator.join(form.format(word) for word in words)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (tmp_path / "task").write_bytes(content)
        return "task"

    return save


@pytest.fixture
def decode(gearshift, saved):
    return lambda content, *flags: gearshift.json("aicpu", "decode", saved(content), *flags)


@pytest.fixture
def encode(gearshift, saved):
    return lambda content, *flags: gearshift.json("aicpu", "encode", saved(content), *flags)


@pytest.fixture
def refusal(gearshift, saved):
    return lambda verb, content, *flags: gearshift.refusal("aicpu", verb, saved(content), *flags)


@pytest.fixture(scope="module")
def vectors(shared_data):
    return json.loads((shared_data / "aicpu/vectors.json").read_text())


def test_the_example_resolves(decode):
    result = decode(TASK)
    assert result["encode"] == WAIT
    assert result["resolved"] == {
        "raw_index": 0,
        "offset": [2, 48, 128],
        "vaddr": "0x500200000000400",
        "rank_num": 4,
        "base_addr": hex((5 << 20) + 1024),
        "lane": 2,
        "tile_index": 7,
        "signal_word_offset": 184,
        "signal_addr": hex((5 << 20) + 1760),
    }


def test_people_see_each_field(gearshift, saved):
    text = " ".join(gearshift("aicpu", "decode", saved(TASK)).stdout.split())
    for row in ["10-12 raw_shape 4 64 256", "30 total_tile_num 8", "31 padding 0", "byte 1760"]:
        assert row in text


def test_the_opcode_is_a_setting(encode):
    assert encode(WAIT) == {"code": CODE}
    assert encode(WAIT | {"opcode": 248})["code"] == changed({0: 248})
    assert encode(WAIT | {"opcode": 248}, "--opcode=-1")["code"] == changed({0: -1})


def test_the_short_form_survives_the_round_trip(decode, encode):
    code = changed({0: -1, 16: 13})[:-1]
    assert encode(decode(code))["code"] == code


SIGNED = changed({3: -1, 17: -7})
UNSIGNED = [word % 2**32 for word in SIGNED]
FORMS = {
    "array": SIGNED,
    "array of hex strings": [hex(word) for word in UNSIGNED],
    "object with a mark": b"\xef\xbb\xbf" + json.dumps({"code": SIGNED}).encode(),
    "binary": struct.pack("<32i", *SIGNED),
    "bars": joined(SIGNED, separator=" | "),
    "typeset": joined(SIGNED, separator="\u00a0").replace("-", "\u2212"),
    "unsigned": joined(UNSIGNED, separator=","),
    "sign-extended": joined(word % 2**64 for word in SIGNED),
    "hex": joined(UNSIGNED, "{:08X}"),
    "C": f"int32_t code[32] = {{{joined(UNSIGNED, '{:#x}', ', ')},}};",
    "Windows": "\ufeff" + joined(SIGNED, separator="\r\n\r\n"),
    "UTF-16": joined(SIGNED).encode("utf-16"),
    "log": f"[INFO] 2026-08-22 10:00:01.5 task 7: [{joined(SIGNED, separator=', ')}] (32 words)",
    "number in the prefix": f"32 words follow\n[4711] rank 3 {joined(SIGNED)}\ndone",
    "list": "".join(f"- {word}\n" for word in SIGNED),
    "logger's dash": f"root - INFO - {joined(SIGNED)}",
    "tuple": str(tuple(SIGNED)),
    "indexed": "".join(f"E0822 code[{i}] = {word}\n" for i, word in enumerate(SIGNED)),
    "dump": "".join(
        f"{4 * i:04x}: {joined(UNSIGNED[i : i + 4], '{:x}')}\n" for i in range(0, 32, 4)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_code(decode, encode, form):
    result = decode(FORMS[form])
    assert "resolved" not in result
    assert encode(result)["code"] == SIGNED


@pytest.mark.parametrize(
    "word",
    ["(1)", "(\t1\t)", "(\u00a01 )", "('1')", "([1])", "- 1", "\u2013 1", "-[1]", "1,000", "1'000"],
)
def test_a_doubtful_spelling_never_gives_another_word(refusal, word):
    for index in (0, 3, 17):
        words = changed({index: word})
        indexed = "".join(f"code[{i}] = {each}\n" for i, each in enumerate(words))
        for text in (joined(words), f"rank 3: {joined(words)}", joined(words, "{}", "\n"), indexed):
            assert "task: " in refusal("decode", text)


def test_a_format_can_be_forced(decode, refusal):
    assert decode(EXAMPLE, "--format", "decimal")["encode"] == WAIT
    assert "word 16: attribute section length is 20" in refusal("decode", EXAMPLE, "--format=hex")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"code": CODE[:26]}, "truncated: code has 26 words, needs 31"),
        ({"code": changed({1: 3})}, "bad_operands: word 1: output section length is 3, must be 2"),
        ({"code": changed({4: 40, 7: 6})}, "bad_operands: word 4"),
        (
            {"code": changed({7: 6})},
            "bad_rank: word 7: the number of dimensions is 6, allowed 3..5",
        ),
        ({"code": changed({9: 8})}, "bad_rank: word 9"),
        ({"code": CODE[:17]}, "missing_attributes"),
        ({"code": changed({20: 3, 18: 0})}, "bad_tile_rank: word 20: 3 tiled axes, allowed 2..2"),
        ({"code": changed({16: 15})}, "bad_attributes: word 16"),
        ({"code": changed({18: 0, 21: 0})}, "bad_attributes: word 18: stride is 0"),
        ({"code": changed({21: 0, 30: 4})}, "bad_extent: word 21: tile_shape[0] is 0"),
        ({"code": changed({10: -4})}, "bad_extent: word 10"),
        ({"code": changed({23: 33})}, "inconsistent_tiling: word 23"),
        ({"code": changed({28: 1})}, "inconsistent_tiling: word 28"),
        ({"code": changed({30: 4})}, "word 30: total_tile_num is 4, the shapes give 8"),
        ({"code": changed({11: 2**30, 12: 2**30})}, "inconsistent_tiling: word 30"),
        ({"code": changed({8: -1})}, "bad_attr_index"),
        ({"code": changed({8: 11}), "expr_table": []}, "bad_attr_index"),
        ({"expr_table": [0, 0, 9]}, "bad_expr_index: attribute 12 names expression 3"),
        ({"raw_tensor_desc": []}, "bad_tensor_index: attribute 10"),
        ({"raw_tensor_desc": [1]}, "bad_tensor_index: raw_tensor_desc[0]"),
        ({"raw_tensor_addr": [1 << 54], "expr_table": [9] * 4}, "bad_group"),
        ({"contexts": [CONTEXT | {"status_index": 11}]}, "bad_group"),
        ({"contexts": [CONTEXT | {"win_status_size": -1}]}, "contexts[0].win_status_size is -1"),
        ({"contexts": [CONTEXT | {"rank_id": 4}]}, "bad_group"),
        ({"expr_table": [0, 0, 4, 0]}, "offset_out_of_range: attribute 11: offset[0] is 4"),
        ({"expr_table": [0, 0, 0, 2**32]}, "offset[1] is 4294967296, allowed 0..63"),
        (
            {"contexts": [CONTEXT | {"win_status_size": 1763}]},
            "window_overflow: signal at byte 1760",
        ),
        ({"contexts": [CONTEXT | {"win_addr": [2**64 - 8] * 12}]}, "window_overflow"),
        ({"contexts": None}, "bad_json: contexts is missing"),
        ({"code": changed({5: 2.5})}, "bad_json: code[5] is 2.5"),
        ({"code": changed({5: 2**32})}, "bad_json: code[5] is 4294967296"),
    ],
)
def test_a_faulty_task_is_refused(refusal, change, message):
    error = refusal("decode", TASK | change)
    assert "task: " in error
    assert message in error


@pytest.mark.parametrize(
    ("verb", "content", "message"),
    [
        ("decode", "", "truncated: code has 0 words"),
        ("decode", FORMS["binary"][:-1], "truncated: binary word 31 has 3 bytes"),
        ("decode", EXAMPLE.replace("64", "6A4Z"), '"6A4Z" on line 1 is not a 32-bit number'),
        (
            "decode",
            joined(changed({18: 0}), "{:x}"),
            "stride is 0, must be at least 1 (read as hex",
        ),
        ("decode", EXAMPLE.replace("64", "(64)"), '"(64)" on line 1 is ambiguous'),
        ("decode", f"a: {joined(changed({4: 9}))}\nb: {EXAMPLE}", "bad_operands: word 4"),
        ("decode", '{"code":\n[271,,', "bad_json: parse error at line 2"),
        ("decode", "[" * 50000 + "]" * 50000, "more than 16 levels"),
        ("decode", f"// a task\n{json.dumps(TASK)}", "bad_json: parse error at line 1"),
        ("decode", [{}] * 20000, "more than 10000 keys"),
        ("decode", " " * (2**20 + 1), "the limit is 1048576"),
        ("decode", {"cod": CODE}, "must be a list of words, or an object"),
        ("encode", {"encode": None}, "encode is missing"),
        ("encode", WAIT | {"out": [2]}, "out is [2], must be [dimensions"),
        ("encode", WAIT | {"raw_shape": [1] * 6}, "bad_rank"),
        ("encode", WAIT | {"shape": [1, 1]}, "bad_rank"),
        ("encode", WAIT | {"view_shape": [32]}, "bad_tile_rank"),
        ("encode", WAIT | {"view_shape": [0, 256]}, "bad_extent"),
        ("encode", WAIT | {"raw_shape": [4, 2**30, 2**30]}, "field_overflow"),
        (
            "encode",
            {"offset": 0, "max_tile_num": 4096, "group": 0, "mem_type": 1},
            "field_overflow: max_tile_num is 4096, allowed 0..4095",
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else type(value).__name__,
)
def test_a_bad_file_is_refused(refusal, verb, content, message):
    assert message in refusal(verb, content)


def test_vectors_of_tasks(vectors, decode, encode):
    for case in vectors["tasks"]:
        result = decode(case)
        assert (result["decoded"], result["resolved"]) == (case["decoded"], case["resolved"])
        assert encode(result)["code"] == case["code"]
        if case["encode"]:
            assert encode(case)["code"] == case["code"]


def test_vectors_of_addresses(vectors, decode, encode):
    for case in vectors["addresses"]:
        fields = {key: case[key] for key in ("offset", "max_tile_num", "group", "mem_type")}
        result = decode(case)
        assert result == {"decoded": fields}
        assert encode(fields) == encode(result) == {"vaddr": case["vaddr"]}


@pytest.mark.parametrize(
    ("group", "keys"), [("coa", ["values", "values_u32"]), ("polls", ["done", "word_after"])]
)
def test_vectors_of_attributes_and_polls(vectors, decode, group, keys):
    for case in vectors[group]:
        assert decode(case) == {key: case[key] for key in keys}


@pytest.mark.parametrize(
    ("group", "verb"), [("malformed", "decode"), ("malformed_addresses", "encode")]
)
def test_vectors_that_are_malformed(vectors, refusal, group, verb):
    for case in vectors[group]:
        assert f"task: {case['error']}: " in refusal(verb, case)
