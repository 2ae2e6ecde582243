import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.features.frames import Shape, evenly, read_frames
from cdcl_baselines.runs.checkpoints import load_checkpoint
from tests.conftest import refused, run, write
from tests.toys import options, write_video

COLOURS = {"red": (220, 20, 20), "green": (20, 220, 20), "blue": (20, 20, 220), "gray": (128, 128, 128)}
TINY = {"layers": 2, "heads": 2, "frames": 2, "batch_size": 8, "precision": "float32"}


def greys(count):
    return [np.full((48, 64, 3), 10 + 4 * i) for i in range(count)]


def shown(path, **sampling):
    frames, seconds = read_frames(path, Shape(32, 32), **sampling)
    return np.round((frames.mean((1, 2, 3)) - 9.5) / 4).astype(int).tolist(), round(seconds, 1)


@pytest.mark.parametrize(
    ("name", "codec", "encoder"),
    [
        ("a.mp4", "libx264", {"g": "8", "crf": "5"}),
        ("open.mp4", "libx264", {"x264-params": "open-gop=1:keyint=8:b-adapt=0:bframes=3", "crf": "5"}),
        ("a.mkv", "libx264", {"crf": "5"}),
        ("a.avi", "libx264", {"crf": "5"}),
        ("a.webm", "libvpx-vp9", {"lossless": "1"}),
    ],
)
def test_frames_are_those_on_screen(name, codec, encoder):
    path = write_video(name, greys(55), codec=codec, **encoder)
    assert shown(path) == ([0, 10, 20, 30, 40, 50], 5.5)
    assert shown(path, every=0.7, most=3)[0] == [0, 21, 49]


def test_a_variable_frame_rate_follows_the_time_stamps():
    assert shown(write_video("v.mkv", greys(6), [0, 1, 2, 25, 26, 41], crf="5"))[0][:5] == [0, 2, 2, 4, 4]


def write_frames(path, frames, prepare):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, options={"crf": "2"})
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, frames[0].format.name
        prepare(stream)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return Path(path)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, -1])
def test_a_phone_video_comes_out_as_it_is_displayed(turns, mirrored):
    seen = np.array([[0, 80], [160, 240]], np.uint8).repeat(32, 0).repeat(24, 1)
    stored = np.rot90(np.fliplr(seen) if mirrored else seen, -turns)
    frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(stored), "gray").reformat(format="yuv420p")]
    path = write_frames("phone.mp4", frames, lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored))
    (frame,), _ = read_frames(path, Shape(32, 32))
    np.testing.assert_allclose(frame[8::16, 8::16, 0], [[0, 80], [160, 240]], atol=25)


@pytest.mark.parametrize(
    ("transfer", "signals"), [(16, [0, 0.38, 0.58, 0.75]), (18, [0, 0.38, 0.75, 1])], ids=["PQ", "HLG"]
)
def test_hdr_is_tone_mapped(transfer, signals):
    """The signals are ITU-R BT.2408's for black, a grey card (26 cd/m2), white (203) and a highlight (1,000)."""

    def tag(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace, context.color_range = transfer, 9, 9, 1

    luma = np.round(64 + 876 * np.array(signals)).repeat(16)[None].repeat(64, 0)
    planes = np.stack([luma, np.full_like(luma, 512), np.full_like(luma, 512)]).astype("<u2")
    stored = av.VideoFrame(64, 64, "yuv444p10le")
    for plane, values in zip(stored.planes, planes, strict=True):
        plane.update(values.tobytes())
    (frame,), _ = read_frames(write_frames("hdr.mp4", [stored], tag), Shape(64, 64))
    black, grey, white, highlight = frame[32, 8::16].mean(axis=1)
    assert black < 3 and grey == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=3) and 230 < white < highlight - 8


