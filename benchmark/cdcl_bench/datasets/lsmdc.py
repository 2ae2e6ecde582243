"""LSMDC: a clip id, four times that retrieval does not use, and the sentence, separated by tabs."""

import re

from cdcl_bench.datasets.queries import Query, Rows
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content


def recognises(content: Content) -> bool:
    return bool(re.match(rb"[^\t\n]+(\t *\d+\.\d+\.\d+\.\d+ *){4}\t", content.head))


def read(content: Content) -> Rows:
    rows = []
    for number, line in content.lines():
        if len(cells := line.split("\t", 5)) < 6:
            raise InputError(f"{content.name}, line {number}: must have six cells, separated by tabs.")
        rows.append(Query("", cells[5].strip(), cells[0].strip()))
    return Rows(rows, "plain", content.name)
