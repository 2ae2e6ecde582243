"""Check a small JSON file against one of the published schemas."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode

SCHEMAS = Path(__file__).parents[1] / "schemas"


@cache
def _validator(name: str) -> Any:
    import jsonschema

    return jsonschema.Draft202012Validator(json.loads((SCHEMAS / f"{name}.schema.json").read_bytes()))


def check_schema(content: Content, name: str) -> None:
    for error in _validator(name).iter_errors(decode(content, dict)):
        raise InputError(f"{content.name}, at {error.json_path}: {error.message[:200]}.")
