"""What the columns of a table, or the keys of a JSON record, stand for."""

import re
from collections.abc import Callable, Iterable, Sequence

from cdcl_bench.datasets.column_names import NAMES
from cdcl_bench.errors import InputError, repeats, some

# Each role with the names that it goes by. For the roles that identify a query, the first name present is taken.
IDENTIFYING = {
    "task": ("task",),
    "query_id": ("query_id", "qid", "desc_id", "question_id", "id"),
    "video_id": NAMES["video"],
    "sentence": ("query", "sentence", "caption", "desc", "question"),
}
# For the roles that decide the figures, two names at once are refused.
DECIDING = {
    "start": (*NAMES["start"], "pred_start", "predicted_start"),
    "end": (*NAMES["end"], "pred_end", "predicted_end"),
    "score": ("score", "confidence", "probability", "similarity"),
    "rank": ("rank",),
    "duration": ("duration", "video_duration"),
    "truth": ("gt_timestamp", "relevant_windows", "ground_truth", "gt", "target"),
}
# A model's answer, as text or as spans. Beside a plain name, a vague one usually holds the truth or the prompt.
PLAIN_ANSWERS = (
    *("response", "prediction", "predictions", "pred", "output", "model_output", "generated_text", "generated_cap"),
    *("filtered_resps", "pred_timestamp", "pred_relevant_windows", "model_response", "completion"),
    *("pred_answer", "pred_span", "predicted_span", "pred_timestamps"),
)
VAGUE_ANSWERS = ("answer", "timestamp", "spans", "text")
_SUGGESTS_A_PREDICTION = re.compile(r"pred(?!icate)|response|output|completion|generat|^result$|^p_")
_ABOUT_A_PREDICTION = re.compile(r"(?:tokens|len|length|scores?|latency)$")
_ROW_NUMBERS = re.compile(r"|index|unnamed:_\d+|__index_level_\d+__|#line")
_NUMERIC = re.compile(r"[-+\[(\s]*\.?\d[\d\s.,:;eE+\-\[\]()]*")


def roles_of(names: Sequence[str], place: str) -> dict[str, str]:
    """The name that fills each role. Names are in lower case, as `column_name` gives them."""
    known = {*PLAIN_ANSWERS, *VAGUE_ANSWERS, *(name for own in (IDENTIFYING | DECIDING).values() for name in own)}
    if repeated := [name for name in repeats(names) if name in known]:
        raise InputError(f"{place}: has the column {some(repeated)} twice.")
    answers = PLAIN_ANSWERS if set(PLAIN_ANSWERS) & set(names) else VAGUE_ANSWERS
    roles = {}
    for role, spellings in (IDENTIFYING | DECIDING | {"answer": answers}).items():
        present = [name for name in spellings if name in names]
        if present == ["answer", "text"]:
            present.pop()  # the prompt
        if len(present) > 1 and role not in IDENTIFYING:
            raise InputError(
                f"{place}: both {present[0]} and {present[1]} could hold the {role}. Rename or remove one."
            )
        if present:
            roles[role] = present[0]
    if "start" in roles and (roles["start"].startswith("pred") or roles.get("answer") == "text"):
        roles.pop("answer", None)
    _refuse_truth_as_answer(names, roles, place)
    return roles


def _refuse_truth_as_answer(names: Sequence[str], roles: dict[str, str], place: str) -> None:
    """A log often holds the true span beside the model's answer, and the truth would score 100."""
    taken = roles.get("start") or roles.get("answer")
    if taken is None or taken in PLAIN_ANSWERS or taken.startswith("pred"):
        return
    rivals = [
        name
        for name in unused_names(names, roles)
        if _SUGGESTS_A_PREDICTION.search(name) and not _ABOUT_A_PREDICTION.search(name)
    ]
    if "start" in roles and "answer" in roles:
        rivals.append(roles["answer"])
    if rivals:
        raise InputError(
            f"{place}: is ambiguous: the model's answer could be in {taken} or in {rivals[0]}. "
            "Name it response, or pred_start and pred_end, and name any true span gt_timestamp."
        )


def unused_names(names: Iterable[str], roles: dict[str, str]) -> list[str]:
    return [name for name in names if name not in roles.values() and not _ROW_NUMBERS.fullmatch(name)]


def numeric_names(names: Iterable[str], first_cells: Callable[[str], Iterable[object]]) -> list[str]:
    """Those whose first cells hold numbers, times or spans."""
    return [name for name in names if any(_NUMERIC.fullmatch(str(cell)) for cell in first_cells(name))]
