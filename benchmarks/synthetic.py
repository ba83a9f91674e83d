"""Inputs of any size, made from the bundled example: its domain repeated along one chain, or as several chains."""

import re
from dataclasses import dataclass
from pathlib import Path

import gemmi
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import hhmodel
from hhmodel.chemistry import ATOM_NAMES, CA, RESIDUE_NAMES, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.records import Template

LINKER = "GSGSGSGS"  # between domains; no template covers it
LINKER_SPAN = 16.0  # Å
CHAIN_SPACING = 70.0  # Å; more than the domain's width


@dataclass(frozen=True)
class Piece:
    """A template of the synthetic query."""

    name: str
    sequence: str
    xyz: np.ndarray  # (n, 14, 3)
    position: np.ndarray  # (L,) as in Template


def family(length: int) -> tuple[str, list[Piece]]:
    """A query of this length, and six templates that cover it as the example's cover the example."""
    candidates = read_candidates(EXAMPLE / "query.hhr", Options(templates=(EXAMPLE / "templates",)))
    native = read_chain(EXAMPLE / "native.pdb.gz").xyz[:, CA].astype(float)
    unit = candidates.query.sequence + LINKER
    copies = -(-length // len(unit))
    places = _screw(native, copies)
    pieces = []
    for hit in candidates.hits:
        sequence, xyz, position = _on_native(candidates.load(hit), native)
        position = np.pad(position, (0, len(LINKER)), constant_values=-1)
        position = np.concatenate([np.where(position < 0, -1, position + i * len(xyz)) for i in range(copies)])[:length]
        xyz = np.concatenate([xyz @ rotation.T + shift for rotation, shift in places])
        end = position.max() + 1
        pieces.append(Piece(hit.name, (sequence * copies)[:end], xyz[:end] - np.nanmin(xyz, axis=(0, 1)), position))
    return (unit * copies)[:length], pieces


def write_search(folder: Path, length: int, megabytes: float = 0) -> Path:
    """query.hhr, query.fasta and templates/. The hits are repeated until the .hhr has the given size."""
    query, pieces = family(length)
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    for piece in pieces:
        _structure({"A": (piece.sequence, piece.xyz)}).write_pdb(str(folder / "templates" / f"{piece.name}.pdb"))
    alignments = [_hhr_alignment(query, piece) for piece in pieces]
    alignments *= 1 + int(megabytes * 1e6 / sum(map(len, alignments)))
    hits = "".join(f"No {number}\n{text}\n" for number, text in enumerate(alignments, 1))
    (folder / "query.fasta").write_text(f">query\n{query}\n")
    (folder / "query.hhr").write_text(f"Query         query\nMatch_columns {length}\n\n{hits}")
    return folder / "query.hhr"


def write_alignment(folder: Path, length: int, chains: int = 1) -> Path:
    """query.ali and templates/, for this many chains of this length on one template."""
    query, (piece, *_) = family(length)
    copies = {
        chr(ord("A") + i): (piece.sequence, piece.xyz + np.array([i * CHAIN_SPACING, 0, 0])) for i in range(chains)
    }
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    _structure(copies).write_pdb(str(folder / "templates" / "template.pdb"))
    rows = ["/".join([row] * chains) for row in _rows(query, piece, 0, length)]
    (folder / "query.ali").write_text(
        f">P1;template\nstructureX:template:FIRST:A:END:::::\n{rows[1]}*\n>P1;query\nsequence:::::::::\n{rows[0]}*\n"
    )
    return folder / "query.ali"


def write_structure(folder: Path, length: int) -> str:
    """structure.pdb, with one unbroken chain of this length. Returns its sequence."""
    model = hhmodel.build(write_search(folder, length), folder / "templates").model
    _structure({"A": (model.query.sequence, model.xyz)}).write_pdb(str(folder / "structure.pdb"))
    return model.query.sequence


def bury_in_ribosome(folder: Path, atoms: int = 250_000) -> None:
    """Replace the first hit's file by an mmCIF in which its chain is the last of many."""
    file = folder / "templates" / "1ez4_A.pdb"
    own, other = read_chain(file), read_chain(EXAMPLE / "templates" / "1guz_A.pdb.gz")
    count = atoms // np.isfinite(other.xyz[..., 0]).sum()
    chains = {f"X{i}": (other.sequence, other.xyz + CHAIN_SPACING * (i + 2)) for i in range(count)}
    structure = _structure(chains | {"A": (own.sequence, own.xyz)})
    structure.make_mmcif_document().write_file(str(file.with_name("1ez4.cif")))
    file.unlink()


def _on_native(template: Template, native: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """The aligned part of a template, superposed on the native: sequence, coordinates and positions."""
    covered = template.position >= 0
    used = template.position[covered]
    mobile, fixed = template.chain.xyz[used, CA], native[covered]
    rotation = Rotation.align_vectors(fixed - fixed.mean(0), mobile - mobile.mean(0))[0].as_matrix()
    part = slice(used[0], used[-1] + 1)
    xyz = (template.chain.xyz[part] - mobile.mean(0)) @ rotation.T + fixed.mean(0)
    return template.chain.sequence[part], xyz, np.where(covered, template.position - used[0], -1)


def _screw(ca: np.ndarray, copies: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rotations and shifts that put each copy's start a linker away from the last one's end, without a clash."""
    random = np.random.default_rng(0)
    while True:
        turn, direction = Rotation.random(rng=random).as_matrix(), random.normal(size=3)
        step = ca[-1] + LINKER_SPAN * direction / np.linalg.norm(direction) - turn @ ca[6]
        places = [(np.eye(3), np.zeros(3))]
        for _ in range(copies - 1):
            rotation, shift = places[-1]
            places.append((turn @ rotation, turn @ shift + step))
        tree = KDTree(ca[6:])
        if all(tree.query(ca[6:] @ rotation.T + shift)[0].min() > 8 for rotation, shift in places[1:]):
            return places


def _rows(query: str, piece: Piece, start: int, end: int) -> tuple[str, str]:
    upper = lower = ""
    following = 0
    for letter, position in zip(query[start:end], piece.position[start:end], strict=True):
        shown = piece.sequence[following : position + 1] if position >= 0 else "-"
        upper, lower = upper + letter.rjust(len(shown), "-"), lower + shown
        following = max(following, position + 1)
    return upper, lower


def _hhr_alignment(query: str, piece: Piece) -> str:
    covered = np.flatnonzero(piece.position >= 0)
    rows = _rows(query, piece, covered[0], covered[-1] + 1)
    lines = [
        f">{piece.name}",
        f"Probab=100.00  E-value=1e-50  Score={2 * len(covered)}  Aligned_cols={len(covered)}",
        "",
    ]
    sides = [("Q query", len(query)), (f"T {piece.name}", len(piece.sequence))]
    done = [int(covered[0]), 0]
    for start in range(0, len(rows[0]), 80):
        block = [row[start : start + 80] for row in rows]
        for side, (label, length) in enumerate(sides):
            first, done[side] = done[side] + 1, done[side] + len(re.sub("-", "", block[side]))
            lines.append(f"{label:<17}{first:>4} {block[side]} {done[side]:>4} ({length})")
        confidence = "".join(" " if "-" in pair else "9" for pair in zip(*block, strict=True))
        lines += [f"{'Confidence':<22}{confidence}", ""]
    return "\n".join(lines)


def _structure(chains: dict[str, tuple[str, np.ndarray]]) -> gemmi.Structure:
    model = gemmi.Model(1)
    for name, (sequence, xyz) in chains.items():
        chain = gemmi.Chain(name)
        for number, (kind, places) in enumerate(zip(residue_types(sequence), xyz.tolist(), strict=True), 1):
            residue = gemmi.Residue()
            residue.name, residue.seqid = RESIDUE_NAMES[kind], gemmi.SeqId(number, " ")
            for atom_name, place in zip(ATOM_NAMES[kind], places, strict=False):
                if np.isfinite(place[0]):
                    atom = gemmi.Atom()
                    atom.name, atom.element, atom.pos = atom_name, gemmi.Element(atom_name[0]), gemmi.Position(*place)
                    residue.add_atom(atom)
            chain.add_residue(residue)
        model.add_chain(chain)
    structure = gemmi.Structure()
    structure.add_model(model)
    structure.setup_entities()
    return structure
