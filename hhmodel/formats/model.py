"""A model's residues and atoms as files name them, and the PDB file."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hhmodel import __version__
from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, CA, CB, RESIDUE_NAMES, SG, C, O, residue_types
from hhmodel.errors import printable
from hhmodel.records import Model, Problem

_NAME_OF = dict(zip(AMINO_ACIDS, RESIDUE_NAMES, strict=True)) | {"U": "SEC", "O": "PYL", "B": "ASX", "Z": "GLX"}
_CARBOXYLATE, _CARBON_SELENIUM = 1.25, 1.96  # bond lengths, Å


@dataclass(frozen=True)
class Residue:
    name: str
    number: int
    atom_names: Sequence[str]
    elements: Sequence[str]
    xyz: Sequence[Sequence[float]]  # Å; it may be longer than the names
    confidence: float  # 0 for a ligand


def chain_residues(model: Model, chain: int) -> tuple[list[Residue], list[Residue]]:
    """One chain's amino acids, the last with its OXT, and its ligands."""
    query = model.query
    members = np.flatnonzero(query.chain == chain).tolist()
    types = residue_types(query.sequence)
    residues = []
    for i in members:
        letter, names, xyz = query.sequence[i], ATOM_NAMES[types[i]], model.xyz[i].tolist()
        elements = [name[0] for name in names]
        if letter == "U":
            names, elements[SG] = (*names[:SG], "SE"), "Se"
            xyz[SG] = _along(model.xyz[i, CB], model.xyz[i, SG] - model.xyz[i, CB], _CARBON_SELENIUM)
        if i == members[-1]:
            carbon = model.xyz[i, C]
            away = sum((carbon - atom) / np.linalg.norm(carbon - atom) for atom in model.xyz[i, [CA, O]])
            xyz.insert(len(names), _along(carbon, np.asarray(away), _CARBOXYLATE))
            names, elements = (*names, "OXT"), [*elements, "O"]
        confidence = 0.0 if model.confidence is None else float(model.confidence[i])
        residues.append(Residue(_NAME_OF.get(letter, "UNK"), int(query.numbers[i]), names, elements, xyz, confidence))
    ligands = [
        Residue(ligand.name, ligand.number, ligand.atom_names, ligand.elements, ligand.xyz.tolist(), 0.0)
        for ligand in model.ligands
        if ligand.chain == chain
    ]
    return residues, ligands


def _along(start: np.ndarray, direction: np.ndarray, length: float) -> list[float]:
    return (start + length * direction / np.linalg.norm(direction)).tolist()


def pdb_text(model: Model, problem: Problem, remarks: Sequence[str] = ()) -> str:
    """The model in PDB format, with its confidence in the B column."""
    lines = [
        "HEADER    COMPARATIVE MODEL",
        f"TITLE     {ascii_only(model.query.name)[:70]}",
        "EXPDTA    THEORETICAL MODEL",
    ]
    for remark in (f"Built by hhmodel {__version__}", *remarks, *_provenance(model, problem)):
        lines += [f"REMARK   6 {line}" for line in textwrap.wrap(ascii_only(remark), 69, subsequent_indent="  ")]
    lines += _disulfide_records(model)
    lines.append("CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1           1")
    serial = 0
    for chain, chain_id in enumerate(model.query.chain_ids):
        for record, residues in zip(("ATOM  ", "HETATM"), chain_residues(model, chain), strict=True):
            for residue in residues:
                place = f"{residue.name[:3]:>3}{chain_id:>2}{_hybrid36(residue.number, 4)}"
                tail = f"  1.00{residue.confidence:6.2f}          "
                for name, element, (x, y, z) in zip(residue.atom_names, residue.elements, residue.xyz, strict=False):
                    serial += 1
                    padded = name[:4] if len(element) > 1 or len(name) > 3 else " " + name
                    xyz = f"{x:8.3f}{y:8.3f}{z:8.3f}"
                    if len(xyz) > 24:  # far out, decimals give way
                        xyz = "".join(f"{value:8.3f}"[:8] for value in (x, y, z))
                    lines.append(
                        f"{record}{_hybrid36(serial, 5)} {padded:<4} {place}    {xyz}{tail}{element.upper():>2}"
                    )
            if residues and record == "ATOM  ":
                serial += 1
                lines.append(f"TER   {_hybrid36(serial, 5)}      {place}")
    return "".join([f"{line:<80}\n" for line in (*lines, "END")])


def _provenance(model: Model, problem: Problem) -> list[str]:
    lines = []
    if model.confidence is not None:
        lines.append(f"The B column holds predicted CA lDDT (0-100); its mean is {model.confidence.mean():.1f}")
    for template, weight in zip(problem.templates, problem.weights, strict=True):
        hit = template.hit
        first, last = problem.query.numbers[hit.query_index[[0, -1]]]
        lines.append(f"TEMPLATE {hit.name}: residues {first}-{last}, identity {hit.identity:.0%}, weight {weight:.2f}")
    return lines


def _disulfide_records(model: Model) -> list[str]:
    query = model.query
    lines = []
    for serial, pair in enumerate(model.disulfides, 1):
        first, second = (
            f"{_NAME_OF[query.sequence[i]]}{query.chain_ids[query.chain[i]]:>2} {_hybrid36(query.numbers[i], 4)}"
            for i in pair
        )
        length = np.linalg.norm(model.xyz[pair[0], SG] - model.xyz[pair[1], SG])
        lines.append(f"SSBOND {serial % 1000:3d} {first}    {second}{'1555':>30}{'1555':>7}{length:6.2f}")
    return lines


def _hybrid36(number: int, width: int) -> str:
    """A number that outgrows its columns goes on as A000, A001 and so on, which gemmi, cctbx and ChimeraX read."""
    if number < 10**width:
        return str(number).rjust(width)
    return np.base_repr(number - 10**width + 10 * 36 ** (width - 1), 36)


def ascii_only(text: str) -> str:
    return printable(text).replace("Å", "A").encode("ascii", "replace").decode()
