"""A glance at a coordinate file: a chain's oligomeric state and ligands, from the header alone."""

import gzip
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import gemmi

_PIECE, _MOST_BYTES = 2**16, 2**21  # unpacked; a header that goes on beyond that is not worth a glance
_ATOMS = re.compile(rb"\n(?:ATOM  |HETATM|loop_\s+_atom_site\.)")
_AFTER_LOOP = re.compile(rb"\n(?:#|loop_)")
_HET = re.compile(rb"\nHET    (...) .(.)(....)")
_HETATM = re.compile(rb"\nHETATM.{11}(...).(.)(....)")
_LONGEST_PEPTIDE = 30  # residues; so short a chain is a ligand more than a subunit


@dataclass(frozen=True)
class Glance:
    counts: tuple[int, ...]  # copies of each protein in the first assembly, the chain's own first; empty if unknown
    ligands: dict[str, int | None]  # the chain's hetero groups, each with its most links; None if the file lists none


def glance(path: Path, chain_id: str | None) -> Glance:
    """What the header says of a chain, by default the first. A file that cannot be read says nothing."""
    try:
        text = _head(path)
        return _mmcif(text, chain_id) if re.match(rb"(?:\s|#.*\n)*data_", text) else _pdb(text, chain_id)
    except (OSError, EOFError, zlib.error, RuntimeError, ValueError, IndexError):
        return Glance((), {})


def _head(path: Path) -> bytes:
    """The text before the atoms; or the start of the file, where older or stripped files keep the rest after them."""
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        text = b"\n"
        while len(text) < _MOST_BYTES and (piece := stream.read(_PIECE)):
            text += piece
            if atoms := _ATOMS.search(text, max(len(text) - len(piece) - 40, 0)):
                head = text[: atoms.start() + 1]
                complete = any(mark in head for mark in (b"\nREMARK 350", b"\nHET ", b"\n_pdbx_struct_assembly"))
                return head if complete else text + stream.read(_MOST_BYTES)
        return text


def _pdb(text: bytes, chain_id: str | None) -> Glance:
    atoms = _ATOMS.search(text)
    parsed = gemmi.read_pdb_string(text[: atoms.start() + 1] if atoms else text)
    proteins = {e.name: tuple(e.full_sequence) for e in parsed.entities if _is_protein(e.full_sequence)}
    named = {chain for assembly in parsed.assemblies for part in assembly.generators for chain in part.chains}
    if not proteins and len(named) == 1:  # without SEQRES, only copies of one chain are known to be alike
        proteins = dict.fromkeys(named, ("",))
    chain_id = chain_id if chain_id in proteins or not proteins else next(iter(proteins))
    modified = {residue.res_id.name for residue in parsed.mod_residues} | {"HOH"}
    groups = [[field.decode("latin1").strip() for field in row] for row in _HET.findall(text) or _HETATM.findall(text)]
    names = [name for name, chain, _ in groups if name not in modified and (chain == chain_id or chain not in proteins)]
    return Glance(_counts(parsed, proteins, proteins.get(chain_id or "")), _links(parsed, names))


def _mmcif(text: bytes, chain_id: str | None) -> Glance:
    if atoms := _ATOMS.search(text):
        after = _AFTER_LOOP.search(text, atoms.end())
        text = text[: atoms.start()] + (text[after.start() :] if after and len(text) < _MOST_BYTES else b"")
    block = gemmi.cif.read_string(text)[0]
    parsed = gemmi.make_structure_from_block(block)
    entities = [entity for entity in parsed.entities if _is_protein(entity.full_sequence)]
    proteins = {subchain: (entity.name,) for entity in entities for subchain in entity.subchains}
    strands = {
        row.str(0): row.str(1).split(",") for row in block.find("_entity_poly.", ["entity_id", "pdbx_strand_id"])
    }
    own = next((e.name for e in entities if chain_id is None or chain_id in strands.get(e.name, ())), None)
    groups = [(row.str(0), row.str(1)) for row in block.find("_pdbx_nonpoly_scheme.", ["mon_id", "pdb_strand_id"])]
    names = [name for name, chain in groups if name != "HOH" and chain_id in (chain, None)]
    return Glance(_counts(parsed, proteins, (own,) if own else None), _links(parsed, names))


def _is_protein(residues: list[str]) -> bool:
    return len(residues) > _LONGEST_PEPTIDE and len(residues[len(residues) // 2]) >= 3


def _counts(parsed: gemmi.Structure, proteins: dict[str, tuple], own: tuple | None) -> tuple[int, ...]:
    for assembly in parsed.assemblies:
        copies: Counter[tuple] = Counter()
        for generator in assembly.generators:
            for name in proteins.keys() & {*generator.chains, *generator.subchains}:
                copies[proteins[name]] += len(generator.operators)
        if own and copies[own]:
            return (copies.pop(own), *sorted(copies.values(), reverse=True))
    return ()


def _links(parsed: gemmi.Structure, names: list[str]) -> dict[str, int | None]:
    links = [link for link in parsed.connections if link.type != gemmi.ConnectionType.Disulf]
    ends = Counter(
        (end.res_id.name, end.chain_name, end.res_id.seqid.num)
        for link in links
        for end, other in ((link.partner1, link.partner2), (link.partner2, link.partner1))
        if other.res_id.name != "HOH"
    )
    return {name: max((n for end, n in ends.items() if end[0] == name), default=0) if links else None for name in names}
