"""The table of `tables`, stored as CSV."""

import csv
import io
from collections.abc import Container
from itertools import islice

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_clean import read_clean_table
from cdcl_bench.files.csv_table import Header, find_header, read_table
from cdcl_bench.predictions.fields import DECIDING, IDENTIFYING, PLAIN_ANSWERS, VAGUE_ANSWERS, roles_of
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.predictions.tables import ID_ROLES, NUMBER_ROLES, SAMPLED_ROWS, from_columns, is_ranked_table

_NAMING_A_QUERY = {*IDENTIFYING["query_id"], *IDENTIFYING["sentence"]}
_ANSWERING = {*IDENTIFYING["video_id"], *DECIDING["start"], *PLAIN_ANSWERS, *VAGUE_ANSWERS}


def _fits(names: set[str]) -> bool:
    return bool(names & _NAMING_A_QUERY and names & _ANSWERING) or ("query_id" in names and len(names) > 1)


def recognises(content: Content) -> bool:
    return find_header(content, _fits) is not None


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    header = find_header(content, _fits)
    assert header is not None
    roles = roles_of(header.names, content.name)
    if _looks_like_annotations(roles):
        raise InputError(
            f"{content.name}: looks like annotations. If it holds predictions, remove its column {roles['sentence']} "
            "or add a column score."
        )
    if is_ranked_table(roles):
        ids, numbers = ([roles[role] for role in own if role in roles] for own in (ID_ROLES, NUMBER_ROLES))
        table = read_clean_table(content, header, ids, numbers) or read_table(content, header, ids, numbers)
    else:
        numbers = [roles[role] for role in ("start", "end", "duration") if role in roles]
        table = read_table(content, header, set(header.names) - {"", *numbers}, numbers)
    return from_columns(table, header.names, lambda name: _first_cells(content, header, name), content.name)


def _looks_like_annotations(roles: dict[str, str]) -> bool:
    """Labels that are scored against themselves would be perfect."""
    if {"score", "rank", "task", "answer"} & roles.keys() or "sentence" not in roles:
        return False
    return "start" not in roles or ("duration" in roles and not roles["start"].startswith("pred"))


def _first_cells(content: Content, header: Header, name: str) -> list[str]:
    text = content.data[header.offset : header.offset + (1 << 16)].decode(errors="replace")
    rows, column = csv.reader(io.StringIO(text, newline=""), delimiter=header.separator), header.names.index(name)
    return [row[column] for row in islice(rows, SAMPLED_ROWS) if column < len(row)]
