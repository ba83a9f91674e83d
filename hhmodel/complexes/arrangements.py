"""Templates' assemblies as the query sees them: the chains that stand for its own, and their contacts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from hhmodel.chemistry import CA, CB
from hhmodel.complexes.relatives import Relatives
from hhmodel.formats.assemblies import Assembly
from hhmodel.geometry.touching import moved, touching
from hhmodel.records import Chain, Template

CONTACT = 10.0  # Å between CB atoms: wide, so that remote homologues share contacts
FEWEST_CONTACTS = 8  # that make an interface
MOST_COPIES = 240  # of a huge assembly, only so many around the hit's chain are looked at
_SPAN = 2**16  # exceeds any position in a query
_SAME_ASSEMBLY = 0.7  # overlap of the contacts of two assemblies of one entry that are copies of each other
_SAME_CHAIN = 0.2  # largest share of their residues that two sequences may have in common on one template chain

Interfaces = dict[tuple[int, int], np.ndarray]  # by chains (a, b), both ways round: sorted i * _SPAN + j of contacts


@dataclass(frozen=True)
class Subunit:
    """One chain of an assembly, standing for one of the query's sequences."""

    kind: int  # which sequence
    template: Template  # in its file's frame
    copy: int  # index into the assembly's copies
    operator: np.ndarray  # (3, 4) into the assembly's frame

    def trace(self, slot: int = CA) -> np.ndarray:
        """(residues of the sequence, 3) CA, or CB, in the assembly's frame; NaN where nothing is aligned."""
        chain, position = self.template.chain, self.template.position
        atoms = centres(chain) if slot == CB else chain.xyz[:, slot]
        return moved(np.where(position[:, None] >= 0, atoms[position], np.nan), self.operator)


@dataclass(frozen=True)
class Arrangement:
    """The chains of one assembly that stand for the query's and hang together."""

    relatives: Relatives
    assembly: Assembly
    subunits: tuple[Subunit, ...]
    interfaces: Interfaces
    counts: tuple[int, ...]  # copies of each of the query's sequences
    part_of: "Arrangement | None" = None  # the larger one that it is cut out of

    @property
    def name(self) -> str:
        return f"{self.relatives.name}:{self.assembly.name or 1}"

    @property
    def firsts(self) -> list[int]:
        """The first subunit of each sequence."""
        return sorted({each.kind: k for k, each in reversed(list(enumerate(self.subunits)))}.values())

    @cached_property
    def signature(self) -> np.ndarray:
        """All its contacts, whichever copies make them. Comparing these needs no mapping of chains."""
        kinds, count = [each.kind for each in self.subunits], len(self.counts)
        keys = [(kinds[a] * count + kinds[b]) * _SPAN**2 + each for (a, b), each in self.interfaces.items()]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *keys]), sorted=True)

    def has(self, kinds: tuple[int, int], contacts: np.ndarray) -> float:
        """The share of an interface's contacts between two of the query's sequences that it makes too."""
        keys = (kinds[0] * len(self.counts) + kinds[1]) * _SPAN**2 + contacts
        return float(np.isin(keys, self.signature, assume_unique=True).mean())

    def only(self, kept: Sequence[int]) -> "Arrangement":
        """These subunits alone."""
        number = {old: new for new, old in enumerate(kept)}
        interfaces = {
            (number[a], number[b]): keys for (a, b), keys in self.interfaces.items() if {a, b} <= number.keys()
        }
        subunits = tuple(self.subunits[k] for k in kept)
        counts = tuple(np.bincount([each.kind for each in subunits], minlength=len(self.counts)).tolist())
        return replace(self, subunits=subunits, interfaces=interfaces, counts=counts)


def centres(chain: Chain) -> np.ndarray:
    """(n, 3) CB, or CA where there is none."""
    return np.where(np.isnan(chain.xyz[:, CB]), chain.xyz[:, CA], chain.xyz[:, CB])


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Dice's coefficient of two sorted sets of contacts: about 0.5 for remote homologues, 0 for other interfaces."""
    if not len(a) or not len(b):
        return float(len(a) == len(b))
    return 2 * np.count_nonzero(b.take(np.searchsorted(b, a), mode="clip") == a) / (len(a) + len(b))


