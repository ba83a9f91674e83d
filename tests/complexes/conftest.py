import gzip
import shutil

import numpy as np
import pytest

from hhmodel.data import EXAMPLE

# Dogfish lactate dehydrogenase, 6LDH, lies by the origin of its crystal, whose three twofold axes make the tetramer.
TETRAMER = [np.diag([*signs, 1.0])[:3] for signs in ([1, 1, 1], [-1, -1, 1], [1, -1, -1], [-1, 1, -1])]


def remark_350(operators, chains):
    lines = [
        "BIOMOLECULE: 1",
        "AUTHOR DETERMINED BIOLOGICAL UNIT: OLIGOMERIC",
        f"APPLY THE FOLLOWING TO CHAINS: {chains}",
    ]
    for number, operator in enumerate(operators, 1):
        lines += [
            f"  BIOMT{row}{number:4d}{x:10.6f}{y:10.6f}{z:10.6f}{shift:15.5f}"
            for row, (x, y, z, shift) in enumerate(operator, 1)
        ]
    return "".join(f"REMARK 350 {line}\n" for line in lines)


@pytest.fixture(scope="session")
def dogfish():
    """The lines of the example's 6LDH."""
    return gzip.decompress((EXAMPLE / "templates/6ldh_A.pdb.gz").read_bytes()).decode().splitlines(keepends=True)[:-1]


@pytest.fixture(scope="session")
def templates_with(tmp_path_factory, dogfish):
    """Makes a copy of the example's templates in which 6LDH has an assembly, and perhaps further lines of atoms."""

    def make(operators=TETRAMER, more=(), chains="A"):
        folder = tmp_path_factory.mktemp("templates")
        shutil.copytree(EXAMPLE / "templates", folder, dirs_exist_ok=True)
        (folder / "6ldh_A.pdb.gz").unlink()
        (folder / "6ldh.pdb").write_text(remark_350(operators, chains) + "".join([*dogfish, *more, "END\n"]))
        return folder

    return make


@pytest.fixture(scope="session")
def tetrameric(templates_with):
    return templates_with()
