"""The table of `columns`, stored as Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import column_name
from cdcl_bench.predictions.columns import COLUMNS, ID_COLUMNS, from_table, has_text_video
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions

MAX_ROWS = 500_000_000
VERSION_KEY = b"cdcl_bench.format_version"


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


def read(content: Content, depth: int | None, scores: bool) -> Predictions:
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(pa.BufferReader(content.data))
        version = (metadata.metadata or {}).get(VERSION_KEY, b"1")
        check_format(content.name, int(version) if version.isdigit() else version, FORMAT_VERSION)
        if metadata.num_rows > MAX_ROWS:
            raise InputError(f"{content.name}: has more rows than the limit of {MAX_ROWS:,}.")
        names = {name: column_name(name) for name in metadata.schema.to_arrow_schema().names}
        skipped = [name for name in names if names[name] == "score" and "rank" in names.values() and not scores]
        wanted = [name for name in names if names[name] in COLUMNS and name not in skipped]
        ids = [name for name in wanted if names[name] in ID_COLUMNS]
        with _system_memory():
            file = parquet.ParquetFile(pa.BufferReader(content.data), metadata=metadata, read_dictionary=ids)
        table = file.read(wanted if "query_id" in names.values() else None)
        if skipped and has_text_video(table, content.name):  # its scores tell the ties
            table = table.append_column("score", file.read(skipped)[0])
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{content.name}: is cut off or damaged Parquet ({str(error).splitlines()[0]})") from None
    return from_table(table, content.name).first(depth)


def write(predictions: Predictions, file: IO[bytes]) -> None:
    from pyarrow import parquet

    table = predictions.arrow().replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION)})
    parquet.write_table(table.combine_chunks(), file, compression="zstd", row_group_size=1 << 26)
