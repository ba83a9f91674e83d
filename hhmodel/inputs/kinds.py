"""The one place that tells what an input is. Its content decides; only A3M is known by its name."""

import re
from pathlib import Path
from typing import Literal

from hhmodel.formats.hhr import is_search
from hhmodel.formats.pir import is_pir
from hhmodel.formats.text import plain_name

Kind = Literal[
    "result",  # of HH-suite
    "pir",
    "profile",  # .hhm or .hmm
    "a3m",  # a query with its homologs
    "structure",  # PDB or mmCIF
    "fasta",  # one or more named sequences, aligned or not
    "bare",  # anything else: at best, the letters of one sequence
]
NAMES_TEMPLATES: tuple[Kind, ...] = ("result", "pir")  # these are never searched with
_ATOMS = re.compile(r"^(?:(?:ATOM  |HETATM).{24}[ \d-]{4}\.\d{3}|_atom_site\.)", re.MULTILINE)


def kind_of(text: str, path: Path) -> Kind:
    if is_search(text):
        return "result"
    if is_pir(text):
        return "pir"
    if text.lstrip().startswith(("HHsearch ", "HMMER")):
        return "profile"
    if _ATOMS.search(text):
        return "structure"
    if plain_name(path).suffix.lower() == ".a3m":
        return "a3m"
    return "fasta" if re.search(r"^[ \t]*>", text, re.MULTILINE) else "bare"
