"""Choose a rotamer for every residue: the network's probabilities, weighed against overlaps."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native import energy
from hhmodel.backends.native.contacts import Spheres
from hhmodel.backends.native.energy import Terms
from hhmodel.backends.native.images import Images
from hhmodel.backends.native.tables import tables
from hhmodel.chemistry import CB, CHI_COUNT, HAS_ATOM, PRO, SG, SLOTS
from hhmodel.geometry.angles import chi_angles, chi_atoms, place
from hhmodel.guide import Guide
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.evidence import HALF_TURN
from hhmodel.restraints.joint_inputs import chi_bins
from hhmodel.restraints.vectors import distance, point, put

MOST_ROTAMERS, RAREST = 12, 0.004  # per residue; probability beside the likeliest one's
OVERLAP, WORST_OVERLAP = 0.18, 1.2  # RT/Å², soft because rotamers are rigid; Å beyond which the cost rises linearly
HEDGE = 4.0  # RT against a rotamer that lies far from the residue's other likely ones; tuned on the training searches
_OBSERVED = 2.0  # RT in favour of a side chain as it was observed: most stay as they are beside a mutation
_UNLIKELY = 4.0  # RT, of a rotamer that is 50 times as rare as its residue's likeliest
_ASTRAY = 4.0  # RT against a rotamer for each given χ that is not its own: it is only there in case none fits
# In RT, for each sweep: warm at first, so that the start is forgotten, and longest at the true temperature
_TEMPERATURES = (2.0, 2.0, 1.0, 1.0, 1.0, 0.7, 0.4)
_DECIDING_SWEEPS = 3


@dataclass(frozen=True)
class Rotamers:
    """R candidates, sorted by residue."""

    residue: np.ndarray  # (R,) int64
    chi: np.ndarray  # (R, 4) radians
    spread: np.ndarray  # (R, 4) radians
    cost: np.ndarray  # (R,) -ln probability
    atoms: np.ndarray  # (R, 14, 3) Å of side-chain atoms that it keeps as given; NaN for those that are built
    observed: np.ndarray  # (R,) bool: it is the start's own

    def __getitem__(self, rows: np.ndarray) -> "Rotamers":
        return Rotamers(*(column[rows] for column in vars(self).values()))


class _Overlaps(NamedTuple):
    """What the R rotamers of n residues cost each other."""

    starts: np.ndarray  # (n + 1,) where each residue's rotamers begin
    firsts: np.ndarray  # (R + 1,) where each rotamer's entries begin in the next two
    other: np.ndarray  # a rotamer of another residue
    cost: np.ndarray  # RT, if both are taken


def join(first: Rotamers, second: Rotamers) -> Rotamers:
    """The rotamers of both."""
    both = Rotamers(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))
    return both[np.argsort(both.residue, kind="stable")]


def candidates(
    guide: Guide, wanted: np.ndarray, pinned: np.ndarray, fine: np.ndarray | None = None, most: int = MOST_ROTAMERS
) -> Rotamers:
    """The likely library rotamers of the wanted residues (n,), by the refiner's `fine` χ or else the joint network's.

    One that the templates show takes their exact angles. A pinned residue, such as a metal's ligand, keeps its
    template's side chain wherever it has one.
    """
    evidence, types = guide.evidence, guide.evidence.types
    bins = tables().rotamer_bins[types[wanted]]
    wells = np.pad(bins.argmax(3)[..., :-1] // 2, ((0, 0), (0, 0), (1, 0)))
    coarse = guide.prediction.chi[wanted] if fine is None else fine.reshape(len(fine), 4, 3, 6, 4).sum(-1)
    given = coarse[np.arange(len(wanted))[:, None, None], np.arange(4), wells]  # (n, rotamers, 4, 6)
    probability = np.where(bins.any(3), np.einsum("lrcb,lrcb->lrc", given, bins), 1).prod(2)
    probability *= tables().rotamer_frequency[types[wanted]] > 0
    probability /= probability.max(1, keepdims=True) + 1e-30
    least = np.maximum(np.sort(probability, 1)[:, -most], RAREST)
    row, number = np.nonzero((probability >= least[:, None]) & (CHI_COUNT[types[wanted], None] > 0))
    residue = wanted[row]
    kind = types[residue]
    centre, spread = tables().rotamer_chi[kind, number].astype(float), tables().rotamer_spread[kind, number]
    period = np.where(HALF_TURN[kind], np.pi, 2 * np.pi)
    if fine is not None:  # the mean within the rotamer's wells
        density = fine[row[:, None], np.arange(4), wells[row, number]] * bins[row, number].repeat(4, -1) + 1e-12
        mean = (density @ (np.arange(24) + 0.5)) / density.sum(-1) / 24 * period
        centre += (
            ((mean - centre + period / 2) % period - period / 2) * bins[row, number].any(-1) * (kind != PRO)[:, None]
        )

    # Average the templates' angles, as far along the side chain as they are in the rotamer's wells.
    trust = np.exp(guide.prediction.trust - guide.prediction.trust.max(0))
    similarity = evidence.similarity.clip(0.2)[evidence.owner]
    weight = trust * np.where(evidence.template_types == types, 0.2 + 6 * similarity**2, 0.15)
    shown = np.ascontiguousarray(evidence.chi[:, wanted], float)
    chi = centre + _pulls(
        shown, chi_bins(shown, types[wanted]), weight[:, wanted].copy(), row, bins[row, number], centre, spread, period
    )
    cost = -np.log(probability[row, number])

    whole = (np.isnan(evidence.chi).sum(2) == 4 - CHI_COUNT[types]) & (evidence.template_types == types)
    held = pinned[residue] & whole.any(0)[residue]
    source = np.where(whole, guide.prediction.trust, -np.inf).argmax(0)[residue]
    chi[held] = np.nan_to_num(evidence.chi[source, residue])[held]
    return Rotamers(residue, chi, spread, cost, np.full((len(row), SLOTS, 3), np.nan), np.zeros(len(row), bool))


@kernel
def _pulls(
    shown: np.ndarray,
    shown_bins: np.ndarray,
    weight: np.ndarray,
    row: np.ndarray,
    bins: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    period: np.ndarray,
) -> np.ndarray:
    """(R, 4) how far the templates' χ (K, n, 4) draw each rotamer from its centre, which has a weight of 1."""
    pull, total = np.zeros(centre.shape), np.ones(centre.shape)
    for k in range(len(shown)):
        for r in range(len(row)):
            for turn in range(4):
                if shown_bins[k, row[r], turn] < 0 or not bins[r, turn, shown_bins[k, row[r], turn]]:
                    break
                off, limit = shown[k, row[r], turn] - centre[r, turn], 2.5 * spread[r, turn]
                off -= period[r, turn] * math.floor(off / period[r, turn] + 0.5)
                pull[r, turn] += weight[k, row[r]] * min(max(off, -limit), limit)
                total[r, turn] += weight[k, row[r]]
    for r in range(len(row)):
        for turn in range(4):
            pull[r, turn] /= total[r, turn]
    return pull


