"""The chains that are built: a unit, and the symmetric copies that touch it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hhmodel.chemistry import CB
from hhmodel.complexes.arrangements import Arrangement, Interfaces, Subunit, find_interfaces, overlap
from hhmodel.complexes.states import SAME_INTERFACE
from hhmodel.complexes.symmetry import point_group
from hhmodel.geometry.site import core_fit
from hhmodel.geometry.touching import IDENTITY, moved, touching

_COLLISION, _COLLISIONS = 3.5, 10  # Å between CB atoms, and so many such pairs, keep a partner out
_ANCHORS = 4  # copies of an asymmetric template that are tried as a chain's counterpart


@dataclass(frozen=True)
class Layout:
    """C chains, of which the first U are the unit. Their coordinates are the leading templates'."""

    kinds: tuple[int, ...]  # (C,) which of the query's sequences
    source: tuple[int, ...]  # (C,) the unit's chain that each is a copy of
    operator: tuple[int, ...]  # (C,)
    operators: np.ndarray  # (G, 3, 4)
    traces: tuple[np.ndarray, ...]  # (C,) of (residues, 3) CA; NaN where no template places the residue
    interfaces: Interfaces  # that the unit takes part in
    leaders: tuple[Arrangement, ...]  # that gave the coordinates

    @property
    def unit(self) -> range:
        return range(self.operator.count(0))

    @property
    def residues(self) -> int:
        """How many the unit has."""
        return sum(len(self.traces[chain]) for chain in self.unit)

    def counts(self, sequences: int) -> tuple[int, ...]:
        """Copies of each sequence in the whole assembly."""
        return tuple(self.kinds[: len(self.unit)].count(kind) * len(self.operators) for kind in range(sequences))


def make_layout(
    leader: Arrangement | None,
    others: Sequence[Arrangement],
    lengths: Sequence[int],
    symmetric: bool,
    counts: Sequence[int] | None = None,
) -> Layout:
    """The leader's chains, and each sequence that it lacks, docked as in the first of the others that has room for it.

    Chains that stand alone make up the rest: one of each sequence, or as many as `counts` asks for.
    """
    subunits = leader.subunits if leader else ()
    operators, unit = IDENTITY[None], list(range(len(subunits)))
    if leader and symmetric and len(subunits) > 1:
        operators, onto = point_group([each.trace() for each in subunits], [each.kind for each in subunits])
        unit = _compact_unit(leader, onto)
    chains = [(subunits[k].kind, subunits[k].trace(), subunits[k].trace(CB)) for k in unit]
    leaders = [leader] if leader else []
    for other in others:
        if docked := _dock(other, chains, operators):
            chains, leaders = chains + docked, [*leaders, other]
    placed = np.bincount([kind for kind, _, _ in chains], minlength=len(lengths)) * len(operators)
    lacking = np.subtract(counts or np.maximum(placed, 1), placed)
    if lacking.any() and len(operators) > 1:
        return make_layout(leader, others, lengths, False, counts)
    for kind in np.arange(len(lengths)).repeat(lacking).tolist():
        chains.append((kind, np.full((lengths[kind], 3), np.nan), np.full((lengths[kind], 3), np.nan)))
    chains.sort(key=lambda chain: chain[0])

    copies = [(u, g) for g in range(len(operators)) for u in range(len(chains))]
    found = find_interfaces([moved(chains[u][2], operators[g]) for u, g in copies], range(len(chains)))
    kept = sorted({*range(len(chains)), *(a for a, _ in found)})
    source, operator = zip(*(copies[k] for k in kept), strict=True)
    return Layout(
        kinds=tuple(chains[u][0] for u in source),
        source=source,
        operator=operator,
        operators=operators,
        traces=tuple(moved(chains[u][1], operators[g]) for u, g in zip(source, operator, strict=True)),
        interfaces={(kept.index(a), kept.index(b)): keys for (a, b), keys in found.items()},
        leaders=tuple(leaders),
    )


def _compact_unit(arrangement: Arrangement, onto: np.ndarray) -> list[int]:
    """One chain of each orbit, each the one that has most contacts with those already taken."""
    unit, orbit = [0], onto.min(0)
    while waiting := np.flatnonzero(~np.isin(orbit, orbit[unit])).tolist():
        unit.append(max(waiting, key=lambda k: sum(len(arrangement.interfaces.get((u, k), ())) for u in unit)))
    return unit


Placed = tuple[int, np.ndarray, np.ndarray]  # a sequence, with its CA and CB atoms


def _dock(arrangement: Arrangement, chains: list[Placed], operators: np.ndarray) -> list[Placed]:
    """The arrangement's partners of a placed chain that are not yet in the model, if there is room for them."""
    subunits, present = arrangement.subunits, {kind for kind, _, _ in chains}
    docked: list[Placed] = []
    for (a, b), _ in sorted(arrangement.interfaces.items(), key=lambda item: -len(item[1])):
        if subunits[a].kind not in present or subunits[b].kind in present:
            continue
        fixed = next(ca for kind, ca, _ in chains + docked if kind == subunits[a].kind)
        if (move := core_fit(subunits[a].trace(), fixed)) is None:
            continue
        ca, cb = moved(subunits[b].trace(), move), moved(subunits[b].trace(CB), move)
        around = [moved(each, operator) for _, _, each in chains + docked for operator in operators]
        around += [moved(cb, operator) for operator in operators[1:]]
        if len(touching(np.concatenate(around), cb, _COLLISION)[0]) < _COLLISIONS:
            docked.append((subunits[b].kind, ca, cb))
            present.add(subunits[b].kind)
    return docked


def match(layout: Layout, arrangement: Arrangement, chain: int) -> dict[int, Subunit]:
    """The arrangement's counterpart of a chain of the unit, and of each chain that it joins by the same interfaces."""
    subunits = arrangement.subunits
    anchors = [k for k, each in enumerate(subunits) if each.kind == layout.kinds[chain]][:_ANCHORS]
    best, most = {}, -1.0
    for anchor in anchors:
        found, merit = _follow(layout, arrangement, chain, anchor)
        if merit > 1.2 * most:  # the first has the hit's own coordinates
            best, most = found, merit
        if len(best) == len(layout.kinds) and len(layout.unit) == len(arrangement.counts):
            break
    # The network reads a copy's residues from its source, so a template has no copy without the source.
    return {c: subunits[k] for c, k in sorted(best.items()) if layout.source[c] in best}


def _follow(layout: Layout, arrangement: Arrangement, chain: int, anchor: int) -> tuple[dict[int, int], float]:
    """Pair up chains across like interfaces, the likest first. Also returns how many contacts they share."""
    found, merit = {chain: anchor}, 0.0
    offers: list[tuple[float, int, int]] = []
    while True:
        for (x, y), ours in layout.interfaces.items():
            for (a, b), theirs in arrangement.interfaces.items() if x == chain and y not in found else ():
                fits = a == anchor and arrangement.subunits[b].kind == layout.kinds[y]
                if fits and (likeness := overlap(ours, theirs)) >= SAME_INTERFACE:
                    offers.append((likeness * len(ours), y, b))
        offers = [offer for offer in offers if offer[1] not in found and offer[2] not in found.values()]
        if not offers:
            return found, merit
        shared, chain, anchor = max(offers)
        found[chain], merit = anchor, merit + shared
