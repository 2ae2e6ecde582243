import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from cdcl_baselines import CDCL, kernels
from cdcl_baselines.moment.clips import reachable_recall, to_clips, to_seconds
from cdcl_baselines.moment.data import Corpus, Examples, stored_queries
from cdcl_baselines.moment.index import Index
from cdcl_baselines.moment.losses import hinge
from cdcl_baselines.moment.model import MomentModel
from cdcl_baselines.moment.search import Search
from cdcl_baselines.moment.settings import MODELS, MomentSettings
from cdcl_baselines.moment.spans import best_spans
from cdcl_bench import read_annotations
from tests.benchmarks.shapes import WIDTHS
from tests.conftest import given_folder
from tests.released_models import padded_inputs, released
from tests.toys import corpus_of, moment_model

CPU = torch.device("cpu")
TRAINED = [name for name in MODELS if name != "similarity"]


def whole_batch(model, queries, stores):
    return Examples(queries, stores, model.settings).batch(
        np.arange(len(queries)), slice(None), np.random.default_rng(0), 0
    )


@torch.no_grad()
def searched(model, queries, stores, ids=None, **options):
    corpus, ids = Corpus(stores, queries.video_durations, model.settings), ids or queries.ids
    true_videos = corpus.places(queries)[[queries.row_of[name] for name in ids]]
    finder = Search(model, Index.build(model, corpus, CPU), **options)
    return finder.run(ids, lambda part: stored_queries(stores["queries"], part, model.settings), true_videos)


@pytest.mark.parametrize(
    ("name", "change", "without", "count"),
    [
        ("xml", {}, "", 3_070_218),
        ("xml", {"endpoints": True}, "", 3_071_250),
        ("xml", {}, "subtitles", 2_146_314),
        ("xml", {}, "video", 1_551_882),
        ("reloclnet", {}, "", 7_765_650),
        ("reloclnet", {"endpoints": False}, "", 7_764_106),
        ("xml-cdcl", {}, "", 5_836_554),
        ("reloclnet-cdcl", {}, "", 13_979_538),
    ],
)
def test_parameter_counts(name, change, without, count):
    model = MomentModel(MomentSettings(**MODELS[name] | change), {k: v for k, v in WIDTHS.items() if k != without})
    assert sum(parameter.numel() for parameter in model.parameters()) == count


@pytest.mark.parametrize(("name", "checkout"), [("xml", "TVRetrieval"), ("reloclnet", "ReLoCLNet")])
def test_backbones_match_the_released_code(name, checkout):
    """With two rows, each has one possible negative, so the ranking losses are deterministic too."""
    queries, stores = corpus_of([20, 20], {0: (3.2, 7.6)})
    model = moment_model(name, stores, width=32, heads=4)
    peer = released(
        given_folder("PEERS") / checkout, model, {role: store.width for role, store in stores.items()}
    ).eval()
    batch = whole_batch(model, queries, stores)
    inputs, seen, original = padded_inputs(model, batch), [], peer.get_pred_from_raw_query
    peer.get_pred_from_raw_query = lambda *args, **keywords: seen.append(original(*args, **keywords)) or seen[0]
    with torch.no_grad():
        theirs, ours = peer(**inputs)[1], model(batch)
        asked, clips = model.encode_queries(batch.queries)[0], model.encode_clips(batch.clips)[0]
        pad = batch.clips.layout.pad
        best = [
            torch.einsum("qd,vld->qvl", q, pad(c)).amax(2)
            for q, c in zip(asked.retrieval, clips.retrieval, strict=True)
        ]
        curve = torch.einsum("qd,qld->ql", asked.curves[0], pad(clips.curves[0]))
        found = (
            model.video_scores(torch.stack(best)),
            *model.backbone.boundaries(curve, curve, batch.clips.layout.mask),
        )
    torch.testing.assert_close(found, tuple(seen[0][-3:]), atol=1e-4, rtol=0)
    names = {"span": "st_ed", "negative_video": "neg_ctx", "negative_query": "neg_q", "frame": "fcl", "video": "vcl"}
    assert {key: float(theirs[f"loss_{names[key]}"]) for key in ours} == pytest.approx(
        {k: float(v) for k, v in ours.items()}, abs=1e-4
    )


