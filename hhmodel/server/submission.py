"""From an upload to a job's folder and its request, or to a quick refusal.

A folder holds input/NAME, and perhaps partners/*, query/NAME and templates/*.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from hhmodel.data import EXAMPLE
from hhmodel.editing.spelling import list_mutants, parse_stretches
from hhmodel.errors import InputError, TooLargeError, printable
from hhmodel.formats.text import read_bytes, read_text, stem
from hhmodel.inputs.hhsuite import parse_search_input
from hhmodel.inputs.sequences import read_sequences
from hhmodel.options import Options, make_options
from hhmodel.server.inspection import OtherUseError, inspect
from hhmodel.server.settings import MEGABYTE, Limits, Settings

Task = Literal["build", "complete", "mutate"]
PARTS = ("input", "partners", "query", "templates")  # the fields that hold files, and their folders in a job
SEARCH_FILE = "search.hhr"
_NO_OPTIONS = ("align", "ends", "loop", "mutations", "search")  # fields that the server itself acts on
_LONGEST_NAME = 200  # bytes
_WITH_CHAIN = re.compile(r"(.+\.\w+):(\w{1,8})")


class Upload(NamedTuple):
    part: str
    name: str
    content: BinaryIO


@dataclass(frozen=True)
class Request:
    """What a job is to do. It is stored as JSON; a store of format 1 has only the first four fields."""

    input: str  # the name of a file, as are `query` and `partners`
    query: str | None
    search: bool  # the input is searched with
    options: dict[str, Any]  # as the client gave them
    task: Task = "build"
    title: str = ""
    partners: list[str] = field(default_factory=list)
    chains: dict[str, str] = field(default_factory=dict)  # of the template files that were sent with one
    aligns: bool = False  # every template file is aligned, and not only found by its name
    parent: str | None = None  # the job that this one was rebuilt from


def receive(folder: Path, uploads: Sequence[Upload], choices: dict[str, Any], settings: Settings) -> Request:
    """Store and check the upload of a model to build."""
    homologs = choices.get("search", False)
    request = _stored(folder, uploads, choices, settings.limits)
    options = replace(options_for(folder, request, settings.options), db=settings.options.db)
    sources = [folder / "input" / request.input, *options.partners]
    found = [inspect(source, options, homologs) for source in sources]
    if options.partners and not options.complex:
        message = f"there are {len(sources)} inputs. They can be the chains of one complex, or a job each"
        raise OtherUseError(message, ["complex", "batch"])
    check_residues(sum(each.residues for each in found), settings.limits.residues)
    if not (folder / "templates").is_dir() and read_text(sources[0]).strip() == _example():
        shutil.copytree(EXAMPLE / "templates", folder / "templates", copy_function=shutil.copyfile)
        (folder / "templates").chmod(0o700)  # an install may be read-only, and a job must not be
        request = replace(request, query=request.query or _copy(EXAMPLE / "query.fasta", folder / "query").name)
    title, search = " + ".join(each.title for each in found), any(each.search for each in found)
    return replace(request, search=search, aligns=search, title=printable(title)[:100])


def receive_edit(
    folder: Path, task: Task, uploads: Sequence[Upload], choices: dict[str, Any], limits: Limits
) -> Request:
    """Store and check the upload of a structure to complete or to mutate."""
    parse_stretches(choices.get("loop", ""))
    if task == "mutate":
        lines = (line.partition("#")[0].strip() for line in choices.get("mutations", "").splitlines())
        mutants = list_mutants(filter(None, lines))
        if len(mutants) > limits.mutants:
            raise TooLargeError(f"{len(mutants)} mutants are beyond this server's limit of {limits.mutants} in a job")
        choices = choices | {"mutations": "\n".join(mutants)}
    request = _stored(folder, uploads, choices, limits)
    return replace(request, task=task, aligns=True, title=stem(Path(request.input)))


def derive(folder: Path, parent: Path, request: Request, changes: dict[str, Any], settings: Settings) -> Request:
    """The parent job again with other hits or options. One sequence is not searched a second time."""
    if request.task != "build":
        raise InputError(f"only a model of a sequence can be rebuilt; send a new job to {request.task} the structure")
    if not changes:
        raise InputError("name the hits to rebuild from, or an assembly, ligands or a state")
    overruled = ("select", "exclude", "like") if "hits" in changes else ()
    choices = {name: value for name, value in request.options.items() if name not in overruled} | changes
    if not _checked(choices, settings.limits).hits and "hits" in changes:
        raise InputError("name at least one hit to rebuild from")
    for part in PARTS:
        if (parent / part).is_dir():
            shutil.copytree(parent / part, folder / part)
    request = replace(request, options=choices, parent=parent.name)
    if choices.get("complex") or not (request.search and (parent / SEARCH_FILE).is_file()):
        return request
    source = folder / "input" / request.input
    sequence = parse_search_input(read_text(source), source).sequence
    source.unlink()
    _copy(parent / SEARCH_FILE, folder / "input")
    shutil.rmtree(folder / "query", ignore_errors=True)
    (folder / "query").mkdir()
    (folder / "query" / "query.fasta").write_text(sequence)
    return replace(request, input=SEARCH_FILE, query="query.fasta", search=False)


def sent_files(folder: Path, request: Request) -> list[Path]:
    """A job's uploads, each in the folder of its field."""
    named = [("input", request.input), *(("partners", name) for name in request.partners), ("query", request.query)]
    return [folder / part / name for part, name in named if name] + sorted(folder.glob("templates/*"))


