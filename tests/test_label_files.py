"""Annotation files as users have them: read rightly, or refused with the cause."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench import InputError, read_annotations
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.faults import equal_sentences
from cdcl_bench.datasets.ids import query_key, respell_videos, video_key
from cdcl_bench.datasets.queries import Query
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.files.clock import seconds_of
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_clean import read_clean_table
from cdcl_bench.files.csv_table import find_header, read_table
from tests.conftest import given_folder, invoked, refused, run, write, write_lines

HEADER = "video_id,start,end,duration,query\n"


def table_of(text, reader=read_table):
    content = Content("t.csv", text.encode())
    return reader(content, find_header(content, lambda names: "id" in names), ["id", "text"], ["start"])


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("last_column", ["text", "unread"])
@pytest.mark.parametrize("closing", ["c", '"c', 'c"'])
def test_an_open_quote_is_refused_at_its_line(separator, line_end, last_column, closing):
    text = f'id,start,{last_column}\n1,0,a\n2,0,"hello he says\n3,0,b\n4,0,{closing}\n5,0,d\n'
    text = text.replace(",", separator).replace("\n", line_end)
    for reader in (read_table, read_clean_table):
        with pytest.raises(InputError, match="line 3: opens a quote"):
            table_of(text, reader)


def test_an_open_quote_before_the_last_column_is_named_too():
    with pytest.raises(InputError, match="line 2: opens a quote"):
        table_of('id,text,start\n1,"a,0\n2,b,0\n')


@given(st.lists(st.lists(st.sampled_from(["a", '"', ", ", "\n", "b c"]), max_size=6).map("".join), min_size=1))
def test_well_quoted_prose_is_read_as_it_was_written(texts):
    texts = [f"x{text}x" for text in texts]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([("video_id", "caption"), *(("v", text) for text in texts)])
    assert read_annotations(write("a.csv", buffer.getvalue())).texts == texts


@given(st.integers(0, 30), st.integers(0, 59), st.integers(0, 5999))
def test_a_clock_time_equals_its_plain_spelling(hours, minutes, hundredths):
    plain = float(f"{(360_000 * hours + 6000 * minutes + hundredths) / 100:.2f}")
    assert seconds_of(f"{hours}:{minutes:02}:{hundredths / 100:05.2f}") == plain
    assert seconds_of(f"{60 * hours + minutes}:{hundredths / 100:05.2f}") == plain


def test_clock_times_in_every_table():
    rows = [{"video_id": "v", "start": "00:10", "end": "1:02:03.5", "duration": "2:00:00", "query": "q"}]
    rows.append(rows[0] | {"start": "7"})
    frame = pd.DataFrame(rows)
    for annotations in (frame, write("a.csv", frame.to_csv()), write_lines("a.jsonl", rows)):
        queries = read_annotations(annotations)
        assert queries.windows.tolist() == [[10, 3723.5], [7, 3723.5]] and queries.duration[0] == 7200
    with pytest.raises(InputError, match=r"line 3: end must be a number of seconds.*'0:75'"):
        read_annotations(write("a.csv", HEADER + "v,0:01,0:02,99,q\nv,0:01,0:75,99,q\n"))


def in_unit(unit):
    table = synthetic_queries(40).table()
    times, duration = table[["start", "end"]], table["duration"]
    scaled = {
        "times are milliseconds": (times * 1000, duration),
        "times are frames": ((times * 25).round(), duration),
        "times are fractions": (times.div(duration, axis=0), duration),
        "times are percentages": (100 * times.div(duration, axis=0), duration),
        "times are minutes": (times / 60, duration),
        "durations are milliseconds": (times, duration * 1000),
        "durations are frames": (times, (duration * 25).round()),
        "durations are minutes": (times, duration / 60),
        "durations are those of the moments": (times, times["end"] - times["start"]),
    }
    table[["start", "end"]], table["duration"] = scaled[unit]
    return write("scaled.csv", table.to_csv(index=False))


@pytest.mark.parametrize(
    "unit",
    [f"times are {unit}" for unit in ("milliseconds", "frames", "fractions", "percentages", "minutes")]
    + [f"durations are {unit}" for unit in ("milliseconds", "frames", "minutes", "those of the moments")],
)
def test_labels_in_another_unit_are_refused(unit):
    path = in_unit(unit)
    assert unit in refused("make-split", "a", "--annotations", path)
    assert unit in refused("import-split", "a", "--test", path)


def test_one_file_in_another_unit_is_found_among_good_ones():
    good = write("good.csv", synthetic_queries(500).table().drop(columns="query_id").to_csv())
    with pytest.raises(InputError, match=r"^scaled\.csv: .*fractions"):
        read_annotations([good, in_unit("times are fractions")])


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 1, 100)] * 50,
        [(0.2, 0.9, 60), (0.1, 0.5, 60)],
        [(1, 500, 100), (2, 9, 100)],
        [(i / 10, i / 10 + 0.1, 1.2) for i in range(9)],
        [(i, i + 10, 3600) for i in range(50)],
        [(i, i + 10, 2000 + 100 * (i % 17)) for i in range(50)],
        [(i, i + 10, 300) for i in range(91)],
        [(0, 20 + i, 20 + i) for i in range(50)],
    ],
)
def test_weak_evidence_of_another_unit_blocks_no_file(rows):
    path = write("a.csv", HEADER + "".join(f"v{i},{a},{b},{d},q\n" for i, (a, b, d) in enumerate(rows)))
    assert read_annotations(path).windows.tolist() == [[a, b] for a, b, _ in rows]


def test_real_datasets_are_in_seconds_without_a_doubt(real, caplog):
    charades = given_folder("PEERS") / "VSLNet/data/dataset/charades"
    patterns = ("activitynet/*.json", "didemo/*.json", "tacos/*.json", "qvhighlights/highlight_*", "tvr/*.jsonl")
    datasets = [[path] for pattern in patterns for path in (real / "data").glob(pattern)]
    datasets += [[path, charades / "charades.json"] for path in charades.glob("*.txt")]
    assert len(datasets) >= 12
    for paths in datasets:
        assert len(read_annotations(paths)) > 1000
    assert not caplog.records


@pytest.mark.parametrize(
    "text",
    [
        "video_id,start_time,end_time,duration,query\nv,5,10,30,a b\n",
        "vid,Start (s),End (s),Video Duration,Description\nv,5,10,30,a b\n",
        ',video,timestamps,duration,sentence\n0,v,"[[5, 10]]",30,a b\n',
        '{"video_id": "v", "query": "a b", "duration": 30, "timestamps": [[5, 10]]}\n',
        '[{"video": "v", "caption": "a b", "duration": 30, "start": 5, "end": 10}]',
        '{"video_id": "v", "sentences": ["a b"], "duration": 30, "timestamps": [[5, 10]]}\n',
        '{"qid": "v#0", "vid": "v", "query": "a b", "duration": 30, "timestamp": [5, 10]}\n',
        '{"desc_id": "v#0", "video_id": "v", "desc": "a b", "duration": 30, "ts": [5, 10]}\n',
    ],
)
def test_other_names_for_the_columns_are_read(text, caplog):
    assert list(read_annotations(write("file", text))) == [Query("v#0", "a b", "v", 30, ((5, 10),))]
    assert not caplog.records


@pytest.mark.parametrize("columns", ["from,to", "start_ms,end_ms", "start,finish", "gt_segment,x"])
def test_times_under_an_unknown_name_are_refused(columns):
    with pytest.raises(InputError, match=f"has {columns.split(',')[0]}.*not the columns start and end"):
        read_annotations(write("a.csv", f"video_id,caption,{columns}\nv,a,1,2\n"))


def test_other_unknown_columns_are_named():
    path = write("a.csv", "video_id,caption,split,segment_id\nv,a,train,3\n")
    assert "not read: split, segment_id" in invoked("import-split", "a", "--test", path).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1, "timestamps": []}\n{"a": 2}\n', "its first record has a, timestamps"),
        ('{"v": {"timestamps": [], "sentences": []}}\n{"w": {}}\n', "is JSON Lines"),
        (json.dumps({"data": [{"qid": 1}]}, indent=1), "is one JSON object"),
        ('{"video": "v", "query": "a", "ts": [1, 2]}\n{"video": "v", "query": "a", "ts": [1]}', "record 2: ts must be"),
    ],
)
def test_valid_json_is_never_called_malformed(text, cause):
    with pytest.raises(InputError, match=cause):
        read_annotations(write("a.json", text))


def test_a_json_list_of_videos_and_captions():
    queries = read_annotations(
        write("a.json", [{"video": "c0.mp4", "caption": "a"}, {"video": 7, "caption": ["b", "c"]}])
    )
    assert (queries.ids, queries.texts) == (["c0.mp4#0", "7#0", "7#1"], ["a", "b", "c"])


def test_an_extension_on_a_video_id_never_matters():
    assert [video_key(name) for name in ("a.MP4", "a.", "x_60.0_210.0", "a.b.avi", ".mp4")] == [
        "a",
        "a",
        "x_60.0_210.0",
        "a.b",
        ".mp4",
    ]
    assert query_key("k0.avi#2") == query_key("k0#2") != query_key("k0#1")
    assert respell_videos(["a.avi", "b", "b.mov", "c.avi"], ["a", "b.mov", "b.mp4"])[::2] == ["a", "b.mov"]
    files = ["a.mp4 1 2##x\nb 1 2##y\nb.avi 3 4##z\nc 1 2##w\n", "video_id,duration\na,30\nb.mkv,40\n", "b.mp4\na\n"]
    queries = read_annotations([write(f"file{i}", text) for i, text in enumerate(files)])
    assert (queries.video_ids, queries.duration.tolist()) == (["b", "b", "a.mp4"], [40, 40, 30])


@pytest.mark.parametrize(
    ("index", "numbers"),
    [
        ({"val": {"c0": [9, 10], "c1": [8.5, 11]}}, {"c0": 10, "c1": 11}),
        ({"c0.mp4": [9, 10], "c1.mp4": [8.5, 11]}, {"c0": 10, "c1": 11}),
        ({"train": {}, "a": {"t": [5, 0]}, "val": {"c0": [9, 1], "c1": [8.5, 2]}}, {"t": 0, "c0": 1, "c1": 2}),
        ({"train": {"t": [5, 0]}, "val": {"c0": [9, 0], "c1": [8.5, 1]}}, {"c0": 0, "c1": 1}),
        ({"train": {"c0": [9, 0]}, "val": {"c1": [8.5, 0]}}, {}),
    ],
)
def test_an_index_of_videos_gives_durations_and_numbers(index, numbers):
    labels = write_lines("a.jsonl", [{"desc_id": i, "desc": "a", "vid_name": f"c{i}"} for i in range(2)])
    queries = read_annotations([labels, write("video2dur_idx.json", index)])
    assert (queries.duration.tolist(), queries.take([1]).video_index) == ([9, 8.5], numbers)


def test_a_splits_own_index_reads_back(split):
    queries = read_annotations([split.folder / "val.jsonl", split.folder / "video2dur_idx.json"])
    assert queries.video_index == split.video_index


def test_having_no_moment_differs_from_giving_no_times():
    line = {"query": "q", "vid": "v", "duration": 9}
    records = [
        line | {"qid": 0, "relevant_windows": [[1, 2]]},
        line | {"qid": 1, "relevant_windows": []},
        line | {"qid": 2},
    ]
    queries = read_annotations(write_lines("a.jsonl", records))
    assert (queries.without_moment.tolist(), queries.with_moments().ids) == ([False, True, False], ["0", "2"])
    assert read_annotations(write("b.jsonl", tvr.lines(queries))).without_moment.tolist() == [False, True, False]
    with pytest.raises(InputError, match="give no times: 2"):
        queries.with_moments().require("score", times=True)


def test_a_split_keeps_and_names_a_query_without_a_moment():
    table = synthetic_queries(20).table()
    table.loc[3, ["start", "end"]] = np.nan
    split = cdcl_bench.make_split("a", write("a.csv", table.to_csv(index=False)))
    queries = split.queries()
    assert (split.manifest.faults, queries.ids_where(queries.without_moment)) == ({"no_moment": 1}, ["3"])
    assert "KS to train" in run("splits", "show", "a") and len(cdcl_bench.verify_split("a")) == 4


def test_paragraphs_join_each_videos_sentences():
    paragraphs = read_annotations(write("a.csv", "video_id,caption\nw,one\nv,two\nw,three\n")).paragraphs()
    assert (paragraphs.ids, paragraphs.videos, paragraphs.texts) == (["w", "v"], ["w", "v"], ["one three", "two"])


def test_saliency_follows_its_queries_and_changes_no_digest():
    plain = [{"qid": i, "query": "q", "vid": "v", "duration": 9, "relevant_windows": [[2, 6]]} for i in range(3)]
    ratings = [{"relevant_clip_ids": [1, 2], "saliency_scores": [[4, 3], [0, 1]]}, {}]
    ratings.append({"relevant_clip_ids": [3], "saliency_scores": [[2, 2]]})
    without = read_annotations(write_lines("a.jsonl", plain))
    rated = read_annotations(write_lines("b.jsonl", [a | b for a, b in zip(plain, ratings, strict=True)]))
    clips, scores, offsets = rated.take([2, 1, 0]).saliency
    assert (clips.tolist(), scores.tolist(), offsets.tolist()) == ([3, 1, 2], [[2, 2], [4, 3], [0, 1]], [0, 1, 1, 3])
    assert without.saliency is None and without.digest == rated.digest
    uneven = read_annotations(write_lines("c.jsonl", [plain[0] | ratings[0] | {"relevant_clip_ids": [1]}]))
    with pytest.raises(InputError, match="query 0: has 1 relevant_clip_ids and 2"):
        _ = uneven.saliency


def test_equal_sentences_on_different_videos_are_named():
    path = write("a.csv", "video_id,caption\nv0,a bell rings\nv1,A bell  rings\nv2,a dog\nv2,a dog\n")
    assert equal_sentences(read_annotations(path)) == [[0, 1]]
    assert "2 queries have the same sentence" in invoked("import-split", "a", "--test", path).stderr


SPANS = st.lists(st.tuples(st.floats(0, 9), st.floats(0, 9)), max_size=3).map(tuple)
QUERIES = st.builds(
    Query, st.text("ab019", min_size=1, max_size=3), st.text(), st.sampled_from("uvw"), st.just(9.0), SPANS
)


@given(st.lists(QUERIES, unique_by=lambda query: query.id), st.randoms())
def test_columns_behave_as_the_list_of_their_rows(rows, random):
    queries = cdcl_bench.Queries(rows, "plain", "")
    chosen = random.sample(range(len(rows)), random.randint(0, len(rows)))
    assert list(queries.take(chosen)) == [rows[row] for row in chosen]
    assert list(queries.sorted()) == sorted(rows, key=lambda query: (len(query.id), query.id))
    assert list(queries.on_videos("uv")) == [query for query in rows if query.video != "w"]
    assert queries.take(random.sample(range(len(rows)), len(rows))).digest == queries.digest
    if rows:
        assert list(tvr.read(Content("", tvr.lines(queries))).columns.windows_by_query()) == [q.windows for q in rows]
