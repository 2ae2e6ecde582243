"""JSON Lines or a JSON list of objects whose keys are a table's columns, as Ego4D NLQ and most caption files are."""

import json
from collections.abc import Collection
from typing import Any

from cdcl_bench.datasets.cells import Cells
from cdcl_bench.datasets.column_names import NAMES, account_for_unread, fields_of, holds_labels
from cdcl_bench.datasets.columns import Rows
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import column_name
from cdcl_bench.files.json_text import read_records

Record = dict[str, Any]


def first_keys(content: Content) -> list[str]:
    """The keys of the first record, or none if the file does not begin with a short JSON object."""
    text = content.head.decode(errors="replace").removeprefix("[").lstrip()
    try:
        first, _ = json.JSONDecoder().raw_decode(text)
    except ValueError, RecursionError:
        return []
    return [column_name(key) for key in first] if isinstance(first, dict) else []


def has_labels_beyond(content: Content, own_keys: Collection[str]) -> bool:
    """Whether the records give a video, sentence or times that a layout with these keys would miss."""
    keys = first_keys(content)
    read = fields_of([key for key in keys if key in own_keys]).keys()
    missed = fields_of(keys).keys() - read - {"type"}
    if "windows" in read:
        missed -= {"start", "end"}
    return holds_labels(keys) and bool(missed)


def recognises(content: Content) -> bool:
    return holds_labels(first_keys(content))


def read(content: Content) -> Rows:
    _, records = read_records(content, Record)
    name_of = {key: column_name(key) for keys in dict.fromkeys(map(tuple, records)) for key in keys}
    names = list(dict.fromkeys(name_of.values()))
    account_for_unread(names, content.name)
    fields = fields_of(names)

    rows: list[Record] = []
    numbers: list[int] = []
    for number, record in enumerate(records, 1):
        named = {name_of[key]: value for key, value in record.items()}
        own = _one_for_each_sentence(named, fields, f"{content.name}, record {number}")
        rows += own
        numbers += [number] * len(own)
    columns = {name: [row.get(name) for row in rows] for name in fields.values()}
    return Cells(columns, content.name, lambda row: f"record {numbers[row]}").rows()


def _one_for_each_sentence(record: Record, fields: dict[str, str], place: str) -> list[Record]:
    """A record may hold all the sentences of a video, with their times in parallel lists."""
    sentences = record.get(fields.get("text", ""))
    if not isinstance(sentences, list):
        return [record]
    parallel = [fields[field] for field in ("text", "start", "end", "windows") if field in fields]
    for name in parallel:
        if not isinstance(record.get(name), list) or len(record[name]) != len(sentences):
            raise InputError(f"{place}: has {len(sentences)} sentences, so {name} must be a list of as many.")
    if isinstance(record.get(fields.get("id", "")), list) and len(record[fields["id"]]) == len(sentences):
        parallel.append(fields["id"])
    shared = {name: value for name, value in record.items() if name not in NAMES["id"]}
    return [shared | {name: record[name][i] for name in parallel} for i in range(len(sentences))]
