"""The records of a restraint file as terms for the native builder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.backends.modeller.energy import energies_at
from hhmodel.backends.modeller.rewrite import TEMPLATE_GROUPS, template_block
from hhmodel.backends.modeller.splines import SCALE, Splines, from_curves
from hhmodel.chemistry import CA, SLOTS
from hhmodel.errors import InputError
from hhmodel.formats import rsr
from hhmodel.formats.rsr import RT, Restraint
from hhmodel.guide import Guide
from hhmodel.restraints.atom_pairs import pair_kinds
from hhmodel.restraints.curves import MIN_KNOTS, NEAREST, knot_distances, lay_knots
from hhmodel.restraints.terms import Bounds, Curves, Restraints, join_curves

# Bonds, angles, torsions and the angles of disulfides: the builder has terms of its own for these.
_BUILDERS_OWN = frozenset([1, 2, 3, 4, *range(11, 18), 19, 20, 24, 25])
_DISULFIDE = 18
_SPRINGS = (rsr.LOWER_BOUND, rsr.UPPER_BOUND, rsr.GAUSSIAN)
_NARROWEST = 0.0001  # the last digit that files print
_REACH, _KNOTS_PER_SIGMA = 4.0, 2  # of a tabulated Gaussian; MODELLER's own splines reach as far


def file_terms(restraints: Sequence[Restraint], flat: np.ndarray, source: str) -> tuple[Restraints, int]:
    """A whole csrfile, and how many of its records are MODELLER's stereochemistry and torsions, which are left out.

    A user's records in those groups have modality 0, or follow the template block, and are kept.
    """
    _check_topology(restraints, flat, source)
    end = template_block(restraints).stop or len(restraints)
    kept = [
        each
        for index, each in enumerate(restraints)
        if each.group not in _BUILDERS_OWN or index >= end or each.modality == 0
    ]
    return native_terms(kept, flat, source), len(restraints) - len(kept)


def _check_topology(restraints: Sequence[Restraint], flat: np.ndarray, source: str) -> None:
    """A file has only atom numbers. If it was made for another sequence, its CA-CA restraints fall on other atoms."""
    block = template_block(restraints)
    ca = set((np.flatnonzero(flat % SLOTS == CA) + 1).tolist())
    wrong = [each for each in restraints if max(each.atoms) > len(flat)]
    ca_ca = (each for each in restraints[block.start : block.stop] if each.group == TEMPLATE_GROUPS[0])
    wrong += [each for each in ca_ca if not ca.issuperset(each.atoms)]
    if wrong:
        raise InputError(f"{source}, line {wrong[0].line}: its atoms are not this model's; was it made for another?")


def native_terms(restraints: Sequence[Restraint], flat: np.ndarray, source: str) -> Restraints:
    """`flat` is our index of each atom in MODELLER's order. A record that has no native term raises InputError."""
    block = template_block(restraints)
    ours = [-1, *flat.tolist()]
    curves, distances, dihedrals, disulfides = [], [], [], []
    for index, each in enumerate(restraints):
        form, parameters = each.form, each.parameters
        atoms = [ours[atom] if atom < len(ours) else -1 for atom in each.atoms]
        is_distance = each.feature == rsr.DISTANCE and len(atoms) == 2
        is_dihedral = each.feature in (rsr.DIHEDRAL, rsr.PHI_OR_PSI)
        problem = ""
        if min(atoms) < 0:
            problem = "the native builder cannot restrain OXT or pseudo atoms"
        elif each.further_features and form != rsr.MULTI_BINORMAL:
            problem = f"the native builder has no term for form {form} on several features"
        elif is_distance and atoms[0] == atoms[1]:
            problem = "it ties an atom to itself"
        elif form in (*_SPRINGS, rsr.MULTI_GAUSSIAN, rsr.MULTI_BINORMAL) and min(_sigmas(each)) < _NARROWEST:
            problem = f"its standard deviation must be at least {_NARROWEST}"
        elif form == rsr.MULTI_GAUSSIAN and (min(weights := parameters[: each.modality]) < 0 or not any(weights)):
            problem = "its weights must not be negative, nor all 0"
        elif form == rsr.SPLINE and parameters[3] < _NARROWEST:
            problem = f"its step must be at least {_NARROWEST}"
        elif is_distance and each.group == _DISULFIDE and each.modality:
            disulfides.append((atoms[0] // SLOTS, atoms[1] // SLOTS))
        elif is_distance and (form in (rsr.SPLINE, rsr.MULTI_GAUSSIAN) or index in block):
            curves.append(each._replace(atoms=tuple(atoms)))
        elif is_distance and form in _SPRINGS:
            distances.append((atoms, *_limits(each, 0.0, np.inf), parameters[1]))
        elif is_dihedral and len(atoms) == 4 and form in _SPRINGS:
            dihedrals.append((atoms, *_limits(each, parameters[0] - np.pi, parameters[0] + np.pi), parameters[1]))
        elif is_dihedral and len(atoms) == 8 and form == rsr.MULTI_BINORMAL and each.modality == 1:
            _, phi, psi, phi_sigma, psi_sigma, _ = parameters
            dihedrals += [(atoms[:4], phi, phi, phi_sigma), (atoms[4:], psi, psi, psi_sigma)]
        else:
            problem = f"the native builder has no term for form {form} on feature {each.feature}"
        if problem:
            raise InputError(f"{source}{f', line {each.line}' if each.line else ''}: {problem}")
    return Restraints(_curves(curves), _bounds(distances, 2), _bounds(dihedrals, 4), tuple(disulfides))


def _sigmas(restraint: Restraint) -> Sequence[float]:
    n = restraint.modality
    where = {rsr.MULTI_GAUSSIAN: slice(2 * n, None), rsr.MULTI_BINORMAL: slice(3 * n, 5 * n)}
    return restraint.parameters[where.get(restraint.form, slice(1, 2))]


def _limits(spring: Restraint, lowest: float, highest: float) -> tuple[float, float]:
    mean = spring.parameters[0]
    return lowest if spring.form == rsr.UPPER_BOUND else mean, highest if spring.form == rsr.LOWER_BOUND else mean


def _bounds(rows: list, width: int) -> Bounds:
    atoms = np.array([row[0] for row in rows], np.int64).reshape(-1, width)
    return Bounds(atoms, *np.array([row[1:] for row in rows], np.float64).reshape(-1, 3).T.copy())


def _curves(restraints: list[Restraint]) -> Curves:
    """Splines keep their knots; all else is tabulated. `restraints` hold flat atom indices."""
    alike = defaultdict(list)
    for each in restraints:
        has_knots = each.form == rsr.SPLINE and each.modality >= MIN_KNOTS
        alike[has_knots or (each.form, len(each.parameters))].append(each)
    parts = [_from_knots(alike.pop(True, [])), *map(_tabulated, alike.values())]
    return join_curves(parts)


def _from_knots(splines: list[Restraint]) -> Curves:
    heads = np.array([each.parameters[: rsr.SPLINE_HEAD] for each in splines]).reshape(-1, rsr.SPLINE_HEAD)
    counts = np.array([each.modality for each in splines], np.int64)
    values = np.concatenate([np.zeros(0), *(each.parameters[rsr.SPLINE_HEAD :] for each in splines)])
    # Ours, which show by their flat ends, go back to -ln odds: the builder's other terms are balanced against that.
    is_ours = ~heads[:, 4:].any(1) & np.isin([each.group for each in splines], TEMPLATE_GROUPS)
    values /= np.where(is_ours, SCALE, RT).repeat(counts)
    atoms = np.array([each.atoms for each in splines], np.int64).reshape(-1, 2)
    first, step = heads[:, [1, 3]].T.astype(np.float32)
    return Curves(atoms, first.copy(), step.copy(), np.append(0, np.cumsum(counts)), values.astype(np.float32))


def _tabulated(batch: list[Restraint]) -> Curves:
    """Restraints of one form and size."""
    parameters = np.array([each.parameters for each in batch])
    if batch[0].form == rsr.SPLINE:
        low, step = parameters[:, 1:2], parameters[:, 3:4] / MIN_KNOTS
        high = low + parameters[:, 3:4] * (batch[0].modality - 1)
    else:
        mean, sigma = np.split(parameters, 2 if batch[0].form == rsr.GAUSSIAN else 3, axis=1)[-2:]
        low, high, step = mean - _REACH * sigma, mean + _REACH * sigma, sigma / _KNOTS_PER_SIGMA
    atoms, pair = np.array([each.atoms for each in batch]), np.arange(len(batch))
    curves = lay_knots(atoms, pair, low.min(1).clip(NEAREST), high.max(1), step.min(1))
    at_knots = [each for each, count in zip(batch, np.diff(curves.offsets).tolist(), strict=True) for _ in range(count)]
    values = energies_at(at_knots, knot_distances(curves)[:, None]) / RT
    return replace(curves, values=values.astype(np.float32))


def curve_splines(guide: Guide, flat: np.ndarray) -> Splines:
    """The other way: our curves as one block of splines. Residues that no template covers are the builder's affair."""
    curves = guide.restraints.curves
    index = np.zeros(flat.max() + SLOTS, np.int64)
    index[flat[flat >= 0]] = np.flatnonzero(flat >= 0) + 1
    atoms, groups = np.sort(index[curves.atoms]), np.array(TEMPLATE_GROUPS)[pair_kinds(curves.atoms)]
    order = np.lexsort((*atoms.T[::-1], groups))
    wanted = np.any(guide.evidence.aligned, axis=0)[curves.atoms // SLOTS].all(1) & (atoms[:, 0] > 0)
    order = order[wanted[order]]
    return from_curves(curves, order, groups[order], atoms[order])