def test_a_long_video_is_encoded_a_part_at_a_time(monkeypatch):
    monkeypatch.setattr("cdcl_baselines.features.frames.HELD", 4)
    path, sizes = write_video("a.mp4", greys(55), g="8", crf="5"), []
    means, _ = read_frames(
        path, Shape(32, 32), 0.3, encode=lambda part: sizes.append(len(part)) or part.mean((1, 2, 3))
    )
    assert sizes == [4, 4, 4, 4, 3] and np.round((means - 9.5) / 4).tolist() == list(range(0, 55, 3))


def test_frames_are_chosen_as_clip4clip_does():
    assert evenly(15, 12).tolist() == [0, 1, 2, 3, 5, 6, 7, 8, 10, 11, 12, 14]


@torch.no_grad()
def test_real_frames_and_features_equal_a_plain_decode_and_clips_own_pipeline(real, clip):
    with av.open(real / "data/clips/bigbuckbunny.mp4") as container:
        images = [frame.to_image() for i, frame in enumerate(container.decode(video=0)) if i % 25 == 0]
    frames, _ = read_frames(real / "data/clips/bigbuckbunny.mp4", Shape())
    plain = [np.asarray(image.resize((398, 224), Image.Resampling.BICUBIC))[:, 87:311] for image in images]
    assert np.abs(frames - np.array(plain, float)).mean() < 1.25
    processor = getattr(transformers, "CLIPImageProcessorPil", None) or transformers.CLIPImageProcessor
    pixels = processor.from_pretrained(clip)(images, return_tensors="pt")
    expected = transformers.CLIPModel.from_pretrained(clip).get_image_features(**pixels).pooler_output
    store = cdcl_baselines.extract_videos(real / "data/clips", "store", encoder=clip, precision="float32")
    assert torch.cosine_similarity(torch.tensor(store["bigbuckbunny"]), expected).min() > 0.998


@pytest.fixture
def coloured():
    rows = [(f"{name}{i}", name) for name in COLOURS for i in range(3)]
    for video, name in rows:
        write_video(f"videos/{video}.mp4", [np.full((48, 64, 3), COLOURS[name]) + 5 * int(video[-1])] * 15)
    for subset, own in (("train", [row for row in rows if row[0][-1] != "2"]), ("test", rows[2::3])):
        write(f"{subset}.csv", "video_id,caption\n" + "".join(f"{v},{name}\n{v},so {name}\n" for v, name in own))
    return cdcl_bench.import_split("colours", train="train.csv", test="test.csv")


def test_unreadable_videos_are_named(coloured, clip):
    write("videos/broken.mp4", "not a video")
    command = ["extract", "videos", "videos", "--encoder", clip, "-o", "frames"]
    assert "1 videos cannot be read: broken.mp4" in refused(*command)
    assert "12 arrays" in run(*command, "--skip-unreadable")
    found = cdcl_baselines.search("red", video="frames", count=30)
    assert found["video_id"].nunique() == 12 and found["end"].max() == 1.5


def test_times_that_a_spreadsheet_made_minutes_are_named(clip):
    write_video("videos/v.mp4", [np.zeros((48, 64, 3))] * 40)
    write("labels.csv", "video_id,start,end,duration,query\nv,00:01:00,00:02:00,00:04:00,red\n")
    cdcl_baselines.extract_videos("videos", "frames", encoder=clip)
    cdcl_baselines.extract_queries("labels.csv", "queries", encoder=clip)
    for command in (
        ["predict", "similarity", "--video=frames", "--queries=queries", "-o", "p.json"],
        ["probe", "make", "--video=frames", "-o", "probe"],
        ["probe", "make", "--video=videos", "-o", "probe"],
    ):
        assert "about 60 times as long. A spreadsheet" in refused(*command, "--annotations=labels.csv")


