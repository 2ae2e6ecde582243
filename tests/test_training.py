import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.demo import write_synthetic_features
from cdcl_baselines.models.settings import TrainSettings
from cdcl_baselines.runs.checkpoints import load_checkpoint
from cdcl_baselines.training import loop, stepping
from cdcl_bench.datasets import tvr
from tests import one_rank
from tests.conftest import invoked, refused, run, write, write_lines
from tests.toys import SMALL, flags, options, small_split, tvr_features, write_hdf5

TEXT_VIDEO = {
    "layers": 1,
    "heads": 2,
    "epochs": 2,
    "batch_size": 16,
    "learning_rate": 3e-3,
    "precision": "float32",
    "paragraphs": False,
}


def trained(folder, features, model="xml-cdcl", settings=SMALL, **more):
    curves = cdcl_baselines.train(model, folder, split="small", settings=settings, device="cpu", **features, **more)
    cdcl_baselines.predict(folder, f"{folder}.json", device="cpu")
    return curves, Path(f"{folder}.json").read_bytes()


@pytest.mark.parametrize(
    ("model", "settings"),
    [("xml", SMALL | {"width": 32, "span_weight": 0.1, "epochs": 4}), ("cvse", TEXT_VIDEO | {"scale": 10})],
)
def test_training_learns_and_keeps_the_best_epoch_on_val(split, model, settings):
    features = write_synthetic_features(split.queries(), Path("features"))
    if model == "cvse":  # it starts from the features' own alignment, so give it one to learn
        clips = cdcl_baselines.open_features(features["video"])
        features["video"] = write_hdf5("reversed.h5", {video: clips[video][:, ::-1] for video in clips.entries})
    curves = cdcl_baselines.train(model, "run", split=split, settings=settings, device="cpu", **features)
    scores, losses = curves.filter(like="val ").sum(axis=1), curves.filter(like="loss ").sum(axis=1)
    assert scores.max() > scores[0] + 5 and losses.iloc[-1] < losses[1]
    metrics = cdcl_bench.score(cdcl_baselines.predict("run", subset="val", device="cpu")).metrics
    assert sum(metrics[name.split()[1]][name.split()[2]] for name in curves.filter(like="val ")) == pytest.approx(
        scores.max()
    )
    assert pd.read_csv("run/curves.csv").shape == curves.shape


def test_seed_workers_and_interruptions_change_nothing(features, monkeypatch):
    """Workers start no process, so they need neither shared memory nor a main guard in the user's script."""
    monkeypatch.delattr("multiprocessing.process.BaseProcess.start")
    curves, expected = trained("a", features)
    assert trained("b", features, workers=2)[1] == expected != trained("c", features, seed=1)[1]
    original, steps = stepping.Stepper.step, iter(range(100))
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(loop, "STEPS_BETWEEN_CLOCKS", 1)
        patch.setattr(stepping.Stepper, "step", lambda *given: sys.exit() if next(steps) == 6 else original(*given))
        with pytest.raises(SystemExit):
            trained("d", features)
    assert load_checkpoint("d/resume.safetensors")[1].progress.step == 6
    resumed, predictions = trained("d", features)
    assert predictions == expected and resumed.filter(like="val").equals(curves.filter(like="val"))
    assert "differs in seed" in refused(
        "train", "xml-cdcl", "--split=small", "-o", "a", "--seed=5", *flags(features), *options(SMALL)
    )


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("reloclnet-cdcl", SMALL | {"rotation": 0.5, "hard_negatives_from": 1, "hard_negatives": 3}),
        ("cvse", TEXT_VIDEO),
    ],
)
def test_two_ranks_equal_one(model, settings):
    """Without val the last step is kept, and a large epsilon keeps Adam from amplifying rounding noise."""
    source = small_split().folder
    features = tvr_features(cdcl_bench.read_annotations("small.jsonl"))
    if model == "cvse":
        del features["subtitles"]
    write("train.jsonl", "\n".join((source / "train.jsonl").read_text().splitlines()[:38]))
    cdcl_bench.import_split("even", train="train.jsonl", test=source / "test.jsonl")
    command = [
        "train",
        model,
        "--split=even",
        "--device=cpu",
        *flags(features),
        *options(settings | {"dropout": 0, "epsilon": 1e-3}),
    ]
    run(*command, "-o", "one")
    run("predict", "one", "--device=cpu", "-o", "one.parquet")
    launch = "torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
    launch += " --local-addr=127.0.0.1"
    for arguments in ([*command, "-o", "two"], ["predict", "one", "--device=cpu", "-o", "two.parquet"]):
        program = ["--", one_rank.__file__] if model != "cvse" else ["-m", "--", "cdcl_bench"]
        subprocess.run([sys.executable, "-m", *launch.split(), *program, *arguments], check=True)
    (one, record), (two, other) = load_checkpoint("one"), load_checkpoint("two")
    assert (record.progress.best_step, other.facts["ranks"]) == (6, 2)
    torch.testing.assert_close(one, two, atol=2e-5, rtol=0)
    assert other.progress.curves[-1] == pytest.approx(record.progress.curves[-1], abs=1e-5)
    a, b = (cdcl_bench.read_predictions(f"{name}.parquet").table() for name in ("one", "two"))
    assert a["query_id"].tolist() == b["query_id"].tolist() and np.allclose(a["score"], b["score"], atol=1e-4)


