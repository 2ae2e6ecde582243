"""The examples of the manual, run on small files of the real layouts.

Bash expands each `sh` block into its commands. They then run as written, but with tiny models in place of large ones
and a small corpus in place of TVR.
"""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.conftest import ROOT, run, write
from tests.toys import options, tvr_features, write_video

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MOMENT, TEXT_VIDEO = {"width": 16, "heads": 2, "epochs": 1}, {"layers": 1, "heads": 2, "epochs": 1, "frames": 2}
ARCHIVE = {
    "video": "video_feature/tvr_resnet152_rgb_max_i3d_rgb600_avg_cat_cl-1.5.h5",
    "subtitles": "bert_feature/sub_query/tvr_sub_pretrained_w_sub_query_max_cl-1.5.h5",
    "queries": "bert_feature/sub_query/tvr_query_pretrained_w_sub_query.h5",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_moment_files():
    queries = synthetic_queries(24, per_video=3)
    split = cdcl_bench.make_split("small", write("small.jsonl", tvr.lines(queries)))
    queries.table().drop(columns="query_id").to_csv("labels.csv", index=False)
    for name, blind in (("predictions.json", "prior"), ("baseline.json", "whole-video")):
        run("predict", blind, "--split=small", "-o", name)
    for role, path in tvr_features(queries, (768, 3072, 768)).items():
        shutil.copy(path, write(f"tvr_feature_release/{ARCHIVE[role]}", ""))
        shutil.move(path, f"{role}.h5")
    shutil.copy("small.jsonl", "labels.jsonl")
    shutil.copy(split.folder / "test.jsonl", "test.jsonl")
    for part in split.manifest.subsets:
        videos = {
            q.video: {"video_duration": q.duration, "timestamps": q.windows, "sentences": [q.text]}
            for q in split.queries(part)
        }
        write(f"charades_{part}.json", videos)


def write_text_video_files():
    names = [f"v{i}" for i in range(16)]
    for i, name in enumerate(names):
        write_video(f"videos/{name}.mp4", [np.full((32, 32, 3), 15 * i)] * 2)
    write("captions.csv", "video_id,caption\n" + "".join(f"{name},clip {name}\n" for name in names))
    write(
        "MSRVTT_data.json",
        {"sentences": [{"video_id": name, "caption": text} for name in names for text in ("a", name)]},
    )
    write("MSRVTT_train.9k.csv", "\n".join(["video_id", *names[:12]]))
    write(
        "MSRVTT_JSFUSION_test.csv",
        "key,vid_key,video_id,sentence\n" + "".join(f"ret{n},m,{n},a {n}\n" for n in names[12:]),
    )
    write("captions_msvd.json", {name: ["a", name] for name in names})
    lsmdc = {"train": "annos_training", "val": "annos_val", "test": "challenge_1000_publictect"}
    for part, own in zip(lsmdc, (names[:10], names[10:13], names[13:]), strict=True):
        write(f"{part}_list.txt", "\n".join(own))
        write(f"LSMDC16_{lsmdc[part]}.csv", "".join(name + "\t00.00.01.000" * 4 + f"\ta {name}\n" for name in own))
    for folder in ("msrvtt", "msvd", "lsmdc", "images"):
        shutil.copytree("videos", folder)
    Image.new("RGB", (40, 40)).save("images/1.jpg")
    write("objects.json", [{"image_id": 1, "objects": [{"x": 0, "y": 0, "w": 20, "h": 20, "names": ["wall"]}]}])


def shrunk(arguments, clip):
    arguments = [{"tvr-ood": "small", "openai/clip-vit-base-patch32": clip}.get(each, each) for each in arguments]
    if arguments == ["make-split"]:
        return ["make-split", "small", "--annotations", "small.jsonl"]
    if arguments[0] == "train":
        return arguments + options(TEXT_VIDEO if arguments[1] in ("clip4clip", "cvse") else MOMENT)
    return arguments + ["--encoder", clip] * (arguments[0] == "extract")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name)
def test_examples(page, clip):
    write_moment_files()
    if page.stem in ("features", "text-video"):
        write_text_video_files()
    script = "cdcl-bench() { printf '%s\\t' \"$@\"; echo; }\n" + "".join(blocks(page, "sh"))
    for line in subprocess.check_output(["bash", "-eu", "-c", script], text=True).splitlines():
        arguments = shrunk(line.rstrip("\t").split("\t"), clip)
        printed = run(*arguments)
        assert Path(arguments[arguments.index("-o") + 1]).exists() if "-o" in arguments else printed, arguments
    for block in blocks(page, "python"):
        exec(block, {})


def test_the_shown_prediction_layouts_are_read():
    examples = [
        cdcl_bench.read_predictions(write("p.json", block)).table()
        for block in blocks(ROOT / "docs/formats.md", "json")
    ]
    assert [table.iloc[0, :5].tolist() for table in examples] == [
        [task, "7", "castle_01", 1.5, 9] for task in ("VCMR", "VMR")
    ]


def test_links_lead_to_files():
    for page in PAGES:
        assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())), (
            page
        )
