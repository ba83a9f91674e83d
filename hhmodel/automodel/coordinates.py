"""A script's atoms to and from PDB and mmCIF files, by MODELLER's rules for what is read."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import gemmi
import numpy as np

from hhmodel.automodel.addressing import Atom, Residue, Topology
from hhmodel.chemistry import CA, DEOXYNUCLEOTIDES, RIBONUCLEOTIDES
from hhmodel.errors import InputError, printable
from hhmodel.formats.coordinates import parse_structure
from hhmodel.formats.residues import NAME_OF
from hhmodel.formats.structure import letter_of
from hhmodel.records import Chain

WHOLE_FILE = ("FIRST:@", "LAST:")
_ALIASES = {("M", "SE"): "SD", ("I", "CD"): "CD1"}
_TERMINAL_OXYGENS = {"OT1": "O", "OC1": "O", "O1": "O", "OT2": "OXT", "OC2": "OXT", "O2": "OXT"}

_Found = tuple[str, gemmi.Residue, str]  # chain name, residue and its one-letter code


def read(path: Path, io: Any, segment: Sequence[str] = WHOLE_FILE) -> Topology:
    """The residues from the segment's first to its last.

    HETATM records need `io.hetatm`, waters `io.water` and hydrogens `io.hydrogen`. MSE is read as methionine.
    """
    parsed, predicted = parse_structure(path)
    topology = topology_of(parsed, io, segment, path)
    topology.resolution, topology.predicted = parsed.resolution or -1.0, predicted
    return topology


def topology_of(parsed: gemmi.Structure, io: Any, segment: Sequence[str], path: Path) -> Topology:
    """As `read`, from a structure in memory, whose second conformations are removed."""
    parsed.remove_alternative_conformations()
    found = [(chain.name, each, code) for chain in parsed[0] for each in chain if (code := _code(each, io))]
    topology, numbers = Topology(), []
    for name, members in groupby(_within(found, segment, path), lambda each: each[0]):
        topology.add_chain(name)
        for _, residue, code in members:
            atoms = [atom for atom in residue if io.hydrogen or not atom.is_hydrogen()]
            named = [_atom(atom, code) for atom in atoms]
            topology.add_residue(str(residue.seqid), NAME_OF.get(code, residue.name), code, named)
            numbers += [(*atom.pos.tolist(), atom.b_iso, atom.occ) for atom in atoms]
    topology.set_numbers(numbers)
    return topology


def _code(residue: gemmi.Residue, io: Any) -> str:
    """A residue's letter in an alignment; empty if it is not read."""
    code = letter_of(residue.name)
    if code == "w":
        return code if io.water else ""
    if residue.het_flag != "H" or (residue.name == "MSE" and io.convert_modres):
        return code
    return "." if io.hetatm else ""


def _atom(atom: gemmi.Atom, code: str) -> tuple[str, str]:
    """Name and element. An amino acid's come from the name, since old files have other things in that column."""
    if code in ".w" or atom.is_hydrogen():
        return atom.name, atom.element.name
    name = _ALIASES.get((code, atom.name)) or _TERMINAL_OXYGENS.get(atom.name, atom.name)
    return name, "Se" if name == "SE" else name[:1]


