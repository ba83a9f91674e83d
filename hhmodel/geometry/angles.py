"""Dihedral angles, in radians, and atoms placed from internal coordinates."""

import math

import numpy as np

from hhmodel.chemistry import CA, CHI_COUNT, CHI_PATH, SLOTS, C, N
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.vectors import Vector, add, cross, dot, point, sub, unit

LONGEST_PEPTIDE_BOND = 2.0  # Å; residues further apart are not joined
CB_NORMAL, CB_TO_N, CB_TO_C = 0.583, -0.568, -0.541  # CA to CB, in terms of CA to N, CA to C and their cross product


@inner
def dihedral(a: Vector, b: Vector, c: Vector, d: Vector) -> float:
    """The dihedral a-b-c-d, from -π to π, with IUPAC's sign."""
    u, v, w = sub(b, a), sub(c, b), sub(d, c)
    normal = cross(v, w)
    return math.atan2(math.sqrt(dot(v, v)) * dot(u, normal), dot(cross(u, v), normal))


@inner
def place(a: Vector, b: Vector, c: Vector, length: float, angle: float, torsion: float) -> Vector:
    """The point d with that length c-d, angle b-c-d and dihedral a-b-c-d."""
    axis = unit(sub(c, b))
    normal = unit(cross(sub(b, a), axis))
    radius = length * math.sin(angle)
    in_plane = add(add(c, axis, -length * math.cos(angle)), cross(normal, axis), radius * math.cos(torsion))
    return add(in_plane, normal, radius * math.sin(torsion))


@kernel
def _dihedrals(xyz: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    angles = np.empty(len(atoms))
    for k in range(len(atoms)):
        a, b, c, d = atoms[k, 0], atoms[k, 1], atoms[k, 2], atoms[k, 3]
        angles[k] = dihedral(point(xyz, a), point(xyz, b), point(xyz, c), point(xyz, d))
    return angles


def dihedrals(xyz: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """The dihedral of each (..., 4) row of flat indices into xyz."""
    flat = np.ascontiguousarray(xyz, np.float64).reshape(-1, 3)
    return _dihedrals(flat, np.ascontiguousarray(atoms, np.int64).reshape(-1, 4)).reshape(atoms.shape[:-1])


def backbone_torsions(xyz: np.ndarray) -> np.ndarray:
    """(n, 3) φ, ψ and the preceding ω of (n, 14, 3) residues; NaN across a break."""
    backbone = xyz[:, : C + 1]
    joined = np.flatnonzero(np.square(xyz[:-1, C] - xyz[1:, N]).sum(1) < LONGEST_PEPTIDE_BOND**2)
    psi, omega, phi = dihedrals(backbone, 3 * joined[:, None] + np.arange(3)[:, None, None] + np.arange(4))
    torsions = np.full((len(xyz), 3), np.nan)
    torsions[joined + 1, 0], torsions[joined, 1], torsions[joined + 1, 2] = phi, psi, omega
    return torsions


def chi_atoms(types: np.ndarray) -> np.ndarray:
    """(n, 4, 4) flat indices of the atoms of χ1 to χ4; only the first CHI_COUNT of each residue mean anything."""
    return SLOTS * np.arange(len(types))[:, None, None] + CHI_PATH[types][:, np.arange(4)[:, None] + np.arange(4)]


def chi_angles(xyz: np.ndarray, types: np.ndarray) -> np.ndarray:
    """(n, 4) χ angles of (n, 14, 3) residues; NaN where there is none or an atom is absent."""
    wanted = (np.arange(4) < CHI_COUNT[types, None]) & ~np.isnan(xyz[:, 5:9, 0])
    chi = np.full((len(types), 4), np.nan)
    chi[wanted] = dihedrals(xyz, chi_atoms(types)[wanted])
    return chi


def ideal_cb(xyz: np.ndarray) -> np.ndarray:
    """(..., 3) place of CB on the N, CA and C of (..., slots, 3) residues, glycine included."""
    to_n, to_c = xyz[..., N, :] - xyz[..., CA, :], xyz[..., C, :] - xyz[..., CA, :]
    normal = to_n[..., [1, 2, 0]] * to_c[..., [2, 0, 1]] - to_n[..., [2, 0, 1]] * to_c[..., [1, 2, 0]]
    return xyz[..., CA, :] + CB_NORMAL * normal + CB_TO_N * to_n + CB_TO_C * to_c
