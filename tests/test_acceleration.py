"""The faster forms compute what the plain ones do."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional

from cdcl_baselines.acceleration import kernels
from cdcl_baselines.acceleration.layers import FASTER
from cdcl_baselines.models.layers import attend
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.training.stepping import clip_each
from tests.toys import corpus_of, moment_model, whole_batch


def test_a_whole_model_has_the_losses_and_gradients_of_its_plain_form():
    queries, stores = corpus_of([5, 70, 33, 1])
    fast = moment_model("reloclnet-cdcl-cosine", stores, dropout=0).train()
    plain, plain_class = deepcopy(fast), {faster: kind for kind, faster in FASTER.items()}
    for module in plain.modules():
        module.__class__ = plain_class.get(type(module), type(module))
    batch = whole_batch(fast, queries, stores)
    losses = [model(batch) for model in (fast, plain)]
    gradients = [
        torch.autograd.grad(sum(own.values()), model.parameters())
        for own, model in zip(losses, (fast, plain), strict=True)
    ]
    assert type(fast.backbone.backbone.pooling) is not type(plain.backbone.backbone.pooling)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*gradients)


def test_a_large_linear_layer(monkeypatch):
    monkeypatch.setattr(kernels, "_convolution_is_faster", lambda: True)
    torch.manual_seed(0)
    x, weight = torch.randn(4, 100, 256, requires_grad=True), torch.randn(256, 256, requires_grad=True)
    ours, theirs = (
        torch.autograd.grad(linear(x, weight, weight[0]).square().mean(), (x, weight))
        for linear in (kernels.linear, functional.linear)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kernel", [kernels.attend_in_bands, kernels.attend_in_buckets])
@pytest.mark.parametrize("lengths", [[50, 3, 70, 31], [1], [32, 32], [300, 17, 290, 48, 49]])
def test_attention_and_its_gradient(kernel, lengths):
    torch.manual_seed(0)
    packing, count = Packing.of(np.array(lengths)), sum(lengths)
    rows, weights = torch.randn(len(packing.position), 24, requires_grad=True), torch.randn(count, 8)
    padded = packing.pack(attend(*packing.pad(rows).chunk(3, -1), packing.mask, 2))[:count]
    fast = kernel(rows, packing, 2, 0)[:count]
    torch.testing.assert_close(fast, padded)
    torch.testing.assert_close(*(torch.autograd.grad(each, rows, weights) for each in (fast, padded)))


def test_attention_for_a_gpu_meets_few_shapes(monkeypatch):
    shapes = set()
    monkeypatch.setattr(kernels, "attend", lambda query, *others: shapes.add(query.shape[1]) or query)
    for longest in range(1, 513):
        packing = Packing.of(np.array([longest]))
        kernels.attend_in_buckets(torch.zeros(len(packing.position), 3), packing, 1, 0)
    assert sorted(shapes) == [32, 64, 96, 128, 160, 192, 224, 256, 320, 384, 448, 512]


def test_dropout_masks_are_fresh_and_follow_the_seed():
    torch.manual_seed(0)
    first, second = (kernels.dropout(torch.ones(1 << 19), 0.1) for _ in range(2))
    assert (first.mean(), (first == 0).float().mean()) == pytest.approx((1, 0.1), abs=1.5e-3)
    spectra = [torch.fft.rfft(mask - mask.mean(), 1 << 20) for mask in (first, second)]
    correlation_by_shift = torch.fft.irfft(spectra[0] * spectra[1].conj()) / (len(first) * first.var())
    assert correlation_by_shift.abs().max() < 0.01
    torch.manual_seed(0)
    assert kernels.dropout(torch.ones(1 << 19), 0.1).equal(first)


def test_each_gradient_is_clipped_by_itself():
    gradients = [torch.tensor([[3.0, 4.0]]), torch.tensor(0.5)]
    clip_each(gradients)
    torch.testing.assert_close(gradients, [torch.tensor([[0.6, 0.8]]), torch.tensor(0.5)])
