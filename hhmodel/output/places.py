"""Where the results of an input go, and whether they are there already."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hhmodel.errors import InputError, OutputError
from hhmodel.files import refuse_inputs, write_together
from hhmodel.formats.text import stem
from hhmodel.options import ModelFormat, Options
from hhmodel.output.fingerprint import Consulted, digest, file_digest, template_state
from hhmodel.output.seal import BLANK_SEAL, has_seal, is_intact, sealed, sealed_search

_FORMATS: dict[str, ModelFormat] = {".pdb": "pdb", ".ent": "pdb", ".cif": "cif", ".mmcif": "cif"}
_OTHER_FILES = {".gz", ".bz2", ".zip", ".json", ".txt", ".hhr", ".pir", ".ali", ".fasta", ".bcif", ".mol2", ".xyz"}


@dataclass(frozen=True)
class Rendered:
    """A result as text: small to send from a worker, and saved without importing the compiler."""

    models: tuple[str, ...]  # best first
    report: dict[str, Any]
    search: str | None = None
    consulted: Consulted = field(default_factory=Consulted)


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


def default_destination(format: ModelFormat | None = None) -> Destination:
    """Where one input's model goes if the user names no place."""
    return Destination(Path(f"model.{format or 'pdb'}"), format or "pdb")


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


def check_free(place: Destination, models: int, searched: bool, inputs: Sequence[Path] = ()) -> None:
    """Refuse to replace anything but the file that the user named, or one that we wrote and nobody has changed.

    An input is never replaced, whoever wrote or named it.
    """
    paths = [*map(place.model, range(1, models + 1)), place.report, *([place.search] if searched else [])]
    refuse_inputs(paths, inputs)
    earlier = _read_report(place)
    for path in paths[place.named :]:
        if not (path.is_file() and path.stat().st_size) or _unchanged(path, earlier):
            continue
        content = path.read_bytes() if path in (place.report, place.search) else b""
        # Reports of the first release have no seal.
        if not (is_intact(content) or (path == place.report and "files" in earlier and not has_seal(content))):
            ours = path.name in earlier.get("files", ()) or has_seal(content)
            cause = "has been changed since hhmodel wrote it" if ours else "exists and was not written by hhmodel"
            raise OutputError(f"{path}: {cause}; move it, or choose another -o")


def save(
    rendered: Rendered, place: Destination, fingerprint: str | None = None, inputs: Sequence[Path] = ()
) -> list[Path]:
    """Write the models and their report, all or none. Returns the models' files."""
    inputs = [*inputs, *map(Path, rendered.consulted.files)]
    check_free(place, len(rendered.models), rendered.search is not None, inputs)
    earlier = _read_report(place)
    models = [place.model(rank) for rank in range(1, len(rendered.models) + 1)]
    contents = {path: text.encode(errors="replace") for path, text in zip(models, rendered.models, strict=True)}
    if rendered.search is not None:
        contents[place.search] = sealed_search(rendered.search)
    report = rendered.report | {
        "files": {path.name: digest(content) for path, content in contents.items()},
        "fingerprint": fingerprint,
        "consulted": asdict(rendered.consulted),
        "seal": BLANK_SEAL,
    }
    # The report goes first: a model that it does not list would pass for someone else's.
    write_together({place.report: sealed(f"{json.dumps(report, indent=1)}\n".encode()), **contents})
    # Left-over ranks of an earlier, larger run would pass for this run's.
    for path in map(place.model, range(len(models) + 1, len(earlier.get("models", ())) + 1)):
        if _unchanged(path, earlier) and not any(source.exists() and path.samefile(source) for source in inputs):
            path.unlink()
    return models


def save_search(hhr: str, path: Path) -> None:
    """Keep a search before anything is built from it. Only one of our own, unchanged, is replaced."""
    content = path.read_bytes() if path.is_file() else b""
    if content and not is_intact(content) and not _unchanged(path, _read_report(Destination(path, "pdb"))):
        raise OutputError(f"{path}: exists, and was changed or not written by hhmodel; move it, or choose another -o")
    write_together({path: sealed_search(hhr)})


def finished_report(place: Destination, fingerprint: str, options: Options) -> dict[str, Any] | None:
    """The report of an earlier run with this fingerprint, if its files and its templates are still as they were."""
    report = _read_report(place)
    if report.get("fingerprint") != fingerprint or not is_intact(place.report.read_bytes()):
        return None
    consulted = Consulted(**report["consulted"])
    if consulted.state != template_state(consulted.names, consulted.files, options):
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
    return path.is_file() and path.name in report.get("files", {}) and report["files"][path.name] == file_digest(path)