def _within(found: list[_Found], segment: Sequence[str], path: Path) -> list[_Found]:
    """As in a PIR header, an end that is not found lets the segment run to the end of the file."""
    if isinstance(segment, str) or len(segment) != 2:
        raise InputError(f"model_segment is a pair such as ('FIRST:A', 'LAST:A'), not {segment!r}")
    (first, first_chain), (last, last_chain) = ((part.strip() for part in f"{end}:".split(":")[:2]) for end in segment)
    chains = list(dict.fromkeys(name for name, _, _ in found))

    def fitting(number: str, chain: str, start: int) -> list[int]:
        any_chain = chain in ("@", ".") or (not chain and "" not in chains)
        any_number = number.upper() in ("FIRST", "LAST", "", ".", "@")
        return [
            k
            for k, (name, residue, _) in enumerate(found[start:], start)
            if (any_chain or name == chain) and (any_number or str(residue.seqid) == number)
        ]

    if not (starts := fitting(first, first_chain, 0)):
        has = f"it has chains {', '.join(map(repr, chains))}" if chains else "no residue is read; see env.io.hetatm"
        raise InputError(f"{path}: there is no residue {printable(segment[0])!r} to start from; {has}")
    start = starts[0]
    if re.fullmatch(r"\+\d{1,9}", last):
        return found[start : start + int(last)]
    if last.upper() == "LAST" and last_chain:  # of the chain's first run: its ligands may follow all other chains
        name = found[start][0] if last_chain == "@" else last_chain
        inside = next((k for k in range(start, len(found)) if found[k][0] == name), len(found))
        return found[start : next((k for k in range(inside, len(found)) if found[k][0] != name), len(found))]
    ends = [] if last.upper() in ("END", "LAST", "", ".") else fitting(last, last_chain, start)
    return found[start : ends[0] + 1 if ends else None]


def is_nucleotide(name: str) -> bool:
    """Whether files list a residue of this name as part of a polymer, though it is no amino acid."""
    return name in DEOXYNUCLEOTIDES or name in RIBONUCLEOTIDES


def chain_of(topology: Topology) -> tuple[Chain, list[Residue]]:
    """The amino acids that have a CA, as a template and as the script's residues."""
    index = topology.slots()[1]
    xyz = topology.at(index).astype(np.float32)
    kept = np.flatnonzero(~np.isnan(xyz[:, CA, 0]))
    amino_acids, resolution = topology.amino_acids(), topology.resolution if topology.resolution > 0 else np.nan
    residues, bfactor = [amino_acids[k] for k in kept], topology.biso[index[kept, CA]].astype(np.float32)
    return Chain("".join(each.code for each in residues), xyz[kept], bfactor, resolution, topology.predicted), residues


def text(atoms: Iterable[Atom], model_format: str = "PDB", no_ter: bool = False, remarks: Sequence[str] = ()) -> str:
    """These atoms, which may belong to several models, as a PDB or MMCIF file. Those with no place are left out."""
    if model_format.upper() not in ("PDB", "MMCIF"):
        raise InputError(f"the model format is PDB or MMCIF, not {model_format!r}")
    structure = structure_of(atoms)
    structure.setup_entities()
    if model_format.upper() == "MMCIF":
        return structure.make_mmcif_document().as_string()
    options = gemmi.PdbWriteOptions(minimal=True, cryst1_record=False, ter_records=not no_ter, end_record=True)
    return "".join(f"{line}\n" for line in remarks) + structure.make_pdb_string(options)


def structure_of(atoms: Iterable[Atom]) -> gemmi.Structure:
    """Those of these atoms that have coordinates, under their present labels."""
    model = gemmi.Model(1)
    for chain, in_chain in groupby(atoms, lambda atom: atom.residue.chain):
        written, topology = gemmi.Chain(chain.name.strip()), chain.topology
        for residue, members in groupby(in_chain, lambda atom: atom.residue):
            label, new = residue.label, gemmi.Residue()
            new.name, new.seqid = residue.name, gemmi.SeqId(label.number, label.insertion or " ")
            new.het_flag = "H" if residue.hetatm and not is_nucleotide(residue.name) else "A"
            for each in members:
                if not np.isnan(xyz := topology.xyz[each.index - 1]).any():
                    atom = gemmi.Atom()
                    atom.name, atom.element, atom.pos = each.name, gemmi.Element(each.element), gemmi.Position(*xyz)
                    atom.b_iso, atom.occ = each.biso, each.occ
                    new.add_atom(atom)
            if len(new):
                written.add_residue(new)
        model.add_chain(written)
    structure = gemmi.Structure()
    structure.add_model(model)
    return structure
