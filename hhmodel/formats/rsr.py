"""MODELLER's restraint files. Energies are in kcal/mol, distances in Å and angles in radians."""

import codecs
import math
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from hhmodel.errors import InputError
from hhmodel.formats.text import read_bytes

HEADER = "MODELLER5 VERSION: MODELLER FORMAT"
RT = 0.5900991  # kcal/mol
MAX_BYTES = 500 * 2**20  # a rewritten file takes about 40 kB a residue

LOWER_BOUND, UPPER_BOUND, GAUSSIAN, MULTI_GAUSSIAN, COSINE, MULTI_BINORMAL, SPLINE = 1, 2, 3, 4, 7, 9, 10  # forms
DISTANCE, ANGLE, DIHEDRAL, PHI_OR_PSI = 1, 2, 3, 4  # features
SPLINE_HEAD = 6  # type, first and last knot, step and the two end slopes stand before a spline's energies

# Numbered from 1, under the names of `modeller.physical`. A group decides only scaling and reporting.
Group = IntEnum(  # type: ignore[misc]
    "Group",
    """bond angle dihedral improper soft_sphere lennard_jones coulomb h_bond ca_distance n_o_distance phi_dihedral
    psi_dihedral omega_dihedral chi1_dihedral chi2_dihedral chi3_dihedral chi4_dihedral disulfide_distance
    disulfide_angle disulfide_dihedral lower_distance upper_distance sd_mn_distance chi5_dihedral phi_psi_dihedral
    sd_sd_distance xy_distance nmr_distance nmr_distance2 min_distance nonbond_spline accessibility density absposition
    dihedral_diff gbsa em_density saxs symmetry""",
)

_LARGEST = 1e12  # far beyond any real energy, and well within single precision
_ATOMS_OF_FEATURE = {DISTANCE: 2, ANGLE: 3, DIHEDRAL: 4, PHI_OR_PSI: 4}
# form: (parameters that it always has, parameters for each unit of modality)
_PARAMETERS = dict.fromkeys((LOWER_BOUND, UPPER_BOUND, GAUSSIAN, COSINE), (2, 0))
_PARAMETERS |= {MULTI_GAUSSIAN: (0, 3), MULTI_BINORMAL: (0, 6), SPLINE: (SPLINE_HEAD, 1)}


class Restraint(NamedTuple):
    """One `R` record."""

    form: int
    modality: int  # terms of a mixture, knots of a spline, period of a cosine
    feature: int
    group: int
    atoms: tuple[int, ...]  # from 1, by position among the atoms of the .ini; not their serial numbers
    parameters: Sequence[float]
    further_features: tuple[int, ...] = ()  # modality, feature and atom count of each one after the first
    line: int = 0  # from 1, in the file that it was read from


@dataclass(frozen=True)
class RestraintFile:
    """A file's lines, and the restraints that they hold."""

    path: Path
    lines: list[bytes]  # as they stand, line ends included
    restraints: list[Restraint]
    others: dict[str, int]  # first line of each other kind of record: E (excluded pair), P, S, B


def read_restraints(path: Path) -> RestraintFile:
    """Read a .rsr, plain or gzipped. A line that is not understood raises InputError."""
    lines = read_bytes(path, MAX_BYTES).splitlines(keepends=True)
    restraints: list[Restraint] = []
    others: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        fields = line.removeprefix(codecs.BOM_UTF8).split()
        if not fields or fields[0].startswith(b"#"):
            continue
        letter = fields[0].upper()
        if letter == b"R":
            try:
                restraints.append(_parse(fields, number))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
            except ValueError:
                raise InputError(f"{path}, line {number}: a field is missing or is not a number") from None
        elif letter in (b"E", b"P", b"S", b"B"):
            others.setdefault(letter.decode(), number)
        elif b" ".join(fields).upper() != HEADER.encode():
            raise InputError(f"{path}, line {number}: not a MODELLER restraint; expected R, E, P, S or B, then a space")
    if not restraints and not others:
        raise InputError(f"{path}: holds no restraints")
    return RestraintFile(path, lines, restraints, others)


def _parse(fields: list[bytes], line: int) -> Restraint:
    form, modality, feature, group, atom_count, parameter_count, feature_count = map(int, fields[1:8])
    start = 8 + 3 * max(feature_count - 1, 0)  # releases up to 8 wrote 0 features
    end = start + atom_count
    if atom_count < 1 or parameter_count < 0 or len(fields) != end + parameter_count:
        raise InputError(f"{len(fields)} fields, where its counts call for {end + parameter_count}; is it cut short?")
    atoms = tuple(map(int, fields[start:end]))
    parameters = array("d", map(float, fields[end:]))
    if min(atoms) < 1 or max(atoms) > _LARGEST:
        raise InputError(f"atoms are counted from 1 to at most {_LARGEST:.0e}")
    if not math.hypot(*parameters) < _LARGEST:
        raise InputError(f"a parameter is not a finite number below {_LARGEST:.0e}")
    if feature_count <= 1 and _ATOMS_OF_FEATURE.get(feature, atom_count) != atom_count:
        raise InputError(f"feature {feature} takes {_ATOMS_OF_FEATURE[feature]} atoms, not {atom_count}")
    # Over several features, as in an NDSpline, a form has other parameters. Such a record is only ever copied.
    is_plain = feature_count <= 1 or (form, feature_count) == (MULTI_BINORMAL, 2)
    if is_plain and form in _PARAMETERS:
        fixed, each = _PARAMETERS[form]
        if parameter_count != fixed + each * modality or (each and modality < 1):
            raise InputError(f"{parameter_count} parameters do not suit form {form} with modality {modality}")
    if is_plain and form == SPLINE and (modality < 2 or parameters[3] <= 0):
        raise InputError("a spline needs two knots or more, and a step above 0")
    return Restraint(form, modality, feature, group, atoms, parameters, tuple(map(int, fields[8:start])), line)


def check_atoms(file: RestraintFile, count: int, model: str) -> None:
    """Refuse a file that names atoms beyond the model's `count`. Pseudo atoms are numbered there, rightly."""
    if "P" not in file.others:
        for restraint in file.restraints:
            if max(restraint.atoms) > count:
                raise InputError(
                    f"{file.path}, line {restraint.line}: there is no atom {max(restraint.atoms)} in {model}, "
                    f"which has {count}; the files must come from one run"
                )


def format_restraint(restraint: Restraint) -> str:
    """MODELLER's own layout, with a space kept between numbers that outgrow their columns. No line end."""
    form, modality, feature, group, atoms, parameters, further, _ = restraint
    head = (form, modality, feature, group, len(atoms), len(parameters), 1 + len(further) // 3, *further)
    layout = "R %4d" + " %3d" * (len(head) - 1) + " %5d" * len(atoms) + "   " + " %9.4f" * len(parameters) + " "
    return layout % (*head, *atoms, *parameters)


def restraints_text(restraints: Iterable[Restraint]) -> str:
    """A whole file."""
    return "\n".join([HEADER, *map(format_restraint, restraints), ""])
