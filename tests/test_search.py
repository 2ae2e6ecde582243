"""Search and decoding, against scoring every span one by one."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.data.moments import stored_queries
from cdcl_baselines.models.span_scores import Boundaries, WholeSpans, by_span
from cdcl_baselines.searching import coarse, index, videos
from cdcl_baselines.searching.decoding import Decoder, Lengths
from cdcl_baselines.searching.expected_hit import best_expected_span
from cdcl_baselines.searching.length_prior import log_length_prior
from cdcl_baselines.searching.top import top
from cdcl_bench.spans import temporal_iou
from tests.toys import corpus_of, moment_model, searched

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("xml", {"length_prior": 0.7}),
        ("xml-cdcl", {"retrieval_layer": "first", "min_offset": 2, "max_offset": 5}),
        ("reloclnet-cdcl-cosine", {}),
        ("similarity", {}),
    ],
)
@torch.no_grad()
def test_search_equals_brute_force_on_each_video_alone(name, values):
    queries, stores = corpus_of(np.random.default_rng(0).integers(3, 45, 110).tolist())
    model = moment_model(name, stores, **{"length_prior": 0, "span_choice": "likeliest"} | values)
    settings, ids = model.settings, queries.ids[:2]
    found = searched(model, queries, stores, ids).tasks["VCMR"]
    corpus = Corpus.of_stores(stores, queries.video_durations, settings)
    alone = [model.encode_clips(corpus.clips(np.array([i]))) for i in range(110)]
    prior = settings.length_prior * log_length_prior(model.setup.moment_lengths) if settings.length_prior else [0] * 45

    def dots(query_vectors, clip_vectors, count):
        return torch.stack([clips[:count] @ query[0] for query, clips in zip(query_vectors, clip_vectors, strict=True)])

    for row, key in enumerate(ids):
        asked, spans = model.encode_queries(stored_queries(stores["queries"], [key], settings)), []
        best = [
            dots(asked.retrieval, clips.retrieval, n).amax(1) for clips, n in zip(alone, corpus.counts, strict=True)
        ]
        scores = model.video_scores(torch.stack(best, 1))
        for video in scores.topk(100).indices.tolist():
            n, bonus = corpus.counts[video], settings.alpha * float(scores[video])
            curves = dots(asked.localisation, alone[video].localisation, n)[:, None]
            start, end = (x[0].tolist() for x in model.span_scores(curves, torch.ones(1, n, dtype=torch.bool), None))
            spans += [
                (-start[i] - end[j] - bonus - prior[j - i], video, i, j)
                for i in range(n)
                for j in range(i + settings.min_offset, min(n, i + (settings.max_offset or len(prior) - 1) + 1))
            ]
        best, own = sorted(spans)[:100], slice(100 * row, 100 * row + 100)
        np.testing.assert_allclose(found.score[own], [-each[0] for each in best], atol=2e-5)
        assert set(zip(found.video[own], found.start[own], found.end[own], strict=True)) == {
            (video, 1.5 * i, 1.5 * j + 1.5) for _, video, i, j in best
        }


@given(
    st.integers(0, 10**6),
    st.integers(0, 3),
    st.sampled_from([None, 3, 4]),
    st.integers(1, 30),
    st.booleans(),
    st.booleans(),
)
def test_both_forms_of_scores_give_the_best_spans_and_ties_go_by_video_start_and_end(seed, low, high, k, whole, prior):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 8, 3)
    start, end = np.where(np.arange(7) < counts[:, None], rng.integers(0, 3, (2, 3, 7)), -np.inf)
    lengths = -rng.integers(0, 6, 7) * prior  # whole numbers, so that ties are exact
    limits = Lengths(low, high, torch.tensor(lengths) if prior else None)
    allowed = [
        (v, i, j)
        for v, n in enumerate(counts)
        for i in range(n)
        for j in range(i, n)
        if min(low, n - 1) <= j - i <= (high or 9)
    ]
    expected = sorted(allowed, key=lambda span: -start[span[:2]] - end[span[::2]] - lengths[span[2] - span[1]])[:k]
    scores = Boundaries(torch.tensor(start), torch.tensor(end))
    if whole:
        scores = WholeSpans(scores.start[..., None] + by_span(scores.end, 7, -np.inf))
    score, *spans = Decoder(scores, torch.tensor(counts)[None], torch.zeros(1, 3), limits).likeliest(k)
    assert list(zip(*(x[score.isfinite()].tolist() for x in spans), strict=True)) == expected


@given(st.integers(0, 10**6), st.integers(1, 20), st.integers(1, 20), st.sampled_from([(0.5,), (0.3, 0.7), (1.0,)]))
def test_expected_hits_equal_the_sum_over_all_spans(seed, clips, longest, thresholds):
    torch.manual_seed(seed)
    longest = min(longest, clips)
    table = WholeSpans.from_logits(3 * torch.randn(1, clips, longest), torch.ones(1, clips, dtype=torch.bool)).table
    first, offset = np.nonzero(table[0].isfinite().numpy())
    end, probability = first + offset + 1, table[0, first, offset].exp().numpy()
    overlap = temporal_iou(first[:, None], end[:, None], first, end)
    hits = np.mean([(overlap >= threshold - 1e-9) @ probability for threshold in thresholds], axis=0)
    score, best_first, best_offset = (x.item() for x in best_expected_span(table, thresholds))
    assert np.exp(score) == pytest.approx(hits.max(), abs=1.1e-3)
    assert hits[(first == best_first) & (offset == best_offset)] == pytest.approx(hits.max(), abs=1.1e-3)


@given(st.integers(0, 10**6), st.integers(1, 500), st.integers(1, 9), st.sampled_from([3, 10**6]))
def test_top_is_the_start_of_a_stable_sort(seed, count, k, levels):
    scores = torch.from_numpy(np.random.default_rng(seed).integers(levels, size=(3, count))).float()
    expected = scores.sort(descending=True, stable=True)
    torch.testing.assert_close(top(scores, k), (expected.values[:, :k], expected.indices[:, :k]))


def test_the_expected_hit_prefers_a_crowd_of_spans_to_one_likelier_span():
    table = torch.full((1, 300, 90), -torch.inf)
    table[0, 0, 2], table[0, 200:205, 79] = np.log(0.25), np.log(0.15)
    decoder = Decoder(WholeSpans(table), torch.tensor([[300]]), torch.zeros(1, 1), Lengths(0, None, None))
    spans = decoder.likeliest(2).led_by(decoder.most_expected_hits((0.5, 0.7)))
    assert spans.first[0].tolist()[:2] == [200, 0] and spans.score[0, :2].exp().tolist() == pytest.approx(
        [0.75, 0.25], abs=1e-3
    )


def test_the_length_prior_peaks_at_the_usual_length_and_ends_at_twice_the_longest():
    prior = log_length_prior([0, 0, 1, 5, 20, 6, 0, 0, 0, 1])
    assert (len(prior), prior.argmax() + 1, prior.max()) == (20, 5, 0) and np.isfinite(prior).all()


@pytest.mark.parametrize("name", ["xml", "reloclnet-cdcl-cosine"])
def test_a_query_ranks_alike_alone_and_in_a_batch(name):
    queries, stores = corpus_of([5, 30, 12, 70])
    model = moment_model(name, stores, length_prior=1, span_choice="expected-hit")
    alone, among = (searched(model, queries, stores, ids, depth=10).tasks["VMR"] for ids in (queries.ids[:1], None))
    assert (alone.start.tolist(), alone.end.tolist()) == (among.start[:10].tolist(), among.end[:10].tolist())
    assert len(set(zip(alone.start, alone.end, strict=True))) == 10 and (np.diff(alone.score) < 0).all()
    np.testing.assert_allclose(alone.score, among.score[:10], atol=1e-5)


@torch.no_grad()
def test_the_curves_of_a_gpu_equal_those_of_a_cpu(monkeypatch):
    monkeypatch.setitem(index.BLOCK_CLIPS, "cpu", 40)
    queries, stores = corpus_of([5, 30, 12, 70, 9])
    model = moment_model("xml-cdcl", stores)
    built = index.Index.build(model, Corpus.of_stores(stores, queries.video_durations, model.settings), CPU)
    asked = model.encode_queries(stored_queries(stores["queries"], queries.ids, model.settings)).localisation
    chosen = torch.tensor([[0, 3], [1, 2], [2, 4], [0, 1], [3, 4]])
    torch.testing.assert_close(built._curves_from_all_clips(asked, chosen), built._curves_by_video(asked, chosen))


@pytest.mark.skipif(not coarse.is_supported(CPU), reason="needs oneDNN and AVX2")
@pytest.mark.parametrize(("name", "query_levels"), [("xml", 63), ("reloclnet-cosine", 63), ("xml", 1)])
@torch.no_grad()
def test_a_coarse_first_pass_finds_the_same_videos_even_when_it_is_poor(name, query_levels, monkeypatch):
    monkeypatch.setattr(index, "COARSE_FROM", 1)
    monkeypatch.setattr(coarse, "QUERY_LEVELS", query_levels)
    queries, stores = corpus_of(np.random.default_rng(0).integers(1, 9, 400).tolist())
    model = moment_model(name, stores)
    built = index.Index.build(model, Corpus.of_stores(stores, queries.video_durations, model.settings), CPU)
    asked = model.encode_queries(stored_queries(stores["queries"], queries.ids[:50], model.settings)).retrieval
    exact = built.best_clips(asked)
    if query_levels > 1:
        torch.testing.assert_close(built.nearly_best_clips(asked), exact, atol=0.02, rtol=0)
    expected = model.video_scores(exact).topk(10)
    scores, found = videos.best_videos(model, built, asked, 10)
    torch.testing.assert_close(scores, expected.values)
    assert found.sort().values.equal(expected.indices.sort().values)