def likeliest(guide: Guide, wanted: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """(L, 4) the χ of the rotamer that the joint network expects of each wanted residue (n,)."""
    chi, rotamers = np.zeros((len(pinned), 4)), candidates(guide, wanted, pinned, most=1)
    chi[rotamers.residue] = rotamers.chi
    return chi


def likely(rotamers: Rotamers) -> Rotamers:
    """Those that are worth a first packing. Overlaps are soft, so the rest win only in mending."""
    return rotamers[rotamers.cost < _UNLIKELY]


def with_given(rotamers: Rotamers, types: np.ndarray, fixed: np.ndarray, observed: np.ndarray) -> Rotamers:
    """The rotamers made to continue the `fixed` atoms (L, 14, 3); and whole `observed` side chains as favourites."""
    if np.isnan(fixed[rotamers.residue, CB + 1 :]).all() and np.isnan(observed[rotamers.residue]).all():
        return rotamers
    residue, whole = rotamers.residue, (np.isnan(observed[..., 0]) != HAS_ATOM[types]).all(1)
    settled = chi_angles(fixed, types)[residue]
    astray = np.cos((settled - rotamers.chi) * np.where(HALF_TURN[types[residue]], 2, 1)) < 0.5
    chi, cost = np.where(np.isnan(settled), rotamers.chi, settled), rotamers.cost + _ASTRAY * astray.sum(1)
    rotamers = replace(rotamers, chi=chi, cost=cost, atoms=fixed[residue])

    firsts = np.flatnonzero((np.diff(residue, prepend=-1) > 0) & whole[residue])
    rows = np.sort(np.r_[np.arange(len(residue)), firsts])
    rotamers, own = rotamers[rows], np.searchsorted(rows, firsts)
    rotamers.chi[own] = np.nan_to_num(chi_angles(observed[residue[firsts]], types[residue[firsts]]))
    rotamers.cost[own], rotamers.atoms[own], rotamers.observed[own] = -_OBSERVED, observed[residue[firsts]], True
    return rotamers


def penalised(rotamers: Rotamers, guilty: Rotamers, cost: float) -> Rotamers:
    """The rotamers, with this cost added to those that share their residue and their well of χ1 with a guilty one."""
    same = (rotamers.residue[:, None] == guilty.residue) & (np.cos(rotamers.chi[:, :1] - guilty.chi[:, 0]) > 0.7)
    return replace(rotamers, cost=rotamers.cost + cost * same.any(1))


@inner
def place_side_chain(
    xyz: np.ndarray, base: int, kind: int, chi: np.ndarray, anchors: np.ndarray, internal: np.ndarray
) -> None:
    """Build the absent side-chain atoms of the residue that begins at row `base` of xyz. See Tables for the tables."""
    for slot in range(CB, SLOTS):
        a, b, c = base + anchors[kind, slot, 0], base + anchors[kind, slot, 1], base + anchors[kind, slot, 2]
        if a >= base and np.isnan(xyz[base + slot, 0]):
            length, angle = np.float64(internal[kind, slot, 0]), np.float64(internal[kind, slot, 1])
            turn = anchors[kind, slot, 3]
            torsion = internal[kind, slot, 2] + (chi[turn] if turn >= 0 else 0.0)
            put(xyz, base + slot, place(point(xyz, a), point(xyz, b), point(xyz, c), length, angle, torsion))


@kernel
def _place_side_chains(
    xyz: np.ndarray, types: np.ndarray, chi: np.ndarray, anchors: np.ndarray, internal: np.ndarray
) -> None:
    for i in range(len(types)):
        place_side_chain(xyz, SLOTS * i, types[i], chi[i], anchors, internal)


def with_side_chains(residues: np.ndarray, types: np.ndarray, chi: np.ndarray) -> np.ndarray:
    """A copy of (n, 14, 3) residues with their absent side-chain atoms built at these χ angles."""
    built = np.array(residues, float, order="C")
    _place_side_chains(built.reshape(-1, 3), types, chi, tables().anchors, tables().internal)
    return built


def pack(xyz: np.ndarray, spheres: Spheres, rotamers: Rotamers, images: Images, rng: np.random.Generator) -> Rotamers:
    """Build the side chains of the rotamers' residues in xyz (atoms, 3), and return the chosen rotamers.

    Mean-field annealing picks each residue's likeliest rotamer given all its neighbours' options, which is right
    more often than the one combination of lowest energy.
    """
    if not (count := len(rotamers.residue)):
        return rotamers
    residues = xyz[: SLOTS * len(spheres.types)].reshape(-1, SLOTS, 3)
    residues[rotamers.residue, CB + 1 :] = np.nan
    begun = np.concatenate([residues[rotamers.residue, : CB + 1], rotamers.atoms[:, CB + 1 :]], 1)
    built = with_side_chains(begun, spheres.types[rotamers.residue], rotamers.chi)
    owner, slot = np.nonzero(HAS_ATOM[spheres.types[rotamers.residue]] & (np.arange(SLOTS) > CB))
    fixed = np.flatnonzero(~np.isnan(xyz[:, 0]))
    atoms = np.r_[SLOTS * rotamers.residue[owner] + slot, fixed]
    per_atom = {name: getattr(spheres, name)[atoms] for name in ("radius", "polar", "residue", "slot")}
    points, owner = np.concatenate([built[owner, slot], xyz[fixed]]), np.r_[owner, np.full(len(fixed), count)]

    pairs, contact, apart = spheres._replace(**per_atom).near(points, owner < count, 0.0)
    rivals = (owner[pairs[:, 1]] < count) & (per_atom["residue"][pairs[:, 0]] == per_atom["residue"][pairs[:, 1]])
    pairs, overlap = pairs[~rivals], (contact - apart)[~rivals]
    held = np.minimum(overlap, WORST_OVERLAP)
    a, b, cost = owner[pairs[:, 0]], owner[pairs[:, 1]], OVERLAP * held * (2 * overlap - held)
    a, b, cost = map(np.concatenate, zip((a, b, cost), _bridge_costs(spheres, rotamers, built), strict=True))

    starts = np.append(np.flatnonzero(np.diff(rotamers.residue, prepend=-1)), count)
    own = rotamers.cost + rng.normal(0, 0.05, count) + np.bincount(a[b == count], cost[b == count], count)
    a, b, cost = (each[b < count] for each in (a, b, cost))
    order = np.argsort(np.r_[a, b].astype(np.min_scalar_type(count)), kind="stable")  # small integers sort fastest
    firsts = np.append(0, np.cumsum(np.bincount(np.r_[a, b], minlength=count)))
    graph = _Overlaps(starts, firsts, np.r_[b, a][order], cost.take(order, mode="wrap"))
    chosen = _choose(graph, own, built.reshape(-1, 3))
    residues[rotamers.residue[chosen]] = built[chosen]
    images.place(xyz)
    return rotamers[chosen]


@inner
def _weigh(graph: _Overlaps, own: np.ndarray, belief: np.ndarray, n: int, temperature: float, odds: np.ndarray) -> int:
    """Write the probabilities of residue n's rotamers among the others' beliefs into `odds`; return the likeliest."""
    best, total = graph.starts[n], 0.0
    for r in range(graph.starts[n], graph.starts[n + 1]):
        odds[r] = own[r]
        for k in range(graph.firsts[r], graph.firsts[r + 1]):
            odds[r] += graph.cost[k] * belief[graph.other[k]]
        best = r if odds[r] < odds[best] else best
    lowest = odds[best]
    for r in range(graph.starts[n], graph.starts[n + 1]):
        odds[r] = math.exp((lowest - odds[r]) / temperature)
        total += odds[r]
    for r in range(graph.starts[n], graph.starts[n + 1]):
        odds[r] /= total
    return best


@inner
def _unlikeness(built: np.ndarray, a: int, b: int) -> float:
    """From 0 to 1, how far the atoms of two rotamers of one residue are from each other."""
    total, count = 0.0, 0
    for slot in range(CB + 1, SLOTS):
        off = distance(point(built, SLOTS * a + slot), point(built, SLOTS * b + slot))
        if math.isnan(off):
            break
        total, count = total + off / (off + 1.5), count + 1
    return total / count


@kernel
def _choose(graph: _Overlaps, own: np.ndarray, built: np.ndarray) -> np.ndarray:
    """The rotamer of each residue, given each one's cost among the fixed atoms. The residues take turns."""
    starts, belief, odds = graph.starts, np.zeros(len(own)), np.zeros(len(own))
    for temperature in _TEMPERATURES:
        for n in range(len(starts) - 1):
            _weigh(graph, own, belief, n, temperature, belief)
    # Of rotamers that are about as likely, the one amid the others loses least if it is wrong.
    for n in range(len(starts) - 1):
        _weigh(graph, own, belief, n, 1.0, odds)
        for a in range(starts[n], starts[n + 1]):
            for b in range(starts[n], a):
                loss = HEDGE * _unlikeness(built, a, b)
                own[a], own[b] = own[a] + loss * odds[b], own[b] + loss * odds[a]
    chosen = np.empty(len(starts) - 1, np.int64)
    for _ in range(_DECIDING_SWEEPS):
        for n in range(len(chosen)):
            chosen[n] = _weigh(graph, own, belief, n, 1.0, odds)
            for r in range(starts[n], starts[n + 1]):
                belief[r] = r == chosen[n]
    return chosen


def _bridge_costs(spheres: Spheres, rotamers: Rotamers, built: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of cysteine rotamers, with how far each is from making its disulfide."""
    bridged = np.flatnonzero(spheres.bridged[rotamers.residue] >= 0)
    a, b = bridged[np.argwhere(spheres.bridged[rotamers.residue[bridged], None] == rotamers.residue[bridged])].T
    return a, b, np.abs(np.linalg.norm(built[a, SG] - built[b, SG], axis=1) - 2.04) * 1.5


def chi_torsions(rotamers: Rotamers, types: np.ndarray) -> Terms:
    """Hold each side chain in its rotamer, as firmly as the library's are."""
    real = np.arange(4) < CHI_COUNT[types[rotamers.residue], None]
    stiffness = rotamers.spread[real].clip(0.09, 0.3) ** -2.0
    return energy.torsions(chi_atoms(types)[rotamers.residue][real], rotamers.chi[real], stiffness)
