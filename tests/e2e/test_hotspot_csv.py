"""Tables of layers by experts as people save them, and SGLang's text formats."""

import json
import random

import pytest

MATRIX = [[807392, 570, 0, 1234], [69637, 54567, 60336, 5], [73936, 1000, 195291, 120676]]


def text_of(rows, separator=",", cell=str, end="\n"):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def labelled(labels):
    return [[label, *row] for label, row in zip(labels, MATRIX, strict=True)]


def european(count):
    return f"{count:,.1f}".translate(str.maketrans(",.", ".,"))


CLEAN = text_of(MATRIX)
NAMES = "expert_0,expert_1,expert_2,expert_3\n"


@pytest.fixture
def save(tmp_path):
    def write(contents, name="load.txt"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    return write


def shown(gearshift, *arguments):
    """Returns the rows of load, and the warnings."""
    process = gearshift("hotspot", "show", *arguments, "--json")
    result = json.loads(process.stdout)
    loads, width = [cell["load"] for cell in result["cells"]], result["columns"]
    return [loads[i : i + width] for i in range(0, len(loads), width)], process.stderr


PLAIN = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + text_of(MATRIX, end="\r\n"),
    "cr": text_of(MATRIX, end="\r"),
    "no last line end": CLEAN.rstrip(),
    "utf-16": text_of(MATRIX, "\t", end="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "semicolons": text_of(MATRIX, ";"),
    "comma and space": text_of(MATRIX, ", "),
    "aligned": text_of(MATRIX, " ", "{:>9}".format),
    "quoted": text_of(MATRIX, cell='"{}"'.format),
    "trailing separators": text_of(MATRIX, end=",,\n"),
    "blank rows": "\n" + text_of(MATRIX, end="\n \n,,,\n"),
    "comments": "# 1,2,3,4\n" + text_of(MATRIX, end="\n# next\n"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + text_of(MATRIX, ";"),
    "floats": text_of(MATRIX, cell="{:.1f}".format),
    "savetxt": text_of(MATRIX, " ", "{:.18e}".format),
    "decimal commas": text_of(MATRIX, ";", european),
    "spaced thousands": text_of(MATRIX, ";", lambda count: f"{count:,}".replace(",", "\u202f")),
    "names": NAMES + CLEAN,
    "pandas": ",0,1,2,3\n" + text_of(labelled([0, 1, 2])),
    "pandas, named index": "layer,0,1,2,3\n" + text_of(labelled([3, 4, 7])),
    "pandas, no corner": "0,1,2,3\n" + text_of(labelled([0, 1, 2])),
    "pandas, printed": "  0  1  2  3\nlayer\n" + text_of(labelled([0, 1, 2]), "  "),
    "two indexes": ",layer," + NAMES + text_of([i, i + 3, *row] for i, row in enumerate(MATRIX)),
    "labels": text_of(labelled(["layer 3", "layer 4", "layer 5"])),
    "markdown": "| layer | a | b | c | d |\n|---|---|---|---|---|\n"
    + "".join(f"| {text_of([row], ' | ', end=' |')}\n" for row in labelled([0, 1, 2])),
}

ASSUMED = {
    "title": ("Expert load, run 3\n\n" + NAMES + CLEAN, ":1: skipping this line as a title"),
    "padded title": ("Exported 2031-05-06,,,\n" + CLEAN, ":1: skipping this line as a title"),
    "title with numbers": ("DeepSeek-R1,EP32\n" + CLEAN, ":1: skipping this line as a title"),
    "footer": (CLEAN + "\n[3 rows x 4 columns]\n", ":5: skipping the text below"),
    "numbered header": ("0,1,2,3\n" + CLEAN, ":1: reading 0,1,... as a header"),
    "bare index": (text_of(labelled([0, 1, 2])), "reading it as the layer's number"),
    "spaced labels": (text_of(labelled(["layer 3", "layer 4", "layer 5"]), " "), "column 2"),
    "thousands": (text_of(MATRIX, cell='"{:,}"'.format), "a comma for thousands"),
    "totals": (
        "layer,a,b,c,d,Total\n" + text_of([*r, 9] for r in labelled("xyz")) + "Total,1,1,1,1,4\n",
        'leaving out the row "Total"',
    ),
    "remarks": (
        NAMES.strip() + ",layer,note\n" + text_of([*r, i, "ok"] for i, r in enumerate(MATRIX)),
        'leaving out the column "note"',
    ),
    "rows out of order": (text_of(labelled(["L2", "L9", "L10"])[::-1]), "ordering the rows"),
    "columns out of order": ("e3,e2,e1,e0\n" + text_of(r[::-1] for r in MATRIX), "the columns"),
}


@pytest.mark.parametrize("form", PLAIN)
def test_saved_table_reads_like_the_clean_one(gearshift, save, form):
    rows, warnings = shown(gearshift, save(PLAIN[form]))
    assert rows == MATRIX
    assert not warnings or form == "pandas, printed"


@pytest.mark.parametrize("form", ASSUMED)
def test_assumption_is_told(gearshift, save, form):
    contents, warning = ASSUMED[form]
    rows, warnings = shown(gearshift, save(contents))
    assert rows == MATRIX
    assert warning in warnings


def test_small_counts_are_no_header_or_index(gearshift, save):
    rows = [[1, 2, 3, 4], [2, 9, 9, 9], [3, 0.5, 1, 1]]
    assert shown(gearshift, save(text_of(rows)))[0] == rows


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("9,8,7\n6,5\n4,3,2\n", ":2: ragged row: it has 2 columns, but line 1 has 3"),
        ("9,8\n6,5,1\n4,3,2\n", ":1: ragged row"),
        ("9,8,7\n6,5,1\n4,3", ":3: ragged row"),
        ("9,8,7\n\n6,-5,4\n", ':3: column 2: the count "-5" is negative'),
        ("9,8,7\n6,,4\n", ":2: column 2: the cell is empty"),
        ("9,8,7\n6,5,inf\n", ':2: column 3: "inf" is not a number'),
        ("9,8,7\n6,5,9007199254740993\n", "above the limit of 2^53"),
        ("9,8,7\nrestarted\n6,5,4\n", ":2: expected a row of 3 counts"),
        ("oops,1,2,3\n40,5,6,7\n80,9,1,2\n", ':1: column 1: "oops"'),
        ("12x,13y,14z\n6,5,4\n9,8,7\n", ':1: column 1: "12x"'),
        ("NaN,NaN,NaN\n6,5,4\n9,8,7\n", ':1: column 1: "NaN"'),
        ("#N/A,3,4\n6,5,4\n9,8,7\n", ':1: column 1: "#N/A"'),
        ("70;80;90\n6,5,4\n9,8,7\n", ":1: ragged row"),
        ("900;1.234\n600;500\n", ':1: column 2: "1.234" may have a decimal mark or a thousands'),
        ("9;1,5\n6;2.5\n", ':2: column 2: "2.5" is not a number where the decimal mark is ","'),
        ("layer,a,b\n3,5,6\n3,7,8\n", ":3: layer 3 appears twice"),
        ("step,layer,expert,weight\n0,0,49,0.2\n", "a list of records"),
        ("expert,layer_0,layer_1\n0,5,6\n1,7,8\n", "transpose"),
        ("e0,e1,e2\n50,6,\n70,8,\n", ":1: the header has 3 columns, but line 2 has 2"),
        ("layer,a,b\n0,5,x\n1,7,x\n2,7,3\n", ':2: column 3: "x"'),
        ("50\n60\n70\n", "one column"),
        ("0,0\n0,0\n", "are zero"),
        ('{"logical_count": [[1, 2], [3]]}', "logical_count[1]: ragged list"),
        ('{"logical_count": [[[1, 2]], [[3, -4]]]}', "logical_count[1][0][1]: expected a count"),
        ('{"logical_count": [1, 2]}', "logical_count[0]: expected a list"),
        ('{"logical_count": [[1, 2],\n [3, NaN]]}', ":2:6: malformed JSON"),
        ('{"logical_count": [[0.0, 0.0]]}', "are zero"),
        ("layer_id,expert_id,count\n1,0,5\n1,1,-6\n", ":3: column 3"),
        ("layer_id,expert_id,count\n1,0.5,5\n", ":2: column 2: an id is a whole number"),
        ("layer_id,expert_id,count\n1,0\n", ":2: ragged row"),
    ],
)
def test_bad_input_is_named(gearshift, save, contents, message):
    refusal = gearshift.refusal("hotspot", "show", save(contents))
    assert "load.txt" in refusal
    assert message in refusal


