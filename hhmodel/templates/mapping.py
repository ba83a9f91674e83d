"""From a hit's residues to a file's atoms, by sequence. Residue numbers play no part."""

from pathlib import Path

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.errors import TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.formats.rows import codes
from hhmodel.formats.structure import LINKED, Structure
from hhmodel.records import Chain, Hit, Template
from hhmodel.templates.library import Library

MIN_IDENTITY = 0.8  # between a hit's sequence and its coordinates: mutants pass, other proteins do not
MIN_RESIDUES = 5  # fewer could match by chance
MAX_CELLS = 200_000_000  # of the alignment matrix, one byte each
_UNKNOWN = ord("X")


def load_template(hit: Hit, length: int, library: Library) -> Template:
    """The hit with coordinates, for a query of this length. Raises TemplateError."""
    path = library.find(hit.name)
    chain_id = split_name(hit.name)[1]
    structure = library.read(path, chain_id)
    try:
        return map_hit(hit, length, structure, path)
    except SequenceDiffers:
        if structure.chain_ids() != [chain_id]:
            raise
        # Chains get renamed, and SCOP ids lose their case.
        return map_hit(hit, length, library.read(path, None), path)


class SequenceDiffers(TemplateError):
    """No chain of the file has the hit's sequence."""


def map_hit(hit: Hit, length: int, structure: Structure, path: Path) -> Template:
    """Map the hit onto the chain that has coordinates for most of it."""
    best, most, listed = None, 0, False
    tried = set()
    for chain_id in structure.chain_ids():
        members = structure.members(chain_id)
        chain, modified = structure.part(members), structure.modified[members]
        if chain.sequence in tried:
            continue
        tried.add(chain.sequence)
        full = structure.full_sequences.get(chain_id, "")
        start = _nearest(full, hit.template_sequence, hit.template_start)
        if start >= 0:  # the whole of SEQRES places unobserved stretches and repeats more surely than a piece
            index = locate(full, chain, modified, -start)[start : start + len(hit.template_sequence)]
            listed = True
        else:
            index = locate(hit.template_sequence, chain, modified, hit.template_start)
        found = int(np.count_nonzero(index >= 0))
        same = found - len(mismatches(hit.template_sequence, chain, index))
        enough = same >= max(MIN_IDENTITY * found, 1 if start >= 0 else min(MIN_RESIDUES, len(index)))
        if enough and same > most and (index[hit.template_index] >= 0).any():
            best, most = Template(hit, chain, positions(hit, index, length), path, chain_id), same
            if same == len(index):
                break
    if best:
        return best
    if listed:
        raise TemplateError(f"its aligned residues have no coordinates in {path.name}")
    raise SequenceDiffers(f"its aligned residues are not among those with coordinates in {path.name}")


def positions(hit: Hit, index: np.ndarray, length: int) -> np.ndarray:
    """(L,) place in the chain of each query residue, given that of each residue of the hit."""
    position = np.full(length, -1, np.int64)
    position[hit.query_index] = index[hit.template_index]
    return position


def mismatches(sequence: str, chain: Chain, index: np.ndarray) -> np.ndarray:
    """Positions in the sequence that were located at another amino acid. X stands for any."""
    wanted, found = codes(sequence), codes(chain.sequence)[index]
    return np.flatnonzero((index >= 0) & (wanted != found) & (wanted != _UNKNOWN) & (found != _UNKNOWN))


def locate(sequence: str, chain: Chain, modified: np.ndarray, expected: int = 0) -> np.ndarray:
    """Index into the chain of each residue of the sequence, or -1.

    Of identical repeats, the one wins that puts the sequence's start nearest to the chain's index `expected`.
    """
    start = _nearest(chain.sequence, sequence, expected)
    if start >= 0:
        return np.arange(start, start + len(sequence))
    start = _nearest(sequence, chain.sequence, -expected)
    if start >= 0:
        index = np.full(len(sequence), -1)
        index[start : start + len(chain.sequence)] = np.arange(len(chain.sequence))
        return index
    if len(sequence) * len(chain.sequence) > MAX_CELLS:
        raise TemplateError("it differs from its coordinates, and both are too long to align; cut the file to size")
    from hhmodel.templates.overlap import align_to_chain

    broken = np.linalg.norm(np.diff(chain.xyz[:, CA], axis=0), axis=1) > LINKED
    broken = np.concatenate([[True], broken, [True]])
    return align_to_chain(codes(sequence), codes(chain.sequence), broken, modified, expected)


def _nearest(text: str, piece: str, expected: int) -> int:
    """Where the piece occurs closest to the expected place, or -1."""
    expected = max(expected, 0)
    places = text.rfind(piece, 0, expected + len(piece)), text.find(piece, expected)
    return min((place for place in places if place >= 0), key=lambda place: abs(place - expected), default=-1)
