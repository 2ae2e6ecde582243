import gzip
import json
import pickle
import zipfile
from pathlib import Path
from unittest import mock

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.errors import InputError
from cdcl_bench.files import content
from cdcl_bench.files.schemas import SCHEMAS
from cdcl_bench.predictions import json_rows
from tests.conftest import labels, refused, run, submission, write, write_lines

NUMBER = st.from_regex(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,2})?", fullmatch=True)
SPACE = st.sampled_from(["", "", " ", "\n", "\r\n\t "])
INDEX = st.sampled_from(["0", "1", "2", "1.0", "2e0", "0.1E1", "-0"])


@st.composite
def json_lists(draw, row):
    def listed(items):
        return "[" + ",".join(draw(SPACE) + item + draw(SPACE) for item in items) + draw(SPACE) + "]"

    return [listed(map(listed, rows)) for rows in draw(st.lists(st.lists(row, max_size=4), min_size=1, max_size=4))]


EXTRA = st.sampled_from(["null", '"a],[b"', "[1,[2]]", '{"x":[]}', "true"])
EVEN = st.tuples(INDEX, NUMBER, NUMBER, NUMBER)


@given(
    st.one_of(
        json_lists(EVEN),
        json_lists(st.one_of(EVEN, EVEN.map(lambda r: r[:3]), st.tuples(INDEX, NUMBER, NUMBER, NUMBER, EXTRA))),
    ),
    st.sampled_from([0, 1 << 30]),
)
def test_tvr_reader_agrees_with_the_standard_library(lists, large):
    entries = ",".join(f'{{"predictions":{rows},"desc":"]]","desc_id":{i}}}' for i, rows in enumerate(lists))
    text = f'{{"VCMR":[{entries}], "video2idx":{{"a":0,"b":1,"c":2}}}}'
    with mock.patch("cdcl_bench.predictions.json_outline.LARGE", large):
        ranking = cdcl_bench.read_predictions(write("p.json", text)).tasks["VCMR"]
    expected = [entry["predictions"] for entry in json.loads(text)["VCMR"]]
    assert np.diff(ranking.offsets).tolist() == list(map(len, expected))
    rows = np.array([[*row, np.nan][:4] for rows in expected for row in rows], float).reshape(-1, 4)
    np.testing.assert_array_equal(np.stack([ranking.video, *ranking.times, ranking.score], 1), rows)


def parsed_or_refused(parse, lists, width):
    try:
        counts, columns = parse(lists, ["q"] * len(lists), width)
    except InputError as error:
        return str(error)
    return counts.tolist(), np.nan_to_num(columns, nan=-1).tolist()


CELL = st.integers(0, 99)
ODD_CELL = st.one_of(CELL, st.sampled_from([None, "a", "a, b", "], [1, 2, 3, 4", '"', [5], [], {"a": [1]}]))
ROW = st.builds(list.__add__, st.lists(CELL, min_size=3, max_size=3), st.lists(ODD_CELL, max_size=2))
ODD_ROW = st.one_of(ROW, ROW, CELL, st.lists(CELL, max_size=2), st.lists(ROW, min_size=1, max_size=1))


@settings(max_examples=400)
@given(
    st.one_of(*(st.lists(st.lists(row, min_size=1, max_size=3), min_size=1, max_size=3) for row in (ROW, ODD_ROW))),
    st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}]),
    st.sampled_from([1, 3, 4]),
)
def test_rows_read_as_csv_equal_rows_read_as_json(lists, style, width):
    texts = [json.dumps(rows, **style).encode() for rows in lists]
    assert parsed_or_refused(json_rows.parse_lists, texts, width) == parsed_or_refused(
        json_rows._one_by_one, texts, width
    )


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("extras", [([], []), ([], [0.5]), (["clip"], ["a, b"]), ([None], [1, 2, 3])], ids=str)
def test_usual_rows_need_no_python_object_each(extras, indent, monkeypatch):
    monkeypatch.delattr(json_rows, "_one_by_one")
    text = json.dumps([[7, 1.5, 3, 0.9, *extras[0]], [8, 0, 2, 0.1, *extras[1]]], indent=indent).encode()
    assert parsed_or_refused(json_rows.parse_lists, [text, b"[]", text], 3) == (
        [2, 0, 2],
        [[7, 8] * 2, [1.5, 0] * 2, [3, 2] * 2],
    )


