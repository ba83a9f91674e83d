"""The residues that an edited structure is to have, and how free each is to move."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from hhmodel.chemistry import CA, CB
from hhmodel.editing.given import Given
from hhmodel.editing.spelling import Place
from hhmodel.errors import InputError, printable
from hhmodel.formats.rows import codes
from hhmodel.formats.structure import LIGAND, WATER, letter_of
from hhmodel.records import Label
from hhmodel.templates.mapping import MIN_IDENTITY, MIN_RESIDUES, locate, mismatches

_LOWEST_NUMBER = -999  # that fits a PDB file
_RISE = 3.6  # Å from CA to CA along a fully extended chain
_TAUT = 0.97  # of that; strands in crystal structures reach about 0.95


class Freedom(IntEnum):
    """What may happen to a residue's given atoms."""

    FIXED = 0
    SIDE_CHAIN = 1
    BACKBONE = 2  # all its atoms may give way
    ANEW = 3  # they are discarded, and it is built as part of a loop


class Site(NamedTuple):
    """One residue of a chain's sequence, or a break in the chain, which has no name."""

    strand: int
    name: str = ""
    member: int = -1  # the given amino acid in Structure.polymer, if there is one
    label: Label | None = None  # None if it is to have no coordinates
    freedom: Freedom = Freedom.FIXED


@dataclass(frozen=True)
class Plan:
    """Sites in a row that all have labels are bonded to each other, unless their strands differ."""

    given: Given
    sites: tuple[Site, ...]
    sequenced: frozenset[int]  # strands whose sites are their whole sequence
    fill_atoms: bool = False  # atoms that given residues lack are added
    with_oxt: frozenset[int] = frozenset()  # sites that end a chain, and are to have OXT
    notes: tuple[str, ...] = ()

    def is_bonded(self, i: int) -> bool:
        """Whether the backbone goes on from site i to the next."""
        if not 0 <= i < len(self.sites) - 1:
            return False
        this, following = self.sites[i : i + 2]
        return bool(this.label and following.label and this.strand == following.strand)

    def is_substituted(self, i: int) -> bool:
        """Whether a given residue becomes another."""
        site = self.sites[i]
        return site.member >= 0 and site.name != self.given.name(site.member)

    def stretches(self) -> list[range]:
        """The runs of sites that are built anew."""
        return self.runs([i for i, site in enumerate(self.sites) if site.freedom is Freedom.ANEW])

    def runs(self, indices: list[int]) -> list[range]:
        """These rising sites, as runs within one strand."""
        keyed = groupby(enumerate(indices), lambda pair: (pair[1] - pair[0], self.sites[pair[1]].strand))
        return [range(run[0][1], run[-1][1] + 1) for run in (list(group) for _, group in keyed)]

    def beside(self, run: range) -> list[Site | None]:
        """The site before a run and the one after it; None beyond the ends of its strand."""
        strand, outside = self.sites[run[0]].strand, (run[0] - 1, run[-1] + 1)
        return [self.sites[i] if 0 <= i < len(self.sites) and self.sites[i].strand == strand else None for i in outside]

    def may_move(self, i: int, freedom: Freedom) -> bool:
        """Whether a site can be that free without tearing a disulfide or a metal's bond, or losing a modification."""
        site = self.sites[i]
        if site.member < 0 or self.is_substituted(i):
            return site.label is not None
        held = self.given.linked[site.member, CB:] if freedom == Freedom.SIDE_CHAIN else self.given.linked[site.member]
        return self.given.is_standard(site.member) and not held.any()

    def freed(self, indices: Iterable[int], freedom: Freedom) -> "Plan":
        """The plan with these sites at least that free, as far as they may move."""
        sites = list(self.sites)
        for i in indices:
            if sites[i].freedom < freedom and self.may_move(i, freedom):
                sites[i] = sites[i]._replace(freedom=freedom)
        return replace(self, sites=tuple(sites))

    def flanks(self, stretch: range) -> list[int]:
        """The sites that are bonded to a stretch's ends."""
        return [stretch[0] - 1] * self.is_bonded(stretch[0] - 1) + [stretch[-1] + 1] * self.is_bonded(stretch[-1])


