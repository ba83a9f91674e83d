"""Data goes one way, and so do imports: no module imports from a later stage, and there is no cycle."""

import ast
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Earliest first. A module belongs to the longest name here that it starts with. Reading an alignment checks it against
# its coordinates, so the part of templates/ that finds and maps a file comes before inputs/; choosing comes after.
LAYERS = [
    "data restraints",
    "errors chemistry records files options",
    "geometry",
    "formats",
    "templates.library templates.download templates.names templates.mapping templates.overlap",
    "search",
    "inputs",
    "templates",
    "complexes",
    "guide",
    "backends",
    "assessment",
    "output plot",
    "pipeline",
    "workers batch",
    "editing",
    "automodel server training",
    "cli __main__",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def modules():
    paths = {path: path.relative_to(ROOT / "hhmodel") for path in (ROOT / "hhmodel").rglob("*.py")}
    paths |= {
        path: path.relative_to(ROOT) for name in ("restraints", "training") for path in (ROOT / name).glob("*.py")
    }
    names = {".".join(inside.with_suffix("").parts).removesuffix(".__init__"): path for path, inside in paths.items()}
    del names["__init__"]  # the public functions, which import the pipeline when they are called
    return names | {"data": ROOT / "data/__init__.py"}


def imports():
    """Every import of one module of ours by another, those inside functions too."""
    known, found = modules(), {}
    for name, path in known.items():
        wanted = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                wanted += [[alias.name] for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                wanted += [[f"{node.module}.{alias.name}", node.module] for alias in node.names]
        ours = (
            [each[8:] for each in options if each.startswith("hhmodel.") and each[8:] in known] for options in wanted
        )
        found[name] = {options[0] for options in ours if options}
    return found


def rank(module):
    return RANK[max((name for name in RANK if f"{module}.".startswith(f"{name}.")), key=len)]


def test_no_module_imports_from_a_later_stage():
    assert [(a, b) for a, others in imports().items() for b in others if rank(b) > rank(a)] == []


def test_there_is_no_import_cycle():
    assert "pipeline" in TopologicalSorter(imports()).static_order()  # raises CycleError


def test_the_statistics_import_nothing_else_of_ours():
    outside = {b for a, others in imports().items() if a.startswith("restraints") for b in others}
    assert outside and all(name.startswith("restraints") for name in outside)


def test_a_wheel_gets_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {f"hhmodel.{name}" for name, path in modules().items() if path.name == "__init__.py"} <= set(listed)
