"""A model as a PDB file."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hhmodel import __version__
from hhmodel.errors import OutputError, printable
from hhmodel.formats.residues import Atom, Bond, Part, model_bonds, model_parts
from hhmodel.formats.residues import chain_residues as chain_residues
from hhmodel.records import Ligand, Model, Problem

# The wwPDB has promised never to give these codes to a compound.
_RESERVED_CODES = ("LIG", "INH", "DRG", *(f"{number:02d}" for number in range(1, 100)))


def pdb_text(model: Model, problem: Problem, remarks: Sequence[str] = ()) -> str:
    """The model in PDB format, with its confidence in the B column."""
    lines = [
        "HEADER    COMPARATIVE MODEL",
        f"TITLE     {ascii_only(model.query.name)[:70]}",
        "EXPDTA    THEORETICAL MODEL",
    ]
    remarks = list(dict.fromkeys([*remarks, *stand_in_notes(model.ligands)]))
    lines += remark_records([f"Built by hhmodel {__version__}", *remarks, *_provenance(model, problem)])
    parts, short = model_parts(model), stand_ins(ligand.name for ligand in model.ligands)
    bonds = model_bonds(model, parts)
    lines += _sequence_records(parts, short) + _bond_records(bonds, short)
    lines.append("CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1")
    serial, first_serial = 0, {}
    for chain_id, polymer, others in parts:
        for residue in (*polymer, *others):
            record, first_serial[id(residue)] = "ATOM  " if residue.standard else "HETATM", serial + 1
            place = f"{short.get(residue.name, residue.name):>3}{chain_id:>2}{_hybrid36(residue.number, 4)}"
            place += f"{residue.insertion:1}"
            tail = f"  1.00{residue.confidence:6.2f}          "
            for name, element, (x, y, z) in zip(residue.atom_names, residue.elements, residue.xyz, strict=False):
                serial += 1
                xyz = f"{x:8.3f}{y:8.3f}{z:8.3f}"
                if len(xyz) > 24:  # far out, decimals give way
                    xyz = "".join(f"{value:8.3f}"[:8] for value in (x, y, z))
                atom = f"{record}{_hybrid36(serial, 5)} {_padded(name, element)}"
                lines.append(f"{atom} {place}   {xyz}{tail}{element.upper():>2}")
            if polymer and residue is polymer[-1]:
                serial += 1
                lines.append(f"TER   {_hybrid36(serial, 5)}      {place}")
    lines += _conect_records([[first_serial[id(end.residue)] + end.slot for end in bond.ends] for bond in bonds])
    return "".join([f"{line:<80}\n" for line in (*lines, "END")])


def remark_records(remarks: Iterable[str]) -> list[str]:
    """Any texts as REMARK lines."""
    wrapped = (textwrap.wrap(ascii_only(remark), 69, subsequent_indent="  ") for remark in remarks)
    return [f"REMARK   6 {line}" for lines in wrapped for line in lines]


def stand_ins(names: Iterable[str]) -> dict[str, str]:
    """A code for each of these compounds whose own is too long for a PDB file. No other compound has it."""
    distinct = list(dict.fromkeys(names))
    long, free = (
        [name for name in distinct if len(name) > 3],
        [code for code in _RESERVED_CODES if code not in distinct],
    )
    if len(long) > len(free):
        raise OutputError(f"{len(long)} compounds have codes that are too long for a PDB file; write mmCIF")
    return dict(zip(long, free, strict=False))


def stand_in_notes(ligands: Iterable[Ligand | str]) -> list[str]:
    """What to tell a user about those codes, given the ligands or their names."""
    short = stand_ins(each if isinstance(each, str) else each.name for each in ligands)
    return [f"In PDB format, {name} is called {code}; mmCIF has its full code." for name, code in short.items()]


def _provenance(model: Model, problem: Problem) -> list[str]:
    lines = []
    if model.confidence is not None:
        lines.append(f"The B column holds predicted CA lDDT (0-100); its mean is {model.confidence.mean():.1f}")
    for template, weight in zip(problem.templates, problem.weights, strict=True):
        hit = template.hit
        first, last = problem.query.numbers[hit.query_index[[0, -1]]]
        lines.append(f"TEMPLATE {hit.name}: residues {first}-{last}, identity {hit.identity:.0%}, weight {weight:.2f}")
    return lines


def _sequence_records(parts: list[Part], short: dict[str, str]) -> list[str]:
    lines = []
    for chain_id, polymer, _ in parts:
        names = [f"{short.get(residue.name, residue.name):>3}" for residue in polymer]
        for serial, start in enumerate(range(0, len(names), 13), 1):
            head = f"SEQRES{serial:4d}{chain_id:>2}{len(names):5d}"
            lines.append(f"{head}  {' '.join(names[start : start + 13])}")
    return lines


def _bond_records(bonds: list[Bond], short: dict[str, str]) -> list[str]:
    """SSBOND and LINK."""

    def place(end: Atom, gap: str = "") -> str:
        name, number = short.get(end.residue.name, end.residue.name), _hybrid36(end.residue.number, 4)
        return f"{name:>3}{end.chain_id:>2}{gap}{number}{end.residue.insertion:1}"

    lines = []
    for serial, bond in enumerate(bonds, 1):
        if bond.kind == "disulf":
            head = f"SSBOND {serial % 1000:3d} {place(bond.ends[0], ' ')}   {place(bond.ends[1], ' ')}"
        elif bond.kind != "within":
            first, second = (f"{_padded(end.name, end.residue.elements[end.slot])} {place(end)}" for end in bond.ends)
            head = f"{'LINK':<12}{first:<30}{second}"
        else:
            continue
        lines.append(f"{head:<59}{'1555':>6}{'1555':>7}{bond.length:6.2f}")
    return lines


def _conect_records(pairs: list[list[int]]) -> list[str]:
    partners = defaultdict(list)
    for first, second in pairs:
        partners[first].append(second)
        partners[second].append(first)
    return [
        "CONECT" + "".join(_hybrid36(each, 5) for each in (serial, *sorted(others)[start : start + 4]))
        for serial, others in sorted(partners.items())
        for start in range(0, len(others), 4)
    ]


def _padded(name: str, element: str) -> str:
    """An atom's name in its four columns, of which the first two are for the element."""
    return f"{name[:4]:<4}" if len(element) > 1 or len(name) > 3 else f" {name:<3}"


def _hybrid36(number: int, width: int) -> str:
    """A number that outgrows its columns goes on as A000, A001 and so on, which gemmi, cctbx and ChimeraX read."""
    if number < 10**width:
        return str(number).rjust(width)
    return np.base_repr(number - 10**width + 10 * 36 ** (width - 1), 36)


def ascii_only(text: str) -> str:
    """Text that is safe on one line of either kind of file."""
    return printable(text).replace("Å", "A").encode("ascii", "replace").decode()
