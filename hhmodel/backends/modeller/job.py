"""A problem as the files that MODELLER starts from: an alignment, and a coordinate file for each template."""

import re
from collections.abc import Iterable
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, RESIDUE_NAMES, residue_types
from hhmodel.files import write_atomically
from hhmodel.formats.pir import Entry, pir_text
from hhmodel.formats.rows import merge_rows
from hhmodel.records import Problem, Template

_WATERS = ("HOH", "WAT", "H2O", "DOD")


def file_code(name: str) -> str:
    """A name that is safe as a file name and in a PIR line."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60] or "model"


def write_job(problem: Problem, code: str) -> tuple[str, list[str]]:
    """Write the folder <code>.hhmodel in the working directory; return the alignment's path and the knowns.

    Each file holds just the residues of its row, so that MODELLER cannot read a template differently than we did.
    """
    query, templates = problem.query, problem.templates
    rows: list[list[str]] = [[] for _ in range(1 + len(templates))]
    files = [gemmi.Model(1) for _ in templates]
    for index, chain_id in enumerate(query.chain_ids):
        members = np.flatnonzero(query.chain == index)
        sequence = _standard("".join(query.sequence[i] for i in members))
        covering = [k for k, template in enumerate(templates) if (template.position[members] >= 0).any()]
        parts = [(_standard(templates[k].chain.sequence), templates[k].position[members]) for k in covering]
        target, *merged = merge_rows(sequence, parts) if parts else [sequence]
        ligands = [ligand for ligand in problem.ligands if ligand.chain == index]
        symbols = ["w" if ligand.name in _WATERS else "." for ligand in ligands]
        rows[0].append(target + "".join(symbols))
        for k, template in enumerate(templates):
            chain = _amino_acids(template, template.position[members], chain_id)
            row = merged[covering.index(k)] if k in covering else "-" * len(target)
            for ligand, symbol in zip(ligands, symbols, strict=True):
                row += symbol if ligand.origin.is_in(template.hit) else "-"
                if ligand.origin.is_in(template.hit):
                    _add_residue(
                        chain, ligand.name, "H", zip(ligand.atom_names, ligand.elements, ligand.xyz, strict=True)
                    )
            rows[k + 1].append(row)
            if len(chain):
                files[k].add_chain(chain)

    entries = []
    for k, template in enumerate(templates):
        known = f"{k + 1}_{file_code(template.hit.name)}"
        structure = gemmi.Structure()
        structure.add_model(files[k])
        structure.setup_entities()
        file = f"{code}.hhmodel/{known}.pdb"
        write_atomically(Path(file), structure.make_pdb_string())
        entries.append(Entry(known, "/".join(rows[k + 1]), True, file, "FIRST", "@", "END"))
    alignment = f"{code}.hhmodel/alignment.ali"
    write_atomically(Path(alignment), pir_text([*entries, Entry(code, "/".join(rows[0]))]))
    return alignment, [entry.code for entry in entries]


def _standard(sequence: str) -> str:
    return "".join(AMINO_ACIDS[kind] for kind in residue_types(sequence))


def _amino_acids(template: Template, position: np.ndarray, chain_id: str) -> gemmi.Chain:
    """The template from the first to the last of these positions."""
    chain, aligned = gemmi.Chain(chain_id), position[position >= 0]
    types = residue_types(template.chain.sequence)
    for i in range(aligned[0], aligned[-1] + 1) if len(aligned) else ():
        atoms = zip(ATOM_NAMES[types[i]], template.chain.xyz[i], strict=False)
        _add_residue(chain, RESIDUE_NAMES[types[i]], "A", ((name, name[0], xyz) for name, xyz in atoms))
    return chain


def _add_residue(chain: gemmi.Chain, name: str, record: str, atoms: Iterable[tuple[str, str, np.ndarray]]) -> None:
    residue = gemmi.Residue()
    residue.name, residue.het_flag, residue.seqid = name, record, gemmi.SeqId(len(chain) + 1, " ")
    for atom_name, element, xyz in atoms:
        if not np.isnan(xyz[0]):
            atom = gemmi.Atom()
            atom.name, atom.element, atom.pos = atom_name, gemmi.Element(element), gemmi.Position(*xyz)
            residue.add_atom(atom)
    chain.add_residue(residue)