@given(json_lists(st.tuples(NUMBER, NUMBER, NUMBER)))
def test_moment_detr_reader_agrees_with_the_standard_library(lists):
    lines = [f'{{"qid":{i},"pred_relevant_windows":{" ".join(rows.split())}}}' for i, rows in enumerate(lists)]
    ranking = cdcl_bench.read_predictions(write("p.jsonl", "\n".join(lines))).tasks["VMR"]
    rows = np.array([row for line in lines for row in json.loads(line)["pred_relevant_windows"]], float).reshape(-1, 3)
    np.testing.assert_array_equal(np.stack([*ranking.times, ranking.score], 1), rows)


@given(
    st.lists(st.tuples(NUMBER, NUMBER), min_size=1, max_size=6), st.sampled_from(",;\t|"), st.sampled_from(["", " "])
)
def test_csv_reader_agrees_with_the_standard_library(rows, separator, space):
    lines = [("query_id", "start", "end"), *(("007", *row) for row in rows)]
    ranking = cdcl_bench.read_predictions(
        write("p.csv", "\n".join((separator + space).join(line) for line in lines))
    ).tasks["VMR"]
    assert ranking.query_ids == ["007"]
    assert list(zip(*ranking.times, strict=True)) == [tuple(map(float, row)) for row in rows]


def test_all_layouts_give_one_result():
    truth, lists = (
        labels([0, 10], [5, 20], [1, 2]),
        [[[0, 40, 50, 0.9], [0, 0, 10, 0.5]], [[1, 5, 19, 0.8]], [[2, 9, 12, 0.1]]],
    )
    plain = submission(lists)
    expected = cdcl_bench.score(plain, annotations=truth).metrics
    with zipfile.ZipFile("run.zip", "w") as archive:
        archive.writestr("__MACOSX/run/._pred.json", b"\0\5")
        archive.write(plain, "run/pred.json")
    frame = pd.DataFrame(
        [(i + 1, f"v{v}", *rest) for i, rows in enumerate(lists) for v, *rest in rows][::-1],
        columns=["query_id", "video_id", "start", "end", "score"],
    )
    given = [
        "run.zip",
        write("p.json.gz", gzip.compress(plain.read_bytes())),
        write("bom.json", b"\xef\xbb\xbf" + json.dumps(json.loads(plain.read_text()), indent=2).encode()),
        write_lines(
            "p.jsonl",
            [{"qid": i + 1, "pred_relevant_windows": [row[1:] for row in rows]} for i, rows in enumerate(lists)],
        ),
        write("p.csv", frame.to_csv(index=False)),
        write(
            "saved.csv",
            "Run 3\r\n\r\n"
            + frame.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
            + ";;;;\r\n\r\n",
        ),
        frame,
        frame.drop(columns="video_id"),
    ]
    for each in given:
        assert cdcl_bench.score(each, annotations=truth).metrics == expected
        for name in ("out.json", "out.json.gz", "out.parquet"):
            cdcl_bench.convert(each, name, annotations=truth)
            assert cdcl_bench.score(name, annotations=truth).metrics == expected
    jsonschema.validate(
        json.loads(Path("out.json").read_text()), json.loads((SCHEMAS / "predictions.schema.json").read_text())
    )


def test_one_wrong_video_makes_an_unnamed_task_vcmr():
    table = write("p.csv", "query_id,video_id,start,end,score\n1,v0,0,9,1\n2,v0,0,9,1\n")
    assert list(cdcl_bench.score(table, annotations=labels([0, 9], [0, 9])).metrics) == ["VCMR"]


