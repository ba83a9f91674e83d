"""What `special_restraints` adds: forms on features, and secondary structure. Each becomes records of the .rsr."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from hhmodel.automodel import script_files
from hhmodel.automodel.addressing import Atom, Residue
from hhmodel.automodel.unsupported import Names, Strict, in_both_cases, no_effect, refuse
from hhmodel.errors import InputError
from hhmodel.formats import rsr
from hhmodel.formats.rsr import Restraint

_BOND, _HYDROGEN_BOND, _PHI, _PSI, _OMEGA = 1, 8, 11, 12, 13  # groups
_BUILDERS_OWN = r"stereo|bond|angle|improper|dihedral|sphere14|phi-psi_binormal|(phi|psi|omega|chi[1-4])_dihedral"
# Å across a peptide bond, from Engh and Huber's lengths and angles; "+" marks the later residue
_PEPTIDE = {("C", "+N"): 1.329, ("CA", "+N"): 2.425, ("O", "+N"): 2.250, ("C", "+CA"): 2.435}
_CIS_CA = 2.9  # Å between the CA atoms of a cis peptide
_STIFF, _FLAT = 0.02, math.radians(5)  # standard deviations, Å and radians
_MOST_REPORTED = 3000  # atoms of a symmetry whose distances are compared; more are thinned evenly
_N_TO_O = 2.95, 0.15  # mean and standard deviation of a main-chain hydrogen bond, Å
_HELIX, _STRAND = (-63, -42, 4), (-120, 130, 12)  # φ, ψ and their standard deviation, degrees
_HELIX_CA = {2: 5.45, 3: 5.15, 4: 6.15}  # Å between CA atoms this many residues apart


class Distance:
    """The feature that is the distance between two atoms."""

    def __init__(self, first: Atom, second: Atom) -> None:
        self.number, self.atoms = rsr.DISTANCE, (first, second)


class Dihedral:
    """The feature that is the dihedral of four atoms, in radians."""

    def __init__(self, first: Atom, second: Atom, third: Atom, fourth: Atom) -> None:
        self.number, self.atoms = rsr.DIHEDRAL, (first, second, third, fourth)


class Gaussian:
    """A spring that holds a feature at `mean`."""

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


class MultiGaussian(Gaussian):
    """Several wells on a distance."""

    def __init__(
        self, group: int, feature: Distance, weights: Sequence[float], means: Sequence[float], stdevs: Sequence[float]
    ) -> None:
        if not len(weights) == len(means) == len(stdevs) > 0:
            raise InputError("MultiGaussian takes as many weights, means and stdevs")
        (plain,), *_ = (Gaussian(group, feature, *each).records for each in zip(means, stdevs, strict=True))
        parameters = tuple(map(float, (*weights, *means, *stdevs)))
        self.records = [plain._replace(form=rsr.MULTI_GAUSSIAN, modality=len(means), parameters=parameters)]


class LowerBound(Gaussian):
    """The same, only below `mean`."""

    form = rsr.LOWER_BOUND


class UpperBound(Gaussian):
    """The same, only above `mean`."""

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
    """An α-helix over a range of residues."""

    def __init__(self, residues: Sequence[Residue]) -> None:
        residues = _amino_acids(residues)
        self.records = _torsions(residues, *_HELIX)
        for apart, mean in _HELIX_CA.items():
            for a, b in zip(residues, residues[apart:], strict=False):
                self.records += Gaussian(_HYDROGEN_BOND, Distance(a.atoms["CA"], b.atoms["CA"]), mean, 0.2).records
        for acceptor, donor in zip(residues, residues[4:], strict=False):
            self.records += _hydrogen_bond(acceptor.atoms["O"], donor.atoms["N"])


class Strand:
    """A β-strand over a range of residues."""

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


def peptide_bond(before: Residue, after: Residue) -> list[Restraint]:
    """The bond, angles and plane of a peptide between two residues."""
    atom = {name: before.atoms[name] for name in ("CA", "C", "O")} | {
        f"+{name}": after.atoms[name] for name in ("N", "CA")
    }
    forms = [Gaussian(_BOND, Distance(atom[a], atom[b]), length, _STIFF) for (a, b), length in _PEPTIDE.items()]
    forms.append(Gaussian(_OMEGA, Dihedral(atom["CA"], atom["C"], atom["+N"], atom["+CA"]), math.pi, _FLAT))
    forms.append(Gaussian(_OMEGA, Dihedral(atom["O"], atom["C"], atom["+N"], atom["+CA"]), 0.0, _FLAT))
    return [record for each in forms for record in each.records]


def cispeptide(rsr: "Restraints", atom_ids1: Sequence[Atom], atom_ids2: Sequence[Atom]) -> None:
    """Make a peptide cis, given its atoms O, C, N, CA and CA, C, N, CA."""
    for atoms in (atom_ids1, atom_ids2):
        rsr.unpick(*atoms)
        rsr.add(Gaussian(_OMEGA, Dihedral(*atoms), math.pi if atoms[0].name == "O" else 0.0, _FLAT))
        if atoms[0].name == "CA":  # else the templates would hold the two apart, and bend the angles between them
            rsr.add(Gaussian(_BOND, Distance(atoms[0], atoms[3]), _CIS_CA, _STIFF))


class Symmetry(Strict):
    """Two selections of as many atoms, which are to have the same distances within them."""

    def __init__(self, sel1: Iterable[Atom], sel2: Iterable[Atom], weight: float = 1.0) -> None:
        self.pairs: list[tuple[Atom, Atom]] = []
        self.append(sel1, sel2, weight)

    def append(self, sel1: Iterable[Atom], sel2: Iterable[Atom], weight: float = 1.0) -> None:
        """Add more atoms to both sides."""
        first, second = list(sel1), list(sel2)
        if len(first) != len(second):
            raise InputError(f"Symmetry takes selections of equal size, not of {len(first)} and {len(second)} atoms")
        self.pairs += zip(first, second, strict=True) if weight else ()


class Symmetries(Strict, list):
    """`restraints.symmetry`."""

    _known_as = "restraints.symmetry"

    def report(self, deviation: float) -> None:
        """Print how many distances differ between the two sides by more than `deviation` Å."""
        from scipy.spatial.distance import pdist

        for number, each in enumerate(self, 1):
            if not (pairs := each.pairs[:: len(each.pairs) // _MOST_REPORTED + 1]):
                continue
            first, second = (pdist([(atom.x, atom.y, atom.z) for atom in side]) for side in zip(*pairs, strict=True))
            off = abs(first - second)
            print(
                f"Symmetry {number}: {(off > deviation).sum()} of {len(off)} distances differ by more than "
                f"{deviation:g} Å; the largest difference is {off.max(initial=0):.2f} Å"
            )


class Restraints(Strict):
    """A model's `restraints`: those that the script adds. The builder's own are always there."""

    _known_as = "restraints"

    def __init__(self) -> None:
        self.records: list[Restraint] = []
        self.symmetry, self.files = Symmetries(), list[Path]()

    def __len__(self) -> int:
        return len(self.records)

    def add(self, *restraints: Gaussian | Alpha | Strand | Sheet) -> None:
        """Add forms and secondary structure."""
        for each in restraints:
            if not isinstance(each, Gaussian | Alpha | Strand | Sheet):
                refuse(f"restraints.add({type(each).__name__})")
            self.records += each.records

    def append(self, file: str | os.PathLike) -> None:
        """Add the restraints of a file."""
        self.files.append(path := script_files.source(file))
        self.records += [each._replace(modality=0) if each.form <= rsr.GAUSSIAN else each for each in read(path)]

    def write(self, file: str | os.PathLike) -> None:
        """Write the script's restraints."""
        script_files.write(file, rsr.restraints_text(self.records))

    def clear(self) -> None:
        """Remove the script's restraints."""
        self.records = []

    def unpick(self, *atom_ids: Atom) -> None:
        """Remove the script's restraints on just these atoms. The templates' give way to new ones in any case."""
        self.records = [each for each in self.records if set(each.atoms) != {atom.index for atom in atom_ids}]

    def make(self, atmsel: Any, restraint_type: str, *arguments: Any, **tuning: Any) -> None:
        """Stereochemistry and torsions are accepted, since the builder has its own."""
        if not re.fullmatch(_BUILDERS_OWN, restraint_type.lower()):
            refuse(f"restraints.make(restraint_type={restraint_type!r})")
        no_effect("restraints.make()")

    def pick(self, *arguments: Any, **keywords: Any) -> None:
        """Those on the atoms that move are used in any case."""
        no_effect("restraints.pick(), unpick_all(), condense() and spline()")

    unpick_all = condense = remove_unpicked = unpick_redundant = spline = pick


def read(path: Path) -> list[Restraint]:
    """A file's restraints, unless it has records that the native builder would have to ignore."""
    file = rsr.read_restraints(path)
    for letter, what in {"P": "a pseudo atom", "S": "a symmetry restraint", "B": "a rigid body"}.items():
        if letter in file.others:
            refuse(f"{path}, line {file.others[letter]}: {what}")
    return file.restraints


forms = Names(
    "forms",
    **in_both_cases(Gaussian=Gaussian, MultiGaussian=MultiGaussian, LowerBound=LowerBound, UpperBound=UpperBound),
)
features = Names("features", **in_both_cases(Distance=Distance, Dihedral=Dihedral))
secondary_structure = Names("secondary_structure", **in_both_cases(Alpha=Alpha, Strand=Strand, Sheet=Sheet))
