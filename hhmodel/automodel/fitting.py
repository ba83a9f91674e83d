"""Superposition of a script's models and entries by their alignment, and the tables that compare them."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.automodel import coordinates, script_files
from hhmodel.automodel.addressing import Residue, Topology
from hhmodel.automodel.environment import log
from hhmodel.automodel.sequences import Sequence, SequenceMismatchError, counterparts
from hhmodel.automodel.unsupported import Names
from hhmodel.chemistry import CA
from hhmodel.errors import InputError
from hhmodel.formats.text import plain_name
from hhmodel.geometry.superposition import fit, superpose_templates, tm_fit
from hhmodel.records import Model, Problem

_MOST_DISTANCES = 2000  # atoms whose distances are compared; more are thinned evenly


def paired_residues(aln: Any, first: Topology, second: Topology) -> list[tuple[Residue, Residue]]:
    """The aligned residues of two models. Theirs are the first two entries, or else those that have their sequences."""
    entries, found = list(aln), []
    for topology in (first, second):
        exact = "".join(residue.code for residue in topology.residues)
        for entry in sorted(entries, key=lambda entry: entry.letters != exact):
            if residues := counterparts(entry, topology):
                break
        else:
            raise SequenceMismatchError(f"no entry of the alignment has the model's sequence ({exact[:12]}...)")
        entries.remove(entry)
        found.append((entry, residues))
    (a, own), (b, other) = found
    pairs = ((own[i], other[k]) for i, k in zip(*a.paired_with(b), strict=True))
    return [(one, two) for one, two in pairs if one and two]


def superpose(fixed: Topology, atoms: np.ndarray, mobile: Topology, aln: Any, moves: bool, cutoff: float) -> Names:
    """Fit by least squares on the selected atoms that have a namesake in the aligned residue."""
    selected, pairs = set(atoms.tolist()), []
    for own, other in paired_residues(aln, fixed, mobile):
        partners = {atom.name: atom.index - 1 for atom in other.atoms}
        pairs += [(a.index - 1, partners[a.name]) for a in own.atoms if a.index - 1 in selected and a.name in partners]
    ours, theirs = np.array(pairs, np.int64).reshape(-1, 2).T
    placed = ~np.isnan(fixed.xyz[ours, 0] + mobile.xyz[theirs, 0])
    if placed.sum() < 3:
        raise InputError("superpose: fewer than three of the selected atoms are aligned with atoms of the other model")
    target, before = fixed.xyz[ours[placed]], mobile.xyz[theirs[placed]]
    rotation, shift = fit(before, target, np.ones(len(target))) if moves else (np.eye(3), np.zeros(3))
    mobile.move(rotation, shift)
    apart = np.linalg.norm(before @ rotation.T + shift - target, axis=1)
    differences = _distance_differences(target, before)
    near, alike = apart[apart < cutoff], differences[np.abs(differences) < cutoff]
    log.result(f"superpose: {len(apart)} atoms, RMS {_rms(apart):.4f}, DRMS {_rms(differences):.4f}")
    return Names(
        "superpose()",
        initial_rms=_rms(np.linalg.norm(before - target, axis=1)),
        rms=_rms(apart),
        drms=_rms(differences),
        cutoff_rms=_rms(near),
        cutoff_drms=_rms(alike),
        num_equiv_pos=len(apart),
        num_equiv_dist=len(differences),
        num_equiv_cutoff_pos=len(near),
        num_equiv_cutoff_dist=len(alike),
        rotation=rotation.tolist(),
        translation=shift.tolist(),
    )


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).sum() / max(len(values), 1)))


def _distance_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import pdist

    step = len(first) // _MOST_DISTANCES + 1
    return pdist(first[::step]) - pdist(second[::step])


def _traces(entries: list[Sequence]) -> np.ndarray:
    """(entries, columns, 3) CA atoms as they are placed now."""
    traces = np.full((len(entries), entries[0].aln.width, 3), np.nan)
    for trace, entry in zip(traces, entries, strict=True):
        trace[entry.columns] = entry.ca()
    return traces


def fit_entries(entries: list[Sequence]) -> None:
    """Bring the structures into the first one's frame, by their alignment."""
    for entry, rotation, shift in zip(entries, *superpose_templates(_traces(entries))[:2], strict=True):
        entry.motion = rotation @ entry.motion[0], rotation @ entry.motion[1] + shift


def write_fitted(entries: list[Sequence], whole_file: bool, here: bool, ending: str) -> None:
    """Write each as NAME_fit.pdb, and let its entry name that file. Chains of one file are written into one."""
    files = defaultdict(list)
    for entry in entries:
        named = plain_name(Path(entry.atom_file or entry.code))
        stem = named.stem if named.suffix.lower() in (".pdb", ".ent", ".atm", ".cif") else named.name
        files[Path(stem + ending) if here else entry.path.with_name(stem + ending)].append(entry)
    for path, members in files.items():
        parts = [entry.superposed(whole_file and len(members) == 1) for entry in members]
        script_files.write(path, coordinates.text(atom for part in parts for atom in part.atoms))
        for entry in members:
            entry.fitted_file = str(path)


def on_first_template(model: Model, problem: Problem) -> Model:
    """A built model in the frame of its leading template."""
    template = problem.templates[0]
    fixed = np.where(template.position[:, None] >= 0, template.chain.xyz[template.position, CA], np.nan)
    _, rotation, shift = tm_fit(np.ascontiguousarray(model.xyz[:, CA], float), fixed.astype(float), len(fixed), True)
    ligands = tuple(replace(ligand, xyz=ligand.xyz @ rotation.T + shift) for ligand in model.ligands)
    return replace(model, xyz=model.xyz @ rotation.T + shift, ligands=ligands)


def rms_table(entries: list[Sequence], cutoff: float, moves: bool = True) -> tuple[str, float]:
    """A table of each two entries' CA RMSD, and the percentage of the shortest that all share within `cutoff`."""
    traces, count = _traces(entries), len(entries)
    table = np.diag(np.count_nonzero(~np.isnan(traces[..., 0]), axis=1)).astype(object)
    shared = ~np.isnan(traces[..., 0]).any(0)
    for i, k in combinations(range(count), 2):
        both = ~np.isnan(traces[i, :, 0] + traces[k, :, 0])
        rotation, shift = fit(traces[k], traces[i], both.astype(float)) if moves else (np.eye(3), np.zeros(3))
        apart = np.linalg.norm(traces[k] @ rotation.T + shift - traces[i], axis=1)
        table[i, k], table[k, i] = f"{_rms(apart[both]):.3f}", int(both.sum())
        shared &= apart < cutoff
    legend = "Upper triangle: RMSD of the aligned CA atoms in Å. Lower triangle: their number. Diagonal: residues."
    quality = 100 * shared.sum() / max(table.diagonal().min(), 1)
    return square_text("Structure comparison", legend, [entry.code for entry in entries], table), float(quality)


def square_text(title: str, legend: str, names: list[str], table: np.ndarray) -> str:
    """A table with a row and a column for each name."""
    width = max([9, *(len(name) + 1 for name in names)])
    rows = [["", *names], *([name, *row] for name, row in zip(names, table.tolist(), strict=True))]
    lines = [f"{row[0]:<{width}}" + "".join(f"{cell!s:>{width}}" for cell in row[1:]) for row in rows]
    return "\n".join(["", f"{title}:", "", f"   {legend}", "", *lines, ""])
