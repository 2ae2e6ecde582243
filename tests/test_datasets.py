import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gaussian_kde

import cdcl_bench
from cdcl_bench.splits.assignment import CRITERIA
from tests.conftest import given_folder, refused, run, write

MOMENT = ("v", 30, ((5, 10),), "a b")
CAPTION = ("v", 0, (), "a b")
LAYOUTS = {
    "tvr": ([{"desc_id": 1, "desc": "a b", "vid_name": "v", "duration": 30, "ts": [5, 10]}], "1", MOMENT),
    "tvr without times": ([{"desc_id": 1, "desc": "a b", "vid_name": "v"}], "1", CAPTION),
    "qvhighlights": (
        [{"qid": 1, "query": "a b", "vid": "v", "duration": 30, "relevant_windows": [[5, 10]]}],
        "1",
        MOMENT,
    ),
    "activitynet": ([{"v": {"duration": 30, "timestamps": [[5, 10]], "sentences": [" a b"]}}], "v#0", MOMENT),
    "charades-cd": ([{"v": {"video_duration": 30, "timestamps": [[5, 10]], "sentences": ["a b"]}}], "v#0", MOMENT),
    "tacos": ([{"v.avi": {"fps": 2, "num_frames": 60, "timestamps": [[10, 20]], "sentences": ["a b"]}}], "v#0", MOMENT),
    "charades": (["v 5 10.0##a b\n", {"v": {"duration": 30}}], "v#0", MOMENT),
    "charades with csv": (['id,script,length\nv,"x, y",30\n', "v 5 10##a b"], "v#0", MOMENT),
    "didemo": (
        [[{"annotation_id": 1, "description": "a b", "video": "v", "times": [[1, 1]] * 4}]],
        "1",
        ("v", 30, ((5, 10),) * 4, "a b"),
    ),
    "csv": (["video_id,start,end,duration,query\nv,5,10,30,a b\n"], "v#0", MOMENT),
    "csv as saved": (
        ["\ufeffMy data;;\r\n\r\nQuery;Video ID;START;End;Duration;\r\n;;;;;\r\na b; v ;5,0;10;30;\r\n \r\n"],
        "v#0",
        MOMENT,
    ),
    "captions": (["video_id\tcaption\nv\ta b\n"], "v#0", CAPTION),
    "1k-a": (["key,vid_key,video_id,sentence\nret0,m,v,a b\n"], "ret0", CAPTION),
    "msr-vtt": (
        [{"sentences": [{"caption": "x", "video_id": "w"}, {"caption": "a b", "video_id": "v"}]}, "video_id\nv\n"],
        "v#0",
        CAPTION,
    ),
    "msvd": ([{"w": ["x"], "v": [["a", "b"]]}, "v\n"], "v#0", CAPTION),
    "lsmdc as saved": (['Clips\n"v"' + ';"0.0.1.0"' * 4 + ';"a b"\n;;;;;\n'], "v#0", CAPTION),
    "csv from floats": (["query_id,video_id,caption\n7.0,v,a b\n"], "7", CAPTION),
    "lsmdc": (["v\t00.00.01.000\t00.00.02.000\t00.00.01.000\t00.00.02.000\ta b\n"], "v#0", CAPTION),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_known_by_content(layout):
    files, name, expected = LAYOUTS[layout]
    (query,) = cdcl_bench.read_annotations([write(f"file{i}", content) for i, content in enumerate(files)])
    assert (query.id, query.video, query.duration, query.windows, query.text) == (name, *expected)


def test_a_table_reads_back_with_its_several_windows():
    queries = cdcl_bench.read_annotations(
        write("a.csv", "query_id,video_id,start,end,duration,query\n1,v,0,2,9,q\n1,v,4,6,9,q\n")
    )
    assert [query.windows for query in queries] == [((0, 2), (4, 6))]
    assert cdcl_bench.read_annotations(queries.table()).digest == queries.digest


def test_lsmdc_clips_may_repeat():
    line = "clip\t0.0.1.0\t0.0.2.0\t0.0.1.0\t0.0.2.0\t"
    assert cdcl_bench.read_annotations(write("a.csv", f'{line}"One\n{line}Two\n')).ids == ["clip#0", "clip#1"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["v 5 10##a\n"], "file of durations"),
        (["v 5 10##a\nv five 10##b\n"], "line 2"),
        (["v1\nv2\n"], "only video ids"),
        ([{"v": ["a"]}, "v\nw\n"], "lists 1 videos that file0 lacks: w"),
        (["video_id,start,end,duration,query\nv,1,,9,a\n"], "line 2: has no end"),
        (["video_id,caption\nv,a, b\n"], "quote text"),
        ([{"v": {"duration": 3, "timestamps": [[0, 1]], "sentences": []}}], "1 timestamps and 0 sentences"),
        (["video_id,start,end,duration,query\nv,1,inf,9,a\n"], "NaN or infinite"),
        (["video_id,start,end,duration,query\nv,1,2,9,a\nTotal,1,2,9,\n"], "line 3: has no text"),
        ([{"v7": {"duration": None, "timestamps": [], "sentences": []}}], "file0, v7: expected"),
        (["just some words"], "known layout"),
    ],
)
def test_bad_annotations_get_their_cause(files, cause):
    options = [part for i, content in enumerate(files) for part in ("--annotations", write(f"file{i}", content))]
    assert cause in refused("make-split", "x", *options)


