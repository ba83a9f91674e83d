"""Where the results of an input go, and whether they are there already."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hhmodel import __version__
from hhmodel.errors import InputError, OutputError
from hhmodel.files import write_atomically
from hhmodel.formats.text import query_beside, stem
from hhmodel.options import ModelFormat, Options

_FORMATS: dict[str, ModelFormat] = {".pdb": "pdb", ".ent": "pdb", ".cif": "cif", ".mmcif": "cif"}
_OTHER_FILES = {".gz", ".bz2", ".zip", ".json", ".txt", ".hhr", ".pir", ".ali", ".fasta", ".bcif", ".mol2", ".xyz"}


@dataclass(frozen=True)
class Rendered:
    """A result as text: small to send from a worker, and saved without importing any numerical library."""

    models: tuple[str, ...]  # best first
    report: dict[str, Any]
    search: str | None = None


@dataclass(frozen=True)
class Destination:
    """The best model's file; all others lie beside it."""

    path: Path
    format: ModelFormat
    named: bool = False  # the user typed this very file name

    def model(self, rank: int) -> Path:
        return self.path if rank == 1 else self.path.with_suffix(f".rank{rank}{self.path.suffix}")

    @property
    def report(self) -> Path:
        return self.path.with_suffix(".json")

    @property
    def search(self) -> Path:
        return self.path.with_suffix(".hhr")


def names_a_model(output: Path) -> bool:
    return output.suffix.lower() in _FORMATS and not output.is_dir()


def destination(source: Path, output: Path, format: ModelFormat | None = None) -> Destination:
    """`output` is a model's file, by its suffix, or else a folder."""
    if names_a_model(output):
        implied = _FORMATS[output.suffix.lower()]
        if format not in (None, implied):
            raise InputError(f"{output}: the name does not fit --format {format}")
        return Destination(output, implied, named=True)
    if not output.is_dir() and (output.exists() or output.suffix.lower() in _OTHER_FILES):
        raise InputError(f"{output}: the output is a .pdb file, a .cif file or a folder")
    return Destination(output / f"{stem(source)}.{format or 'pdb'}", format or "pdb")


def check_free(place: Destination, models: int, searched: bool) -> None:
    """Refuse to replace another program's file, such as a template or a native, under a name that we chose."""
    files = [place.model(rank) for rank in range(2 if place.named else 1, models + 1)]
    ours = _read_report(place).get("files", {})
    for path in [*files, place.report, *([place.search] if searched else [])]:
        if path.is_file() and path.name not in ours:
            with path.open("rb") as file:
                head = file.read(4096)
            if head and b"hhmodel" not in head.lower():
                raise OutputError(f"{path}: exists and was not written by hhmodel; move it, or choose another -o")


def save(rendered: Rendered, place: Destination, fingerprint: str | None = None) -> list[Path]:
    """Write the models and then the report, which marks the input as finished. Returns the models' files."""
    check_free(place, len(rendered.models), rendered.search is not None)
    earlier = _read_report(place)
    models = [place.model(rank) for rank in range(1, len(rendered.models) + 1)]
    texts = dict(zip(models, rendered.models, strict=True))
    if rendered.search is not None:
        texts[place.search] = rendered.search
    digests = {}
    for path, text in texts.items():
        content = text.encode(errors="replace")
        write_atomically(path, content)
        digests[path.name] = _digest(content)
    report = rendered.report | {"files": digests, "fingerprint": fingerprint}
    write_atomically(place.report, json.dumps(report, indent=1) + "\n")
    # Left-over ranks of an earlier, larger run would pass for this run's.
    for rank in range(len(models) + 1, len(earlier.get("models", ())) + 1):
        if _unchanged(place.model(rank), earlier):
            place.model(rank).unlink()
    return models


def fingerprint(source: Path, options: Options) -> str:
    """Changes with the release, the options, the content of the input and its query, or a template folder's listing."""
    networks = sorted(options.networks.iterdir()) if options.networks else []
    files = [path for path in (source, options.query or query_beside(source), *networks) if path and path.is_file()]
    listings = [folder.stat().st_mtime_ns for folder in options.templates]
    return _digest(repr((__version__, options, listings, [_file_digest(path) for path in files])).encode())


def finished_report(place: Destination, fingerprint: str) -> dict[str, Any] | None:
    """The report of an earlier run with this fingerprint, if all its files are still as it wrote them."""
    report = _read_report(place)
    if report.get("fingerprint") != fingerprint:
        return None
    models = [place.model(rank) for rank in range(1, len(report["models"]) + 1)]
    return report if all(_unchanged(path, report) for path in models) else None


def _read_report(place: Destination) -> dict[str, Any]:
    try:
        report = json.loads(place.report.read_bytes())
    except (OSError, ValueError):
        return {}
    return report if isinstance(report, dict) and report.get("program") == "hhmodel" else {}


def _unchanged(path: Path, report: dict[str, Any]) -> bool:
    return path.is_file() and report.get("files", {}).get(path.name) == _file_digest(path)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
