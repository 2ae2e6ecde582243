"""A package's public names, imported on first use so that a command loads only what it needs."""

from collections.abc import Callable
from importlib import import_module


def exports(package: str, modules: dict[str, list[str]]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`, from the names that each of its modules gives."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find, lambda: sorted(homes)
