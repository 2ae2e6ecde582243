import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gaussian_kde, ks_2samp

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from cdcl_bench.splits.assignment import CRITERIA, SUBSETS, assign
from tests.conftest import ROOT, given_folder, invoked, labels, refused, run, write, write_lines


def test_real_scores_and_ood_videos_are_scipys(real, tvr_val):
    ours = cdcl_bench.make_split("tvr-ood-val", tvr_val).table().set_index("video_id")
    expected = pd.read_csv(real / "expected/tvr_val_frequency_scores.csv", index_col=0)["frequency_score"]
    np.testing.assert_allclose(ours["frequency_score"][expected.index], expected, rtol=1e-9)
    assert set(ours.index[ours["subset"] == "test_ood"]) == set(expected.nsmallest(435).index)


@pytest.mark.parametrize("name", ["tvr-ood-val", "tvr-loc-val"])
def test_committed_versions_are_reproduced_from_shuffled_lines(tvr_val, name):
    lines = tvr_val.read_text().splitlines()
    random.Random(0).shuffle(lines)
    split = cdcl_bench.make_split(name, write("shuffled.jsonl", "\n".join(lines)))
    assert str(split) == f"{name}@v1"
    assert (split.folder / "videos.csv").read_bytes() == (ROOT / f"splits/{name}/v1/videos.csv").read_bytes()
    assert "reproduce every frequency score" in run("splits", "verify", name)


def test_location_shifts_position_and_holds_length(tvr_val):
    split = cdcl_bench.make_split("tvr-loc-val", tvr_val)
    ood = split.queries("test_ood").moments[0]
    rest = np.vstack([split.queries(name).moments[0] for name in SUBSETS[:3]])
    assert ks_2samp(np.diff(ood).ravel(), np.diff(rest).ravel()).statistic <= 0.06
    assert ks_2samp(ood.mean(1), rest.mean(1)).statistic >= 0.30


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("videos", [11, 37, 200])
def test_subsets_are_disjoint_and_sized(corpus, criterion, videos):
    path = write("part.jsonl", "\n".join(corpus.read_text().splitlines()[: 5 * videos]))
    split = cdcl_bench.make_split("toy", path, criterion=criterion)
    found = [cdcl_bench.read_annotations(split.folder / f"{name}.jsonl").videos for name in SUBSETS]
    assert [len(each) for each in found[1:]] == [round(videos / 20), round(videos / 20), videos // 5]
    assert len({video for each in found for video in each}) == sum(map(len, found)) == videos


def test_a_version_never_changes(corpus, split):
    before = {path.name: path.read_bytes() for path in split.folder.iterdir()}
    assert [str(cdcl_bench.make_split("toy", corpus, seed=seed)) for seed in (0, 1, 0)] == [
        "toy@v1",
        "toy@v2",
        "toy@v1",
    ]
    assert {path.name: path.read_bytes() for path in split.folder.iterdir()} == before
    moved = cdcl_bench.diff_splits("toy@v1", "toy@v2")
    assert len(moved) and "test_ood" not in {*moved["old"], *moved["new"]}
    assert "seed 0 becomes 1" in run("splits", "diff", "toy@v1", "toy@v2").replace("\n", " ")


def test_card_and_list(split):
    lengths = np.diff(split.queries("test_ood").windows).mean()
    assert cdcl_bench.describe_split("toy")["test_ood"]["mean length (s)"] == pytest.approx(lengths)
    centres = [split.queries(name).moments[0].mean(1) for name in ("test_ood", "train")]
    largest_gap = max(abs(np.mean(centres[0] <= x) - np.mean(centres[1] <= x)) for x in np.concatenate(centres))
    assert cdcl_bench.describe_split("toy")["test_ood"]["KS to train, centre"] == pytest.approx(largest_gap)
    assert f"{lengths:.1f}" in run("splits", "show", "toy")
    states = cdcl_bench.list_splits().set_index("name")["state"]
    assert (states["toy"], states["tvr-ood"]) == ("built", "recipe only")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("videos.csv", ",test_ood", ",train"),
        ("train.jsonl", "The", "A"),
        ("test.jsonl", "The", "A"),
        ("video2dur_idx.json", ".", "1."),
    ],
)
def test_verify_finds_a_changed_file(split, name, old, new):
    write(split.folder / name, (split.folder / name).read_text().replace(old, new, 1))
    assert name in refused("splits", "verify", "toy")


