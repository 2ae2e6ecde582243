import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from cdcl_baselines import CDCL
from cdcl_baselines.data.clips import reachable_recall, to_clips, to_seconds
from cdcl_baselines.data.moments import MomentExamples
from cdcl_baselines.models.losses import hinge
from cdcl_baselines.models.registry import configure
from cdcl_baselines.models.settings import MomentSettings
from cdcl_bench import InputError, read_annotations
from tests.benchmarks.shapes import WIDTHS, built
from tests.conftest import given_folder
from tests.released_models import padded_inputs, released
from tests.toys import corpus_of, moment_model, searched, whole_batch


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
    model = built(name, {role: width for role, width in WIDTHS.items() if role != without}, **change)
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
        model.losses = lambda scored, batch: scored
        scored = model(batch)
    videos, start, end = seen[0][-3:]
    expected = (videos, start.log_softmax(1), end.log_softmax(1))
    torch.testing.assert_close((scored.videos, *scored.spans), expected, atol=1e-4, rtol=0)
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
    packing, clips = batch.clips.packing, model.backbone.encode_clips(batch.clips).hidden["localisation"]
    parts = zip(model.streams, clips, model.encode_queries(batch.queries).hidden["modular"], strict=True)
    video, subtitles = (m(packing.pad(x), packing.mask).losses(q, batch.inside, packing.mask) for m, x, q in parts)
    for name, weight in {"tcl": 0.03, "location": 0.001, "independence": 0.001, "content": 0.0001}.items():
        torch.testing.assert_close(model(batch)[name], weight * (video[name] + subtitles[name]) / 2)


def test_negatives_are_other_videos_and_hard_ones_the_best():
    scores, same = torch.tensor([[0.5, 9, 0.6, 0.1]] * 4), torch.eye(4, dtype=torch.bool)
    same[0, 1], same[1:] = True, True
    noise = torch.tensor([[0.9, 0.9, 0.1, 0.5]] * 4)
    assert [4 * hinge(scores, same, noise, 1, pool).item() for pool in (None, 1)] == pytest.approx([0.6, 1.1])


@pytest.mark.parametrize("name", ["xml", "reloclnet-cdcl", "xml-cdcl-rotation"])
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


def test_similarity_sums_cosines_above_the_threshold_also_late_in_a_long_video():
    queries, stores = corpus_of([400])
    stores["video"][queries.videos[0]][334:340] = stores["queries"].sentence(queries.ids[0])
    model = moment_model("similarity", stores, cosine_threshold=0.7, length_prior=0, span_choice="likeliest")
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


@pytest.mark.parametrize(
    ("asked", "presets", "settings", "one_space", "name"),
    [
        ("xml", [], {}, False, "xml"),
        ("xml", [], {}, True, "xml-cosine"),
        ("xml", [], {"cosine": "false", "rotation": ".5"}, True, "xml-rotation"),
        ("xml", ["paper"], {}, True, "xml"),
        ("xml-cosine", ["paper"], {}, False, "xml-cosine"),
        ("reloclnet-rotation-cdcl", ["no-tcl"], {"cosine": True}, False, "reloclnet-cdcl-cosine-rotation"),
    ],
)
def test_the_name_shows_every_method_in_use(asked, presets, settings, one_space, name):
    assert configure(asked, presets, settings, one_space)[0].name == name


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("cvse-cdcl", {}, "no model"),
        ("xml", {"tcl_weight": 1}, "no setting"),
        ("xml", {"cosine": "x"}, "true or false"),
    ],
)
def test_a_method_or_setting_that_would_do_nothing_is_refused(name, settings, cause):
    with pytest.raises(InputError, match=cause):
        configure(name, (), settings)


def test_rotation_keeps_each_moment_whole_and_spreads_it_evenly():
    queries, stores = corpus_of([12, 7, 5], {0: (0, 4.5), 1: (3, 6), 2: (0, 7.5)})
    examples = MomentExamples(queries, stores["queries"], stores, MomentSettings(clip_seconds=1.5, rotation=1))
    plain, firsts = next(examples.in_order()), []
    for seed in range(400):
        batch = examples.batch(np.arange(3), slice(None), np.random.default_rng(seed), 0)
        shifts = (batch.moments - plain.moments).tolist()
        for row, (count, (shift, other)) in enumerate(zip([12, 7, 5], shifts, strict=True)):
            assert shift == other and batch.inside[row, :count].equal(plain.inside[row, :count].roll(shift))
            for stream in ("video", "subtitles"):
                before, after = (x.clips.packing.pad(x.clips.features[stream])[row, :count] for x in (plain, batch))
                assert after.equal(before.roll(shift, 0))
        firsts.append(int(batch.moments[0, 0]))
    assert len(np.bincount(firsts)) == 10 and np.bincount(firsts).min() > 22
