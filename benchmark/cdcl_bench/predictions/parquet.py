"""The table of `tables`, stored as Parquet."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import msgspec
import pyarrow as pa

from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import column_name
from cdcl_bench.files.json_text import decode
from cdcl_bench.predictions.fields import roles_of
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions
from cdcl_bench.predictions.tables import ID_ROLES, from_table

MAX_ROWS = 500_000_000
VERSION_KEY, PROVENANCE_KEY = b"cdcl_bench.format_version", b"cdcl_bench.provenance"


def recognises(content: Content) -> bool:
    return content.data[:4] == b"PAR1"


@contextmanager
def _system_memory() -> Iterator[None]:
    """A reader keeps the pool that it is made with. In Arrow's own, decoding takes half as much memory again."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(usual)


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    try:
        table, notes = _read_table(content)
    except (pa.ArrowException, OSError, KeyError) as error:
        if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in ("memory", "alloc")):
            raise MemoryError from None
        raise InputError(f"{content.name}: is cut off or damaged Parquet ({str(error).splitlines()[0]})") from None
    predictions = from_table(table, content.name)
    if PROVENANCE_KEY in notes:
        return replace(predictions, provenance=decode(Content(content.name, notes[PROVENANCE_KEY]), Provenance))
    return predictions


def _read_table(content: Content) -> tuple[Any, dict[bytes, bytes]]:
    """The table, and the file's own keys and values."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(pa.BufferReader(content.data))
    notes = metadata.metadata or {}
    version = notes.get(VERSION_KEY, b"1")
    check_format(content.name, int(version) if version.isdigit() else version, FORMAT_VERSION)
    if metadata.num_rows > MAX_ROWS:
        raise InputError(f"{content.name}: has more rows than the limit of {MAX_ROWS:,}.")
    names = metadata.schema.to_arrow_schema().names
    roles = roles_of([column_name(name) for name in names], content.name)
    ids = [name for name in names if column_name(name) in {roles.get(role) for role in ID_ROLES}]
    with _system_memory():
        file = parquet.ParquetFile(pa.BufferReader(content.data), metadata=metadata, read_dictionary=ids)
    return file.read(), notes


def write(predictions: Predictions, file: IO[bytes]) -> None:
    from pyarrow import parquet

    notes: dict[bytes, str | bytes] = {VERSION_KEY: str(FORMAT_VERSION), b"written_by": BLANK_SEAL}
    if predictions.provenance:
        notes[PROVENANCE_KEY] = msgspec.json.encode(predictions.provenance)
    table = predictions.arrow().replace_schema_metadata(notes)
    parquet.write_table(table.combine_chunks(), file, compression="zstd", row_group_size=1 << 26)