def test_faulty_labels_are_named_and_kept(corpus):
    records = list(map(json.loads, corpus.read_text().splitlines()))
    for record, span in zip(records, [[0, 0], [61.29, 60.71], [1, 500]], strict=False):
        record["ts"] = span
    split = cdcl_bench.make_split("toy", write_lines("faulty.jsonl", records))
    assert split.manifest.faults["no_length"] == 2
    assert "2,ends_after_video" in (split.folder / "faults.csv").read_text()
    assert list(split.queries())[2].windows == ((1, 500),) and split.size("all") == len(records)
    assert np.isfinite(split.table()["frequency_score"]).all()


def test_refusals(corpus):
    assert "too few" in refused("make-split", "a", "--annotations", labels([0, 1], [2, 9]))
    assert "all the same" in refused("make-split", "a", "--annotations", labels(*[[0, 1]] * 30))
    assert "no labels" in refused(
        "make-split", "a", "--annotations", write_lines("t.jsonl", [{"desc_id": 1, "desc": "x"}])
    )
    assert "use another name" in refused("make-split", "tvr-ood-val", "--annotations", corpus)
    assert "line 1" in refused("make-split", "a", "--annotations", write("cut.jsonl", corpus.read_bytes()[:60]))
    for name in ("../out", "/tmp/out", "a/b", "..", "a\\b"):
        assert "cannot be a name" in refused("make-split", name, "--annotations", corpus)
    assert not Path("splits").exists()


def test_a_newer_format_is_refused(split):
    write(split.folder / "manifest.json", {"format_version": 3})
    assert "format version 3" in refused("splits", "show", "toy")


def test_runs_at_once_each_get_a_whole_version(corpus):
    command = [sys.executable, "-m", "cdcl_bench", "make-split", "toy", "--annotations", corpus, "--seed"]
    assert [each.wait() for each in [subprocess.Popen([*command, seed]) for seed in "010"]] == [0, 0, 0]
    assert sorted(cdcl_bench.load_split(f"toy@v{n}").manifest.parameters.seed for n in (1, 2)) == [0, 1]
    assert len(list(Path("splits/toy").glob("v*"))) == 2 and cdcl_bench.verify_split("toy@v1")


def test_import_reports_shared_videos_and_keeps_them(caplog):
    def table(*videos):
        return "video_id,start,end,duration,query\n" + "".join(
            f"{v},{i},{2 * i + 3},30,q\n" for i, v in enumerate(videos)
        )

    files = {
        "train": write("a.csv", table(*"abc")),
        "test_iid": write("b.csv", table(*"cd")),
        "test_ood": write("c.csv", table(*"ef")),
    }
    cdcl_bench.import_split("own", **files)
    split = cdcl_bench.load_split("own")
    assert split.manifest.faults == {"videos_in_two_subsets": 1}
    assert split.queries("test").ids == ["c#1", "d#0", "e#0", "f#0"] and split.videos("train") == ["a", "b", "c"]
    assert len(cdcl_bench.verify_split("own")) == 3 and "two subsets: 1" in run("splits", "show", "own").replace(
        "\n", " "
    )
    assert str(cdcl_bench.import_split("own", **files)) == "own@v1"


def test_import_from_lists_with_a_held_out_val():
    captions = write("captions.json", {f"v{i}": ["one", "two"] for i in range(30)})
    train, test = write("train.txt", "\n".join(f"v{i}" for i in range(20))), write("test.csv", "video_id\nv25\nv21\n")
    run("import-split", "own", "--train", train, "--test", test, "--annotations", captions, "--hold-out", 0.1)
    split = cdcl_bench.load_split("own")
    assert [split.size(name) for name in ("train", "val", "test")] == [36, 4, 4]
    assert split.subsets == ["train", "val", "test", "all"] and "ok" in run("splits", "verify", "own")