def neighbouring(
    traces: Sequence[np.ndarray], reach: float, firsts: Iterable[int] | None = None
) -> list[tuple[int, int]]:
    """Pairs a < b of (n, 3) point sets whose bounding boxes come within reach; with `firsts`, only for those a."""
    low, high = (np.array([end.reduce(trace) for trace in traces]) for end in (np.fmin, np.fmax))
    near = (low[:, None] - high < reach).all(2)
    near = np.triu(near & near.T, 1)
    return [
        (a, b) for a in (range(len(traces)) if firsts is None else firsts) for b in np.flatnonzero(near[a]).tolist()
    ]


def find_interfaces(traces: Sequence[np.ndarray], firsts: Iterable[int] | None = None) -> Interfaces:
    """The interfaces between chains, given their CB atoms along their sequences."""
    found = {}
    for a, b in neighbouring(traces, CONTACT, firsts):
        i, j, _ = touching(traces[a], traces[b], CONTACT)
        if len(i) >= FEWEST_CONTACTS:
            found[a, b], found[b, a] = i * _SPAN + j, np.sort(j * _SPAN + i)
    return found


def connected(start: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """The chains that these pairs, given both ways round, lead to from the start; the nearest first."""
    partners: dict[int, list[int]] = {}
    for a, b in pairs:
        partners.setdefault(a, []).append(b)
    reached = [start]
    for chain in reached:
        reached += [other for other in partners.get(chain, ()) if other not in reached]
    return reached


def arrangements_of(relatives: Relatives, sequences: int) -> list[Arrangement]:
    """One for each different assembly of an entry, for so many sequences. Of two alike, the hit's own stays."""
    own = next(iter(next(iter(relatives.templates.values()))))
    found: list[Arrangement] = []
    for assembly in sorted(relatives.entry.assemblies, key=lambda assembly: own not in assembly.chain_ids):
        if arrangement := arrangement_of(relatives, assembly, sequences):
            twins = (other for other in found if other.counts == arrangement.counts)
            if not any(overlap(other.signature, arrangement.signature) > _SAME_ASSEMBLY for other in twins):
                found.append(arrangement)
    return found


def arrangement_of(relatives: Relatives, assembly: Assembly, sequences: int) -> Arrangement | None:
    """Of the pieces of an assembly that hang together, the one with most sequences. None if it has none of them."""
    if not (subunits := _subunits(relatives, assembly)):
        return None
    counts = Counter(each.kind for each in subunits)
    if huge := len(subunits) > MOST_COPIES:
        middles = np.array([moved(each.template.chain.xyz[:, CA].mean(0), each.operator) for each in subunits])
        subunits = [subunits[k] for k in np.argsort(np.linalg.norm(middles - middles[0], axis=1))[:MOST_COPIES]]
    subunits, interfaces = _share_out(subunits, find_interfaces([each.trace(CB) for each in subunits]))
    everything = Arrangement(relatives, assembly, tuple(subunits), interfaces, (0,) * sequences)
    pieces = [connected(start, interfaces) for start in everything.firsts]
    arrangement = everything.only(max(pieces, key=lambda piece: len({subunits[k].kind for k in piece})))
    if huge and len(arrangement.subunits) > MOST_COPIES / 2:
        return replace(arrangement, counts=tuple(counts[kind] for kind in range(sequences)))
    return arrangement


def _subunits(relatives: Relatives, assembly: Assembly) -> list[Subunit]:
    """The hits' own chains come first."""
    return [
        Subunit(kind, template, copy, assembly.operators[copy])
        for kind, templates in relatives.templates.items()
        for chain_id, template in templates.items()
        for copy, each in enumerate(assembly.chain_ids)
        if each == chain_id
    ]


def _share_out(subunits: list[Subunit], interfaces: Interfaces) -> tuple[list[Subunit], Interfaces]:
    """Where several sequences claim the same residues of a chain, let them take turns from neighbour to neighbour.

    A homodimer then stands for a heterodimer of two relatives. The pieces of a cleaved chain both keep their precursor.
    """
    claims: dict[int, list[int]] = {}
    for k, each in enumerate(subunits):
        claims.setdefault(each.copy, []).append(k)
    rivals = {copy: ks for copy, ks in claims.items() if len(ks) > 1 and _claim_the_same([subunits[k] for k in ks])}
    if not rivals:
        return subunits, interfaces
    kept, waiting = [k for k, each in enumerate(subunits) if each.copy not in rivals], list(rivals)
    while waiting:
        team = [rivals[waiting.pop(0)][0]]
        for turn in range(1, len(rivals[subunits[team[0]].copy])):
            if waiting:
                choices = [rivals[copy][turn % len(rivals[copy])] for copy in waiting]
                team.append(max(choices, key=lambda k: len(interfaces.get((team[-1], k), ()))))
                waiting.remove(subunits[team[-1]].copy)
        kept += team
    number = {old: new for new, old in enumerate(sorted(kept))}
    shared = {(number[a], number[b]): keys for (a, b), keys in interfaces.items() if {a, b} <= number.keys()}
    return [subunits[k] for k in number], shared


def _claim_the_same(claims: list[Subunit]) -> bool:
    taken = [each.template.position[each.template.position >= 0] for each in claims]
    return bool((np.bincount(np.concatenate(taken)) > 1).sum() > _SAME_CHAIN * min(map(len, taken)))


def weakest_link(arrangement: Arrangement) -> int:
    """Contacts in the smallest interface that is needed to hold all the chains together."""
    piece, weakest = list(range(len(arrangement.subunits))), 0
    for (a, b), keys in sorted(arrangement.interfaces.items(), key=lambda item: -len(item[1])):
        if piece[a] != piece[b]:
            piece, weakest = [piece[a] if each == piece[b] else each for each in piece], len(keys)
    return weakest


def core_of(arrangement: Arrangement) -> Arrangement | None:
    """The oligomer that is left when the weakest links give way, as a dimer of dimers leaves a dimer; or None."""
    least = 1.3 * weakest_link(arrangement)  # copies of one interface differ a little
    core = arrangement.only(connected(0, (pair for pair, keys in arrangement.interfaces.items() if len(keys) > least)))
    whole = np.count_nonzero(core.counts) == np.count_nonzero(arrangement.counts)
    return replace(core, part_of=arrangement) if whole and len(core.subunits) > 1 else None


def parts_of(arrangement: Arrangement) -> list[Arrangement]:
    """The smaller oligomers within one: what one or two kinds of interface join, and what the largest ones do."""
    classes: list[list[tuple[int, int]]] = []
    interfaces, kinds = arrangement.interfaces, [each.kind for each in arrangement.subunits]

    def alike(a: int, b: int, c: int, d: int) -> bool:
        return (kinds[a], kinds[b]) == (kinds[c], kinds[d]) and overlap(interfaces[a, b], interfaces[c, d]) > 0.6

    for a, b in sorted((pair for pair in interfaces if pair[0] < pair[1]), key=lambda pair: -len(interfaces[pair])):
        same = next((each for each in classes if alike(a, b, *each[0]) or alike(b, a, *each[0])), None)
        if same is None:
            classes.append(same := [])
        same += [(a, b), (b, a)]
    hetero = [pair for each in classes if kinds[each[0][0]] != kinds[each[0][1]] for pair in each][: 2 * len(kinds)]
    choices = [[], *classes, *(each + hetero for each in classes if hetero)]
    choices += [a + b for a, b in combinations(classes[:5], 2)]
    choices += [[pair for each in classes[:count] for pair in each] for count in range(3, len(classes))]
    pieces = dict.fromkeys(tuple(connected(0, pairs)) for pairs in choices)
    return [replace(arrangement.only(piece), part_of=arrangement) for piece in pieces if len(piece) < len(kinds)]
