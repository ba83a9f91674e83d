"""An edited structure as a PDB or mmCIF file."""

import re
from collections import Counter
from collections.abc import Sequence

import gemmi
import numpy as np

from hhmodel import __version__
from hhmodel.chemistry import DEOXYNUCLEOTIDES, LETTERS, RIBONUCLEOTIDES
from hhmodel.editing.atoms import Atoms, atoms_of
from hhmodel.editing.given import Given
from hhmodel.errors import OutputError
from hhmodel.formats.model import ascii_only, remark_records, stand_in_notes, stand_ins

_KNOWN = [*LETTERS, "UNK", *RIBONUCLEOTIDES, *DEOXYNUCLEOTIDES]  # residues whose bonds no file spells out
_AFTER_REMARK_6 = re.compile(r"^(?!HEADER|TITLE|KEYWDS|EXPDTA|AUTHOR|NUMMDL|REMARK   [0-5])", re.MULTILINE)


def structure_text(structure: gemmi.Structure, given: Given, format: str, remarks: Sequence[str]) -> str:
    """A structure from `review` as "pdb" or "cif". The given file's other models are kept if this one is unchanged."""
    atoms, remarks = atoms_of(structure), [f"Edited by hhmodel {__version__}", *remarks]
    bonds = _bonds(atoms, given)
    structure = structure.clone()
    if len(given.whole) > 1 and atoms.is_same(given.atoms):
        structure = given.whole.clone()
        structure.setup_entities()
    return (
        _cif_text(structure, atoms, bonds, remarks) if format == "cif" else _pdb_text(structure, atoms, bonds, remarks)
    )


def _bonds(atoms: Atoms, given: Given) -> np.ndarray:
    """(P, 2) bonds to spell out: the disulfides, and the file's CONECT or else all those of hetero groups."""
    pairs = atoms.bonds()
    is_bridge = (atoms.name[pairs] == "SG").all(1)
    if not len(given.conect):
        return pairs[is_bridge | ~np.isin(atoms.residue_name[pairs], _KNOWN).all(1)]
    now = np.full(len(given.atoms.xyz) + 1, -1)
    now[atoms.serial - 1] = np.arange(len(atoms.xyz))
    stated = now[given.conect]
    growth = np.subtract(
        *(
            np.linalg.norm(np.subtract(*xyz[of.T]), axis=1)
            for xyz, of in ((atoms.xyz, stated), (given.atoms.xyz, given.conect))
        )
    )
    stated = np.sort(stated[(stated >= 0).all(1) & (growth < 0.5)], axis=1)
    known = set(map(tuple, stated.tolist()))
    is_new = (atoms.serial[pairs] == 0).any(1) & ~np.isin(atoms.residue_name[pairs], _KNOWN).all(1)
    more = [pair for pair in pairs[is_bridge | is_new].tolist() if tuple(pair) not in known]
    return np.concatenate([stated, np.array(more, np.int64).reshape(-1, 2)])


def _pdb_text(structure: gemmi.Structure, atoms: Atoms, bonds: np.ndarray, remarks: list[str]) -> str:
    if long := [chain.name for chain in structure[0] if len(chain.name) > 2]:
        raise OutputError(f"chain {ascii_only(long[0])} has too long a name for a PDB file; write mmCIF (--format cif)")
    names = structure[0].get_all_residue_names()
    for name, code in stand_ins(names).items():
        structure.rename_residues(name, code)
    structure.assign_serial_numbers(numbered_ter=True)
    structure.clear_conect()
    serial = np.array(gemmi.FlatStructure(structure).serials)
    for (first, second), order in Counter(map(tuple, serial[bonds].tolist())).items():
        structure.add_conect(first, second, order)
    text = structure.make_pdb_string(gemmi.PdbWriteOptions(preserve_serial=True, conect_records=True))
    ours = "".join(f"{line:<80}\n" for line in remark_records([*remarks, *stand_in_notes(names)]))
    return _AFTER_REMARK_6.sub(lambda _: ours, text, count=1)


def _cif_text(structure: gemmi.Structure, atoms: Atoms, bonds: np.ndarray, remarks: list[str]) -> str:
    structure.assign_label_seq_id(force=False)
    structure.name = re.sub(r"[^\w.-]", "_", structure.name, flags=re.ASCII) or "model"
    document = structure.make_mmcif_document(gemmi.MmcifOutputGroups(True, auth_all=True))
    block = document.sole_block()
    details = " ".join(remark.rstrip(".") + "." for remark in remarks)
    block.set_pairs("_struct.", {"pdbx_model_details": ascii_only(details)})
    within = bonds[np.diff(atoms.residue[bonds])[:, 0] == 0]
    rows = dict.fromkeys((str(atoms.residue_name[a]), *sorted(atoms.name[[a, b]].tolist())) for a, b in within.tolist())
    if rows:
        loop = block.init_mmcif_loop("_chem_comp_bond.", ["comp_id", "atom_id_1", "atom_id_2"])
        for row in rows:
            loop.add_row(gemmi.cif.quote_list(list(row)))
    return document.as_string()