def test_labels_of_test_queries_change_no_score(small, features):
    trained("run", features)
    test = small.queries("test")
    rows = [json.loads(line) for line in tvr.lines(test).splitlines()]
    shuffled = [
        row | {key: other[key] for key in ("vid_name", "ts", "duration")}
        for row, other in zip(rows, rows[::-1], strict=True)
    ]
    tables = [
        cdcl_baselines.predict("run", annotations=given).table() for given in (test, write_lines("s.jsonl", shuffled))
    ]
    pd.testing.assert_frame_equal(*(table[table["task"] != "VMR"].reset_index(drop=True) for table in tables))
    bare = write_lines("bare.jsonl", [{"desc_id": row["desc_id"], "desc": row["desc"]} for row in rows])
    found = cdcl_baselines.predict("run", annotations=bare, gallery=write("gallery.txt", "\n".join(test.videos)))
    assert (
        list(found.tasks) == ["VCMR", "VR"]
        and found.tasks["VR"].score.tolist() == tables[0].query("task == 'VR'")["score"].tolist()
    )
    assert "VMR is left out" in invoked("predict", "run", "--annotations", bare, "-o", "bare.json").stderr
    assert "no labels" in refused("score", "bare.json", "--annotations", bare)


def test_the_record_and_a_checkpoint_alone(features):
    trained("a", features, presets=["paper", "no-tcl"])
    record = json.loads(Path("a/run.json").read_text())
    assert [record["settings"][key] for key in ("ends", "max_offset", "tcl_weight")] == ["xml", 15, 0]
    assert 50 < record["facts"]["reachable_recall"]["train"]["R1@0.7"] < 90
    run("predict", shutil.move("a/model.safetensors", "moved.safetensors"), "--device=cpu", "-o", "moved.json")
    assert Path("moved.json").read_bytes() == Path("a.json").read_bytes()
    narrow = write_hdf5("narrow.h5", {"v": np.zeros((3, 5))})
    assert "width 5, but the model takes width 12" in refused(
        "predict", "moved.safetensors", "--video", narrow, "-o", "p.json"
    )
    torch.save({}, "old.pt")
    assert "Pickles are never read" in refused("predict", "old.pt", "-o", "p.json")


def test_faults_are_named_before_training(small, features):
    clips = {video: np.ones((int(seconds / 1.5) + 1, 4)) for video, seconds in small.queries().video_durations.items()}
    last = small.videos("val")[0]
    broken = {
        "web page": write("page.h5", "<html>404</html>"),
        f"1 of the videos: {last}": write_hdf5("missing.h5", {key: rows for key, rows in clips.items() if key != last}),
        f"{last}: has NaN": write_hdf5("nan.h5", clips | {last: clips[last] * np.nan}),
        "about every 3 s": write_hdf5("slow.h5", {key: rows[::2] for key, rows in clips.items()}),
    }
    command = ["train", "xml", "--split=small", f"--queries={features['queries']}", "-o", "run"]
    for cause, path in broken.items():
        assert cause in refused(*command, "--video", path)
    for cause, setting in {"no setting 'select_on'": "select_on=test", "at `epochs`": "epochs=0"}.items():
        assert cause in refused(*command, "--video", features["video"], "--set", setting)
    assert not Path("run/run.json").exists()


def test_a_backbone_on_shared_features_starts_as_similarity(small):
    features = write_synthetic_features(small.queries(), Path("features"))
    curves = cdcl_baselines.train(
        "xml",
        "run",
        split=small,
        settings=SMALL | {"cosine": True, "length_prior": 0, "span_choice": "likeliest"},
        device="cpu",
        **features,
    )
    untrained = cdcl_bench.score(cdcl_baselines.predict("similarity", split=small, subset="val", **features)).metrics
    assert curves["val VMR R1@0.5"][0] == untrained["VMR"]["R1@0.5"] > 0


def test_the_schedule():
    rates = [stepping.rate_at(step, 100, TrainSettings(learning_rate=1)) for step in (0, 9, 55, 99)]
    assert rates == pytest.approx([0.1, 1, 0.5, 1 / 90])
    assert stepping.rate_at(40, 100, TrainSettings(learning_rate=1, decay="cosine")) == pytest.approx(0.75)
