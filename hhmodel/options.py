"""The choices that every front end (command, Python, AutoModel, server) passes to the pipeline."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Backend = Literal["native", "mtmg", "modeller"]
Selection = Literal["first", "best", "simple", "greedy"]
RestraintRule = Literal["gaussian", "mixture", "joint"]


@dataclass(frozen=True)
class Options:
    """Defaults are the most accurate choices."""

    templates: tuple[Path, ...] = ()  # folders of coordinate files; with none, they come from the wwPDB
    query: Path | None = None  # the full sequence
    target: str | None = None  # which entry of an alignment, or which result of an .hhr, to model
    backend: Backend = "native"
    select: Selection | None = None  # None: greedy, unless the user chose the templates
    restraints: RestraintRule = "joint"
    hits: tuple[int, ...] = ()
    exclude: tuple[str, ...] = ()
    models: int = 1
    seed: int = 0
    networks: Path | None = None  # a folder written by `hhmodel train`
