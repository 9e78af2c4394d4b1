"""Benchmarks import inside functions, to time each side alone, so a moved name fails only late."""

import ast
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"


def test_every_name_that_the_benchmarks_import_from_the_project_exists():
    imported = {
        (node.module, alias.name)
        for file in BENCHMARKS.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("grod", "benchmarks"))
        for alias in node.names
    }
    assert imported
    for module, name in sorted(imported):
        assert hasattr(import_module(module), name) or find_spec(f"{module}.{name}")
