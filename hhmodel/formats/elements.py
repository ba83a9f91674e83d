"""The elements of atoms in a PDB file that has no column for them."""

import re
from itertools import groupby

import gemmi
import numpy as np

from hhmodel.chemistry import LETTERS, WATERS

_ORGANIC = frozenset("CNOPSHDFBI")
# Two-letter elements that occur inside compounds. Names such as AC5* and NO3* are not actinium and nobelium.
_HEAVY = re.compile("A[GLSU]|BR|C[ADLORU]|FE|HG|IR|M[GNO]|N[AI]|OS|P[BDT]|R[EHU]|S[EI]|T[AE]|ZN")
_LONGEST_LIGHT_BOND = 1.6  # Å; every C, N and O has a neighbour this near, and none of the heavy elements has
_CHARMM_IONS = {"SOD": "NA", "POT": "K", "CLA": "CL", "CAL": "CA", "CES": "CS", "LIT": "LI", "BAR": "BA"}
_BARE_HETERO = re.compile(rb"\nHETATM(?!.{70}(?: [A-Za-z]|[A-Za-z][A-Za-z ]))")


def with_elements(content: bytes, first_atom: bytes) -> bytes:
    """A PDB file in which every atom has its element. Until 1996 those columns held the line's number."""
    if _has_element(first_atom.decode("latin-1")) and not _BARE_HETERO.search(content):
        return content
    lines: list[str] = []
    text = content.decode("latin-1").replace("\r", "").split("\n")
    for place, group in groupby(text, lambda line: line.startswith(("ATOM  ", "HETATM")) and line[17:27]):
        atoms = list(group)
        if place and not all(map(_has_element, atoms)):
            elements = _elements(atoms)
            atoms = [a if _has_element(a) else f"{a[:72]:<76}{e:>2}" for a, e in zip(atoms, elements, strict=True)]
        lines += atoms
    return "\n".join(lines).encode("latin-1")


def _has_element(line: str) -> bool:
    return line[76:78].strip().isalpha()


def _elements(atoms: list[str]) -> list[str]:
    """The elements of one residue's lines."""
    residue, names = atoms[0][17:21].strip(), [line[12:16].upper() for line in atoms]
    letters = [re.sub(r"[^A-Z]", "", name) or "X" for name in names]
    if residue in LETTERS or residue in WATERS:
        return [each[0] for each in letters]
    if len(set(names)) == 1:  # an ion
        symbol = _CHARMM_IONS.get(letters[0], letters[0][:2])
        known = gemmi.Element(symbol).atomic_number and (residue.startswith(letters[0]) or names[0][0] != " ")
        return [symbol if known else symbol[0]] * len(atoms)
    try:
        xyz = np.array([[line[start : start + 8] for start in (30, 38, 46)] for line in atoms], float)
    except ValueError:
        xyz = np.zeros((len(atoms), 3))
    # By the format, the element is in a name's second column, and the first tells branches apart. Many programs
    # start every name in the first.
    from_left = any(re.fullmatch(r"[A-Z][\d ]. ", name) for name in names)
    labels, elements = np.array(names), []
    for name, plain, place in zip(names, letters, xyz, strict=True):
        nearest = np.linalg.norm(xyz[labels != name] - place, axis=1).min()
        if _HEAVY.match(plain) and nearest > _LONGEST_LIGHT_BOND:
            elements.append(plain[:2])
        elif name[0] != "H" and name[1] in _ORGANIC and not (from_left and name[0] in _ORGANIC):
            elements.append(name[1])
        else:
            elements.append(plain[0])
    return elements
