"""`position-free`, on synthetic features whose answers are known."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.models.position_free import _overlap_of_all_spans
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.queries import Query
from cdcl_bench.spans import temporal_iou
from tests import toys

WIDTH, CLIPS, MOMENT = 24, 24, 6


def random_model(clip_counts, **settings):
    queries, stores = toys.corpus_of(clip_counts)
    model = toys.moment_model("position-free", stores, **settings)
    model.streams["video"].shared.fill_(1)
    return model, queries, stores


def curve_count(model):
    heads, members = model.settings.heads, model.settings.members
    return model.filters.in_channels // members + (members - 1) * heads


def span_table(model, curves):
    mask = torch.ones(curves.shape[1:], dtype=torch.bool)
    context = torch.linspace(-1, 1, model.query_context.out_features).expand(len(mask), -1)
    return model.span_scores(curves, mask, context).table


def test_moving_the_evidence_moves_the_scores_unchanged():
    model, _, _ = random_model([5], longest_span=8)
    curves = torch.zeros(curve_count(model), 1, 120)
    curves[..., 20:30] = torch.randn(len(curves), 1, 10)
    early, late = span_table(model, curves), span_table(model, curves.roll(60, -1))
    torch.testing.assert_close(early[:, 5:45], late[:, 65:105], atol=1e-4, rtol=0)
    assert early[0, 5:45, 3].std() > 0.1


def test_without_evidence_every_place_scores_alike_even_at_the_ends():
    model, _, _ = random_model([5], longest_span=8)
    curves = torch.ones(curve_count(model), 1, 40)
    for offset, scores in enumerate(span_table(model, curves)[0].T):
        assert scores[: 40 - offset].std() < 1e-5
        assert scores[40 - offset :].isneginf().all()


def test_each_member_reads_its_own_curves_and_the_answer_is_their_mean():
    model, _, _ = random_model([5], longest_span=4, temperature=1, trusted_spread=100)
    curves = torch.randn(curve_count(model), 1, 30)
    changed = curves.clone()
    changed[: model.settings.heads] *= 2
    members, again = (span_table(model.train(), each)[:, :27] for each in (curves, changed))
    assert [torch.equal(one, other) for one, other in zip(members, again, strict=True)] == [False, True, True]
    difference = span_table(model.eval(), curves)[0, :27] - members.mean(0)
    assert difference.std() < 1e-5


def test_a_clip_is_encoded_alike_wherever_it_lies():
    model, queries, stores = random_model([13])
    clips = toys.whole_batch(model, queries, stores).clips
    backwards = {name: torch.cat([rows[:13].flip(0), rows[13:]]) for name, rows in clips.features.items()}
    one, other = model.encode_clips(clips), model.encode_clips(clips._replace(features=backwards))
    for forward, backward in zip(one.retrieval + one.localisation, other.retrieval + other.localisation, strict=True):
        torch.testing.assert_close(forward[:13], backward[:13].flip(0), atol=1e-4, rtol=0)


def test_answers_do_not_depend_on_the_other_videos():
    model, queries, stores = random_model([7, 1, 30, 2])
    together = toys.searched(model, queries, stores, depth=1).tasks["VMR"]
    for row in range(len(queries)):
        alone = toys.searched(model, queries.take([row]), stores, depth=1).tasks["VMR"]
        assert (alone.start[0], alone.end[0]) == (together.start[row], together.end[row])
        assert alone.score[0] == pytest.approx(together.score[row], abs=1e-4)


def test_the_first_moment_in_a_corpus_is_in_the_first_video():
    """However thinly a long video spreads its probability over its spans."""
    model, queries, stores = random_model([2, 60, 3, 45, 1], longest_span=32)
    found = toys.searched(model, queries, stores, depth=1).tasks
    assert found["VCMR"].video.tolist() == found["VR"].video.tolist()
    assert {1, 3} & set(found["VR"].video.tolist())


class CountValues(TorchDispatchMode):
    """Counts the values of every tensor that is made, which measures time and memory without a clock."""

    values = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.values += result.numel() if isinstance(result, torch.Tensor) else 0
        return result


def test_cost_is_linear_in_the_length_of_a_video():
    def cost(clips):
        model, queries, stores = random_model([clips, clips], longest_span=16)
        batch = toys.whole_batch(model, queries, stores)
        with CountValues() as counter:
            sum(model(batch).values()).backward()
        return counter.values

    assert 9 < cost(2400) / cost(240) <= 10  # 2,400 clips are an hour


def test_the_overlaps_of_the_target_are_those_of_the_scorer():
    moments = torch.tensor([[0, 0], [2, 6], [8, 8]])
    first, offset = np.indices((9, 5))
    expected = [temporal_iou(first, first + offset + 1, start, end + 1) for start, end in moments.tolist()]
    np.testing.assert_allclose(_overlap_of_all_spans(moments, 9, 5), expected, atol=1e-6)


def planted(space):
    """Each video shows its query's topic in one moment: always at its start in train, and anywhere in val and test."""
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(12, WIDTH))
    seen_as = {"same": topics, "other": rng.normal(size=topics.shape), "wider": rng.normal(size=(12, 40))}[space]
    sentences, videos = {}, {}
    for subset, count in {"train": 400, "val": 40, "test": 60}.items():
        rows = []
        for name in (f"{subset}{i}" for i in range(count)):
            shown, first = rng.permutation(len(topics)), 0 if subset == "train" else rng.integers(CLIPS - MOMENT + 1)
            clips = np.roll(seen_as[shown[: CLIPS // MOMENT]].repeat(MOMENT, axis=0), first, axis=0)
            videos[name] = clips + 0.5 * rng.normal(size=clips.shape)
            sentences[name] = topics[shown[:1]] + 0.3 * rng.normal(size=(1, WIDTH))
            rows.append(Query(name, name, name, 1.5 * CLIPS, ((1.5 * first, 1.5 * (first + MOMENT)),)))
        Path(f"{subset}.jsonl").write_bytes(tvr.lines(cdcl_bench.Queries(rows, "tvr", subset)))
    cdcl_bench.import_split("planted", train="train.jsonl", val="val.jsonl", test="test.jsonl")
    noise = {name: rng.normal(size=(CLIPS, WIDTH)) for name in videos}
    return toys.write_hdf5("q.h5", sentences), toys.write_hdf5("shown.h5", videos), toys.write_hdf5("noise.h5", noise)


@pytest.mark.parametrize(
    ("space", "streams", "shared"),
    [
        ("same", {"video": "shown"}, {"video": 1}),
        ("other", {"video": "shown"}, {"video": 0}),
        ("wider", {"subtitles": "shown"}, {"subtitles": 0}),
        ("same", {"video": "noise", "subtitles": "shown"}, {"video": 0, "subtitles": 1}),
    ],
)
def test_it_finds_out_which_streams_are_in_the_query_space_and_learns_either_way(space, streams, shared):
    queries, shown, noise = planted(space)
    features = {role: {"shown": shown, "noise": noise}[kind] for role, kind in streams.items()}
    curves = cdcl_baselines.train("position-free", "run", split="planted", queries=queries, **features)
    run = cdcl_baselines.load_run("run")
    model = run.model
    assert run.record.progress.best_step == curves["step"].max()  # its `selection` is empty, so val chooses nothing
    assert not any(column.startswith("val") for column in curves)
    assert {name: stream.shared.item() for name, stream in model.streams.items()} == shared

    metrics = cdcl_bench.score(cdcl_baselines.predict("run"), split="planted").metrics
    assert metrics["VMR"]["R1@0.5"] > 80  # a window at the start, where all of train lies, has 16
    # A third of the 60 videos show a query's topic, so knowing it gives 50 at R@10, and chance gives 17.
    assert metrics["VR"]["R@10"] > 30
    assert metrics["VCMR"]["R100@0.5"] > 60
