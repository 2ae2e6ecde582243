"""A contest from start to end, with the organiser and a participant in folders of their own."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import cdcl_bench
from cdcl_bench.contests.contest import Contest
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.conftest import invoked, refused, run, write

SECRET_SEED = 8_172_635_445_362
ADD = ["leaderboard", "add", "--method=m", "--features=f", "--hardware=h", "--selected-on=val"]


@pytest.fixture
def contest():
    """The test labels by sentence. Their ids are VIDEO#N, as for every file without ids, and so tell the video."""
    table = synthetic_queries(120, per_video=3).table().drop(columns="query_id")
    table["query"] += [f" ({number})" for number in np.random.default_rng(0).permutation(len(table))]
    table[["start", "end"]] += np.random.default_rng(1).random((len(table), 2)) * [0.1, -0.1]  # no two are alike
    Path("organiser").mkdir()
    with chdir("organiser"):
        table.to_csv("labels.csv", index=False)
        split = cdcl_bench.make_split("cup", "labels.csv", seed=SECRET_SEED)
        return {query.text: query for query in split.queries("test")}


def export(*options):
    with chdir("organiser"):
        result = invoked("splits", "export", "cup", "-o", "../participant", *options)
    assert result.exit_code == 0 and not result.stderr, result.output
    return [json.loads(line) for line in Path("participant/test.jsonl").read_text().splitlines()]


def text_of(folder):
    return "".join(path.read_text() for path in Path(folder).rglob("*") if path.is_file())


def leaks(text, labels):
    """The true ids and times in the text."""
    secrets = [secret for query in labels.values() for secret in (query.id, *map(str, query.windows[0]))]
    return [secret for secret in secrets if secret in text]


def answer(questions, labels, task, right=lambda number: number % 3):
    """TVR's layout. The test peeks at the labels, to know what the figures must be."""
    gallery = sorted({query.video for query in labels.values()})
    entries = []
    for number, question in enumerate(questions):
        true = labels[question["desc"]]
        video, span = gallery.index(true.video), [round(time, 2) for time in true.windows[0]]
        entries.append({"desc_id": question["desc_id"], "predictions": [[video, *(span if right(number) else (0, 0))]]})
    return {"video2idx": {video: number for number, video in enumerate(gallery)}, task: entries}


def verdicts(file):
    """What the participant and the organiser are told of the same file."""
    with chdir("participant"):
        own = invoked("validate", f"../{file}", "--annotations", "test.jsonl")
    with chdir("organiser"):
        return own, invoked(*ADD, "entry", f"../{file}")


@pytest.mark.parametrize(("task", "options"), [("VCMR", []), ("VMR", ["--task", "vmr"])])
def test_a_contest_gives_away_no_label(contest, task, options):
    questions = export(*options)
    given = {"desc_id", "desc", "protocol"} | ({"vid_name", "duration"} if task == "VMR" else set())
    assert all(question.keys() == given for question in questions) and len(questions) == len(contest)
    assert not leaks(text_of("participant"), contest) and not re.search("test_(iid|ood)", text_of("participant"))
    for label in ("video", "subset"):
        assert (
            spearmanr([getattr(contest[each["desc"]], label) for each in questions], range(len(contest))).pvalue > 0.01
        )
    assert export(*options) == questions

    own, organisers = verdicts(write("p.json", answer(questions, contest, task)))
    assert own.exit_code == organisers.exit_code == 0 and f"valid for {task}" in own.stdout, organisers.output
    with chdir("organiser"):
        assert "All 1" in run("leaderboard", "check")
        (board,) = cdcl_bench.build_site("../public")
    assert board.task == task and board.table()["all R1@0.5"][0] == pytest.approx(100 * 2 / 3)
    public = text_of("public") + own.output + organisers.output
    assert not leaks(public, contest) and "synthetic_0" not in public and "<img" not in public
    assert {path.suffix for path in Path("public").rglob("[!.]*.*")} == {".html", ".csv", ".tex"}
    assert "cdcl-bench validate" in Path("public/submit.html").read_text()

    with chdir("organiser"):  # the contest is over
        Path("splits/cup/contests.json").unlink()
        assert "All 1" in run("leaderboard", "check")


def rows(file):
    return [row for entry in file["VCMR"] for row in entry["predictions"]]


