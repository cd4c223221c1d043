"""--record-shapes, and the lists of shapes that model tune reads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ranks import launch
from small_models import write_model, write_tensors

MARK = "# gearshift shapes 1\n"
HEADER = MARK + "batch,sequence,count,repeats\n"


def infer(case, *data_sets):
    data = [word for number in data_sets for word in ("--data", case / f"test_data_set_{number}")]
    return ["model", "infer", case / "model.onnx", *data, "--output", "out"]


def test_each_step_adds_its_requests(gearshift, tiny_moe, tmp_path):
    record = tmp_path / "new/shapes.csv"
    flag = ["--record-shapes", record]
    result = gearshift.json(*infer(tiny_moe, 0, 1, 3, 2, 1), "--gear", "batch=1,sequence=8", *flag)
    assert result["shape_record"] == str(record)
    assert record.read_text() == HEADER + "4,16,3,1\n1,8,1,0\n2,11,1,0\n"

    gearshift("model", "verify", tiny_moe, "--atol", 1e-4, *flag)
    bench = ["model", "bench", tiny_moe / "model.onnx", "--shape", "batch=3,sequence=2"]
    gearshift(*bench, "--runs", 9, *flag)
    assert record.read_text() == HEADER + "4,16,5,1\n1,8,2,0\n2,11,2,0\n3,2,1,0\n"
    assert "one case" in gearshift.refusal("model", "verify", tiny_moe, tiny_moe, *flag)


def test_rank_0_records_for_all(gearshift, tiny_moe, tmp_path):
    step = [*infer(tiny_moe, 0, 1, 0, 2, 0), "--expert-parallel", "--record-shapes", "shapes.csv"]
    gearshift(*launch(2, *step))
    # Rank 0 had the same shape three times running.
    assert (tmp_path / "shapes.csv").read_text() == HEADER + "1,8,3,2\n2,11,1,0\n4,16,1,0\n"


def test_processes_that_share_a_record_lose_nothing(gearshift, tiny_moe, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: gearshift(*infer(tiny_moe, 0), "--record-shapes", "s"), range(6)))
    assert (tmp_path / "s").read_text() == HEADER + "1,8,6,0\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("batch,sequence\n1,8\n", "is left as it is"),
        ("\0binary", "is left as it is"),
        (MARK + "batch,width,count,repeats\n1,8,1,0\n", "'sequence' has no size"),
        (MARK + "batch,sequence,past,count,repeats\n1,8,3,1,0\n", "the column 'past'"),
        ("# gearshift shapes 2\nbatch,sequence\n", "version 2"),
    ],
)
def test_another_file_is_left_alone(gearshift, tiny_moe, tmp_path, content, cause):
    (tmp_path / "mine.csv").write_text(content)
    message = gearshift.refusal(*infer(tiny_moe, 0), "--record-shapes", "mine.csv")
    assert "mine.csv" in message
    assert cause in message
    assert (tmp_path / "mine.csv").read_text() == content
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("shapes", "columns", "gear"),
    [
        ([("n", "m"), ("n", "m")], "n,m,b[0]", "n=4,m=3,b[0]=1"),
        ([(None, 3), (None, 3)], "a[0],b[0]", "a[0]=4,b[0]=1"),
        ([("count", 3), ("Max(p, q)", 3)], "a[0],b[0]", "count=4,b[0]=1"),
    ],
)
def test_sizes_without_a_usable_name_go_by_position(gearshift, tmp_path, shapes, columns, gear):
    model = write_model(tmp_path / "add.onnx", "Add", dict(zip("ab", shapes, strict=True)))
    write_tensors(tmp_path / "r", {"a.npy": np.ones((4, 3), "f"), "b.npy": np.ones((1, 3), "f")})
    step = ["model", "infer", model, "--data", "r", "--output", "out"]
    gearshift(*step, "--record-shapes", "shapes.csv")
    assert (tmp_path / "shapes.csv").read_text().startswith(f"{MARK}{columns},count,repeats\n")

    tuned = gearshift.json("model", "tune", model, "--shapes", "shapes.csv")
    assert [row["shape"] for row in tuned["candidates"]] == [gear]
    assert gearshift.json(*step, "--gear", gear)["runs"][0]["path"] == "gear"


@pytest.fixture
def tune_list(tmp_path):
    """The command that tunes a model for a list, given as bytes."""
    model = write_model(tmp_path / "neg.onnx", "Neg", {"x": ("batch", "sequence")})

    def command(content):
        (tmp_path / "list.csv").write_bytes(content)
        return ["model", "tune", model, "--shapes", "list.csv", "--seconds", 5]

    return command


@pytest.mark.parametrize(
    "content",
    [
        b"batch,sequence,count\n1,16,1200\n2,8,3\n",
        b'\xef\xbb\xbfRequests by batch\r\n\r\n"Count";"Sequence";"Batch"\r\n1 200;16,0;1\r\n3;8;2',
        "batch\tsequence\tcount\r2\t8\t3\r\t\t\r1\t16\t1200\r5\t5\t0\r".encode("utf-16"),
        b',batch,sequence,count,\n0,1,16,"1,199",\n1,2,8,3.0,\n2,1,16,1,\n',
        b"host batch  sequence\n" + b"a 1 16\n" * 1200 + b"# Later\n" + b"b 2 8\n" * 3,
    ],
    ids=["plain", "spreadsheet", "utf-16", "data frame", "log"],
)
def test_a_list_reads_the_same_however_it_was_saved(gearshift, tune_list, content):
    rows = gearshift.json(*tune_list(content))["candidates"]
    assert [(row["shape"], row["count"]) for row in rows] == [
        ("batch=1,sequence=16", 1200),
        ("batch=2,sequence=8", 3),
    ]


def test_a_misspelt_count_is_not_dropped_in_silence(gearshift, tune_list):
    assert "the column 'cuont'" in gearshift(*tune_list(b"batch,sequence,cuont\n1,2,3\n")).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,16\n", "list.csv: no line is a header"),
        (
            b"batch,count\n1,16\n",
            "list.csv:1: input 'x' is [batch,sequence], and 'sequence' has no",
        ),
        (b"batch,sequence,batch\n", "list.csv:1: two columns are called 'batch'"),
        (b"batch,sequence\n", "no requests"),
        (b"batch,sequence\n1,2\n1,-2\n", "list.csv:3: sequence: '-2' is not a whole number"),
        (b"batch,sequence\n1.5,2\n", "list.csv:2: batch: '1.5' is not a whole number"),
        (b"batch,sequence\n#N/A,2\n", "list.csv:2: batch: '#N/A'"),
        (b"batch,sequence,count\n1,2\n", "list.csv:2: 'count' is empty"),
        (b"batch,sequence,count\n1,2,1,200\n", "list.csv:2: the row has 4 cells"),
        (b"batch;sequence;count\n1;2;1.000\n", "list.csv:2: count: '1.000' may have"),
        (b"batch,sequence,count\n1,2,9e15\n1,3,9e15\n", "list.csv:3: the counts add up"),
        (b"batch,sequence,count,repeats\n1,2,3,4\n", "list.csv:2: there are more repeats"),
        (b"batch,sequence\n99999999,99999999\n", "no shape could be tried"),
    ],
)
def test_a_bad_list_is_refused_with_its_place(gearshift, tune_list, content, cause):
    assert cause in gearshift.refusal(*tune_list(content))
