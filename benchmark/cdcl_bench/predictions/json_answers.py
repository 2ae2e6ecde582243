"""The JSON and JSON Lines layouts of video LLMs and of single papers, each turned into plain records."""

import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from cdcl_bench.errors import InputError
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
    records = _records(content)
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{content.name}: holds no records of predictions.")
    if all(isinstance(record.get("info", {}), dict) for record in records):
        grounding = [record for record in records if "sentence_id" in record.get("info", {})]
        if grounding:
            return _from_vtimellm(grounding, content.name)
    records = [_from_lmms_sample(record) for record in records]
    roles = roles_of([column_name(key) for key in records[0]], content.name)
    if {"answer", "start"} & roles.keys() and not tables.is_ranked_table(roles):
        return answers.from_records(records, content.name)
    if _LABEL_KEYS.search(content.head):
        raise InputError(f"{content.name}: holds no predictions. It looks like annotations.")
    try:
        table = pa.Table.from_struct_array(pa.array(records))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        raise InputError(f"{content.name}: a key holds values of different kinds: {error}.") from None
    return tables.from_table(table, content.name)


def _records(content: Content) -> list[Any]:
    if content.head.startswith(b"[") or _is_json_lines(content):
        return read_records(content, Any)[1]
    whole = decode(content, Record)
    if isinstance(whole.get("logs"), list):  # the sample log of earlier versions of lmms-eval
        logs: list[Any] = whole["logs"]
        return logs
    if not whole.keys().isdisjoint(IDENTIFYING["query_id"] + IDENTIFYING["video_id"] + ("doc_id",)):
        return [whole]  # JSON Lines with one line
    return records_of_map(whole["results"] if isinstance(whole.get("results"), dict) else whole)


def _is_json_lines(content: Content) -> bool:
    first_line, _, rest = content.data[: 1 << 22].strip().partition(b"\n")
    try:
        return bool(rest) and isinstance(loads(first_line, msgspec.json.Decoder()), dict)
    except FAULTS:
        return False


def records_of_map(answers_by_key: dict[Any, Any]) -> list[Record]:
    """A key is a query id, or lmms-eval's joined key, or a video whose value lists a record for each sentence."""
    records: list[Record] = []
    for key, value in answers_by_key.items():
        if JOINT in str(key):
            records.append(_from_joined_key(key, value))
        elif isinstance(value, dict):
            records.append({"query_id": key} | value)
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            records += [{"video_id": key} | item for item in value]
        else:
            records.append({"query_id": key, "response": value})
    return records


def _from_joined_key(key: str, answer: Any) -> Record:
    video, _, rest = key.partition(JOINT)
    sentence, _, truth = rest.rpartition(JOINT) if JOINT in rest else (rest, "", "")
    return {"video_id": video, "sentence": sentence, "gt_timestamp": truth, "response": answer}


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
