"""Imports run one way, and heavy libraries load only where they are used."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# A part may import only those before it.
LAYERS = """
    vocabulary errors records estimators datafile plugins study store workers analysis reporting results run
    cli kinds __main__
""".split()  # noqa: SIM905
# These lie earlier, and are out of bounds all the same.
FORBIDDEN = dict.fromkeys(("analysis", "reporting", "results"), frozenset({"workers"}))
FORBIDDEN["kinds"] = frozenset({"workers", "analysis", "reporting", "results", "run", "cli"})
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "simstudy").rglob("*.py")
}


def imported_by(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


@pytest.fixture(scope="module")
def graph():
    inner = MODULES.keys() - {"simstudy"}
    return {module: set(imported_by(module)) & inner for module in inner}


def test_layers_import_only_earlier_ones(graph):
    wrong = []
    for module, imports in graph.items():
        layer = module.split(".")[1]
        allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - FORBIDDEN.get(layer, set())
        wrong += [f"{module} imports {other}" for other in imports if other.split(".")[1] not in allowed]
    assert wrong == []


def test_no_two_classes_share_a_name():
    nodes = (node for path in MODULES.values() for node in ast.parse(path.read_text("utf-8")).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []


def test_no_module_is_in_a_cycle(graph):
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        (
            "simstudy.cli",
            {"numpy", "pandas", "numba", "scipy", "sklearn", "matplotlib", "pydantic", "pyarrow"},
        ),
        ("simstudy.datafile.exports", {"sklearn", "statsmodels", "matplotlib"}),
    ],
)
def test_heavy_libraries_stay_unloaded(module, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert unwanted & set(loaded.split()) == set()
