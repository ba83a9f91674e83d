"""`assess` and the scores that scripts rank models by. DOPE is computed; what needs MODELLER's own files is not."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from hhmodel.assessment import dope
from hhmodel.automodel import script_files
from hhmodel.automodel.addressing import Topology
from hhmodel.automodel.environment import log
from hhmodel.automodel.unsupported import Names, Strict, accept, say_once
from hhmodel.chemistry import AMINO_ACIDS, residue_types
from hhmodel.formats.rsr import Group

OWN_TABLE = "DOPE is computed with hhmodel's own table: its values are close to MODELLER's, but not the same"
_OWN_SCALE = "normalized DOPE is a z-score among crystal structures, for which it is about 0 where MODELLER's is -1.5"
_REPORT_ONLY = "edat libs viol_report_cut viol_report_cut2 output_control"


def score(
    topology: Topology,
    atoms: np.ndarray | None = None,
    high_resolution: bool = False,
    output: str = "SHORT NO_REPORT",
    file: str | os.PathLike = "default",
    normalize_profile: bool = False,
    smoothing_window: int = 3,
    **others: Any,
) -> float:
    """DOPE over the pairs that have one of these atoms. With ENERGY_PROFILE in `output`, the profile goes to `file`."""
    accept("assess_dope", others, _REPORT_ONLY)
    say_once(OWN_TABLE)
    energy, pairs = by_residue(topology, atoms, high_resolution)
    if "ENERGY_PROFILE" in output.upper():
        values = smoothed(energy / pairs.clip(1) if normalize_profile else energy, smoothing_window)
        script_files.write(file, _profile_text(topology, values, normalize_profile, smoothing_window))
    return float(energy.sum())


def by_residue(topology: Topology, atoms: np.ndarray | None, high_resolution: bool = False) -> np.ndarray:
    """(2, residues) each residue's energy and count of pairs. Only the twenty amino acids have any."""
    sequence, index = topology.slots()
    index[[letter not in AMINO_ACIDS for letter in sequence]] = -1
    selected = None if atoms is None else np.isin(index, atoms)
    found = dope.dope(residue_types(sequence), topology.at(index), selected, high_resolution)
    result = np.zeros((2, len(topology.residues)))
    result[:, [each.index - 1 for each in topology.amino_acids()]] = found.energy, found.pairs
    return result


def smoothed(values: np.ndarray, window: int) -> np.ndarray:
    """A running mean whose weights fall linearly to 0 at the window's ends, as in MODELLER's published profiles."""
    half = max((int(window) - 1) // 2, 1)
    weights = half - np.abs(np.arange(1 - half, half))
    total, norm = (np.convolve(each, weights)[half - 1 :][: len(values)] for each in (values, np.ones(len(values))))
    return total / norm


def _profile_text(topology: Topology, values: np.ndarray, normalized: bool, window: int) -> str:
    """Seven lines of header, then a residue's index, its name, a column for each group of restraints, and the total."""
    zeros = [f"{0.0:12.1f}"] * len(Group)
    before, after = "".join(zeros[: Group.nonbond_spline - 1]), "".join(zeros[Group.nonbond_spline :])
    lines = [
        f"# {OWN_TABLE}.",
        f"# Each residue's energy{', divided by its number of atom pairs' * bool(normalized)}.",
        f"# Smoothing window: {window}",
        f"# Sum of the last column: {values.sum():.4f}",
        f"# Columns 1 to {len(Group)} are the groups of restraints; DOPE is in {Group.nonbond_spline}.",
        "# RESID  RES" + "".join(f"{group:12d}" for group in Group) + "       TOTAL",
        "",
    ]
    for residue, value in zip(topology.residues, values.tolist(), strict=True):
        lines.append(f"{residue.index:6}  {residue.name:<4}{before}{value:12.4E}{after}{value:12.4E}")
    return "\n".join([*lines, ""])


class Profile(Strict, list):
    """For each residue an item with its `energy` and `num_restraints`."""

    def __init__(self, energy: np.ndarray, pairs: np.ndarray) -> None:
        super().__init__(Names("residue", energy=e, num_restraints=int(n)) for e, n in zip(energy, pairs, strict=True))
        self._energy, self._pairs = energy, pairs

    def get_normalized(self) -> "Profile":
        """With each energy divided by its number of atom pairs."""
        return Profile(self._energy / self._pairs.clip(1), self._pairs)

    def get_smoothed(self, window: int = 1) -> "Profile":
        """Smoothed over so many residues to either side."""
        return Profile(smoothed(self._energy, 2 * window + 3), self._pairs)

    def write_to_file(self, filename: str | os.PathLike) -> None:
        """A residue's index and energy on each line."""
        rows = (f"{index:10d} {value:12.4f}\n" for index, value in enumerate(self._energy, 1))
        script_files.write(filename, "".join([f"# {OWN_TABLE}.\n", *rows]))


def profile(topology: Topology, atoms: np.ndarray | None = None) -> Profile:
    """Each residue's DOPE."""
    say_once(OWN_TABLE)
    return Profile(*by_residue(topology, atoms))


def normalized(topology: Topology) -> float:
    """The model's DOPE as a z-score."""
    value = score(topology)
    say_once(_OWN_SCALE)
    return dope.z_score(residue_types("".join(each.code for each in topology.amino_acids())), value)


def reported(name: str, value: float) -> float:
    """Print a score on a line that people's tools look for, and return it."""
    log.result(f"{name:<25}: {value:.6f}")
    return value


class NotComputed(Strict):
    """An assessment that needs MODELLER's own files. Models are built without it, and asking for its key fails."""

    def __init__(self, known_as: str) -> None:
        self._known_as = known_as

    def __str__(self) -> str:
        return self._known_as


def _assessment(key: str, measure: Callable[[Any], float]) -> Callable[[Any], tuple[str, float]]:
    return lambda selection: (key, measure(selection))


def soap_scorer(module: str) -> Callable[..., NotComputed]:
    """The Scorer of one of the SOAP potentials, which can be asked for but gives no score."""
    return lambda *arguments, **keywords: NotComputed(f"{module}.Scorer")


SOAP = {
    "soap_protein_od": "SOAP-Protein-OD score",
    "soap_loop": "SOAP-Loop score",
    "soap_peptide": "SOAP-Peptide score",
    "soap_pp": "SOAP-PP score",
}
NOT_COMPUTED = ("GA341 score", *SOAP.values())
assess = Names(
    "assess",
    DOPE=_assessment("DOPE score", lambda each: score(each.topology(), each.indices())),
    DOPEHR=_assessment("DOPE-HR score", lambda each: score(each.topology(), each.indices(), True)),
    normalized_dope=_assessment("Normalized DOPE score", lambda each: normalized(each.topology())),
    GA341=NotComputed("assess.GA341"),
)
