"""Stand-ins for predicted structures: a real one with stretches gone wrong, and a pLDDT that says which they are."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hhmodel.chemistry import CA
from hhmodel.geometry.lddt import ca_lddt
from hhmodel.records import Template

_PLDDT_ERROR = 5.0  # points between pLDDT and the true lDDT, about as AlphaFold 2 has it


def as_predicted(template: Template, rng: np.random.Generator) -> Template:
    """The template as a predictor of some random quality might have given it."""
    true = template.chain.xyz
    xyz, length, poorness = true.astype(float), len(true), rng.random() ** 2
    waves, phases = rng.normal(0, 0.2, (3, 12)), rng.uniform(0, 2 * np.pi, 12)
    xyz += np.sin(xyz[:, CA : CA + 1] @ waves + phases) @ rng.normal(0, (0.25 + 2 * poorness**2) / np.sqrt(18), (12, 3))
    for _ in range(rng.poisson(length * (0.008 + 0.03 * poorness))):  # loops swing about the line between their ends
        first = int(rng.integers(length - 4))
        last, swing = min(first + int(rng.integers(4, 22)), length - 1), rng.uniform(0.2, 1.5)
        for a, b in [(first, last), *np.sort(rng.integers(first, last + 1, (3, 2)))]:
            _turn(xyz[a + 1 : b], xyz[a, CA], xyz[b, CA] - xyz[a, CA], rng.normal(0, swing))
    for end in (xyz, xyz[::-1]):  # an end flaps at many joints, as a disordered one is drawn
        for joint in range(1, min(int(rng.exponential(3 + 40 * poorness)), length // 2), 2):
            _turn(end[:joint], end[joint, CA], rng.normal(size=3), rng.normal(0, 0.9))
    noise = gaussian_filter1d(rng.normal(0, 3 * _PLDDT_ERROR, length), 3) + rng.normal(-1, 2)
    plddt = (gaussian_filter1d(100 * ca_lddt(xyz[:, CA], true[:, CA]), 1) + noise).clip(20, 98.5)
    changes = {"xyz": xyz.astype(np.float32), "bfactor": plddt.astype(np.float32)}
    return replace(template, chain=replace(template.chain, resolution=np.nan, predicted=True, **changes))  # type: ignore[arg-type]


def _turn(part: np.ndarray, pivot: np.ndarray, axis: np.ndarray, angle: float) -> None:
    rotation = Rotation.from_rotvec(angle * axis / (np.linalg.norm(axis) + 1e-9)).as_matrix()
    part[:] = (part - pivot) @ rotation.T + pivot
