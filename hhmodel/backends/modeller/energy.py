"""The energy that MODELLER gives the restraints of a file, in kcal/mol."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hhmodel.backends.modeller import splines
from hhmodel.errors import InputError
from hhmodel.formats import rsr
from hhmodel.formats.rsr import RT, Restraint
from hhmodel.geometry.angles import dihedrals


def group_energies(restraints: Sequence[Restraint], xyz: np.ndarray) -> dict[int, float]:
    """The sum in each group, as in MODELLER's log. Non-bonded terms are not in a file, and so not here."""
    groups, member = np.unique([restraint.group for restraint in restraints], return_inverse=True)
    return dict(zip(groups.tolist(), np.bincount(member, energies(restraints, xyz)).tolist(), strict=True))


def energies(restraints: Sequence[Restraint], xyz: np.ndarray) -> np.ndarray:
    """The energy of each restraint, on (n, 3) atoms in the order of the .ini."""
    alike = defaultdict(list)
    for index, restraint in enumerate(restraints):
        alike[restraint.form, restraint.feature, len(restraint.atoms), len(restraint.parameters)].append(index)
    result = np.empty(len(restraints))
    for indices in alike.values():
        batch = [restraints[index] for index in indices]
        result[indices] = energies_at(batch, _measure(batch, xyz))
    return result


def _measure(batch: list[Restraint], xyz: np.ndarray) -> np.ndarray:
    """(n, features) values of restraints that are alike."""
    atoms, first = np.array([restraint.atoms for restraint in batch]) - 1, batch[0]
    if atoms.max() >= len(xyz):
        raise InputError(f"there is no atom {atoms.max() + 1} among {len(xyz)}; pseudo atoms cannot be evaluated")
    shape = first.feature, atoms.shape[1], first.form == rsr.MULTI_BINORMAL
    if shape == (rsr.DISTANCE, 2, False):
        return np.linalg.norm(xyz[atoms[:, :1]] - xyz[atoms[:, 1:]], axis=-1)
    if shape == (rsr.ANGLE, 3, False):
        u, v = xyz[atoms[:, :1]] - xyz[atoms[:, 1:2]], xyz[atoms[:, 2:]] - xyz[atoms[:, 1:2]]
        return np.arctan2(np.linalg.norm(np.cross(u, v), axis=-1), (u * v).sum(-1))
    if first.feature in (rsr.DIHEDRAL, rsr.PHI_OR_PSI) and shape[1:] in ((4, False), (8, True)):
        return dihedrals(xyz, atoms.reshape(len(batch), -1, 4))
    raise InputError(f"line {first.line}: feature {first.feature} under form {first.form} cannot be evaluated")


def energies_at(batch: Sequence[Restraint], values: np.ndarray) -> np.ndarray:
    """(n,) energies at (n, features) values, for restraints of one form, feature and number of parameters."""
    form, feature = batch[0].form, batch[0].feature
    parameters = np.array([restraint.parameters for restraint in batch], np.float64)
    value = values[:, 0]

    def offset(mean: np.ndarray) -> np.ndarray:
        return value - mean if feature == rsr.DISTANCE else (value - mean + np.pi) % (2 * np.pi) - np.pi

    if form in (rsr.LOWER_BOUND, rsr.UPPER_BOUND, rsr.GAUSSIAN):
        low, high = (0 if form == rsr.UPPER_BOUND else -np.inf), (0 if form == rsr.LOWER_BOUND else np.inf)
        return RT / 2 * np.square(offset(parameters[:, 0]).clip(low, high) / parameters[:, 1])
    if form == rsr.MULTI_GAUSSIAN:
        weight, mean, sigma = np.split(parameters.T, 3)
        return _mixture(weight / (np.sqrt(2 * np.pi) * sigma), np.square(offset(mean) / sigma) / 2)
    if form == rsr.COSINE:
        phase, force = parameters.T
        return np.abs(force) - force * np.cos([restraint.modality for restraint in batch] * value + phase)
    if form == rsr.MULTI_BINORMAL:
        return _binormal(parameters, values)
    if form == rsr.SPLINE and (parameters[:, 0] >= 0).all():
        offsets = parameters.shape[1] * np.arange(len(batch) + 1)
        return splines.evaluate(offsets, parameters.ravel(), np.ascontiguousarray(value, np.float64))
    raise InputError(f"line {batch[0].line}: {'a periodic ' * (form == rsr.SPLINE)}form {form} cannot be evaluated")


def _mixture(height: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """-RT ln Σ height·exp(-exponent) over (terms, n), without underflow far from every well."""
    with np.errstate(divide="ignore"):  # a term may have weight 0
        return -RT * np.logaddexp.reduce(np.log(height) - exponent, axis=0)


def _binormal(parameters: np.ndarray, angles: np.ndarray) -> np.ndarray:
    n = parameters.shape[1] // 6
    weight, means, sigmas, rho = np.split(parameters.T, [n, 3 * n, 5 * n])
    offsets, sigmas = angles.T - means.reshape(n, 2, -1), sigmas.reshape(n, 2, -1)
    exponent = ((1 - np.cos(offsets)) / sigmas**2).sum(1) - rho * (np.sin(offsets) / sigmas).prod(1)
    return _mixture(weight / (2 * np.pi * sigmas.prod(1) * np.sqrt(1 - rho**2)), exponent / (1 - rho**2))
