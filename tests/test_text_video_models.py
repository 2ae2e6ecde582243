import numpy as np
import pytest
import torch
from torch.nn import functional

from cdcl_baselines.acceleration.layers import accelerate
from cdcl_baselines.models.clip4clip import TemporalTransformer
from cdcl_baselines.models.cvse import CVSE
from cdcl_baselines.models.losses import symmetric_cross_entropy
from cdcl_baselines.models.protocol import Setup, Videos
from cdcl_baselines.models.registry import configure
from cdcl_baselines.training.dictionary import spherical_k_means


def model_of(noise=0.2, name="cvse", **values):
    torch.manual_seed(0)
    architecture, settings = configure(name, (), {"layers": 1, "heads": 4} | values)
    model = accelerate(architecture.build(settings, Setup(32, {"video": 32}, dictionary_shape=(5, 7))))
    for parameter in model.parameters():
        parameter.data += noise * torch.randn_like(parameter)
    if name == "cvse" and model.intervention:
        model.intervention.dictionary.normal_()
        model.intervention.prior.copy_(torch.rand(5).softmax(0))
    return model.eval().requires_grad_(False)


def videos_of(model, frames, lengths):
    mask = torch.arange(frames.shape[1]) < torch.as_tensor(lengths)[:, None]
    return Videos(frames, mask, model.temporal(frames, mask))


def test_the_temporal_transformer_has_the_released_size():
    assert sum(p.numel() for p in TemporalTransformer(512, 8, 4).parameters()) == 12_609_536 + 39_424


def test_clip4clip_equals_pytorchs_transformer_on_unpadded_frames():
    model, frames, texts = model_of(name="clip4clip"), torch.randn(2, 6, 32), torch.randn(3, 32)
    block = model.temporal.blocks[0]
    layer = torch.nn.TransformerEncoderLayer(32, 4, 128, 0, lambda x: x * torch.sigmoid(1.702 * x), norm_first=True)
    layer.norm1, layer.norm2, layer.linear1, layer.linear2 = block.layer_norm1, block.layer_norm2, *block.mlp.values()
    layer.self_attn.out_proj = block.self_attn["out_proj"]
    layer.self_attn.in_proj_weight.data = torch.cat([block.self_attn[f"{name}_proj"].weight for name in "qkv"])
    layer.self_attn.in_proj_bias.data = torch.cat([block.self_attn[f"{name}_proj"].bias for name in "qkv"])
    f = frames[1, :4]
    pooled = functional.normalize(f + layer(f + model.temporal.positions[:4])).mean(0)
    found = model.similarities(texts, videos_of(model, frames, [6, 4]))[:, 1]
    torch.testing.assert_close(found, functional.cosine_similarity(texts, pooled[None]))


def test_the_loss_is_symmetric_cross_entropy_without_false_negatives():
    logits, labels, same = torch.randn(4, 4), torch.arange(4), torch.eye(4, dtype=torch.bool)
    expected = (functional.cross_entropy(logits, labels) + functional.cross_entropy(logits.T, labels)) / 2
    torch.testing.assert_close(symmetric_cross_entropy(logits, same), expected)
    assert symmetric_cross_entropy(logits, torch.ones_like(same)).abs() < 1e-6


@pytest.mark.parametrize("conditioning", [True, False])
@pytest.mark.parametrize(
    ("intervention", "prior"), [(False, "scaled"), (True, "scaled"), (True, "literal"), (True, "renormalised")]
)
def test_cvse_equals_its_equations_for_one_pair(conditioning, intervention, prior):
    model = model_of(conditioning=conditioning, intervention=intervention, prior=prior)
    frames, texts = torch.randn(11, 6, 32), torch.randn(600, 32)
    videos = videos_of(model, frames, [4, 1, *[6] * 9])
    f, t, y = frames[0, :4], texts[:1], videos.temporal[0, :4].mean(0, keepdim=True)
    summary, pool, adjust = y, model.conditioning, model.intervention
    if conditioning:
        x = pool.merge(torch.cat([summary, f]))
        heads = zip(*(part.chunk(4, 1) for part in (pool.query(t), pool.key(x), pool.value(x))), strict=True)
        n = pool.norm(f.mean(0) + pool.output(torch.cat([(q @ k.T / 8**0.5).softmax(1) @ v for q, k, v in heads], 1)))
        y = n + pool.feed(n)
    if intervention:
        a = (adjust.query(summary) @ adjust.key(adjust.dictionary).T / 32**0.5).softmax(1) * adjust.prior
        a = {"scaled": 5 * a, "literal": a, "renormalised": a / a.sum()}[prior]
        y = adjust.video(y) + adjust.confounder(a @ adjust.dictionary)
    expected = (
        functional.cosine_similarity(t, y)
        + functional.cosine_similarity(t, functional.normalize(f).mean(0, keepdim=True))
    ) / 2
    torch.testing.assert_close(model.similarities(texts, videos)[0, 0], expected[0])
    torch.testing.assert_close(
        model.paragraph_cosines(texts, videos), CVSE.paragraph_cosines(model, texts, videos), atol=1e-4, rtol=0
    )


def test_the_pairing_cannot_leak():
    model, frames, texts = model_of(noise=0), torch.randn(300, 12, 32), torch.randn(300, 32)
    model.conditioning.query.weight *= 20  # sharp pooling, which leaks most if a video sees its own text
    scores = model.similarities(texts, videos_of(model, frames, [12] * 300))
    assert 130 < (scores > scores.diagonal()[:, None]).sum(1).float().mean() < 170
    order = torch.randperm(300)
    others = model.similarities(
        torch.cat([torch.randn(2, 32), texts[5:6]]), videos_of(model, frames[order], [12] * 300)
    )
    torch.testing.assert_close(others[2], scores[5, order])


def test_the_intervention_starts_as_no_change():
    frames, texts, on, off = torch.randn(3, 4, 32), torch.randn(2, 32), model_of(0), model_of(0, intervention=False)
    torch.testing.assert_close(*(model.similarities(texts, videos_of(model, frames, [4, 2, 1])) for model in (on, off)))


def test_k_means_centres_are_the_means_of_their_points():
    points = functional.normalize(torch.eye(8)[np.repeat([0, 1, 2], [50, 30, 20])] + 0.01 * torch.randn(100, 8))
    centres, sizes = spherical_k_means(points, 3, torch.Generator().manual_seed(0))
    nearest = (points @ centres.T).argmax(1)
    assert sizes.tolist() == nearest.bincount().tolist()
    torch.testing.assert_close(
        centres, functional.normalize(torch.stack([points[nearest == i].sum(0) for i in range(len(sizes))]))
    )
