"""Whole-process scoring beside the official evaluators, on made-up submissions for real labels.

python -m tests.benchmarks.scoring DATA --tvr TVRetrieval [--moment-detr moment_detr] [--layouts]

DATA is the folder that the tests read: it has data/ and tools/make_tvr_submission.py.
"""

import argparse
import contextlib
import gzip
import io
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import cdcl_bench
from cdcl_bench.presentation.official import official_qvhighlights
from tests.benchmarks.timing import COMMAND, process, report, seconds
from tests.peers import imported

TASKS = ("VCMR", "SVMR", "VR")


def beside(files, labels, checkout, rounds, found=False):
    """In turn with the peer, which reads the first file. Ours is timed with its intervals, and checked without.

    With `found`, ours is given no labels and finds the split itself.
    """
    peer = [sys.executable, checkout / "standalone_eval/eval.py", "--submission_path", next(iter(files.values()))]
    peer += ["--gt_path", labels, "--save_path", "official.json", "--not_verbose"]
    commands = [[*COMMAND, "score", path, *([] if found else ["--annotations", labels])] for path in files.values()]
    os.sync()
    theirs, *ours = np.median([[process(command, 1) for command in [peer, *commands]] for _ in range(rounds)], axis=0)
    for (name, path), command, own in zip(files.items(), commands, ours, strict=True):
        printed = subprocess.run([*command, "--format", "tvr"], capture_output=True, check=True).stdout
        assert json.loads(printed) == json.loads(Path("official.json").read_text()), name
        report(f"{name}, {Path(path).stat().st_size / 1e6:.0f} MB", own[0], theirs[0])
        report("    peak memory", own[1], theirs[1], "MiB")


def layouts(record):
    """The same submission as other programs would write it."""
    rng = random.Random(0)

    def changed(change, tasks=TASKS):
        lists = {
            task: [entry | {"predictions": change(entry["predictions"])} for entry in record[task]] for task in tasks
        }
        return json.dumps({"video2idx": record["video2idx"]} | lists)

    yield "indented", json.dumps(record, indent=2)
    yield (
        "other key orders",
        json.dumps(
            {
                key: [dict(reversed(e.items())) for e in record[key]] if key in TASKS else record[key]
                for key in reversed(record)
            }
        ),
    )
    yield "long decimals", changed(lambda rows: [[v, a + rng.random(), b + 1 + rng.random(), s] for v, a, b, s in rows])
    yield "1,000 predictions a query", changed(lambda rows: rows * 10, ["VCMR"])
    yield "ragged lists", changed(lambda rows: rows[: rng.randint(1, 100)])
    yield "rows of mixed width", changed(lambda rows: [row + [0.5] * (i % 2) for i, row in enumerate(rows)])
    yield "text in the rows", changed(lambda rows: [[*row, "clip"] for row in rows])
    yield "NaN scores", changed(lambda rows: [[*row[:3], float("nan")] for row in rows])
    yield "one prediction a query", changed(lambda rows: rows[:1])


def tenfold(record, labels):
    lines = list(map(json.loads, labels.read_text().splitlines()))
    Path("ten.jsonl").write_text(
        "".join(json.dumps(q | {"desc_id": q["desc_id"] * 10 + i}) + "\n" for i in range(10) for q in lines)
    )
    lists = {task: [e | {"desc_id": e["desc_id"] * 10 + i} for i in range(10) for e in record[task]] for task in TASKS}
    Path("ten.json").write_text(json.dumps(record | lists))
    cdcl_bench.read_predictions("ten.json").table().to_csv("ten.csv", index=False)
    for path in map(Path, ("ten.json", "ten.csv")):
        os.sync()
        time, memory = process([*COMMAND, "score", path, "--annotations", "ten.jsonl"], 1)
        report(f"{path}, {path.stat().st_size / 1e6:.0f} MB ({memory:.0f} MiB)", time)
        path.unlink()


def on_full_split(labels, tool, checkout):
    """A `test` submission for a split of the size of tvr-ood, which also gets gaps and blind baselines."""
    lines = list(map(json.loads, labels.read_text().splitlines()))
    copies = (
        q | {"desc_id": q["desc_id"] * 10 + i, "vid_name": f"{q['vid_name']}_{i}"} for i in range(9) for q in lines
    )
    Path("nine.jsonl").write_text("".join(json.dumps(q) + "\n" for q in copies))
    test = cdcl_bench.make_split("nine", "nine.jsonl").folder / "test.jsonl"
    subprocess.run([sys.executable, tool, test, "test.json", "0"], check=True)
    beside({"test of a split of 19,611 videos": "test.json"}, test, checkout, 3, found=True)


def qvhighlights(checkout, folder):
    paths = folder / "published/cg-detr.jsonl", folder / "highlight_val_release.jsonl"
    predictions, truth = (list(map(json.loads, path.read_text().splitlines())) for path in paths)
    peer = imported(checkout, "standalone_eval.eval")
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = seconds(lambda: peer.eval_submission(predictions, truth, verbose=False))
    given, labels = cdcl_bench.read_predictions(paths[0]), cdcl_bench.read_annotations(paths[1])
    for name, (a, b) in {"loaded": (given, labels), "with reading, the peer without": paths}.items():
        report(
            f"QVHighlights with highlights, in process, {name}",
            seconds(lambda a=a, b=b: official_qvhighlights(cdcl_bench.score(a, annotations=b)), 7),
            theirs,
        )


def main(data, checkout, with_layouts):
    labels, tool = data / "data/tvr/tvr_val_release.jsonl", data / "tools/make_tvr_submission.py"
    subprocess.run([sys.executable, tool, labels, "p.json", "0"], check=True)
    cdcl_bench.convert("p.json", "p.parquet")
    Path("p.json.gz").write_bytes(gzip.compress(Path("p.json").read_bytes(), 6))
    cdcl_bench.read_predictions("p.parquet").table().to_csv("p.csv", index=False)
    beside({name[2:]: name for name in ("p.json", "p.parquet", "p.json.gz", "p.csv")}, labels, checkout, 5)
    if with_layouts:
        record = json.loads(Path("p.json").read_text())
        tenfold(record, labels)
        on_full_split(labels, tool, checkout)
        for name, text in layouts(record):
            Path("other.json").write_text(text)
            beside({name: "other.json"}, labels, checkout, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("data", "--tvr", "--moment-detr"):
        parser.add_argument(option, type=lambda path: Path(path).resolve())
    parser.add_argument("--layouts", action="store_true", help="also other layouts, and ten times the size")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if given.moment_detr:
            qvhighlights(given.moment_detr, given.data / "data/qvhighlights")
        if given.tvr:
            main(given.data, given.tvr, given.layouts)
