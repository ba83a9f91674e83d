"""Mutations and stretches of residues, as people type them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hhmodel.chemistry import AMINO_ACIDS, RESIDUE_NAMES
from hhmodel.errors import InputError, TooLargeError, printable
from hhmodel.formats.text import read_text

MAX_MUTANTS = 100_000  # in one run: every substitution of a protein of 5,000 residues
MAX_INSERT = 1000  # residues
_LETTER = dict(zip(RESIDUE_NAMES, AMINO_ACIDS, strict=True))
_ACID = rf"(?:{'|'.join(_LETTER)}|[A-Z])"
_CHAIN = r"(?:(?P<chain>[^:\s]{0,4}):)?"
_MUTATION = re.compile(
    rf"{_CHAIN}(?:p\.)?(?P<wild>{_ACID})(?P<number>-?\d{{1,7}})(?P<code>[A-Z]??)"
    rf"(?:[_-](?P<wild2>{_ACID})(?P<number2>-?\d{{1,7}})(?P<code2>[A-Z]??))?"
    rf"(?:(?P<kind>delins|ins)(?P<insert>[A-Z]+)|(?P<deleted>del)|(?P<new>{_ACID}))",
    re.IGNORECASE | re.ASCII,
)
_STRETCH = re.compile(rf"{_CHAIN}(-?\d{{1,7}})([A-Z]?)(?:(?:-|\.\.)(-?\d{{1,7}})([A-Z]?))?", re.IGNORECASE | re.ASCII)
_FORMS = "write A:V66K, A:K45del, A:K45_G48del, A:K45_L46insGS or A:K45_G48delinsGS"


class Place(NamedTuple):
    """A residue as the user named it."""

    chain: str | None  # None if it is left to the file, which must then have only one
    number: int
    insertion: str = ""
    letter: str = ""  # the amino acid that the user expects there


class Mutation(NamedTuple):
    """The residues from `first` to `last` are replaced by `new`; or, in an insertion, `new` comes after `first`."""

    text: str
    first: Place
    last: Place
    new: str  # one-letter codes
    is_insertion: bool = False


def parse_mutant(text: str) -> tuple[Mutation, ...]:
    """The mutations of one model, such as "A:V66K,A:G20W"."""
    words = [word for word in re.split(r"[\s,;+/]+", re.sub(r"\s*:\s*", ":", text)) if word]
    if not words:
        raise InputError(f"no mutation is given; {_FORMS}")
    return tuple(map(_parse_mutation, words))


def _parse_mutation(word: str) -> Mutation:
    found = _MUTATION.fullmatch(word)
    if not found or (found["new"] and found["wild2"]):
        raise InputError(f"{printable(word[:60])!r} is not a mutation; {_FORMS}")
    first = last = Place(found["chain"], int(found["number"]), found["code"].upper(), _letter(found["wild"]))
    if found["wild2"]:
        last = Place(found["chain"], int(found["number2"]), found["code2"].upper(), _letter(found["wild2"]))
    new = _letter(found["new"]) if found["new"] else _letters(found["insert"] or "")
    if wrong := set(new) - set(_LETTER.values()):
        raise InputError(f"{word[:60]}: {min(wrong)} is not one of the twenty amino acids")
    if len(new) > MAX_INSERT:
        raise TooLargeError(f"{word[:30]}...: {len(new)} new residues are beyond the limit of {MAX_INSERT}")
    return Mutation(word, first, last, new, (found["kind"] or "").lower() == "ins")


def _letter(acid: str) -> str:
    return _LETTER.get(acid.upper(), acid.upper())


def _letters(insert: str) -> str:
    """GlySer is two residues, and GLYSER is six."""
    codes = re.findall(r"[A-Z][a-z]{2}", insert)
    is_spelt_out = "".join(codes) == insert and all(code.upper() in _LETTER for code in codes)
    return "".join(map(_letter, codes)) if is_spelt_out else insert.upper()


def list_mutants(arguments: Iterable[str | Path]) -> list[str]:
    """One text for each model. A Path is a list file, with a model on each line and comments after '#'."""
    mutants: dict[str, None] = {}
    for argument in arguments:
        lines = read_text(argument).split("\n") if isinstance(argument, Path) else [argument]
        for number, line in enumerate(lines, 1):
            if isinstance(argument, Path) and not (line := line.partition("#")[0].replace('"', "").strip(" \t,;")):
                continue
            try:
                mutants[",".join(mutation.text for mutation in parse_mutant(line))] = None
            except InputError as error:
                raise (
                    InputError(f"{argument}, line {number}: {error}") if isinstance(argument, Path) else error
                ) from None
            if len(mutants) > MAX_MUTANTS:
                raise TooLargeError(f"more than the limit of {MAX_MUTANTS} mutants; split the list")
    if not mutants:
        raise InputError(f"no mutation is given; {_FORMS}")
    return list(mutants)


def parse_stretches(texts: str | Iterable[str]) -> list[tuple[Place, Place]]:
    """The first and last residue of each stretch, such as A:45-52 or H:100A-100F."""
    stretches = []
    for word in re.split(r"[\s,;]+", texts if isinstance(texts, str) else ",".join(texts)):
        if found := _STRETCH.fullmatch(word):
            chain, number, code, number2, code2 = found.groups()
            first = Place(chain, int(number), code.upper())
            stretches.append((first, Place(chain, int(number2), code2.upper()) if number2 else first))
        elif word:
            raise InputError(f"--loop takes a chain and residue numbers, as in A:45-52, not {word[:40]!r}")
    return stretches