def test_cdcl_equals_its_equations_on_unpadded_videos():
    torch.manual_seed(0)
    module, lengths, clips, query = CDCL(8), [5, 3], torch.randn(2, 7, 8), torch.randn(2, 8)
    for parameter in module.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    mask, inside = (
        torch.arange(7) < torch.tensor(lengths)[:, None],
        torch.tensor([[0, 1, 1, 0, 0, 0, 0], [1] * 7]).bool(),
    )
    output = module(clips, mask)

    def g(block, x):
        return block.norm(block.second(torch.relu(block.first(x))) + block.skip(x))

    direct = dict.fromkeys(("location", "content", "independence", "tcl"), 0)
    for row, n in enumerate(lengths):
        v = clips[row, :n]
        c, place = g(module.content, v), g(module.location, v)
        for z, attention, out in zip(output[:3], module.attentions, module.outputs, strict=True):
            heads = zip(
                *(x.chunk(4, 1) for x in (attention.query(c), attention.key(place), attention.value(place))),
                strict=True,
            )
            e = out(torch.cat([(q @ k.T / math.sqrt(2)).softmax(1) @ value for q, k, value in heads], 1))
            torch.testing.assert_close(z[row, :n], c + g(module.direct, place) + e)
        p = torch.tensor(
            [[(math.sin, math.cos)[k % 2](i / 10000 ** ((k - k % 2) / 8)) for k in range(8)] for i in range(n)]
        )
        s, positive = c @ query[row], inside[row, :n]
        plus, minus = math.log(2) - functional.softplus(-s), functional.softplus(-s) + s - math.log(2)
        direct["location"] += (place - p).norm(dim=1).mean() / 2
        direct["content"] += (c.softmax(0) * (c.softmax(0) / v.softmax(0)).log()).sum() / 2
        direct["independence"] += ((c * place).sum(1) / c.norm(dim=1) / place.norm(dim=1)).abs().mean() / 2
        direct["tcl"] += (minus[~positive].sum() / ((~positive).sum() + 1e-12) - plus[positive].mean()) / 2
    torch.testing.assert_close(output.losses(query, inside, mask), direct)


def test_cdcl_losses_are_weighted_and_averaged_over_streams():
    queries, stores = corpus_of([9, 4, 6])
    model = moment_model("xml-cdcl", stores)
    batch = whole_batch(model, queries, stores)
    layout, levels = batch.clips.layout, model.backbone.clips(batch.clips.features, batch.clips.layout)
    parts = zip(model.cdcl, levels, model.encode_queries(batch.queries)[1], strict=True)
    video, subtitles = (m(layout.pad(own[-1]), layout.mask).losses(q, batch.inside, layout.mask) for m, own, q in parts)
    for name, weight in {"tcl": 0.03, "location": 0.001, "independence": 0.001, "content": 0.0001}.items():
        torch.testing.assert_close(model(batch)[name], weight * (video[name] + subtitles[name]) / 2)


def test_negatives_are_other_videos_and_hard_ones_the_best():
    scores, same = torch.tensor([[0.5, 9, 0.6, 0.1]] * 4), torch.eye(4, dtype=torch.bool)
    same[0, 1], same[1:] = True, True
    noise = torch.tensor([[0.9, 0.9, 0.1, 0.5]] * 4)
    assert [4 * hinge(scores, same, noise, 1, pool).item() for pool in (None, 1)] == pytest.approx([0.6, 1.1])


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.parametrize("cosine", [False, True])
@pytest.mark.parametrize("counts", [[1], [6], [1, 40, 3, 400, 7]])
def test_odd_batches_give_finite_gradients_and_valid_spans(name, cosine, counts):
    queries, stores = corpus_of(counts, {0: (0, 1.5 * counts[0])})
    model = moment_model(name, stores, cosine=cosine, min_offset=2 * cosine)
    sum(model.train()(whole_batch(model, queries, stores)).values()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    found = searched(model.eval(), queries, stores).tasks["VMR"]
    assert np.diff(found.offsets).min() > 0
    assert (
        (found.start >= 0).all()
        and (found.start < found.end).all()
        and (found.end <= 1.5 * np.array(counts)[found.video]).all()
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("xml", {}),
        ("xml-cdcl", {"retrieval_layer": "first", "min_offset": 2, "max_offset": 5}),
        ("reloclnet-cdcl", {"cosine": True}),
        ("similarity", {}),
    ],
)
@torch.no_grad()
def test_search_equals_brute_force_on_each_video_alone(name, values):
    queries, stores = corpus_of(np.random.default_rng(0).integers(3, 45, 110).tolist())
    model, ids = moment_model(name, stores, **values), queries.ids[:3]
    settings, found = model.settings, searched(model, queries, stores, ids).tasks["VCMR"]
    corpus = Corpus(stores, queries.video_durations, settings)
    alone = [model.encode_clips(corpus.clips(np.array([i])))[0] for i in range(110)]
    for row, key in enumerate(ids):
        asked, scores, spans = model.encode_queries(stored_queries(stores["queries"], [key], settings))[0], [], []
        for clips, n in zip(alone, corpus.counts, strict=True):
            scores.append(
                model.video_scores(
                    torch.stack([(c[:n] @ q[0]).max() for q, c in zip(asked.retrieval, clips.retrieval, strict=True)])
                )
            )
        for video in torch.stack(scores).topk(100).indices.tolist():
            n = corpus.counts[video]
            curves = [(c[:n] @ q[0])[None] for q, c in zip(asked.curves, alone[video].curves, strict=True)]
            start, end = model.boundaries(curves, torch.ones(1, n, dtype=torch.bool))[:, 0].tolist()
            bonus, longest = settings.alpha * float(scores[video]), settings.max_offset or n
            spans += [
                (-start[i] - end[j] - bonus, video, i, j)
                for i in range(n)
                for j in range(i + settings.min_offset, min(n, i + longest + 1))
            ]
        best, own = sorted(spans)[:100], slice(100 * row, 100 * row + 100)
        np.testing.assert_allclose(found.score[own], [-each[0] for each in best], atol=2e-5)
        assert set(zip(found.video[own], found.start[own], found.end[own], strict=True)) == {
            (v, 1.5 * i, 1.5 * j + 1.5) for _, v, i, j in best
        }


