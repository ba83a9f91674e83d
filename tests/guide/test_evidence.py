from dataclasses import replace

import numpy as np
import pytest

from hhmodel.data import EXAMPLE
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.structure import read_chain
from hhmodel.guide import evidence as gathering
from hhmodel.guide import make_guide
from hhmodel.options import Options
from hhmodel.records import Problem, Query, Template

NATIVE = read_chain(EXAMPLE / "native.pdb.gz")
PIECE = replace(NATIVE, sequence=NATIVE.sequence[:40], xyz=NATIVE.xyz[:40], bfactor=NATIVE.bfactor[:40])


def beads(count, linker=25):
    """Copies of one domain on a string, each with a template of its own, all in the same place."""
    period = 40 + linker
    sequence = (PIECE.sequence + "G" * linker) * count
    index = np.arange(len(sequence))
    templates = []
    for k in range(count):
        row = ("-" * (period * k) + PIECE.sequence).ljust(len(sequence), "-")
        position = np.where((index // period == k) & (index % period < 40), index % period, -1)
        templates.append(Template(hit_from_rows(k + 1, "bead", sequence, row), PIECE, position, EXAMPLE, "A"))
    return Problem(Query("beads", sequence, 0 * index, index + 1), tuple(templates), np.ones(count), np.ones(count))


def test_memory_follows_the_aligned_residues():
    assert gathering.gather_evidence(beads(40)).xyz.shape[:2] == (1, 40 * 65)
    assert len(gathering.gather_evidence(beads(40, linker=5)).xyz) == 2


@pytest.mark.parametrize("rule", ["mixture", "gaussian"])
def test_sharing_a_row_changes_no_published_restraint(rule, monkeypatch):
    apart = make_guide(beads(3), Options(restraints=rule))
    monkeypatch.setattr(gathering, "MOST_OWN_ROWS", 1)
    shared = make_guide(beads(3), Options(restraints=rule))
    assert (len(apart.evidence.xyz), len(shared.evidence.xyz)) == (3, 1)
    np.testing.assert_array_equal(shared.restraints.curves.atoms, apart.restraints.curves.atoms)
    np.testing.assert_allclose(shared.restraints.curves.values, apart.restraints.curves.values, atol=1e-4)
    # No distance is read off between two templates, though their coordinates coincide.
    np.testing.assert_array_equal(shared.prediction.mixtures.atoms, apart.prediction.mixtures.atoms)


def test_an_end_that_is_withdrawn_is_not_restored_by_extending_the_alignment():
    problem = replace(beads(1), withdrawn=np.arange(65) < 8)
    assert np.isnan(gathering.gather_evidence(problem).xyz[0, :8]).all()
