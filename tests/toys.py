"""Tiny features, encoders and videos that the tests of the baselines build."""

import json
import string
from fractions import Fraction
from pathlib import Path

import av
import h5py
import numpy as np
import torch
import transformers

import cdcl_bench
from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.data.moments import MomentExamples, stored_queries
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.moments import MomentSearch
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.queries import Query
from cdcl_bench.datasets.synthetic import ACTIONS, PEOPLE, THINGS, synthetic_queries
from tests.benchmarks.shapes import built, random_stores

SMALL = {"width": 16, "heads": 2, "epochs": 2, "batch_size": 16, "learning_rate": 3e-3, "precision": "float32"}


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def small_split(videos=24):
    rows = tvr.lines(synthetic_queries(videos, per_video=3))
    Path("small.jsonl").write_bytes(rows)
    return cdcl_bench.make_split("small", "small.jsonl")


def write_hdf5(name, arrays):
    with h5py.File(name, "w") as file:
        for key, array in arrays.items():
            file[key] = np.asarray(array, np.float32)
    return name


def tvr_features(queries, widths=(8, 12, 8)):
    """Random files in the layout of TVR's archive, down to the subtitles' masks."""
    rng = np.random.default_rng(0)
    clips = {video: int(np.ceil(seconds / 1.5)) for video, seconds in queries.video_durations.items()}
    masks = {f"{video}-mask": np.ones(count) for video, count in clips.items()}
    return {
        "queries": write_hdf5("query.h5", {q.id: rng.normal(size=(rng.integers(2, 9), widths[0])) for q in queries}),
        "video": write_hdf5("video.h5", {video: rng.normal(size=(n, widths[1])) for video, n in clips.items()}),
        "subtitles": write_hdf5("sub.h5", {v: rng.normal(size=(n, widths[2])) for v, n in clips.items()} | masks),
    }


def flags(features):
    return [f"--{role}={path}" for role, path in features.items()]


def corpus_of(clip_counts, windows=None, per_video=1):
    """Queries on videos of these lengths, with random stores."""
    rows = [
        Query(
            f"{i}.{n}", "a b c " * (1 + i % 3), f"v{i:03}", 1.5 * count, ((windows or {}).get(i, (0.0, 0.8 * count)),)
        )
        for i, count in enumerate(clip_counts)
        for n in range(per_video)
    ]
    queries = cdcl_bench.Queries(rows, "tvr", "toy")
    return queries, random_stores(queries, queries.video_durations, {"queries": 8, "video": 8, "subtitles": 6})


def moment_model(name, stores, **values):
    """With every weight random, so that no path is switched off by a zero."""
    torch.manual_seed(0)
    size = {} if name == "similarity" else {"width": 16, "heads": 2}
    model = built(name, {role: store.width for role, store in stores.items()}, **size | values)
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    return model.eval()


def whole_batch(model, queries, stores):
    examples = MomentExamples(queries, stores["queries"], stores, model.settings)
    return examples.batch(np.arange(len(queries)), slice(None), np.random.default_rng(0), 0)


@torch.no_grad()
def searched(model, queries, stores, ids=None, **options):
    corpus, ids = Corpus.of_stores(stores, queries.video_durations, model.settings), ids or queries.ids
    true_videos = corpus.places(queries)[[queries.row_of[name] for name in ids]]
    search = MomentSearch(model, Index.build(model, corpus, torch.device("cpu")), **options)
    return search.run(ids, lambda rows: stored_queries(stores["queries"], ids[rows], model.settings), true_videos)


def tiny_clip(folder):
    letters = string.ascii_lowercase + string.digits + "."
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    transformers.CLIPTokenizer(vocab={word: i for i, word in enumerate(words)}, merges=[]).save_pretrained(folder)
    tower = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ends = {"bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1, "pad_token_id": len(words) - 1}
    config = transformers.CLIPConfig(
        text_config=tower | ends | {"vocab_size": len(words)},
        vision_config=tower | {"image_size": 32, "patch_size": 16},
        projection_dim=16,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    sizes = {
        "size": {"shortest_edge": 32},
        "crop_size": 32,
        "image_mean": [0.48, 0.46, 0.41],
        "image_std": [0.27, 0.26, 0.28],
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(sizes | {"image_processor_type": "CLIPImageProcessor"}))
    return str(folder)


def tiny_bert(folder):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", ".", *PEOPLE, *ACTIONS, *THINGS]
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), max_position_embeddings=40, **sizes)
    ).save_pretrained(folder)
    return str(folder)


def write_video(path, images, times=None, codec="libx264", rotation=0, **encoder):
    """At 10 frames a second, or at these times in tenths."""
    Path(path).parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options=encoder)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for image, time in zip(images, times or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image, np.uint8), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)
