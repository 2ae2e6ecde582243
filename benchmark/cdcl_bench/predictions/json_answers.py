"""The JSON and JSON Lines layouts of video LLMs and of single papers, each turned into plain records."""

import json
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import column_name
from cdcl_bench.files.json_text import FAULTS, decode, loads, read_records
from cdcl_bench.predictions import answers, tables
from cdcl_bench.predictions.fields import IDENTIFYING, roles_of
from cdcl_bench.predictions.ranking import Predictions

Record = dict[str, Any]
JOINT = ">>>"  # lmms-eval joins a video, a sentence and its true span with this
_LABEL_KEYS = re.compile(rb'"(?:ts|timestamps|relevant_windows|times|sentences)"\s*:')


def recognises(content: Content) -> bool:
    return content.head.startswith((b"{", b"["))


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    return from_records(_records(content), content.name, may_be_labels=bool(_LABEL_KEYS.search(content.head)))


def from_records(records: list[Any], source: str, may_be_labels: bool = False) -> Predictions:
    """Each record is one query's whole answer, or else one row of a table."""
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{source}: holds no records of predictions.")
    if grounding := [each for each in records if isinstance(each.get("info"), dict) and "sentence_id" in each["info"]]:
        return _from_vtimellm(grounding, source)
    _refuse_repeated_samples(records, source)
    records = [_from_lmms_sample(record) for record in records]
    roles = roles_of(list({column_name(key): None for record in records for key in record}), source)
    if {"answer", "start"} & roles.keys() and not tables.is_ranked_table(roles):
        return answers.from_records(records, source)
    if may_be_labels:
        raise InputError(f"{source}: holds no predictions. It looks like annotations.")
    try:
        table = pa.Table.from_struct_array(pa.array(records))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        raise InputError(f"{source}: a key holds values of different kinds: {error}.") from None
    return tables.from_table(table, source)


def _records(content: Content) -> list[Any]:
    if content.head.startswith(b"[") or _is_json_lines(content):
        return read_records(content, Any)[1]
    whole = decode(content, Record)
    if isinstance(whole.get("logs"), list):  # the sample log of earlier versions of lmms-eval
        logs: list[Any] = whole["logs"]
        return logs
    if not whole.keys().isdisjoint(IDENTIFYING["query_id"] + IDENTIFYING["video_id"] + ("doc_id",)):
        return [whole]  # JSON Lines with one line
    keys = [key for key, _ in json.loads(content.text(), object_pairs_hook=list) if JOINT not in key]
    if repeated := repeats(keys):  # a JSON reader keeps the last without a word
        raise InputError(f"{content.name}: repeats the key {some(repeated)}. List each query once.")
    return records_of_map(whole["results"] if isinstance(whole.get("results"), dict) else whole)


def _is_json_lines(content: Content) -> bool:
    first_line, _, rest = content.data[: 1 << 22].strip().partition(b"\n")
    try:
        return bool(rest) and isinstance(loads(first_line, msgspec.json.Decoder()), dict)
    except FAULTS:
        return False


def records_of_map(answers_by_key: dict[Any, Any]) -> list[Record]:
    """A key is a query id, or lmms-eval's joined key, or a video whose value has a record for each sentence."""
    records: list[Record] = []
    lists = [value for value in answers_by_key.values() if _is_list_of_records(value)]
    are_videos = bool(lists) and not lists[0][0].keys().isdisjoint(IDENTIFYING["sentence"])
    for key, value in answers_by_key.items():
        if JOINT in str(key):
            records.append(_from_joined_key(key, value))
        elif isinstance(value, dict):
            records.append({"query_id": key} | value)
        elif _is_list_of_records(value):
            records += [{"video_id" if are_videos else "query_id": key} | item for item in value]
        elif value == [] and lists:
            records += [] if are_videos else [{"query_id": key}]
        else:
            records.append({"query_id": key, "response": value})
    return records


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, dict) for item in value)


def _from_joined_key(key: str, answer: Any) -> Record:
    video, _, rest = key.partition(JOINT)
    sentence, _, truth = rest.rpartition(JOINT) if JOINT in rest else (rest, "", "")
    return {"video_id": video, "sentence": sentence, "gt_timestamp": truth, "response": answer}


def _refuse_repeated_samples(records: list[Record], source: str) -> None:
    """A dataset may ask one question twice, so only lmms-eval's `doc_id` shows that a log was appended to."""
    samples = [record for record in records if "doc_id" in record and "filtered_resps" in record]
    if repeated := repeats([str(sample["doc_id"]) for sample in samples]):
        raise InputError(f"{source}: repeats doc_id {some(repeated)}, as if a run had been resumed. List each once.")


def _from_lmms_sample(record: Record) -> Record:
    """A line of a sample log holds the joined key under each of its metrics, and may hold the dataset's row."""
    if "doc_id" not in record:
        return record
    for value in record.values():
        if isinstance(value, dict) and len(value) == 1 and JOINT in next(iter(value)):
            return _from_joined_key(*next(iter(value.items())))
    row = record.get("doc")
    if not isinstance(row, dict):
        return record
    asked = {key: row[key] for key in ("video", "caption", "query", "sentence", "duration") if key in row}
    return asked | {"gt_timestamp": row.get("timestamp"), "response": record.get("filtered_resps")}


def _from_vtimellm(lines: list[Record], source: str) -> Predictions:
    """Its `query_id` counts prompts, not queries, and its answers count the 100 frames that it is shown."""
    records = [
        {
            "query_id": f"{line.get('video_id')}#{line['info']['sentence_id']}",
            "video_id": line.get("video_id"),
            "response": line.get("answer"),
        }
        for line in lines
    ]
    return replace(answers.from_records(records, source), unit="percent")
