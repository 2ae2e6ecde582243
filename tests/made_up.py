"""Mid-size made-up labels and predictions in the official evaluators' own layouts, from streams that never change."""

import numpy as np


def tvr_case(videos=300, per_video=5, depth=120):
    """Times lie on TVR's 1.5 s grid or have two decimals, so that many IoUs fall exactly on a threshold."""
    rng = np.random.RandomState(0)
    labels, tasks = [], {"VCMR": [], "SVMR": [], "VR": []}
    for number in range(videos * per_video):
        video, start = number // per_video, 1.5 * rng.randint(40)
        truth = (
            [start, start + 1.5 * rng.randint(1, 12)] if number % 2 else [start, round(start + rng.uniform(1, 15), 2)]
        )
        kind = ("v", "t", "vt")[rng.randint(3)]
        labels.append(
            {"desc_id": number, "desc": "x", "vid_name": f"v{video}", "duration": 90, "ts": truth, "type": kind}
        )
        for task, is_own in (("VCMR", 0.1), ("SVMR", 0.9)):
            length = rng.randint(1, depth)
            first = np.maximum(start + 1.5 * rng.randint(-6, 7, length), 0)
            last = first + 1.5 * rng.randint(1, 12, length)
            named = np.where(rng.rand(length) < is_own, video, rng.randint(videos, size=length))
            rows = zip(named.tolist(), first.tolist(), last.tolist(), range(length, 0, -1), strict=True)
            tasks[task].append({"desc_id": number, "predictions": list(map(list, rows))})
        scores = rng.randn(videos) + 2 * (np.arange(videos) == video)
        rows = [[int(named), 0, 0, scores[named]] for named in np.argsort(-scores)[:depth]]
        tasks["VR"].append({"desc_id": number, "predictions": rows})
    return labels, {"video2idx": {f"v{video}": video for video in range(videos)}, **tasks}


def qvhighlights_case(queries=400):
    """With several windows a query, unsorted and tied scores, and saliency lists that are too short or too long."""
    rng = np.random.RandomState(0)
    labels, predictions = [], []
    for number in range(queries):
        duration = 2 * rng.randint(60, 76)
        windows = (2 * np.sort(rng.choice(duration // 2, 2 * rng.randint(1, 5), replace=False))).reshape(-1, 2)
        clips = [clip for start, end in windows for clip in range(start // 2, end // 2)]
        asked = {"qid": number, "query": "x", "vid": f"v{number}"}
        ratings = rng.randint(5, size=(len(clips), 3)).tolist()
        truth = {"relevant_windows": windows.tolist(), "relevant_clip_ids": clips, "saliency_scores": ratings}
        labels.append(asked | {"duration": duration} | truth)
        length = rng.randint(1, 13)
        spans = np.abs(windows[rng.randint(len(windows), size=length)] + 2 * rng.randint(-4, 5, (length, 2)))
        spans = np.sort(spans, axis=1) + np.array([0, 2])
        saliency = rng.randn(duration // 2 + rng.randint(-3, 4))
        saliency += np.isin(np.arange(len(saliency)), clips)
        listed = np.column_stack([spans, rng.rand(length).round(1)]).tolist()
        predictions.append(
            asked | {"pred_relevant_windows": listed, "pred_saliency_scores": saliency.round(1).tolist()}
        )
    return labels, predictions


def caption_case(texts=1501, videos=120):
    """Each text's video, in order, and a matrix with no ties."""
    rng = np.random.RandomState(texts)
    video = np.sort(np.append(np.arange(videos), rng.randint(videos, size=texts - videos)))
    matrix = rng.randn(texts, videos).astype(np.float32)
    matrix[np.arange(texts), video] += 2
    return video, matrix
