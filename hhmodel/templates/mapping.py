"""From a hit's residues to a file's atoms, by sequence. Residue numbers play no part."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.errors import TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.formats.rows import codes, letters
from hhmodel.formats.structure import LINKED, Structure
from hhmodel.formats.text import stem
from hhmodel.records import Chain, Hit, Template
from hhmodel.templates.library import Library

MIN_IDENTITY = 0.8  # between a hit's sequence and its coordinates: mutants pass, other proteins do not
MIN_RESIDUES = 5  # fewer could match by chance
MOSTLY = 0.8  # of a hit's aligned residues; if fewer have coordinates, the user is told
MAX_CELLS = 200_000_000  # of the alignment matrix, one byte each
_UNKNOWN = ord("X")


def load_template(hit: Hit, length: int, library: Library) -> Template:
    """The hit with coordinates, for a query of this length. Raises TemplateError."""
    path = library.find(hit.name)
    entry, chain_id = split_name(hit.name)
    structure = library.read(path, chain_id)
    try:
        template = map_hit(hit, length, structure, path)
    except SequenceDiffers:
        if structure.chain_ids() != [chain_id]:
            raise
        # Chains get renamed, and SCOP ids lose their case.
        template = map_hit(hit, length, library.read(path, None), path)
    notes = []
    if entry and (found := split_name(stem(path))[0]) and found != entry:
        notes.append(f"{entry} is obsolete, so {hit.name} is taken from its successor {found}.")
    if chain_id and template.chain_id.lower() not in ("", chain_id.lower()):
        notes.append(other_chain_note(hit.name, chain_id, template.chain_id, path))
    return replace(template, notes=(*notes, *_partial_match(template)))


def other_chain_note(name: str, named: str, taken: str, path: Path) -> str:
    """What to tell a user whose template is not the chain that they named."""
    return f"{name} is taken from chain {taken} of {path.name}, for chain {named} does not hold it."


def _partial_match(template: Template) -> list[str]:
    """Notes on a file that has only a part of the hit's residues, or other ones."""
    hit, index = template.hit, template.position[template.hit.query_index]
    aligned = letters(codes(hit.template_sequence)[hit.template_index])
    found, differing = np.count_nonzero(index >= 0), len(mismatches(aligned, template.chain, index))
    notes = []
    if found < MOSTLY * len(index):
        notes.append(f"Only {found} of the {len(index)} aligned residues of {hit.name} are in {template.file}.")
    if differing:
        notes.append(f"{template.file} differs from {hit.name} at {differing} of its {len(index)} aligned residues.")
    return notes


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
