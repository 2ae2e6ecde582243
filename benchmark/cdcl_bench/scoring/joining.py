"""Give a file's answers the ids that the labels use, by their own ids or else by video and sentence."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from cdcl_bench.datasets.ids import bare_video, query_key
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.findings import counted
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.tasks import TASKS

SAME_TIME = 0.11  # seconds by which a file's copy of a true span may be rounded


def with_label_ids(predictions: Predictions, queries: Queries) -> Predictions:
    """Answers that fit no query keep an id that the labels lack, for `rows_of` to name."""
    asked = predictions.asked
    if not predictions.ids_unstated:
        predictions = _respelled(predictions, queries)
    if asked is None or not all(asked.texts):
        return predictions
    rows = [-1 if predictions.ids_unstated else queries.row_of.get(name, -1) for name in predictions.query_ids]
    if all(row >= 0 and queries.texts[row] == text for row, text in zip(rows, asked.texts, strict=True)):
        return predictions

    asked = _without_prompts(asked, queries)
    pairs = _join(asked, queries)
    if not predictions.ids_unstated:
        asked_keys, label_keys = _keys(asked), _keys(queries)
        agreeing = sum(row >= 0 and label_keys[row] == key for row, key in zip(rows, asked_keys, strict=True))
        joined = len({entry for entry, _ in pairs})
        if joined <= agreeing or joined < sum(row >= 0 for row in rows):
            return predictions
        text = "its ids are not those of the labels, so its answers were matched by video and sentence."
        predictions = predictions.with_finding("joined", text)
    return _joined(predictions, asked, queries, pairs)


def respell_queries(names: list[str], queries: Queries) -> list[str]:
    """Each id as the labels spell it, where the two differ only in the extension of a video."""
    if all(map(queries.row_of.__contains__, names)):
        return names
    by_key = {query_key(name): name for name in queries.ids}
    return [name if name in queries.row_of else by_key.get(query_key(name), name) for name in names]


def _respelled(predictions: Predictions, queries: Queries) -> Predictions:
    tasks = {
        task: replace(ranking, query_ids=ids)
        for task, ranking in predictions.tasks.items()
        if TASKS[task].ranks != "texts"
        for ids in [respell_queries(ranking.query_ids, queries)]
        if ids is not ranking.query_ids
    }
    texts = respell_queries(predictions.texts, queries)
    if not tasks and texts is predictions.texts:
        return predictions
    return replace(predictions, tasks=predictions.tasks | tasks, texts=texts)


def _keys(queries: Queries) -> list[tuple[str, str]]:
    """Programs change a sentence's case, spaces and punctuation as they read it."""
    sentences = (re.sub(r"[\W_]+", "", text.casefold()) for text in queries.texts)
    return list(zip(map(bare_video, queries.video_ids), sentences, strict=True))


def _without_prompts(asked: Queries, queries: Queries) -> Queries:
    """Where a file holds whole prompts, each becomes the one sentence of its video that it quotes."""
    prompts, label_keys = _keys(asked), _keys(queries)
    if not set(prompts).isdisjoint(label_keys):
        return asked
    sentences_of: dict[str, dict[str, str]] = defaultdict(dict)
    for (video, letters), sentence in zip(label_keys, queries.texts, strict=True):
        sentences_of[video][letters] = sentence

    texts = []
    for (video, prompt), text in zip(prompts, asked.texts, strict=True):
        quoted = [letters for letters in sentences_of[video] if letters and letters in prompt]
        # A sentence that every prompt holds is their example, unless this prompt has it twice.
        quoted = [
            each for each in quoted if prompt.count(each) > 1 or not all(each in other for _, other in prompts)
        ] or quoted
        whole = [each for each in quoted if not any(each in other and each != other for other in quoted)]
        texts.append(sentences_of[video][whole[0]] if len(whole) == 1 else text)
    return Queries(replace(asked.columns, texts=texts), asked.protocol, asked.source)


def _numbers_by_key(queries: Queries) -> dict[tuple[str, str], list[int]]:
    numbers = defaultdict(list)
    for number, key in enumerate(_keys(queries)):
        numbers[key].append(number)
    return numbers


def _join(asked: Queries, queries: Queries) -> list[tuple[int, int]]:
    """Pairs of an entry of the file and the row of the labels that it answers.

    A sentence that is asked of a video several times takes its entries in order, but first those with its true span.
    If there are too few, the same question gets the same answer: a JSON object cannot hold a repeated key.
    """
    entries_of, rows_of = _numbers_by_key(asked), _numbers_by_key(queries)
    pairs = []
    for key, entries in entries_of.items():
        rows = rows_of.get(key, [])
        if len(entries) == len(rows) == 1:
            pairs.append((entries[0], rows[0]))
            continue
        unused, without_entry = list(entries), []
        for row in rows:
            with_its_span = [entry for entry in entries if _has_same_span(asked, entry, queries, row)]
            if not with_its_span:
                without_entry.append(row)
                continue
            entry = next((entry for entry in with_its_span if entry in unused), with_its_span[-1])
            unused = [other for other in unused if other != entry]
            pairs.append((entry, row))
        pairs += [(unused.pop(0) if unused else entries[-1], row) for row in without_entry]
    return pairs


def _has_same_span(asked: Queries, entry: int, queries: Queries, row: int) -> bool:
    own = asked.windows[asked.window_offsets[entry] : asked.window_offsets[entry + 1]]
    labelled = queries.windows[queries.window_offsets[row] : queries.window_offsets[row + 1]]
    return len(own) > 0 and len(labelled) > 0 and bool(np.abs(own[0] - labelled[0]).max() <= SAME_TIME)


def _names_of_strays(asked: Queries, strays: list[int], used: set[int]) -> list[str]:
    """What a message calls the entries that answer no query, or one that another entry has answered."""
    keys = _keys(asked)
    answered = {keys[entry] for entry in used}
    names = []
    for entry in strays:
        kind = "the repeat in record" if keys[entry] in answered else "record"
        names.append(f"{kind} {entry + 1} ({asked.video_ids[entry]}: {asked.texts[entry]})")
    return names


def _joined(predictions: Predictions, asked: Queries, queries: Queries, pairs: list[tuple[int, int]]) -> Predictions:
    used = {entry for entry, _ in pairs}
    strays = [entry for entry in range(len(asked)) if entry not in used]
    entries = np.array([entry for entry, _ in pairs] + strays, np.int64)
    ids = [queries.ids[row] for _, row in pairs]
    if strays:
        ids += _names_of_strays(asked, strays, used)
    tasks = {task: ranking.of_queries(entries, ids) for task, ranking in predictions.tasks.items()}
    predictions = replace(predictions, tasks=tasks, asked=None, ids_unstated=False)
    if len(pairs) > len(used):
        count = counted(len(pairs) - len(used), "query repeats", "queries repeat")
        text = f"{count} the video and sentence of another, and got the same answer."
        predictions = predictions.with_finding("repeated queries", text)
    return predictions
