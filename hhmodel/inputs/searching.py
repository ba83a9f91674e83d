"""From a sequence to a search result: by HH-suite if the options name a database, and else by hhmodel's own aligner."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from hhmodel.errors import TooLargeError
from hhmodel.formats.text import read_text
from hhmodel.inputs import hhsuite
from hhmodel.inputs.kinds import NAMES_TEMPLATES, kind_of
from hhmodel.inputs.sequences import parse_sequences
from hhmodel.options import Options


@dataclass(frozen=True)
class Found:
    text: str  # of an .hhr
    sequence: str  # the whole query
    notes: tuple[str, ...] = ()


def will_search(path: Path, options: Options) -> bool:
    """Whether this input is searched with, rather than read for the templates that it names."""
    kind = kind_of(text := read_text(path), path)
    if options.db:
        return kind not in NAMES_TEMPLATES
    return kind == "bare" or (kind in ("fasta", "a3m") and len(parse_sequences(text, path)) == 1)


def check_installation(options: Options, searching: bool = True) -> None:
    """Name what is missing, and fetch the language model before the workers of a batch each would.

    `searching` says whether any input will be searched with.
    """
    hhsuite.check_installation(options)
    own_search = searching and not options.db
    if own_search or options.realign:
        from hhmodel.search.language_model import weights_file

        weights_file()


def search(path: Path, options: Options) -> Found:
    """Search with the file's query."""
    if options.db:
        return _with_hhsuite(path, options)
    given = hhsuite.parse_search_input(read_text(path), path)
    return search_sequence(given.name, given.sequence, options)


def search_sequence(name: str, sequence: str, options: Options) -> Found:
    """Search with one chain's upper-case sequence. Its name is one word."""
    if options.db:
        with TemporaryDirectory(prefix="hhmodel-") as folder:
            (path := Path(folder, "query.fasta")).write_text(f">{name}\n{sequence}\n", encoding="utf-8")
            return _with_hhsuite(path, options)
    from hhmodel.search.finding import search_templates

    try:
        text, notes = search_templates(name, sequence, options)
    except TooLargeError as error:
        raise TooLargeError(f"{name}: {error}") from None
    return Found(text, sequence, notes)


def _with_hhsuite(path: Path, options: Options) -> Found:
    from hhmodel.restraints.runtime import thread_count

    with TemporaryDirectory(prefix="hhmodel-") as folder:
        result, query = hhsuite.search(path, options, Path(folder), thread_count())
        return Found(read_text(result), parse_sequences(read_text(query), query)[0].sequence)