@lru_cache(1)
def as_given(given: Given) -> Plan:
    """The plan that changes nothing. Each chain's unobserved residues are in it, if the file lists them."""
    sites, sequenced = [], set()
    for number, strand in enumerate(given.strands):
        places = match(given, number, strand.full_sequence)
        sites += strand_sites(given, number, strand.full_sequence, places)
        sequenced |= set() if places is None else {number}
    return Plan(given, tuple(sites), frozenset(sequenced))


def match(given: Given, number: int, names: Sequence[str]) -> np.ndarray | None:
    """The place among these residue names of each of a strand's amino acids, or -1. None if it is another protein."""
    strand, table = given.strands[number], given.table
    if not names:
        return None
    sequence = "".join(letter if letter.isupper() else "X" for letter in map(letter_of, names))
    members = np.array(strand.members)
    chain = table.part(members)
    index = locate(sequence, chain, table.modified[members])
    found = np.flatnonzero(index >= 0)
    if len(found) - len(mismatches(sequence, chain, index)) < max(
        MIN_IDENTITY * len(found), len(members) / 2, min(MIN_RESIDUES, len(members))
    ):
        return None
    places = np.full(len(members), -1)
    places[index[found]] = found
    # Beside a repeat, the sequence leaves open where a gap is. The file's own numbers may not.
    numbers = table.number[table.rows[members]].astype(np.int64)
    by_number = numbers + int(np.median((places - numbers)[places >= 0]))
    for stated in (np.array(strand.places, np.int64) * (names == strand.full_sequence), by_number):
        steps = np.diff(stated)
        in_order = len(stated) and stated[0] >= 0 and stated[-1] < len(names) and (steps > 0).all()
        fits = in_order and (codes(sequence)[stated] == codes(chain.sequence)).all()
        if fits and not (given.joined[members[:-1]] & (steps > 1)).any():
            return stated
    return places


def strand_sites(given: Given, number: int, names: Sequence[str], places: np.ndarray | None) -> list[Site]:
    """A strand's given residues, with the unobserved ones or a break wherever its backbone does not go on."""
    members = given.strands[number].members
    place = [-1] * len(members) if places is None else places.tolist()
    sites = [Site(number, name) for name in names[: max(place[0], 0)]]
    for k, member in enumerate(members):
        sites.append(Site(number, given.name(member), member, given.label(member)))
        following = place[k + 1] if member != members[-1] else len(names)
        absent = (
            [Site(number, name) for name in names[place[k] + 1 : following]] if min(place[k], following) >= 0 else []
        )
        sites += absent or [Site(number)] * (member != members[-1] and not given.joined[member])
    return sites


def numbered(plan: Plan) -> Plan:
    """The plan with a label for each new residue, which no other residue, ligand or water of its chain has."""
    given, sites = plan.given, list(plan.sites)
    rows = np.setdiff1d(np.arange(len(given.table.letter)), removed_rows(plan))
    wanted = [i for i, site in enumerate(sites) if site.member < 0 and site.freedom == Freedom.ANEW]
    taken = {given.table.label(row) for row in rows.tolist()} if wanted else set()
    for run in plan.runs(wanted):
        before, after = (site.label if site else None for site in plan.beside(run))
        labels = new_labels(before, after, len(run), taken)
        taken.update(labels)
        for i, label in zip(run, labels, strict=True):
            sites[i] = sites[i]._replace(label=label)
    return replace(plan, sites=tuple(sites))


