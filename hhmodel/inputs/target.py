"""The target's row of an alignment as a query with its ligands: their chains and numbers."""

import string
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TooLargeError
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import check_length, codes, is_upper, letters
from hhmodel.formats.structure import LIGAND, WATER
from hhmodel.inputs.entries import Located
from hhmodel.inputs.groups import copy_group
from hhmodel.records import Hit, Ligand, Query

CHAIN_IDS = string.ascii_uppercase + string.ascii_lowercase + string.digits


def query_and_ligands(
    target: Entry, sources: dict[int, tuple[Located, Hit]], path: Path
) -> tuple[Query, tuple[Ligand, ...]]:
    """`sources` has the template from which to copy each column's group. As in MODELLER, numbers run on throughout."""
    row = codes(target.row)
    amino = is_upper(row)
    if not amino.any():
        raise InputError(f"{path}: {target.code} has no amino acids")
    present = amino | (row == LIGAND) | (row == WATER)
    check_length(int(present.sum()), path)
    copies = {column: copy_group(each.structure, each.rows[column], hit) for column, (each, hit) in sources.items()}

    # A group inside a chain, such as a chromophore, parts the amino acids into pieces that share the chain's name.
    segment = np.cumsum(row == ord("/"))
    parted = np.zeros(len(row), bool)
    for column in (column for column, copy in copies.items() if copy.polymer):
        own = np.flatnonzero(amino & (segment == segment[column]))
        if len(own) and own[0] < column < own[-1]:
            parted[own[np.searchsorted(own, column)]] = True
    piece = segment + np.cumsum(parted)
    pieces, starts = np.unique(piece[present], return_index=True)
    names = np.unique(segment[present][starts], return_inverse=True)[1].tolist()
    chain, number = np.searchsorted(pieces, piece), np.cumsum(present)

    # Each strand of a nucleic acid is a chain of its own, even where the row has no '/' before it.
    strands: dict[tuple, int] = {}
    taken = set(chain[amino].tolist())
    for column, copy in copies.items():
        if copy.polymer and {"C1'", "C1*", "P"} & set(copy.atom_names):
            strand = (chain[column], copy.origin.hit_number, copy.origin.label.chain)
            if strand not in strands:
                strands[strand] = len(names) if chain[column] in taken else chain[column]
                names += [max(names) + 1] * (chain[column] in taken)
                taken.add(strands[strand])
            chain[column] = strands[strand]
    if max(names) >= len(CHAIN_IDS):
        raise TooLargeError(f"{path}: {max(names) + 1} chains are beyond the limit of {len(CHAIN_IDS)}")

    position = np.where(amino, np.cumsum(amino) - 1, -1)
    ligands = tuple(
        replace(copy, chain=int(chain[column]), number=int(number[column]), residue=int(position[column]))
        for column, copy in copies.items()
    )
    chain_ids = tuple(CHAIN_IDS[name] for name in names)
    return Query(target.code, letters(row[amino]), chain[amino], number[amino], chain_ids), ligands
