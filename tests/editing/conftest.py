"""A small crystal structure with all that an edit must keep, and a view of any file's atoms."""

import gemmi
import numpy as np
import pytest

from hhmodel.data import EXAMPLE
from hhmodel.formats.text import read_text

LENGTH = 75  # MKNNGGARVV VIGAGFVGAS YVFALMNQGI ADEIVLIDAN ESKAIGDAMD FNHGKVFAPK PVDIWHGDYD DCRDA


def group(name, number, atoms):
    residue = gemmi.Residue()
    residue.name, residue.seqid, residue.het_flag = name, gemmi.SeqId(number, " "), "H"
    for label, element, xyz in atoms:
        atom = gemmi.Atom()
        atom.name, atom.element, atom.pos = label, gemmi.Element(element), gemmi.Position(*np.round(xyz, 3))
        residue.add_atom(atom)
    return residue


@pytest.fixture(scope="session")
def crystal():
    """Makes chain X, numbered from 101 with 103A for its fourth residue, with a zinc on His 152 and a far water.

    `without` are positions from 1 to leave out, and `groups` are further (name, number, atoms).
    """

    def make(without=(), groups=(), listed=True):
        structure = gemmi.read_pdb_string(read_text(EXAMPLE / "native.pdb.gz"))
        chain = structure[0][0]
        del chain[LENGTH:]
        chain.name, names = "X", [residue.name for residue in chain]
        for position, residue in enumerate(chain, 1):
            residue.seqid = gemmi.SeqId(100 + position - (position > 3), "A" if position == 4 else " ")
            for atom in residue:
                atom.b_iso, atom.occ = 10 + position, 0.9
        nitrogen, cg = (np.array(chain[52][name][0].pos.tolist()) for name in ("NE2", "CG"))
        zinc = nitrogen + 2.1 * (nitrogen - cg) / np.linalg.norm(nitrogen - cg)
        for position in sorted(without, reverse=True):
            del chain[position - 1]
        for each in ("ZN", 301, [("ZN", "Zn", zinc)]), ("HOH", 401, [("O", "O", zinc + 50)]), *groups:
            chain.add_residue(group(*each))
        structure.cell, structure.spacegroup_hm = gemmi.UnitCell(50, 60, 70, 90, 100, 90), "P 1 21 1"
        structure.entities.clear()
        structure.add_entity_types(True)
        structure.setup_entities()
        structure.entities[0].full_sequence = names if listed else []
        return structure

    return make


@pytest.fixture
def saved(tmp_path):
    def save(structure, name="x.pdb"):
        text = structure.make_mmcif_document().as_string() if name.endswith("cif") else structure.make_pdb_string()
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture(scope="session")
def atoms():
    """{(chain, number, residue, atom, altloc): (x, y, z, B, occupancy)} of a structure or a file's text."""

    def table(source):
        structure = gemmi.read_structure_string(source) if isinstance(source, str) else source
        return {
            (each.chain.name, str(each.residue.seqid), each.residue.name, each.atom.name, each.atom.altloc): tuple(
                np.round([*each.atom.pos.tolist(), each.atom.b_iso, each.atom.occ], 3)
            )
            for each in structure[0].all()
        }

    return table