REAL = {
    "activitynet": ["activitynet/val_1.json"],
    "didemo": ["didemo/val_data.json"],
    "tacos": ["tacos/test.json"],
    "qvhighlights": ["qvhighlights/highlight_val_release.jsonl"],
    "charades": ["charades_sta_test.txt", "charades.json"],
}


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("dataset", REAL)
def test_real_datasets_split_with_scipys_scores(real, dataset, criterion):
    paths = [(given_folder("CHARADES") if dataset == "charades" else real / "data") / name for name in REAL[dataset]]
    split, table = cdcl_bench.make_split("real", paths, criterion=criterion), cdcl_bench.read_annotations(paths).table()
    table[["start", "end"]] = table[["start", "end"]].div(table["duration"], axis=0).clip(0, 1)
    table = table[table["end"] > table["start"]]
    points = (
        table[["start", "end"]].to_numpy().T
        if criterion == "density"
        else (table["start"] + table["end"]).to_numpy() / 2
    )
    rows = table["video_id"].isin(table["video_id"].unique()[::12]).to_numpy()
    expected = pd.Series(gaussian_kde(points)(points[..., rows]), table["video_id"][rows]).groupby(level=0).mean()
    np.testing.assert_allclose(
        split.table().set_index("video_id")["frequency_score"][expected.index], expected, rtol=1e-9
    )
    assert "KS to train" in run("splits", "show", "real")
    assert cdcl_bench.verify_split(split) and len(cdcl_bench.plot_density(split).axes) == 6


WHOLE_VIDEO = {
    "anet": [
        (77.78, 48.65, 26.46, 13.77, 8.02, 36.44, 29.63, 20.05, 12.45, 7.83),
        (68.89, 20.84, 0, 0, 0, 21.88, 9.01, 0, 0, 0),
    ],
    "charades": [(98.42, 27.46, 0, 0, 0, 31.04, 10.94, 0, 0, 0), (95.82, 59.08, 0.12, 0, 0, 37.44, 27.13, 0.06, 0, 0)],
}


@pytest.mark.parametrize("dataset", WHOLE_VIDEO)
def test_whole_video_on_the_cd_splits(real, dataset):
    folder, ious = (
        given_folder("CHARADES") if dataset == "charades" else real / "data/activitynet",
        (0.1, 0.3, 0.5, 0.7, 0.9),
    )
    run(
        "import-split",
        "cd",
        "--test-iid",
        folder / f"{dataset}_test_iid.json",
        "--test-ood",
        folder / f"{dataset}_test_ood.json",
    )
    run("predict", "whole-video", "--split", "cd", "-o", "p.json")
    found = json.loads(
        run("score", "p.json", "--subset", "test", "--clip-labels", "--format", "json", *(f"--iou={m}" for m in ious))
    )
    for name, expected in zip(("test_iid", "test_ood"), WHOLE_VIDEO[dataset], strict=True):
        figures = found["by_subset"][name]["metrics"]["VMR"]
        assert tuple(round(figures[f"{kind}@{m}"], 2) for kind in ("R1", "dR1") for m in ious) == expected


def test_real_caption_files(real):
    msvd = cdcl_bench.read_annotations([real / "data/msvd/captions_msvd.json", real / "data/msvd/test_list.txt"])
    assert (len(msvd), msvd.videos) == (27_763, (real / "data/msvd/test_list.txt").read_text().split())
    full = cdcl_bench.read_annotations(real / "data/msrvtt/test_videodatainfo.json.zip")
    assert (len(full), len(full.videos)) == (59_800, 2990)