def options_for(folder: Path, request: Request, server: Options) -> Options:
    """The client's choices with the operator's folders. No path in it comes from the client."""
    own = [(path, request.chains.get(path.name)) for path in sorted(folder.glob("templates/*"))]
    # hhmodel's own search would go through a folder again, with all chains, and leave an index of it in the cache.
    is_searched = request.task != "build" or (request.search and not server.db)
    by_name = (folder / "templates",) if own and not is_searched else ()
    return replace(
        _as_options(request.options),
        templates=by_name + (server.templates if request.task == "build" else ()),
        template_files=tuple(own) if request.aligns else (),
        query=folder / "query" / request.query if request.query else None,
        partners=tuple(folder / "partners" / name for name in request.partners),
        networks=server.networks,
        confined=True,
        db=server.db if request.search else None,
        sequence_db=server.sequence_db if request.search else None,
    )


def check_residues(residues: int, limit: int) -> None:
    if residues > limit:
        raise TooLargeError(f"a query of {residues} residues is beyond this server's limit of {limit}")


def _as_options(choices: dict[str, Any]) -> Options:
    """An empty field leaves an option as it is, so "none" is needed to switch one off."""
    off = {name for name in ("assembly", "ligands", "like") if str(choices.get(name)).strip().lower() == "none"}
    return make_options(**{name: value for name, value in choices.items() if name not in {*off, *_NO_OPTIONS}})


def _checked(choices: dict[str, Any], limits: Limits) -> Options:
    if (choices.get("models") or 0) > limits.models:
        raise TooLargeError(f"{choices['models']} models are beyond this server's limit of {limits.models}")
    return _as_options(choices)


def _stored(folder: Path, uploads: Sequence[Upload], choices: dict[str, Any], limits: Limits) -> Request:
    """Write the files, within the limits."""
    _checked(choices, limits)
    for part in ("templates", "partners"):
        if (count := sum(upload.part == part for upload in uploads)) > limits.template_files:
            raise TooLargeError(f"{count} files of {part} are beyond the limit of {limits.template_files}")
    names: dict[str, list[str]] = {part: [] for part in PARTS}
    chains, left = {}, limits.unpacked_mb * MEGABYTE
    for upload in uploads:
        with_chain = _WITH_CHAIN.fullmatch(upload.name) if upload.part == "templates" else None
        path = _store(upload._replace(name=with_chain[1]) if with_chain else upload, folder)
        names[upload.part].append(path.name)
        if with_chain:
            chains[path.name] = with_chain[2]
        try:
            left -= len(read_bytes(path, left))
        except TooLargeError:
            raise TooLargeError(f"unpacked, the upload is beyond the limit of {limits.unpacked_mb} MB") from None
    query = next(iter(names["query"]), None)
    if query:
        read_sequences(folder / "query" / query)
    return Request(names["input"][0], query, False, choices, partners=names["partners"], chains=chains)


def _store(upload: Upload, folder: Path) -> Path:
    """Under the last part of its name, which is otherwise kept, since an alignment may spell it out."""
    name = printable(re.split(r"[/\\]", upload.name)[-1]).lstrip(". ").rstrip() or "input"
    if len(name.encode()) > _LONGEST_NAME:
        raise InputError(f"{name[:40]}...: a file's name has at most {_LONGEST_NAME} bytes")
    (folder / upload.part).mkdir(exist_ok=True)
    if (path := folder / upload.part / name).exists():
        raise InputError(f"two {upload.part} are called {name}")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.content, file)
    return path


def _copy(path: Path, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return Path(shutil.copyfile(path, folder / path.name))


def _example() -> str:
    return read_text(EXAMPLE / "query.hhr").strip()
