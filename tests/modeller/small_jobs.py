"""Jobs on the first 60 residues of an example template, and what tests ask of their files."""

from pathlib import Path

import gemmi
import numpy as np
import pytest

from hhmodel.automodel.native import (
    AutoModel,
    Environ,
)
from hhmodel.chemistry import C, N
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain

TEMPLATE = read_chain(EXAMPLE / "templates/1a5z_A.pdb.gz")
PART = TEMPLATE.sequence[:60]


def make(model_class=AutoModel, template=PART, target=PART, stage=0, settings=None, **keywords):
    """Run a job on the template's first 60 residues."""
    structure = gemmi.read_structure(str(EXAMPLE / "templates/1a5z_A.pdb.gz"))
    del structure[0][0][60:]
    structure.write_pdb("t.atm")
    Path("job.ali").write_text(f">P1;t\nstructureX:t:FIRST:A:+60:A::::\n{template}*\n>P1;q\nsequence:\n{target}*\n")
    env = Environ()
    env.io.atom_files_directory = [".", "../nowhere"]
    job = model_class(env, alnfile="job.ali", knowns="t", sequence="q", **keywords)
    for name, value in (settings or {}).items():
        setattr(job, name, value)
    job.make(exit_stage=stage)
    return job


def with_tail(model_class, tail, **keywords):
    return make(model_class, PART + "-" * len(tail), PART + tail, **keywords)


def xyz_of(name="q.B99990001.pdb"):
    return read_chain(Path(name)).xyz


def files():
    return sorted(path.name for path in Path().iterdir() if path.name not in ("job.ali", "t.atm"))


def assert_joined(xyz):
    assert np.linalg.norm(xyz[1:, N] - xyz[:-1, C], axis=1) == pytest.approx(1.33, abs=0.1)
