"""Oligomeric states in words and letters. It imports little, as a plain build and `hits` use it."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from hhmodel.errors import InputError

_GREEK = ("mono", "di", "tri", "tetra", "penta", "hexa", "hepta", "octa", "nona", "deca", "undeca", "dodeca")


def oligomer(chains: int) -> str:
    return f"{_GREEK[chains - 1]}mer" if chains <= len(_GREEK) else f"{chains}-mer"


def with_article(noun: str) -> str:
    return f"an {noun}" if re.match(r"[aeiou]|8|1[18]-", noun) else f"a {noun}"


def formula(counts: Sequence[int]) -> str:
    """A2B2 for two copies of each of two sequences."""
    return "".join(f"{letter}{count}" for letter, count in zip(ascii_uppercase, counts, strict=False) if count)


def parse_assembly(text: str, sequences: int) -> tuple[int, ...] | tuple[str, str] | None:
    """What --assembly asks for: the copies of each sequence, or an entry and its assembly's name. None is auto."""
    text = text.strip()
    if text.lower() == "auto":
        return None
    if found := re.fullmatch(r"(\S+):(\w+)", text):
        return found[1], found[2]
    parts = re.findall(r"([A-Z])(\d{0,6})", text.upper())
    counts = {letter: int(count or 1) for letter, count in parts}
    wanted = ascii_uppercase[:sequences]
    if "".join(map("".join, parts)) != text.upper() or len(counts) != len(parts) or len(text) > 2 * 7 * sequences + 2:
        raise InputError(
            f"--assembly is auto, a formula such as A4 or A2B2, or an entry's as in 1abc:1, not {text[:40]!r}"
        )
    if set(counts) != set(wanted) or not all(counts.values()):
        raise InputError(
            f"--assembly {text}: give at least one copy of each different sequence, as in {formula([2] * sequences)}"
            + "; several sequences need --complex" * (sequences == 1)
        )
    return tuple(counts[letter] for letter in wanted)


def listed(words: Sequence[str]) -> str:
    """As in "NAD, ZN and MG"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