FAULTS = {
    "missing": lambda file: file["VCMR"].pop(),
    "repeats": lambda file: file["VCMR"].append(file["VCMR"][0]),
    "unknown": lambda file: [entry.update(desc_id=number) for number, entry in enumerate(file["VCMR"])],
    "reversed": lambda file: [row.__setitem__(slice(1, 3), [9, 1]) for row in rows(file)],
    "--units ms": lambda file: [row.__setitem__(slice(1, 3), [1000 * row[1], 1000 * row[2]]) for row in rows(file)],
    "video2idx": lambda file: file.pop("video2idx"),
    "this contest takes VCMR": lambda file: file.update(SVMR=file.pop("VCMR")),
    "is not of type 'integer'": lambda file: file["video2idx"].update({min(file["video2idx"]): "0"}),
}


def test_the_participant_gets_every_error_that_the_organiser_would(contest):
    questions = export()
    for cause, spoil in FAULTS.items():
        file = answer(questions, contest, "VCMR", right=lambda number: True)
        spoil(file)
        own, organisers = verdicts(write("p.json", file))
        assert own.exit_code == organisers.exit_code == 1 and cause in own.stderr, (cause, own.output)
        assert own.stderr.replace("test.jsonl", "the test of cup@v1") == organisers.stderr
        assert not leaks(organisers.stderr, contest)


def test_no_error_depends_on_the_labels(contest):
    """With the labels, a table whose rows nearly all name the true video would be called ambiguous."""
    questions = export()
    videos = [contest[question["desc"]].video for question in questions]
    videos[0] = next(video for video in videos if video != videos[0])
    lines = [f"{question['desc_id']},{video},0,20\n" for question, video in zip(questions, videos, strict=True)]
    own, organisers = verdicts(write("p.csv", "query_id,video_id,start,end\n" + "".join(lines)))
    assert own.exit_code == organisers.exit_code == 0 and "VCMR" in organisers.stdout


def test_a_matrix_is_taken_as_it_comes(contest):
    questions = export("--task", "T2V")
    gallery = sorted({query.video for query in contest.values()})
    is_true = np.array([[contest[question["desc"]].video == video for video in gallery] for question in questions])
    np.save("p.npy", is_true + np.random.default_rng(0).random(is_true.shape) / 2)
    np.savez("p.npz", similarity=np.load("p.npy"), query_ids=[each["desc_id"] for each in questions], video_ids=gallery)
    own, organisers = verdicts("p.npz")
    assert own.exit_code == organisers.exit_code == 0, organisers.output
    with chdir("organiser"):
        run(*ADD, "by-order", "../p.npy")
        assert [board.table()["all R@1"].tolist() for board in cdcl_bench.read_boards()] == [[100, 100]] * 2


@pytest.mark.parametrize("task", ["VCMR", "VMR"])
def test_with_a_seed_that_can_be_tried_the_test_videos_get_new_ids(split, task):
    """Anyone could shuffle their own ids as make-split does, and test-IID would follow val."""
    test = split.queries("test")
    assert "contest-videos-v1.csv" in invoked("splits", "export", "toy", "--task", task, "-o", "out").stderr
    assert not any(video in text_of("out") for video in test.videos)
    numbers = json.loads(Path("out/video2dur_idx.json").read_text())["test"]
    assert sorted(number for _, number in numbers.values()) == list(range(150, 200))  # and not their places by true id

    names = dict(line.split(",") for line in Path("splits/toy/contest-videos-v1.csv").read_text().split()[1:])
    public_id = {name: public for public, name in Contest(split, task == "VMR").true_id.items()}
    answers = test.table()[["query_id", "video_id", "start", "end"]].replace({"query_id": public_id, "video_id": names})
    write("p.csv", answers.assign(task=task).to_csv(index=False))
    assert task in run("validate", "p.csv", "--annotations", "out/test.jsonl")
    run(*ADD, "entry", "p.csv")
    assert cdcl_bench.read_boards()[0].table()["OOD R1@0.5"].tolist() == [100]


def test_export_hands_out_nothing_else(contest):
    with chdir("organiser"):
        assert "holds other files" in refused("splits", "export", "cup", "-o", "splits/cup/v1")
        assert "lacks the labels" in refused("splits", "export", "cup", "-o", "out", "--task", "HD")
        shutil.copy("splits/cup/v1/test.jsonl", "test.jsonl")
        repeated = [json.loads(line) for line in Path("test.jsonl").read_text().splitlines()][:2]
        lines = "".join(json.dumps(record | {"desc_id": number}) + "\n" for number, record in enumerate(repeated))
        write("train.jsonl", Path("splits/cup/v1/train.jsonl").read_text() + lines)
        cdcl_bench.import_split("overlapping", train="train.jsonl", test="test.jsonl")
        run("splits", "export", "overlapping", "-o", "out")
        assert not leaks(text_of("out"), contest)