@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_habits_round_trips_and_damage_is_placed(gearshift, save, seed):
    pick = random.Random(seed)
    width = pick.randint(3, 20)
    matrix = [[pick.randint(20, 10**7) for _ in range(width)] for _ in range(pick.randint(3, 150))]
    form = pick.choice(["{}", "{}.0", '"{}"', "{:.9e}"])
    rows = [[form.format(count) for count in row] for row in matrix]
    label = pick.choice([None, "{}", "layer_{}"])
    corner = []
    if label:
        rows = [[label.format(i), *row] for i, row in enumerate(rows)]
        corner = [pick.choice(["", "layer"])]
    header = pick.choice(["{}", "expert {}"])
    above = [["My load"]] * pick.randint(0, 1) + [corner + [header.format(e) for e in range(width)]]
    separator, end = pick.choice(",;\t"), pick.choice(["\n", "\r\n"])
    encoding = pick.choice(["utf-8", "utf-8-sig", "utf-16"])

    def saved():
        return save(text_of(above + rows, separator, end=end).encode(encoding))

    assert shown(gearshift, saved())[0] == matrix

    row, column = pick.choice([0, len(rows) - 1]), len(corner) + pick.randrange(width)
    rows[row][column] = pick.choice(["-3", "many", "1x"])
    place = f"load.txt:{len(above) + row + 1}: column {column + 1}:"
    assert place in gearshift.refusal("hotspot", "show", saved())