def new_labels(before: Label | None, after: Label | None, count: int, taken: set[Label]) -> list[Label]:
    """Labels between two others: the numbers that are free there, then insertion codes, or else a fresh hundred."""
    anchor = before or after
    assert anchor
    if before:
        end = after.number if after and after.number >= before.number else before.number + count + 1
        numbers = range(before.number + 1, end)
    else:
        numbers = range(anchor.number - 1, _LOWEST_NUMBER - 1, -1)
    labels = list(takewhile(lambda each: each not in taken, (Label(anchor.chain, n) for n in numbers[:count])))
    last = labels[-1] if labels else anchor
    later = (letter for letter in string.ascii_uppercase if letter > last.insertion)
    labels += [each for letter in later if (each := last._replace(insertion=letter)) not in taken]
    if len(labels) < count:
        start = 100 * (max(each.number for each in taken if each.chain == anchor.chain) // 100 + 1)
        return [Label(anchor.chain, start + k + 1) for k in range(count)]
    return labels[:count] if before else labels[:count][::-1]


def removed_rows(plan: Plan) -> np.ndarray:
    """The file's residues that go: deleted ones, and the stubs without a CA in whose place new ones are built."""
    table = plan.given.table
    rows = np.delete(table.rows, [site.member for site in plan.sites if site.member >= 0]).tolist()
    is_stub = (table.letter != LIGAND) & (table.letter != WATER)
    is_stub[table.rows] = False
    for i, site in enumerate(plan.sites if is_stub.any() else ()):
        for step in (-1, 1) if site.member >= 0 else ():
            other = plan.sites[i + step] if 0 <= i + step < len(plan.sites) else site
            row = own = table.rows[site.member]
            while other.member < 0 and other.freedom == Freedom.ANEW and 0 <= (row := row + step) < len(is_stub):
                if not is_stub[row] or table.chain_id[row] != table.chain_id[own]:
                    break
                rows.append(row)
    return np.unique(np.array(rows, np.int64))


def find_site(plan: Plan, place: Place, asking: str) -> int:
    """The site that a user means. `asking` is what they typed, for the message if there is none, or several."""
    chains = list(dict.fromkeys(strand.chain_id for strand in plan.given.strands))
    listed = ", ".join(chain or "one with no name" for chain in chains[:20])
    start = f"{plan.given.path}: {printable(asking[:60])}:"
    if place.chain is None and len(chains) > 1:
        raise InputError(f"{start} name the chain, as in {chains[0]}:{printable(asking[:60])}; the file has {listed}")
    named = [chain for chain in chains if place.chain in (None, chain)]
    named = named or [chain for chain in chains if chain.lower() == (place.chain or "").lower()]
    if len(named) != 1:
        raise InputError(f"{start} there is no protein chain {place.chain}, only {listed}")
    label = Label(named[0], place.number, place.insertion)
    found = [i for i, site in enumerate(plan.sites) if site.label == label]
    if len(found) > 1:
        raise InputError(f"{start} {len(found)} residues are called {label}; give their chains different names")
    if not found:
        own = [site.label for site in plan.sites if site.label and site.label.chain == label.chain]
        raise InputError(f"{start} no amino acid {label} has coordinates; the chain runs from {own[0]} to {own[-1]}")
    return found[0]


def span_of(plan: Plan, stretch: range) -> float:
    """How far apart a stretch's two ends are, as a share of what it reaches when it is pulled straight."""
    flanks = plan.flanks(stretch)
    if len(flanks) < 2:
        return 0.0
    first, second = plan.given.table.polymer.xyz[[plan.sites[i].member for i in flanks], CA]
    return float(np.linalg.norm(first - second)) / (_RISE * (len(stretch) + 1))


def slackened(plan: Plan, widest: int) -> Plan:
    """The plan with each loop that is too taut grown into its flanks, by up to this many residues on either side."""
    for _ in range(widest):
        taut = [stretch for stretch in plan.stretches() if span_of(plan, stretch) > _TAUT]
        if not taut:
            break
        plan = plan.freed([i for stretch in taut for i in plan.flanks(stretch)], Freedom.ANEW)
    return plan
