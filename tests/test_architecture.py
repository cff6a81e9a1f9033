"""Imports point backwards along the line that docs/architecture.md draws."""

import ast
import tomllib
from pathlib import Path

import pytest

import groves

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "groves"

# A part may import those of earlier layers, and none of its own layer.
LAYERS = [
    {"_core", "arguments", "atomic", "blas", "conformance", "resources", "text"},
    {"model_file", "progress", "reportable", "scale_out"},
    {"data"},
    {"datasets", "estimator"},
    {"linear", "trees"},
    {"causal", "discovery"},
    {"report"},
    {"cli"},
    {"__init__", "__main__"},
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imports(node, function=None):
    """Each part that is imported, or reached as `groves.name`, and the function that does so."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "relative imports would escape this test"
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "groves":
        names = [f"groves.{node.attr}"]
    for name in (name.split(".")[1] for name in names if name.startswith("groves.")):
        module = "_core" if name.startswith("__") else groves._MODULES.get(name, name)
        yield module.split(".")[0], function
    for child in ast.iter_child_nodes(node):
        yield from imports(child, node.name if isinstance(node, ast.FunctionDef) else function)


def is_drawing(part, function):
    """A result's `plot` and `to_html` hand it on to `report`, when they are called."""
    return part == "report" and (function or "").startswith(("plot", "to_html"))


def test_imports_point_backwards():
    forwards = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for part, function in imports(ast.parse(path.read_text("utf-8"))):
            if part != own and DEPTHS[part] >= DEPTHS[own] and not is_drawing(part, function):
                forwards.append(f"{path.relative_to(PACKAGE)} imports {part}")
    assert not forwards


@pytest.mark.parametrize("library", ["pyo3", "numpy"])
def test_only_the_bindings_know_python(library):
    packages = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    needs = {
        one["name"]: [name.split()[0] for name in one.get("dependencies", [])] for one in packages
    }

    def reaches(name):
        return name == library or any(map(reaches, needs[name]))

    assert {name for name in needs if name.startswith("groves") and reaches(name)} == {
        "groves-bindings"
    }
