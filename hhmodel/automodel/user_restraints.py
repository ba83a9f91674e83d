"""What `special_restraints` adds: forms on features, and secondary structure. Each becomes records of the .rsr."""

import math
import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from hhmodel.automodel.addressing import Atom, Residue
from hhmodel.automodel.unsupported import Names, Strict, in_both_cases, refuse
from hhmodel.errors import InputError
from hhmodel.formats import rsr
from hhmodel.formats.rsr import Restraint

_HYDROGEN_BOND, _PHI, _PSI = 8, 11, 12  # groups
_N_TO_O = 2.95, 0.15  # mean and standard deviation of a main-chain hydrogen bond, Å
_HELIX, _STRAND = (-63, -42, 4), (-120, 130, 12)  # φ, ψ and their standard deviation, degrees
_HELIX_CA = {2: 5.45, 3: 5.15, 4: 6.15}  # Å between CA atoms this many residues apart


class Distance:
    def __init__(self, first: Atom, second: Atom) -> None:
        self.number, self.atoms = rsr.DISTANCE, (first, second)


class Dihedral:
    def __init__(self, first: Atom, second: Atom, third: Atom, fourth: Atom) -> None:
        self.number, self.atoms = rsr.DIHEDRAL, (first, second, third, fourth)


class Gaussian:
    form = rsr.GAUSSIAN

    def __init__(self, group: int, feature: Distance | Dihedral, mean: float, stdev: float) -> None:
        if not all(isinstance(atom, Atom) for atom in feature.atoms):
            raise InputError("a feature takes atoms, such as self.atoms['CA:9:A']")
        if not (math.isfinite(mean) and 0 < stdev < math.inf):
            raise InputError(f"the restraint on {feature.atoms} needs a finite mean and a stdev above 0")
        if wrong := [atom for atom in feature.atoms if atom.name == "OXT" and not atom.residue.hetatm]:
            refuse(f"a restraint on {wrong[0]}")
        atoms = tuple(atom.index for atom in feature.atoms)
        self.records = [Restraint(self.form, 0, feature.number, int(group), atoms, (float(mean), float(stdev)))]


class LowerBound(Gaussian):
    form = rsr.LOWER_BOUND


class UpperBound(Gaussian):
    form = rsr.UPPER_BOUND


def _amino_acids(residues: Sequence[Residue]) -> list[Residue]:
    residues = list(residues)
    if not residues or any(each.hetatm or each.chain is not residues[0].chain for each in residues):
        raise InputError("secondary structure takes a range of amino acids in one chain")
    return residues


def _torsions(residues: list[Residue], phi: float, psi: float, stdev: float) -> list[Restraint]:
    """Within the range. Proline's ring decides its φ."""
    records = []
    for before, after in pairwise(residues):
        path = [before.atoms[name] for name in ("N", "CA", "C")] + [after.atoms[name] for name in ("N", "CA", "C")]
        records += Gaussian(_PSI, Dihedral(*path[:4]), math.radians(psi), math.radians(stdev)).records
        if after.name != "PRO":
            records += Gaussian(_PHI, Dihedral(*path[2:]), math.radians(phi), math.radians(stdev)).records
    return records


def _hydrogen_bond(first: Atom, second: Atom) -> list[Restraint]:
    """Proline's N has no hydrogen to give."""
    if any(atom.name == "N" and atom.residue.name == "PRO" for atom in (first, second)):
        return []
    return Gaussian(_HYDROGEN_BOND, Distance(first, second), *_N_TO_O).records


class Alpha:
    def __init__(self, residues: Sequence[Residue]) -> None:
        residues = _amino_acids(residues)
        self.records = _torsions(residues, *_HELIX)
        for apart, mean in _HELIX_CA.items():
            for a, b in zip(residues, residues[apart:], strict=False):
                self.records += Gaussian(_HYDROGEN_BOND, Distance(a.atoms["CA"], b.atoms["CA"]), mean, 0.2).records
        for acceptor, donor in zip(residues, residues[4:], strict=False):
            self.records += _hydrogen_bond(acceptor.atoms["O"], donor.atoms["N"])


class Strand:
    def __init__(self, residues: Sequence[Residue]) -> None:
        self.records = _torsions(_amino_acids(residues), *_STRAND)


class Sheet:
    """A ladder of hydrogen bonds from the first one on; their number is negative if the strands are antiparallel."""

    def __init__(self, atom1: Atom, atom2: Atom, sheet_h_bonds: int) -> None:
        if {atom1.name, atom2.name} != {"N", "O"}:
            raise InputError(f"a sheet starts at a hydrogen bond between N and O, not {atom1} and {atom2}")
        self.records: list[Restraint] = []
        for count in range(abs(sheet_h_bonds)):
            if count and atom1.name == "N":
                atom1, atom2 = _along(atom1, 0, "O"), _along(atom2, 2 if sheet_h_bonds > 0 else 0, "N")
            elif count:
                atom1, atom2 = _along(atom1, 2, "N"), _along(atom2, 0 if sheet_h_bonds > 0 else -2, "O")
            self.records += _hydrogen_bond(atom1, atom2)


def _along(atom: Atom, step: int, name: str) -> Atom:
    residues = atom.residue.chain.residues
    place = atom.residue.index - residues[0].index + step
    if not 0 <= place < len(residues) or residues[place].hetatm:
        raise InputError(f"the sheet runs off the end of the chain after {atom}")
    return residues[place].atoms[name]


class RestraintList(Strict):
    """`self.restraints` of a script."""

    _known_as = "restraints"

    def __init__(self) -> None:
        self.records: list[Restraint] = []

    def add(self, *restraints: Gaussian | Alpha | Strand | Sheet) -> None:
        for each in restraints:
            if not isinstance(each, Gaussian | Alpha | Strand | Sheet):
                refuse(f"restraints.add({type(each).__name__})")
            self.records += each.records

    def append(self, file: str | os.PathLike) -> None:
        """Add the restraints of a file."""
        self.records += [each._replace(modality=0) if each.form <= rsr.GAUSSIAN else each for each in read(Path(file))]


def read(path: Path) -> list[Restraint]:
    """A file's restraints, unless it has records that the native builder would have to ignore."""
    file = rsr.read_restraints(path)
    for letter, what in {"P": "a pseudo atom", "S": "a symmetry restraint", "B": "a rigid body"}.items():
        if letter in file.others:
            refuse(f"{path}, line {file.others[letter]}: {what}")
    return file.restraints


forms = Names("forms", **in_both_cases(Gaussian=Gaussian, LowerBound=LowerBound, UpperBound=UpperBound))
features = Names("features", **in_both_cases(Distance=Distance, Dihedral=Dihedral))
secondary_structure = Names("secondary_structure", **in_both_cases(Alpha=Alpha, Strand=Strand, Sheet=Sheet))
