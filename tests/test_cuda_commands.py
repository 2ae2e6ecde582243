"""Every model and every kind of extraction on a GPU, against the CPU in float32. All data is synthetic.

`make test-cuda` runs this file on a real GPU, and `make test-simulated-cuda` on a simulated one. The simulator keeps
real values, applies PyTorch's CUDA autocast rules and refuses mixed devices. It shows nothing of speed, real kernels,
NCCL or pinned memory.
"""

import functools
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import cdcl_baselines
import cdcl_bench
from cdcl_baselines import open_features
from cdcl_baselines.models import registry
from tests.conftest import ROOT, run, write, write_lines
from tests.test_encoders import sentence_model, siglip  # noqa: F401
from tests.test_features import inputs_of
from tests.toys import SMALL, options, small_split, tvr_features, write_video

TOLERANCE = {"bfloat16": 0.05, "float16": 0.01}  # relative; they keep 8 and 11 bits

# Dropout is left out of the comparison, as the two devices draw their masks in different ways.
TRAINING = {"epochs": 3, "batch_size": 16, "learning_rate": 1e-3}
# A negative that is drawn by its rank changes when rounding reorders near ties. The hardest one's score does not.
MOMENT = TRAINING | {"width": 16, "heads": 2, "dropout": 0, "hard_negatives_from": 0, "hard_negatives": 1}
TEXT_VIDEO = TRAINING | {"layers": 1, "heads": 2, "frames": 4}
MODELS = {
    "xml": MOMENT | {"cosine": False},
    "xml-cdcl-cosine": MOMENT,
    "reloclnet-cosine-rotation": MOMENT | {"length_prior": 0, "span_choice": "likeliest"},
    "reloclnet-cdcl": MOMENT | {"cosine": False},
    "position-free": TRAINING | {"width": 16, "dropout": 0, "input_dropout": 0},
    "clip4clip": TEXT_VIDEO,
    "cvse": TEXT_VIDEO | {"dropout": 0, "dictionary_size": 4, "paragraphs": False},
}


class RealGpu:
    def __init__(self, precision):
        self.precision, self.tolerance = precision, TOLERANCE[precision]

    def run(self, *arguments):
        """The standard output of a command that succeeds, and does use the GPU."""
        allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CDCL_BENCH_CACHE", str(Path.cwd() / "cache-of-cuda"))
            patch.setattr(torch.cuda, "is_bf16_supported", lambda *given, **options: self.precision == "bfloat16")
            # From its usual start, float16's loss scale overflows and skips the few steps that a test takes.
            patch.setattr(torch, "GradScaler", functools.partial(torch.GradScaler, init_scale=64))
            output = run(*arguments)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations + 20
        return output


