"""Chosen templates as a PIR alignment that MODELLER can read, with their own coordinate files or with copies."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, RESIDUE_NAMES, WATERS, residue_types
from hhmodel.errors import InputError
from hhmodel.files import write_atomically
from hhmodel.formats.pir import Entry, pir_text
from hhmodel.formats.rows import letters, merge_rows
from hhmodel.records import Ligand, Problem, Query, Template
from hhmodel.templates.library import Library

# What MODELLER reads as amino acids while env.io.hetatm is off
_READ_BY_MODELLER = np.array([*RESIDUE_NAMES, "MSE", "UNK", "HSD", "HSE", "HSP", "HID", "HIE", "HIP", "CYX"], "S8")


def file_code(name: str) -> str:
    """A name that is safe as a code in a PIR line, and so as the stem of MODELLER's files."""
    return re.sub(r"[^\w.-]|^\.", "_", name, flags=re.ASCII)[:60] or "model"


def alignment_entries(query: Query, templates: Sequence[Template], library: Library) -> list[Entry]:
    """Entries that name the templates' own files, then the target's. Each lists the residues that MODELLER reads."""
    taken: set[str] = set()
    target = _unique_code(query.name, taken)
    parts, ranges = [], []
    for template in templates:
        structure = library.read(template.path, template.chain_id)
        in_chain = structure.chain_id == template.chain_id.encode()
        listed = np.flatnonzero(in_chain & np.isin(structure.name, _READ_BY_MODELLER))
        row = structure.rows[structure.members(template.chain_id)][template.position]
        usable = (template.position >= 0) & np.isin(row, listed)
        if usable.any():
            parts.append((letters(structure.letter[listed]), np.where(usable, np.searchsorted(listed, row), -1)))
            first, last = (structure.author_number(end) for end in row[usable][[0, -1]])
            ranges.append((template, first, last))
    query_row, *rows = _rows(query, query.sequence, parts)
    entries = [
        Entry(_unique_code(each.hit.name, taken), row, True, each.file, first, each.chain_id, last, each.chain_id)
        for row, (each, first, last) in zip(rows, ranges, strict=True)
    ]
    return [*entries, Entry(target, query_row, file=target)]


def write_job(problem: Problem, code: str) -> tuple[str, list[str]]:
    """Write the folder <code>.hhmodel in the working directory; return the alignment's path and the knowns.

    Each file holds just the residues of its row, so that MODELLER cannot read a template differently than we did.
    """
    if modified := [ligand.name for ligand in problem.ligands if ligand.residue >= 0]:
        raise InputError(f"MODELLER cannot be handed the modified residue {modified[0]}; use the native backend")
    parts = [(_standard(template.chain.sequence), template.position) for template in problem.templates]
    lent = [(ligand, problem.lender(ligand)) for ligand in problem.ligands]
    target, *rows = _rows(problem.query, _standard(problem.query.sequence), parts, lent)
    entries = []
    for k, (template, row) in enumerate(zip(problem.templates, rows, strict=True)):
        known = f"{k + 1}_{file_code(template.hit.name)}"
        file = f"{code}.hhmodel/{known}.pdb"
        ligands = [ligand for ligand, lender in lent if lender == k]
        write_atomically(Path(file), _copy(template, problem.query, ligands))
        entries.append(Entry(known, row, True, file, "FIRST", "@", "END"))
    alignment = f"{code}.hhmodel/alignment.ali"
    write_atomically(Path(alignment), pir_text([*entries, Entry(code, target)]))
    return alignment, [entry.code for entry in entries]


def _rows(
    query: Query, sequence: str, parts: Sequence[tuple[str, np.ndarray]], lent: Sequence[tuple[Ligand, int]] = ()
) -> list[str]:
    """Rows of the target and of each (sequence, position along the query). `lent` pairs a ligand with its part."""
    rows: list[list[str]] = [[] for _ in range(1 + len(parts))]
    for chain in range(len(query.chain_ids)):
        members = np.flatnonzero(query.chain == chain)
        own = "".join(sequence[i] for i in members)
        covering = {k: (text, at[members]) for k, (text, at) in enumerate(parts) if (at[members] >= 0).any()}
        target, *merged = merge_rows(own, list(covering.values())) if covering else [own]
        aligned = dict(zip(covering, merged, strict=True))
        symbols = [("w" if each.name in WATERS else ".", lender) for each, lender in lent if each.chain == chain]
        rows[0].append(target + "".join(symbol for symbol, _ in symbols))
        for k, row in enumerate(rows[1:]):
            ligands = "".join(symbol if lender == k else "-" for symbol, lender in symbols)
            row.append(aligned.get(k, "-" * len(target)) + ligands)
    return ["/".join(row) for row in rows]


def _unique_code(name: str, taken: set[str]) -> str:
    """One template may be hit several times."""
    code = plain = file_code(name)
    count = 1
    while code in taken:
        count += 1
        code = f"{plain}_{count}"
    taken.add(code)
    return code


def _standard(sequence: str) -> str:
    return "".join(AMINO_ACIDS[kind] for kind in residue_types(sequence))


def _copy(template: Template, query: Query, ligands: Sequence[Ligand]) -> str:
    """PDB text with, for each query chain, the template from its first to its last aligned residue and its ligands."""
    model, types = gemmi.Model(1), residue_types(template.chain.sequence)
    for index, name in enumerate(query.chain_ids):
        chain, aligned = gemmi.Chain(name), template.position[(query.chain == index) & (template.position >= 0)]
        for i in range(aligned[0], aligned[-1] + 1) if len(aligned) else ():
            atoms = zip(ATOM_NAMES[types[i]], template.chain.xyz[i], strict=False)
            _add_residue(chain, RESIDUE_NAMES[types[i]], "A", ((atom, atom[0], xyz) for atom, xyz in atoms))
        for each in (ligand for ligand in ligands if ligand.chain == index):
            _add_residue(chain, each.name, "H", zip(each.atom_names, each.elements, each.xyz, strict=True))
        if len(chain):
            model.add_chain(chain)
    structure = gemmi.Structure()
    structure.add_model(model)
    structure.setup_entities()
    return structure.make_pdb_string()


def _add_residue(chain: gemmi.Chain, name: str, record: str, atoms: Iterable[tuple[str, str, np.ndarray]]) -> None:
    residue = gemmi.Residue()
    residue.name, residue.het_flag, residue.seqid = name, record, gemmi.SeqId(len(chain) + 1, " ")
    for atom_name, element, xyz in atoms:
        if not np.isnan(xyz[0]):
            atom = gemmi.Atom()
            atom.name, atom.element, atom.pos = atom_name, gemmi.Element(element), gemmi.Position(*xyz)
            residue.add_atom(atom)
    chain.add_residue(residue)