def test_shares_set_the_sizes_and_a_version_of_their_own(corpus, split):
    assert str(cdcl_bench.make_split("toy", corpus, shares="70/5/5/20")) == "toy@v1"
    run("make-split", "toy", "--annotations", corpus, "--shares", "41/10/20/29")
    other = cdcl_bench.load_split("toy")
    assert [len(other.videos(name)) for name in SUBSETS] == [82, 20, 40, 58]
    assert set(split.videos("test_ood")) < set(other.videos("test_ood"))
    assert str(cdcl_bench.make_split("toy", corpus, shares=(0.41, 0.1, 0.2, 0.29))) == "toy@v2"
    assert "--shares 41/10/20/29" in other.rebuild_command and len(cdcl_bench.verify_split(other)) == 4


@pytest.mark.parametrize("shares", ["70/10/20", "70/5/5/5", "a/b/c/d", "110/-10/0/0", "80/10/10/0", "nan/1/1/1", ""])
def test_impossible_shares_are_refused(corpus, shares):
    assert "--shares" in refused("make-split", "toy", "--annotations", corpus, "--shares", shares)


@given(st.integers(20, 60), st.integers(0, 6), st.integers(1, 8), st.sampled_from(list(CRITERIA)), st.randoms())
def test_any_shares_are_met_whatever_the_order_of_the_file(videos, held, rare, criterion, random):
    percentages = (100 - 10 * held - 4 * rare, 5 * held, 5 * held, 4 * rare)
    queries = synthetic_queries(videos + 5, per_video=2)
    order = random.sample(range(len(queries)), len(queries))
    subset = assign(queries, criterion, 0, percentages).subset
    assert assign(queries.take(order), criterion, 0, percentages).subset.tolist() == subset[order].tolist()
    sizes = np.bincount(subset, minlength=4) / 2
    assert np.abs(sizes - np.array(percentages) * (videos + 5) / 100)[1:].max() < 1


def test_equally_long_moments_are_scored_along_their_line():
    starts = np.arange(12) ** 2 / 3
    split = cdcl_bench.make_split("toy", labels(*[[start, start + 5] for start in starts]))
    along = np.sqrt(2) * starts / 100
    scores = [split.frequency_scores[f"v{i}"] for i in range(12)]
    np.testing.assert_allclose(scores, gaussian_kde(along)(along), rtol=1e-9)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="pipes have no paths here")
