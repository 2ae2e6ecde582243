"""What the official evaluators give for the cases of `made_up`. The tests read it from tests/expected/made_up.json.

python -m tests.official_values PEERS    writes that file, from your checkouts of TVRetrieval, moment_detr and CLIP4Clip
"""

import contextlib
import io
import json
import sys
from pathlib import Path

from tests import made_up
from tests.peers import captions_of, clip4clip_metrics, imported

STORED = Path(__file__).parent / "expected/made_up.json"


def official_values(peers):
    labels, predictions = made_up.tvr_case()
    tvr = imported(peers / "TVRetrieval", "standalone_eval.eval").eval_retrieval(predictions, labels, verbose=False)
    labels, predictions = made_up.qvhighlights_case()
    with contextlib.redirect_stdout(io.StringIO()):
        qvhighlights = imported(peers / "moment_detr", "standalone_eval.eval").eval_submission(predictions, labels)
    video, matrix = made_up.caption_case()
    names = {"R@1": "R1", "R@5": "R5", "R@10": "R10", "MdR": "MedianR", "MnR": "MeanR"}
    directions = zip(("T2V", "V2T"), clip4clip_metrics(peers / "CLIP4Clip", captions_of(video), matrix)(), strict=True)
    clip4clip = {task: {ours: float(found[theirs]) for ours, theirs in names.items()} for task, found in directions}
    return json.loads(json.dumps({"tvr": tvr, "qvhighlights": qvhighlights, "clip4clip": clip4clip}))


if __name__ == "__main__":
    STORED.write_text(json.dumps(official_values(Path(sys.argv[1])), indent=1) + "\n")