@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([None, 3, 4]), st.integers(1, 30))
def test_tied_spans_come_by_video_start_and_end(seed, low, high, k):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 8, 3)
    start, end = np.where(np.arange(7) < counts[:, None], rng.integers(0, 3, (2, 3, 7)), -np.inf)
    allowed = [
        (v, i, j)
        for v, n in enumerate(counts)
        for i in range(n)
        for j in range(i, n)
        if min(low, n - 1) <= j - i <= (high or 9)
    ]
    expected = sorted(allowed, key=lambda span: -start[span[:2]] - end[span[::2]])[:k]
    tensors = (torch.tensor(x)[None] for x in (start, end, np.arange(3), counts))
    score, *spans = best_spans(*tensors, MomentSettings(min_offset=low, max_offset=high), k)
    assert list(zip(*(x[score.isfinite()].tolist() for x in spans), strict=True)) == expected


@pytest.mark.parametrize("name", ["xml", "reloclnet-cdcl"])
def test_a_query_ranks_alike_alone_and_in_a_batch(name):
    queries, stores = corpus_of([5, 30, 12, 70])
    model = moment_model(name, stores, cosine=True)
    alone, among = (searched(model, queries, stores, ids, depth=10).tasks["VMR"] for ids in (queries.ids[:1], None))
    assert (alone.start.tolist(), alone.end.tolist()) == (among.start[:10].tolist(), among.end[:10].tolist())
    np.testing.assert_allclose(alone.score, among.score[:10], atol=1e-5)


def test_similarity_sums_cosines_above_the_threshold_also_late_in_a_long_video():
    queries, stores = corpus_of([400])
    stores["video"][queries.videos[0]][334:340] = stores["queries"].sentence(queries.ids[0])
    model = moment_model("similarity", stores, cosine_threshold=0.7)
    model.cosine.threshold.data.fill_(0.7)
    found = searched(model, queries, stores).tasks["VMR"]
    cosines = functional.cosine_similarity(
        torch.tensor(stores["video"][queries.videos[0]]), torch.tensor(stores["queries"].sentence(queries.ids[0]))[None]
    ).numpy()
    excess = cosines - cosines.mean() - 0.7 * (cosines.max() - cosines.mean())
    sums = {(1.5 * i, 1.5 * j): excess[i:j].sum() for i in range(400) for j in range(i + 1, min(400, i + 40) + 1)}
    assert (found.start[0], found.end[0]) == max(sums, key=sums.get) == (501, 510)


@pytest.mark.parametrize(("ends", "span"), [("xml", [3, 10.5]), ("reloclnet", [3, 9]), ("inclusive", [3, 9])])
def test_conventions_for_ends(ends, span):
    settings = MomentSettings(ends=ends, clip_seconds=1.5)
    assert (
        np.ravel(to_seconds(*to_clips(np.array([[3.2, 7.6]]), np.array([40]), settings).T, 60, settings)).tolist()
        == span
    )


@pytest.mark.parametrize(
    ("ends", "low", "high", "expected"),
    [("xml", 2, 15, (85.8, 69.7)), ("reloclnet", 2, 15, (92.9, 80.2)), ("inclusive", 0, None, (98.4, 89.4))],
)
def test_reachable_recall_on_tvr(tvr_val, ends, low, high, expected):
    """The expected values let a span run past the video's end, and ours are cut there, which can only help."""
    found = reachable_recall(
        read_annotations(tvr_val), MomentSettings(ends=ends, min_offset=low, max_offset=high, clip_seconds=1.5)
    )
    assert all(-0.06 < found[key] - value < 2 for key, value in zip(("R1@0.5", "R1@0.7"), expected, strict=True)), found


def test_kernels_compute_what_pytorchs_do():
    torch.manual_seed(0)
    x, weight = torch.randn(4, 100, 256, requires_grad=True), torch.randn(256, 256, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(f(x, weight, weight[0]).square().mean(), (x, weight))
        for f in (kernels.linear, functional.linear)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    mask = torch.arange(100) < torch.tensor([[100], [3], [50], [1]])
    torch.testing.assert_close(kernels.attend(x, x, x, mask, 4), kernels.attend(x.detach(), x, x, mask, 4))
    first, second = (kernels.dropout(torch.ones(200_000), 0.1) for _ in range(2))
    assert (first.mean(), (first == 0).float().mean(), (first + second == 0).float().mean()) == pytest.approx(
        (1, 0.1, 0.01), abs=3e-3
    )
