import ast
import importlib.util
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.metadata import entry_points

import pytest

import cdcl_baselines
import cdcl_bench
from cdcl_bench import cli
from tests.conftest import ROOT, labels, submission

# A module imports from its own part and from those before it.
LAYERS = {
    "cdcl_bench": "errors findings arrays spans progress files datasets features splits measures tasks predictions "
    "blind statistics scoring probes diagnosis presentation plots converting report contests leaderboard demo cli "
    "__main__",
    "cdcl_baselines": "devices ranks features models acceleration data runs searching training demo cli probing",
}
ORDER = [f"{package}.{part}" for package, parts in LAYERS.items() for part in parts.split()]


def imports():
    for path in [*ROOT.glob("benchmark/*/**/*.py"), *ROOT.glob("baselines/*/**/*.py")]:
        parts, names = path.relative_to(ROOT).with_suffix("").parts[1:], set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
        if parts[1] != "__init__":
            yield ".".join(parts), names


def test_imports_run_one_way():
    def layer(name):
        return ORDER.index(".".join(name.split(".")[:2]))

    for module, names in imports():
        assert all(layer(name) <= layer(module) for name in names if name.startswith("cdcl_") and "." in name), module
        assert module.startswith("cdcl_baselines") or not any(name.startswith("torch") for name in names), module
    assert len(list(TopologicalSorter(dict(imports())).static_order())) > 100  # raises on a cycle


@pytest.mark.parametrize("package", [cdcl_bench, cdcl_baselines])
def test_every_public_name_resolves_and_is_documented(package):
    manual = (ROOT / "docs/python.md").read_text()
    assert all(getattr(package, name).__name__ == name and f"`{name}" in manual for name in dir(package))


def test_help_says_of_each_plugin_what_it_says_itself():
    plugins = {plugin.name: plugin.load().get_short_help_str(99) for plugin in entry_points(group=cli.PLUGINS)}
    assert plugins == cli.SUMMARIES


def test_commands_import_only_what_they_use(split):
    def loaded(*arguments):
        code = "import sys; from cdcl_bench.cli import main; main(standalone_mode=False); print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True).split())

    assert not loaded("--help") & {"numpy", "rich", "msgspec", "importlib.metadata"}
    assert not loaded("predict", "prior", "--split=toy", "-o", "p.json") & {"torch", "pandas", "scipy"}
    assert not loaded("score", "p.json") & {"torch", "pandas", "scipy.stats", "matplotlib"}
    assert "pandas" not in loaded("score", submission([[[0, 0, 1]]]), "--annotations", labels([0, 1]))


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs PyTorch's CUDA build")
def test_a_command_that_loaded_triton_ends_quietly():
    code = "import triton; from cdcl_bench.cli import main; main(['splits', 'list'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""