class SimulatedGpu:
    def __init__(self, process, precision):
        self.process, self.precision, self.tolerance = process, precision, TOLERANCE[precision]

    def run(self, *arguments):
        """The standard output of a command that succeeds, and does use the GPU."""
        print(json.dumps([str(Path.cwd()), list(map(str, arguments))]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, "the simulator has stopped"
        answer = json.loads(line)
        assert not answer["failure"], answer["failure"]
        self.operations = answer["operations"]
        assert self.operations > 20
        return answer["output"]


def simulated(precision):
    marks = [pytest.mark.simulated_cuda, pytest.mark.xdist_group(precision)]
    return pytest.param(("simulated", precision), id=precision, marks=marks)


REAL = [pytest.param(("real", name), id=f"real-{name}", marks=pytest.mark.cuda) for name in TOLERANCE]


@pytest.fixture(scope="module", params=[*REAL, *map(simulated, TOLERANCE)])
def gpu(request):
    kind, precision = request.param
    if kind == "real":
        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")
        yield RealGpu(precision)
        return
    simulator = request.getfixturevalue("real") / "tools/simulated_cuda/run.py"
    if not simulator.exists():
        pytest.skip(f"there is no {simulator}")
    if torch.cuda.is_available():
        pytest.skip("the simulator needs a machine without a GPU")
    command = [sys.executable, ROOT / "tests/on_simulated_cuda.py", simulator, precision]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield SimulatedGpu(process, precision)


@pytest.fixture
def features(bert):
    """Two streams of clips, and queries, all from one encoder."""
    queries = small_split().queries()
    rng = np.random.default_rng(0)
    for stream, flag in (("seen", "video"), ("said", "subtitles")):
        for video, seconds in queries.video_durations.items():
            texts = rng.choice(queries.texts, int(np.ceil(seconds / 2)))
            write_lines(f"{stream}/{video}.jsonl", [{"moment": i, "description": t} for i, t in enumerate(texts)])
        run("extract", "captions", stream, "--encoder", bert, "--device=cpu", "--precision=float32", "-o", flag)
    run(
        "extract", "queries", "--split=small", "--encoder", bert, "--device=cpu", "--precision=float32", "-o", "queries"
    )
    return ["--queries=queries", "--video=video", "--subtitles=subtitles"]


def assert_extracts_alike(gpu, *command):
    gpu.run("extract", *command, "-o", "on-gpu")
    run("extract", *command, "--device=cpu", "--precision=float32", "-o", "on-cpu")
    ours, expected = open_features("on-gpu"), open_features("on-cpu")
    assert ours.origin.precision == gpu.precision and ours.entries == expected.entries
    assert 0 < np.linalg.norm(ours.rows - expected.rows) < gpu.tolerance * np.linalg.norm(expected.rows)


def losses_on_both(gpu, command, name):
    """Each epoch's loss terms."""
    gpu.run("train", *command, "-o", name)
    run("train", *command, "--device=cpu", "--set=precision=float32", "-o", f"{name}-on-cpu")
    return [pd.read_csv(f"{each}/curves.csv").filter(like="loss").dropna() for each in (name, f"{name}-on-cpu")]


def assert_trains_alike(gpu, *command):
    """Every term is alike at the first step. Adam then magnifies rounding, so later only their sum is compared."""
    ours, expected = losses_on_both(gpu, [*command, "--set=max_steps=1"], "first-step")
    assert expected.size and not ours.equals(expected)  # equal losses would mean float32
    np.testing.assert_allclose(ours, expected, rtol=gpu.tolerance, atol=1e-5)
    ours, expected = (losses.sum(axis=1).to_numpy() for losses in losses_on_both(gpu, command, "run"))
    np.testing.assert_allclose(ours, expected, rtol=2 * gpu.tolerance)
    assert ours[0] - ours[-1] == pytest.approx(expected[0] - expected[-1], rel=0.3)


def assert_predicts_alike(gpu, *command):
    """Prediction is in float32 on both. Only candidates with nearly equal scores may change places."""
    gpu.run("predict", *command, "--depth=4", "-o", "gpu.parquet")
    run("predict", *command, "--depth=4", "--device=cpu", "-o", "cpu.parquet")
    ours, expected = (cdcl_bench.read_predictions(f"{name}.parquet").table() for name in ("gpu", "cpu"))
    np.testing.assert_allclose(ours["score"], expected["score"], rtol=1e-3, atol=1e-3)
    same = ours.drop(columns="score").fillna(0) == expected.drop(columns="score").fillna(0)
    assert same.all(axis=1).mean() > 0.95


def assert_searches_alike(gpu, *command):
    command = ["search", "the chef opens the box", "--count=3", *command]
    found = [gpu.run(*command), gpu.run(*command), run(*command, "--device=cpu")]  # the second uses the cached index
    numbers = [[float(number) for number in re.findall(r"-?\d+\.?\d*", text)] for text in found]
    assert len(numbers[2]) >= 9
    np.testing.assert_allclose(numbers[:2], [numbers[2]] * 2, atol=3e-3)


@pytest.mark.parametrize("kind", ["queries", "sentences", "subtitles", "captions", "videos", "dictionary"])
def test_extract(gpu, kind, clip):
    assert_extracts_alike(gpu, kind, *inputs_of(kind, "chef"), "--encoder", clip)


@pytest.mark.parametrize("kind", ["queries", "videos"])
@pytest.mark.usefixtures("siglip")
def test_extract_with_siglip(gpu, kind):
    assert_extracts_alike(gpu, kind, *inputs_of(kind, "chef"), "--encoder=model")


def test_extract_with_bert(gpu, bert):
    assert_extracts_alike(gpu, "queries", *inputs_of("queries", "chef"), "--encoder", bert, "--layer=-2")


def test_extract_with_sentence_transformers(gpu, bert):
    sentence_model(bert, dense=True)
    assert_extracts_alike(gpu, "queries", *inputs_of("queries", "chef"), "--encoder=model")


@pytest.mark.parametrize("model", MODELS)
def test_train_predict_and_search(gpu, model, features):
    inputs = features[:2] if model in ("clip4clip", "cvse") else features
    assert_trains_alike(gpu, model, "--split=small", *inputs, *options(MODELS[model]))
    assert_predicts_alike(gpu, "run")
    assert_searches_alike(gpu, "--model=run")


@pytest.mark.parametrize("model", ["xml-cdcl-cosine", "cvse"])
def test_training_with_dropout(gpu, model, features):
    gpu.run("train", model, "--split=small", *features[:2], *options(MODELS[model] | {"dropout": 0.2}))
    losses = pd.read_csv(next(Path("runs").glob("*/curves.csv"))).filter(like="loss").dropna()
    assert losses.size and np.isfinite(losses).all(axis=None)


@pytest.mark.parametrize("model", ["similarity", "pooled-similarity"])
def test_untrained_models(gpu, model, features):
    assert_predicts_alike(gpu, model, "--split=small", *features[:2])
    assert_searches_alike(gpu, f"--model={model}", "--video=video")


@pytest.mark.parametrize("gpu", [simulated("bfloat16")], indirect=True)
def test_searching_tvr_val_launches_under_2000_operations(gpu, tvr_val):
    """For 1,024 queries, counting the loading of the model and the encoding of the gallery."""
    split = cdcl_bench.import_split("val", train=tvr_val)
    features = tvr_features(split.queries(), (8, 12, 6))
    cdcl_baselines.train("xml", "run", split=split, max_steps=1, device="cpu", **features, **SMALL)
    asked = write("asked.jsonl", "\n".join(tvr_val.read_text().splitlines()[:1024]))
    gallery = write("gallery.txt", "\n".join(split.videos()))
    gpu.run("predict", "run", "--annotations", asked, "--gallery", gallery, "-o", "p.parquet")
    assert 100 < gpu.operations < 2000


def test_every_model_is_run_here():
    tried = {registry.Architecture.named(name).backbone for name in MODELS}
    assert tried == {name for name in registry.BUNDLED if registry.MODELS[name].trainable}


@pytest.mark.parametrize("model", ["clip4clip", "cvse"])
def test_fine_tuning_clip(gpu, model, clip):
    rng = np.random.default_rng(0)
    for i in range(12):
        write_video(f"videos/v{i}.mp4", [np.full((32, 32, 3), rng.integers(256, size=3))] * 15)
    for subset, videos in (("train", range(8)), ("test", range(8, 12))):
        write(f"{subset}.csv", "video_id,caption\n" + "".join(f"v{i},box {i}\n" for i in videos))
    cdcl_bench.import_split("boxes", train="train.csv", test="test.csv")
    settings = MODELS[model] | {"batch_size": 8}
    assert_trains_alike(gpu, model, "--split=boxes", "--clip", clip, "--video=videos", *options(settings))
    assert_predicts_alike(gpu, "run")
    assert_searches_alike(gpu, "--model=run")
