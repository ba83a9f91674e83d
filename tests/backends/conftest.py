from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hhmodel.data import EXAMPLE
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.structure import read_chain
from hhmodel.records import Template


@pytest.fixture(scope="session")
def native():
    return read_chain(EXAMPLE / "native.pdb.gz")


@pytest.fixture(scope="session")
def native_ca(native):
    return native.xyz[:, 1].astype(float)


@pytest.fixture(scope="session")
def piece(native):
    """Makes a template of residues first:end of the example's native, in a frame of its own."""

    def make(first, end, number=1, noise=0.0):
        rng, length = np.random.default_rng(number), len(native.sequence)
        row = "-" * first + native.sequence[first:end] + "-" * (length - end)
        xyz = native.xyz + noise * rng.normal(size=(length, 1, 3))
        xyz = xyz @ Rotation.random(random_state=rng).as_matrix() + 20 * rng.normal(size=3)
        position = np.full(length, -1)
        position[first:end] = np.arange(first, end)
        hit = hit_from_rows(number, f"piece{number}", native.sequence, row)
        return Template(hit, replace(native, xyz=xyz.astype(np.float32)), position, Path("piece.pdb"), "A")

    return make