def test_annotations_are_read_once_so_that_a_pipe_will_do():
    data = tvr.lines(synthetic_queries(11, per_video=1))
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    piped = cdcl_bench.make_split("piped", f"/dev/fd/{reader}")
    os.close(reader)
    assert piped.digest == cdcl_bench.make_split("file", write("a.jsonl", data)).digest


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_criterion_divides_the_test_videos_by_scipys_density_of_train(criterion):
    queries = synthetic_queries(150)
    train, test = queries.take(range(500)), queries.take(range(500, 750))
    files = [write(name, tvr.lines(part)) for name, part in (("train.jsonl", train), ("test.jsonl", test))]
    run("import-split", "own", "--train", files[0], "--test", files[1], "--criterion", criterion)
    split = cdcl_bench.load_split("own")

    known, asked = train.moments[0], test.moments[0]
    points = (known.T, asked.T) if criterion == "density" else (known.mean(1), asked.mean(1))
    expected = pd.Series(gaussian_kde(points[0])(points[1]), test.video_ids).groupby(level=0).mean()
    assert split.frequency_scores == pytest.approx(expected.to_dict(), rel=1e-9)
    lengths = pd.Series(np.diff(asked).ravel(), test.video_ids).groupby(level=0).mean().sort_values()
    groups = [lengths.index] if criterion == "density" else [lengths.index[i : i + 5] for i in range(0, 50, 5)]
    rarest = {video for group in groups for video in expected[group].nsmallest(len(group) // 5).index}
    assert set(split.videos("test_ood")) == rarest
    assert (split.queries("train").digest, split.queries("test").digest) == (train.digest, test.digest)
    assert len(cdcl_bench.verify_split(split)) == 4 and "own@v1" in run(*split.rebuild_command.split()[1:])
    assert "Pass both" in refused("import-split", "own", "--test", files[1], "--criterion", criterion)


def test_ids_that_each_file_counts_from_zero_are_told_apart():
    def numbered(name, count):
        line = {"query": "a door shuts", "duration": 30, "relevant_windows": [[1, 5]]}
        return write_lines(f"{name}.jsonl", [line | {"qid": i, "vid": f"{name}{i}"} for i in range(count)])

    train, test = numbered("a", 3), numbered("b", 2)
    assert "now begins with `train-`" in invoked("import-split", "own", "--train", train, "--test", test).stderr
    split = cdcl_bench.load_split("own")
    assert (split.queries("train").ids, split.queries("test").ids) == (["train-0", "train-1", "train-2"], ["0", "1"])
    assert "in another subset too" in refused("import-split", "own", "--train", test, "--test", test)


def test_a_video_is_in_two_subsets_whatever_its_extension():
    train, test = write("a.csv", "video_id,caption\nv.mp4,a\n"), write("b.csv", "video_id,caption\nv,b\n")
    assert cdcl_bench.import_split("own", train=train, test=test).subset_of == {"v": "train+test_iid"}


def test_charades_is_reproduced_and_its_entries_hold():
    folder = given_folder("PEERS") / "VSLNet/data/dataset/charades"
    if not folder.is_dir():
        pytest.skip("VSLNet is not among the peers")
    committed = cdcl_bench.load_split("charades-loc-test")
    split = cdcl_bench.make_split("charades-loc-test", [folder / "charades.json", folder / "charades_sta_test.txt"])
    assert (str(split), split.digest, split.size("all")) == ("charades-loc-test@v1", committed.digest, 3720)
    names = [path.name for path in (ROOT / "submissions").glob("charades-loc-test.*")]
    assert len(cdcl_bench.check_entries(ROOT / "submissions", names=names)) >= 15


def test_qvhighlights_official_subsets_are_reproduced(real):
    train, val = (real / f"data/qvhighlights/highlight_{name}_release.jsonl" for name in ("train", "val"))
    split = cdcl_bench.make_split("qvhighlights-loc-val", [val, train])
    assert str(split) == "qvhighlights-loc-val@v1"
    official = cdcl_bench.read_annotations(val).sorted()
    assert split.queries("test").digest == official.digest
    assert np.array_equal(split.queries("test").saliency.scores, official.saliency.scores)
    assert cdcl_bench.import_split("qvhighlights-loc-val", train=train, test=val, criterion="location") == split
    assert "other subsets" in refused("import-split", "qvhighlights-loc-val", "--train", val, "--test", train)


def test_a_dataframe_gives_the_split_of_its_csv():
    table = synthetic_queries(40).table()
    path = write("labels.csv", table.to_csv(index=False))
    assert cdcl_bench.make_split("frame", table).digest == cdcl_bench.make_split("file", path).digest
    imported = [cdcl_bench.import_split(name, train=each, hold_out=0.2) for name, each in (("a", table), ("b", path))]
    assert imported[0].digest == imported[1].digest


def test_durations_come_from_the_features_of_video_files():
    queries = synthetic_queries(40)
    seconds = queries.video_durations
    items = [Item(video, np.ones((1, 2)), duration) for video, duration in seconds.items()]
    write_store("clips", Origin("videos"), dict.fromkeys(seconds, "stamp"), lambda keys: items)
    write("labels.csv", queries.table().drop(columns="duration").to_csv(index=False))
    run("make-split", "mine", "--annotations=labels.csv", "--annotations=clips")
    assert cdcl_bench.load_split("mine").queries("all").video_durations == seconds


def test_a_table_that_names_no_video_is_told_so():
    path = write("labels.csv", "Filename,Start,End,Sentence\na,1,2,A door opens.\n")
    assert "needs the column video_id" in refused("make-split", "mine", "--annotations", path)