def test_only_videos_with_new_content_are_encoded_again(coloured, clip):
    first = cdcl_baselines.extract_videos("videos", "frames", encoder=clip)
    shutil.copytree("videos", "copy", copy_function=shutil.copyfile)
    assert cdcl_baselines.extract_videos("copy", "frames", encoder=clip).length == first.length
    shutil.copyfile("copy/blue0.mp4", "copy/red0.mp4")
    changed = cdcl_baselines.extract_videos("copy", "frames", encoder=clip)
    assert changed.length == first.length + len(first["red0"]) and np.array_equal(changed["red0"], first["blue0"])


def test_pruning_leaves_the_store_that_the_folder_alone_gives(coloured, clip):
    last = list(cdcl_baselines.extract_videos("videos", "frames", encoder=clip).entries.items())
    for video, _ in sorted(last, key=lambda item: item[1].first)[1::5]:  # the file's last rows are among them
        Path(f"videos/{video}.mp4").unlink()
    assert len(cdcl_baselines.extract_videos("videos", "frames", encoder=clip)) == 12
    assert "9 arrays" in run("extract", "videos", "videos", "--encoder", clip, "--prune", "-o", "frames")
    write_video("videos/new.mp4", [np.zeros((48, 64, 3))] * 15)
    grown, fresh = (cdcl_baselines.extract_videos("videos", each, encoder=clip) for each in ("frames", "fresh"))
    assert list(grown) == list(fresh) and all(np.array_equal(grown[video], fresh[video]) for video in fresh)


@pytest.mark.parametrize("model", ["clip4clip", "cvse"])
def test_fine_tuning_clip_from_video_files(coloured, clip, model):
    settings = TINY | {"epochs": 15, "clip_rate": 3e-3, "learning_rate": 1e-3}
    if model == "cvse":
        settings["dictionary_size"] = 3
    run("train", model, "--split=colours", "--clip", clip, "--video=videos", "-o", "run", *options(settings))
    run("predict", "run", "-o", "p.npz")
    assert cdcl_bench.score("p.npz").metrics["T2V"]["R@1"] >= 75
    assert cdcl_baselines.search("blue", "run")["video_id"][0].startswith("blue")
    (weights, record), before = load_checkpoint("run"), transformers.CLIPModel.from_pretrained(clip).state_dict()
    kept = {name for name, value in before.items() if torch.equal(value, weights[f"towers.clip.{name}"])}
    assert "vision_model.embeddings.patch_embedding.weight" in kept and "visual_projection.weight" not in kept
    assert record.facts["temporal_from_clip"]


def test_cached_features_with_each_dictionary(coloured, clip):
    Path("images/VG_100K").mkdir(parents=True)
    Image.fromarray(np.repeat(np.array([list(COLOURS.values())], np.uint8), 20, 1).repeat(20, 0)).save(
        "images/VG_100K/1.jpg"
    )
    boxes = [
        {"x": 20 * i, "y": 0, "w": 18, "h": 18, "names": [name]} for i, name in enumerate(COLOURS) for _ in range(i + 1)
    ]
    objects = write("objects.json", [{"image_id": 1, "objects": boxes}])
    run("extract", "dictionary", objects, "images", "--encoder", clip, "--classes", 3, "-o", "genome")
    run("extract", "videos", "videos", "--encoder", clip, "--max-frames", 2, "-o", "frames")
    run("extract", "sentences", "--split", "colours", "--encoder", clip, "-o", "texts")
    for name, origin in {"genome": "Visual Genome", "frames": "training frames", "random": "random"}.items():
        run(
            "train",
            "cvse",
            "--split=colours",
            "--queries=texts",
            "--video=frames",
            "-o",
            f"runs/{name}",
            *options(TINY | {"dictionary": name, "dictionary_size": 3}),
        )
        assert origin in json.loads(Path(f"runs/{name}/run.json").read_text())["facts"]["dictionary"]["origin"]
    assert load_checkpoint("runs/genome")[0]["intervention.prior"].tolist() == pytest.approx([3 / 9, 4 / 9, 2 / 9])
    assert "pooled-similarity" in run("search", "red", "--video", "frames")  # sampled frames cannot place a moment
