"""From the names that --ligands gives to the ligands of a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hhmodel.complexes.ligands import AUTO, choose_ligands
from hhmodel.complexes.sites import Lender, Offer, find_offers
from hhmodel.complexes.strands import ACIDS, Strand, acid_of, find_strands
from hhmodel.complexes.symmetry import CHAIN_IDS
from hhmodel.errors import InputError, TooLargeError
from hhmodel.geometry.touching import touching
from hhmodel.inputs.groups import copy_group
from hhmodel.records import Ligand, Query

_MOST_CHOICES = 30  # named in an error
_IN_THE_WAY = 1.8  # Å from an atom of a strand, or of a ligand that the alignment gives


class NotOffered(InputError):
    """None of the entries that were read has what the user asks for."""


@dataclass(frozen=True)
class Binding:
    taken: tuple[Offer, ...] = ()
    left_out: tuple[tuple[Offer, str], ...] = ()  # with the reason: the best offer of each compound that is not taken
    strands: tuple[Strand, ...] = ()

    def offers(self) -> list[Offer]:
        """All that go into the model, in the order of `as_ligands`."""
        return [*self.taken, *(offer for strand in self.strands for offer in strand)]


def bind(
    names: Sequence[str],
    lenders: Sequence[Lender],
    query: Query,
    trace: np.ndarray,
    unit: int,
    operators: np.ndarray,
    given: Sequence[np.ndarray] = (),
) -> Binding:
    """The groups for the first `unit` residues of the query. `given` has the atoms of ligands that it already holds."""
    names = list(dict.fromkeys(name.upper() for name in names))
    offers = find_offers(lenders, query, trace, unit, operators)
    strands: list[Strand] = []
    for acid in (name for name in names if name in ACIDS):
        strands += [] if acid in map(acid_of, strands) else find_strands(lenders, query, trace, acid)
    offered = {AUTO, *map(acid_of, strands), *(offer.group.name for offer in offers)}
    if absent := [name for name in names if name not in offered]:
        choices = [acid for acid in ACIDS if find_strands(lenders, query, trace, acid)]
        choices += dict.fromkeys(each.group.name for each in sorted(offers, key=lambda each: each.role == "additive"))
        raise NotOffered(
            f"--ligands {absent[0][:20]}: no probable hit has it where the query is aligned; "
            + (f"the choices are {', '.join(choices[:_MOST_CHOICES])}" if choices else "they have no ligands there")
        )
    there = np.concatenate([np.zeros((0, 3)), *given, *(offer.placed for strand in strands for offer in strand)])
    free = [offer for offer in offers if not len(touching(there, offer.placed, _IN_THE_WAY)[0])]
    # A name whose only site the alignment already fills is satisfied.
    names = [name for name in names if name == AUTO or any(offer.group.name == name for offer in free)]
    return Binding(*choose_ligands(free, names, operators), tuple(strands))


def owner(offer: Offer, query: Query, unit: int) -> int:
    """The chain that touches a ligand with most residues, among the query's first `unit`."""
    return int(np.bincount(query.chain[offer.contacts[offer.contacts < unit]]).argmax())


def as_ligands(binding: Binding, query: Query, unit: int, given: Sequence[Ligand] = ()) -> tuple[Query, list[Ligand]]:
    """The query with a chain for each strand, and the new ligands. Each is numbered on from the end of its chain."""

    def copy(offer: Offer, chain: int, number: int, polymer: bool) -> Ligand:
        ligand = copy_group(offer.lender.entry.structure, offer.group.row, offer.lender.template.hit)
        return replace(ligand, xyz=offer.xyz, chain=chain, number=number, polymer=polymer)

    ligands: list[Ligand] = []
    for offer in binding.taken:
        chain = owner(offer, query, unit)
        numbers = [
            *query.numbers[query.chain == chain],
            *(each.number for each in (*given, *ligands) if each.chain == chain),
        ]
        ligands.append(copy(offer, chain, int(max(numbers)) + 1, False))
    unused = [name for name in CHAIN_IDS if name not in query.chain_ids]
    if len(binding.strands) > len(unused):
        raise TooLargeError(
            f"with its strands of nucleic acid, the model is beyond the limit of {len(CHAIN_IDS)} chains"
        )
    for chain, strand in enumerate(binding.strands, len(query.chain_ids)):
        ligands += [copy(offer, chain, number, True) for number, offer in enumerate(strand, 1)]
    return replace(query, chain_ids=(*query.chain_ids, *unused[: len(binding.strands)])), ligands
