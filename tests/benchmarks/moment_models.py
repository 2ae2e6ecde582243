"""Training steps and corpus search beside the released XML and ReLoCLNet, at TVR's shapes.

python -m tests.benchmarks.moment_models tvr_val_release.jsonl --tvr TVRetrieval --reloclnet ReLoCLNet

Add `--device cuda` to run both sides on a GPU. Steps in bfloat16 are timed only on hardware that computes in it.
"""

import argparse
import logging
import statistics
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import msgspec
import numpy as np
import torch

import cdcl_bench
from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.data.moments import stored_queries
from cdcl_baselines.devices import choose_device, choose_precision, moved
from cdcl_baselines.models.settings import DECODER_SETTINGS
from cdcl_baselines.models.xml import PAPER
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.moments import MomentSearch
from cdcl_baselines.training.stepping import Stepper
from tests.benchmarks.shapes import WIDTHS, model_and_batches, random_stores
from tests.benchmarks.timing import report, seconds
from tests.peers import imported
from tests.released_models import padded_inputs, released

BATCH = {"cpu": 32, "cuda": 128}  # the papers train with 128
PAPER_DECODER = {key: PAPER[key] for key in DECODER_SETTINGS if key in PAPER}
WARM, TIMED, ROUND = 40, 18, 6  # kernels are compiled for each new shape; an epoch of TVR has 2,000 steps


def training(name, checkout, queries, stores, device):
    size = BATCH[device.type]
    model, batches = model_and_batches(name, queries, stores, size, WARM + TIMED, cut=True)
    peer, batches = released(checkout, model, WIDTHS).train().to(device), moved(batches, device)
    module = "baselines.crossmodal_moment_localization.optimization" if name == "xml" else "method_tvr.optimization"
    optimiser = imported(checkout, module).BertAdam(peer.parameters(), lr=1e-4, warmup=0.01, t_total=10_000)

    def peer_step(inputs):
        loss = peer(**inputs)[0]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    steppers = {}
    for precision in dict.fromkeys(["float32", str(choose_precision(device)).removeprefix("torch.")]):
        own = model_and_batches(name, queries, stores, size, 0, precision=precision)[0]
        steppers[precision] = Stepper(own.to(device), device)
        for batch in batches[:WARM]:
            steppers[precision].step(batch, 1e-4)
    steps = [peer_step, *(partial(stepper.step, rate=1e-4) for stepper in steppers.values())]
    times = [[] for _ in steps]
    for first in range(WARM, WARM + TIMED, ROUND):  # in turn, so that a busy machine slows all alike
        part = batches[first - 2 : first + ROUND]
        padded = [padded_inputs(model, batch, None if name == "xml" else 128) for batch in part]
        for step, own in zip(steps, times, strict=True):
            own += [seconds(partial(step, batch), 1) for batch in (padded if step is peer_step else part)][2:]
    theirs, *ours = map(statistics.median, times)
    for precision, own in zip(steppers, ours, strict=True):
        report(f"{name} step, batch {size}, {precision}", 1000 * own, 1000 * theirs, "ms")


class ReleasedQueries(torch.utils.data.Dataset):
    """The part of the released data set that its search reads."""

    def __init__(self, queries, stores, videos):
        self.queries, self.stores, self.video2idx = queries, stores, {name: i for i, name in enumerate(videos)}
        self.set_data_mode = self.load_gt_vid_name_for_query = lambda mode: None

    def __len__(self):
        return len(self.queries)

    def __getitem__(self, i):
        query = self.queries[i]
        meta = {"desc_id": query.id, "desc": query.text, "vid_name": query.video}
        return {"meta": meta, "model_inputs": {"query_feat": torch.from_numpy(self.stores["queries"][query.id])}}


def released_search(checkout, model, corpus, queries, stores, device):
    """Seconds a query from encoded videos to lists. What the videos hold does not change that time."""
    inference = imported(checkout, "baselines.crossmodal_moment_localization.inference")
    logging.getLogger().setLevel(logging.WARNING)
    inference.tqdm = lambda items, **options: items
    mask = (torch.arange(100) < torch.from_numpy(corpus.counts)[:, None]).float()
    context = {
        f"{stream}_feat{level}": torch.randn(len(mask), 100, 256) for stream in ("video", "sub") for level in (1, 2)
    }
    context = moved(context | {"video_mask": mask, "sub_mask": mask}, device)
    context["video_metas"] = [{"vid_name": name} for name in corpus.videos]
    options = SimpleNamespace(
        external_inference_vr_res_path=None, eval_query_bsz=50, num_workers=0, pin_memory=False, device=device,
        debug=False, max_ctx_l=100, q2c_alpha=20, min_pred_l=2, max_pred_l=16, clip_length=1.5,
    )  # fmt: skip
    peer, tasks = released(checkout, model, WIDTHS).eval().to(device), ("VCMR", "SVMR", "VR")
    count, repeats = (150, 1) if device.type == "cpu" else (2048, 3)  # on a CPU, 2,048 queries would take minutes
    asked = ReleasedQueries(list(queries)[:count], stores, corpus.videos)
    whole = seconds(lambda: inference.compute_query2ctx_info(peer, asked, options, context, 200, 100, tasks), repeats)
    return whole / len(asked)


@torch.inference_mode()
def search(name, queries, copies, device, checkout=None, **values):
    durations = {
        video + "'" * copy: length for copy in range(copies) for video, length in queries.video_durations.items()
    }
    stores = random_stores(queries, durations)
    model = model_and_batches(name, queries, stores, 1, 0, **values)[0].to(device).eval()
    corpus = Corpus.of_stores(stores, durations, model.settings)
    theirs = checkout and 1000 * released_search(checkout, model, corpus, queries, stores, device)
    index, ids, videos = Index.build(model, corpus, device), queries.ids[:2048], corpus.places(queries)[:2048]

    def timed(label, own_index):
        found, finder = [], MomentSearch(model, own_index)

        def read(rows):
            return stored_queries(stores["queries"], ids[rows], model.settings)

        ours = seconds(
            lambda: found.append(finder.run(ids, read, videos)), 3 if copies == 1 or device.type == "cuda" else 1
        )
        report(f"{name} search, {len(durations):,} videos, {label}, a query", 1000 * ours / len(ids), theirs, "ms")
        return np.sort(found[0].tasks["VR"].video.reshape(len(ids), -1))

    best = timed("default decoder", index)
    if index.coarse:
        same = (timed("float32 alone", replace(index, coarse=[])) == best).all(axis=1)
        print(f"The best 100 videos are the same for {same.sum()} of {len(same)} queries.")
    if checkout:
        model.settings = msgspec.structs.replace(model.settings, **PAPER_DECODER)
        timed("the peer's decoder", index)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations")
    parser.add_argument("--tvr", required=True, help="a checkout of jayleicn/TVRetrieval")
    parser.add_argument("--reloclnet", help="a checkout of 26hzhang/ReLoCLNet")
    parser.add_argument("--only", choices=["steps", "search", "large-search"])
    parser.add_argument("--device", default="cpu", type=choose_device)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    labels = cdcl_bench.read_annotations(given.annotations)
    for backbone, source in (("xml", given.tvr), ("reloclnet", given.reloclnet)):
        if source and given.only in (None, "steps"):
            training(backbone, source, labels, random_stores(labels, labels.video_durations), given.device)
    if given.only in (None, "search"):
        search("xml", labels, 1, given.device, given.tvr)
    if given.only in (None, "large-search"):
        search("xml", labels, 10, given.device)
