"""Three-vectors as tuples, which kernels keep in registers."""

import math

import numpy as np

from hhmodel.restraints.compiled import inner

Vector = tuple[float, float, float]


@inner
def point(xyz: np.ndarray, row: int) -> Vector:
    return np.float64(xyz[row, 0]), np.float64(xyz[row, 1]), np.float64(xyz[row, 2])


@inner
def put(xyz: np.ndarray, row: int, v: Vector) -> None:
    xyz[row, 0], xyz[row, 1], xyz[row, 2] = v


@inner
def add(u: Vector, v: Vector, scale: float) -> Vector:
    """u + scale * v"""
    return u[0] + scale * v[0], u[1] + scale * v[1], u[2] + scale * v[2]


@inner
def sub(u: Vector, v: Vector) -> Vector:
    return u[0] - v[0], u[1] - v[1], u[2] - v[2]


@inner
def times(v: Vector, scale: float) -> Vector:
    return v[0] * scale, v[1] * scale, v[2] * scale


@inner
def dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@inner
def cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@inner
def unit(v: Vector) -> Vector:
    return times(v, 1 / math.sqrt(dot(v, v) + 1e-12))


@inner
def distance(u: Vector, v: Vector) -> float:
    step = sub(u, v)
    return math.sqrt(dot(step, step))