def test_sglang_steps_become_windows_without_the_unused_ones(gearshift, save):
    steps = [[[0, 0], [1, 2.0]], [[0, 0], [0, 0]], [[0, 0], [30, 40]]]
    name = save(json.dumps({"rank": 0, "logical_count": steps}).encode("utf-16"))
    result = gearshift.json("hotspot", "import", name, "--store", "s.db")["datasets"][0]
    assert (result["windows"], result["dense_layers"]) == (2, [0])
    assert shown(gearshift, "s.db")[0] == [[0, 0], [31, 42]]
    assert shown(gearshift, "s.db", "--window", 1)[0] == [[0, 0], [30, 40]]


def test_sparse_csv_adds_up_its_ranks(gearshift, save):
    first = save("layer_id,expert_id,count\n1,3,5\n2,0,6\n", "expert_distribution_rank0_t1.5.csv")
    save("count;layer_id;expert_id\r\n7;1;3\r\n", "expert_distribution_rank1_t1.6.csv")
    assert shown(gearshift, first)[0] == [[0, 0, 0, 0], [0, 0, 0, 5], [6, 0, 0, 0]]
    assert shown(gearshift, ".")[0] == [[0, 0, 0, 0], [0, 0, 0, 12], [6, 0, 0, 0]]
    save("layer_id,expert_id,count\n1,3,5\n", "expert_distribution_rank3_t1.7.csv")
    assert "rank 2 is missing" in gearshift.refusal("hotspot", "show", ".")


def test_real_sglang_json_and_its_matrix(gearshift, shared_data):
    folder = shared_data / "expert-load"
    rows, _ = shown(gearshift, folder / "sglang/decode_in1000out1000.json")
    assert (len(rows), len(rows[0])) == (61, 256)
    assert rows[3][:3] == [807392, 570032, 555558]
    assert {sum(row) for row in rows[3:]} == {147308544}
    assert shown(gearshift, folder / "matrices/deepseek-decode-in1000out1000.csv") == (rows[3:], "")


def test_real_matrices_read_without_a_warning(gearshift, shared_data):
    for path in sorted((shared_data / "expert-load/matrices").glob("*-w0.csv")):
        rows = [[int(count) for count in line.split(",")] for line in path.read_text().split()]
        assert shown(gearshift, path) == (rows, "")
