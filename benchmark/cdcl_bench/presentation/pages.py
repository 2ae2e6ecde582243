"""HTML pages from the templates. Everything that goes into them is escaped."""

from functools import cache
from typing import Any

import jinja2

from cdcl_bench.files.authorship import BLANK_SEAL


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("cdcl_bench")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)


def page(template: str, **values: Any) -> bytes:
    return _templates().get_template(template).render(values, seal=BLANK_SEAL).encode()
