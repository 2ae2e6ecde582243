"""The path that an accelerator takes. Tensors on PyTorch's `meta` device have no values, so reading one back fails."""

import numpy as np
import pytest
import torch

import cdcl_baselines
from cdcl_baselines.devices import moved
from cdcl_baselines.models.batches import FrameBatch, TextVideoBatch
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.training.stepping import Stepper
from tests.test_text_video_models import model_of
from tests.test_training import TEXT_VIDEO
from tests.toys import SMALL, corpus_of, moment_model, small_split, tvr_features, whole_batch


def on_cuda(test):
    return pytest.mark.cuda(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")(test))


def model_and_batch(name):
    if name == "cvse":
        frames = FrameBatch(torch.randn(9, 32), Packing.of(np.array([4, 2, 3]), 1))
        return model_of().requires_grad_(), TextVideoBatch(
            torch.randn(3, 32), torch.randn(3, 32), frames, torch.eye(3).bool()
        )
    queries, stores = corpus_of([5, 40, 9])
    model = moment_model(name, stores, cosine=True, hard_negatives_from=0, hard_negatives=1)
    return model, whole_batch(model, queries, stores)


@pytest.mark.parametrize("name", ["xml", "reloclnet-cdcl", "cvse"])
def test_forward_and_backward_read_nothing_back_and_mix_no_devices(name, monkeypatch):
    model, batch = model_and_batch(name)
    monkeypatch.setattr(torch, "autocast", lambda *given, enabled: torch.enable_grad())  # it does not know this device
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *given: False)
    sum(model.train().to("meta")(moved(batch, torch.device("meta"))).values()).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


@on_cuda
@pytest.mark.parametrize("name", ["xml", "reloclnet-cdcl", "cvse"])
def test_losses_equal_the_cpus_and_a_step_never_waits(name):
    (model, batch), cuda = model_and_batch(name), torch.device("cuda")
    expected, batch = model(batch), moved(batch, cuda)
    torch.testing.assert_close(model.to(cuda)(batch), expected, atol=2e-3, rtol=2e-3, check_device=False)
    stepper = Stepper(model.train(), cuda)
    stepper.step(batch, 1e-4)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = stepper.step(batch, 1e-4)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(loss.isfinite() for loss in losses.values())


@on_cuda
@pytest.mark.parametrize(("name", "settings"), [("xml-cdcl", SMALL), ("cvse", TEXT_VIDEO)])
def test_a_run_on_cuda_predicts_alike_on_the_cpu(name, settings):
    split = small_split()
    features = tvr_features(split.queries())
    cdcl_baselines.train(
        name,
        "run",
        split=split,
        settings=settings | {"precision": "auto"},
        queries=features["queries"],
        video=features["video"],
    )
    cpu, cuda = (cdcl_baselines.predict("run", depth=5, device=device).table() for device in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda["score"], cpu["score"], atol=1e-2)
