"""DNA and RNA that a template binds."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from hhmodel.complexes.conservation import conservation
from hhmodel.complexes.sites import TOUCHING, Lender, Offer, carried
from hhmodel.formats.assemblies import Group
from hhmodel.geometry.touching import moved, touching
from hhmodel.records import Query

ACIDS = ("DNA", "RNA")
MOST_NUCLEOTIDES = 1000  # a ribosome's RNA is no ligand of one of its proteins
_PAIRED = 3  # atom pairs within hydrogen-bond distance that tie a strand to another

Strand = tuple[Offer, ...]


def find_strands(lenders: Sequence[Lender], query: Query, trace: np.ndarray, acid: str) -> list[Strand]:
    """The strands of the one template whose contacts with this kind of acid the query keeps best.

    Strands that pair with those come too, whichever acid they are. Their confidence is the share of identical residues
    among those that touch them.
    """
    best: list[Strand] = []
    most = 0.0
    for lender in lenders:
        strands = _strands(lender)
        if not any(_acid(groups) == acid for groups, _ in strands):
            continue
        kept, protein = conservation(lender.template, query), lender.template.chain.xyz
        sites = [
            np.unique(touching(protein.reshape(-1, 3), np.concatenate(xyz), TOUCHING)[0] // 14) for _, xyz in strands
        ]
        bound = [k for k, site in enumerate(sites) if _acid(strands[k][0]) == acid and (kept.partner[site] >= 0).any()]
        if not bound:
            continue
        site = np.unique(np.concatenate([sites[k] for k in bound]))
        atoms = np.concatenate([xyz for k in bound for xyz in strands[k][1]])
        paired = [
            k for k, (_, xyz) in enumerate(strands) if len(touching(atoms, np.concatenate(xyz), 3.2)[0]) >= _PAIRED
        ]
        merit = float(kept.reliability[site].sum()) * (0.1 + lender.template.hit.identity)
        if merit > most and sum(len(strands[k][0]) for k in paired) <= MOST_NUCLEOTIDES:
            # All the strands move as one, so that their bases stay paired.
            move, confidence = carried(lender.template, trace, atoms), float(kept.same[site].mean())
            most, best = merit, []
            for k in paired:
                contacts = kept.partner[sites[k]][kept.partner[sites[k]] >= 0]
                best.append(
                    tuple(
                        Offer(group, lender, xyz, moved(xyz, move), contacts, "nucleic", True, {}, confidence)
                        for group, xyz in zip(*strands[k], strict=True)
                    )
                )
    return best


def acid_of(strand: Strand) -> str:
    return _acid([offer.group for offer in strand])


def _acid(groups: Sequence[Group]) -> str:
    ribose = sum(not {"O2'", "O2*"}.isdisjoint(group.atom_names) for group in groups)
    return "RNA" if 2 * ribose > len(groups) else "DNA"


def _strands(lender: Lender) -> list[tuple[list[Group], list[np.ndarray]]]:
    """Each strand's nucleotides, with their atoms in the template's frame. A crystal's axis may make half a duplex."""
    structure = lender.entry.structure
    sugars = (group for group in lender.entry.groups if not {"C1'", "C1*"}.isdisjoint(group.atom_names))
    nucleotides = [group for group in sugars if structure.in_polymer(group.row)]
    found: list[tuple[list[Group], list[np.ndarray]]] = []
    for _, members in groupby(nucleotides, lambda group: group.label.chain):
        groups = list(members)
        for operator in lender.operators if len(groups) > 1 else ():
            xyz = [moved(group.xyz, operator) for group in groups]
            others = np.concatenate([np.zeros((0, 3)), *(each for _, atoms in found for each in atoms)])
            if len(touching(others, np.concatenate(xyz), 1.0)[0]) < len(groups):
                found.append((groups, xyz))
    return found