def test_an_empty_list_survives_parquet():
    run("convert", submission([[], [[1, 0, 2]]]), "-o", "p.parquet")
    assert cdcl_bench.read_predictions("p.parquet").tasks["VMR"].offsets.tolist() == [0, 0, 1]


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(cdcl_bench.InputError, match=r"not \(2, 3\)"):
        cdcl_bench.predictions_from_arrays([1, 2], np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b'{"video2idx": {"v0": 0}, "VCMR": [{"desc_id": 1, "predictions": [[0, 1', "cut off"),
        (b'{"video2idx": {"v0": 0}, "VCMR": [{"desc_id": 1, "predictions": [[0, "x", 2]]}]}', "query 1"),
        (b'{"video2idx": {"v0": 0}, "format_version": 9}', "format version 9"),
        (b'{"video2idx": {"v0": 0}, "x": ' + b"[" * 5_000_000, "nested deeper"),
        (b'{"desc_id": 1, "desc": "a", "ts": [0, 1]}', "looks like annotations"),
        (b"<!DOCTYPE html>", "web page"),
        (pickle.dumps([1]), "pickle"),
        (b"PAR1abc", "damaged Parquet"),
        (gzip.compress(b"{}" * 99)[:-9], "cut off"),
        ("query_id,start,end\n1,0,1".encode("utf-16"), "UTF-8"),
        (b"query_id,start,end\n1,0,1\n\n1,soon,9\n", "line 4: start must be a number"),
        (b"query_id,start,end\n1,0,1\n1,0,5,9\n", "line 3: has 4 cells"),
        (b"query_id,start,end,score\n1,0,1,\n1,0,2,3\n", "score is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("large", [0, 1 << 30])
def test_bad_files_get_their_cause(data, cause, large, monkeypatch):
    monkeypatch.setattr("cdcl_bench.predictions.json_outline.LARGE", large)
    message = refused("score", write("bad", data), "--annotations", labels([0, 1]))
    assert cause in message and "bad" in message and len(message) < 400


def test_the_scores_of_a_large_file_are_sampled_for_their_order(monkeypatch):
    monkeypatch.setattr("cdcl_bench.predictions.tvr_json.BLOCK_BYTES", 100)
    lists = [[[i, 50, 60, 0.1], [i, 0, 9, 0.9]] for i in range(9)]
    result = cdcl_bench.score(submission(lists, "VCMR", videos=9), annotations=labels(*[[0, 9]] * 9))
    assert result.metrics["VCMR"]["R1@0.5"] == 0 and "of the first 2 queries: the scores rise" in result.warnings[0]


def test_size_limits(monkeypatch):
    with Path("huge.json").open("wb") as file:
        file.truncate(content.MAX_BYTES + 1)
    assert "limit of 8 GiB" in refused("score", "huge.json")
    monkeypatch.setattr(content, "ALWAYS_UNPACKED", 1 << 20)
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("similarity.npy", bytes(20 << 20))
    for name in ("bomb.zip", write("bomb.gz", gzip.compress(bytes(20 << 20)))):
        assert "unpacks to more than" in refused("score", name)


@pytest.mark.parametrize("block", [1, 7, 1 << 18])
def test_nan_and_infinity_are_read_wherever_a_block_ends(block, monkeypatch):
    monkeypatch.setattr("cdcl_bench.files.json_text._BLOCK_BYTES", block)
    rows = [[0, i, i + 1, score] for i, score in enumerate([np.nan, 0.5, np.inf, -np.inf, np.nan])]
    found = cdcl_bench.read_predictions(submission([rows, rows])).tasks["VMR"]
    assert found.end.tolist() == [1, 2, 3, 4, 5] * 2
    np.testing.assert_array_equal(found.score, [np.nan, 0.5, np.nan, np.nan, np.nan] * 2)


@pytest.mark.parametrize("piece_bytes", [1, 70, 300])
def test_a_csv_read_in_pieces_equals_one_read_whole(piece_bytes, monkeypatch):
    rows = [f'VCMR,q{i // 4},"v{i % 3}",{i},{i + 2},{-i}' for i in range(24)]
    rows += [f"VR,q{i // 2},v{i % 3},,,{-i}" for i in range(10)] + ["VR,q5,,,,", ""]
    path = write("p.csv", "\n".join(["task,query_id,video_id,start,end,score", *rows, ""]))
    whole = cdcl_bench.read_predictions(path)
    assert whole.tasks["VR"].lengths.tolist() == [2, 2, 2, 2, 2, 0]
    monkeypatch.setattr("cdcl_bench.files.content.PIECE_BYTES", piece_bytes)
    monkeypatch.setattr("cdcl_bench.predictions.plain_csv.read_table", None)  # the slow reader is not needed
    assert cdcl_bench.read_predictions(path).table().equals(whole.table())
