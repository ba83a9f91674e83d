"""Messages as a client needs them: with the page's fields for the command's flags, and without the server's folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from hhmodel.options import Options

# As static/index.html labels them
FIELDS = {
    "assembly": "Assembly",
    "backend": "Builder",
    "complex": "One complex",
    "ends": "Build missing ends",
    "exclude": "Leave out entries",
    "hits": "Hits to use",
    "ligands": "Ligands",
    "like": "State like hit",
    "loop": "Stretches to rebuild",
    "models": "Models",
    "query": "Full sequence",
    "range": "Residue range",
    "realign": "Realign",
    "restraints": "Restraints",
    "seed": "Random seed",
    "select": "Template selection",
    "target": "Entry to model",
    "templates": "Your own structures",
    "trim": "Trim bare ends",
}
_FLAG = re.compile(rf"(?<![\w-])--({'|'.join(FIELDS)})(?![\w-])")
_FOLDER = re.compile(r"(?:a|their|the structures') folder with(?= --templates)")
# Advice that only someone at the server's command line could follow: a clause after a semicolon
_OPERATORS = r"[^;]*?(?:`hhmodel |(?<![\w-])-(?:o|-db|-sequence-db|-jobs|-networks|-format)\b)"
_FOR_OPERATORS = re.compile(rf";{_OPERATORS}[^;]*?(?=;|\.?$)")
_PATH = re.compile(r"(?:file://|(?<![^\s'\"(]))/(?:[^\s/]+/)+")


def for_clients(message: str, folders: Iterable[Path]) -> str:
    """An error, a warning or a note. `folders` are those of `private_folders`."""
    message = _PATH.sub("", without_folders(message, folders))
    message = _FOLDER.sub("the files under", _FOR_OPERATORS.sub("", message))
    return _FLAG.sub(lambda flag: f'"{FIELDS[flag[1]]}"', message)


def private_folders(jobs: Path, options: Options) -> list[Path]:
    """Where a server keeps its jobs, templates, databases and networks."""
    prefixes = filter(None, (options.db, options.sequence_db, options.networks))
    return [jobs, *options.templates, *(prefix.parent for prefix in prefixes)]


def without_folders(text: str, folders: Iterable[Path]) -> str:
    """Files are named by their paths, which would tell a client how the server's disks are laid out."""
    known = sorted({str(folder) for folder in folders} - {"/"}, key=len, reverse=True)
    job = r"(?:[0-9a-f]{32}/(?:(?:input|partners|query|templates)/)?)?"
    return re.sub(rf"(?:{'|'.join(map(re.escape, known))})/{job}", "", text)
