"""The point group of an assembly, made exact; and the whole model from its unit."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np

from hhmodel.geometry.superposition import fit
from hhmodel.geometry.touching import IDENTITY, compose, moved
from hhmodel.records import Ligand, Model, Problem, Query

CHAIN_IDS = ascii_uppercase + ascii_lowercase + digits
_TOLERANCE = 3.0  # Å: median distance between a chain's CA atoms and those of the chain that an operator puts on it
ON_AXIS = 2.4  # Å between the closest atoms of a ligand and its image, below which they are one and the same


def point_group(traces: Sequence[np.ndarray], kinds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The (G, 3, 4) exact operators that put an assembly on itself, and (G, C) the chain on which they put each chain.

    Traces are CA atoms along each chain's sequence. The identity comes first, and is all that an asymmetric one has.
    """
    count, same = len(traces), np.equal.outer(kinds, kinds)
    # Copies may differ in what is observed, so each one's middle is that of the residues that all of them have.
    shared = [np.all([~np.isnan(traces[b][:, 0]) for b in np.flatnonzero(row).tolist()], axis=0) for row in same]
    if not all(each.sum() >= 3 for each in shared):
        return IDENTITY[None], np.arange(count)[None]
    traces = [trace[each] for trace, each in zip(traces, shared, strict=True)]
    middles = np.array([trace.mean(0) for trace in traces])
    first = max(range(count), key=lambda k: len(traces[k]))
    found = {tuple(range(count)): IDENTITY}
    for other in np.flatnonzero(same[first] & (np.arange(count) != first)):
        operator = _fit(traces[first], traces[other])
        away = np.linalg.norm(moved(middles, operator)[:, None] - middles, axis=2)
        onto = np.where(same, away, np.inf).argmin(1)
        if len(set(onto)) == count and (onto != np.arange(count)).all():
            before, after = np.concatenate(traces), np.concatenate([traces[k] for k in onto])
            operator = _fit(before, after)
            if np.median(np.linalg.norm(moved(before, operator) - after, axis=1)) < _TOLERANCE:
                found[tuple(onto.tolist())] = operator
    group = _largest_group(list(found))
    onto = np.array(group)
    number = {each[first]: g for g, each in enumerate(group)}
    product = np.array([[number[a[b[first]]] for b in group] for a in group])
    rotations = np.array([found[each][:, :3] for each in group])
    for _ in range(6):  # averaging R(gh) R(h)ᵀ over h converges on a true representation
        u, _, vt = np.linalg.svd(np.einsum("ghij,hkj->gik", rotations[product], rotations))
        rotations = u @ vt
    centre = np.concatenate(traces).mean(0)
    operators = np.concatenate([rotations, (centre - rotations @ centre)[..., None]], axis=2)
    operators[0] = IDENTITY
    return operators, onto


def _fit(mobile: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    return np.column_stack(fit(mobile, fixed, np.ones(len(mobile))))


def _largest_group(permutations: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Those that are closed under composition: all of them, unless some only just passed and others just failed."""
    known, group = set(permutations), permutations[:1]
    for candidate in permutations:
        if candidate in group:
            continue
        larger, generators = list(group), [*group, candidate]
        for a in larger:
            larger += [each for each in dict.fromkeys(tuple(a[k] for k in b) for b in generators) if each not in larger]
            if not known.issuperset(larger):
                break
        else:
            group = larger
    return group


def whole(model: Model, problem: Problem) -> Model:
    """The model with every copy of its unit. Its chains keep their places, and those that it lacked follow them."""
    if (symmetry := problem.symmetry) is None:
        return model
    query, operators = model.query, symmetry.operators
    starts = np.flatnonzero(np.diff(query.chain, prepend=-1))
    copies = list(zip(query.chain[symmetry.source[starts]].tolist(), symmetry.operator[starts].tolist(), strict=True))
    unit = [chain for chain, operator in copies if operator == 0]
    copies += [(chain, g) for g in range(len(operators)) for chain in unit if (chain, g) not in copies]
    members = [np.flatnonzero(query.chain == chain) for chain, _ in copies]
    source, sizes = np.concatenate(members), [len(each) for each in members]
    # place[g, i]: where operator g puts residue i of the unit
    place = np.zeros((len(operators), len(symmetry.seat)), np.int64)
    place[np.repeat([g for _, g in copies], sizes), source] = np.arange(len(source))

    def after(g: int, position: int) -> int:
        both = compose(operators[g], operators[symmetry.operator[position]])
        return int(place[np.abs(operators - both)[..., :3].sum((1, 2)).argmin(), symmetry.source[position]])

    bridges = {}
    for pair in (pair for pair in model.disulfides if min(pair) < len(symmetry.seat)):
        for g in range(len(operators)):
            i, j = sorted(after(g, position) for position in pair)
            if i not in bridges and j not in bridges:
                bridges[i], bridges[j] = j, i
    ligands = [
        replace(
            ligand,
            xyz=moved(ligand.xyz, operators[g]),
            chain=copies.index((ligand.chain, g)),
            residue=int(place[g, ligand.residue]) if ligand.residue >= 0 else -1,
        )
        for ligand, operator in zip(model.ligands, symmetry.ligand_operator, strict=True)
        if operator == 0
        for g in distinct_images(ligand, operators)
    ]
    return replace(
        model,
        query=pick(query, source, np.repeat(np.arange(len(copies)), sizes)),
        xyz=np.concatenate([moved(model.xyz[own], operators[g]) for own, (_, g) in zip(members, copies, strict=True)]),
        ligands=tuple(sorted(ligands, key=lambda ligand: (ligand.chain, ligand.number))),
        disulfides=tuple(sorted((i, j) for i, j in bridges.items() if i < j)),
        confidence=None if model.confidence is None else model.confidence[source],
    )


def distinct_images(ligand: Ligand, operators: np.ndarray) -> list[int]:
    """The operators that give a ligand a place of its own. One on an axis is shared by the chains around it."""
    kept: list[int] = []
    taken = np.zeros((0, 3))
    for g, operator in enumerate(operators):
        xyz = moved(ligand.xyz, operator)
        if not (np.square(taken[:, None] - xyz).sum(2) < ON_AXIS**2).any():
            kept.append(g)
            taken = np.concatenate([taken, xyz])
    return kept


def pick(query: Query, source: np.ndarray, chain: np.ndarray) -> Query:
    """A query of these residues of another, in these chains, which are named A, B, C and so on."""

    def letters(track: str) -> str:
        return "".join(np.array(list(track))[source]) if track else ""

    return replace(
        query,
        sequence=letters(query.sequence),
        chain=chain,
        numbers=query.numbers[source],
        chain_ids=tuple(CHAIN_IDS[: chain[-1] + 1]),
        consensus=letters(query.consensus),
        ss_pred=letters(query.ss_pred),
        insertions=letters(query.insertions),
    )


def group_name(operators: np.ndarray) -> str:
    """Schoenflies's symbol of a point group without mirrors."""
    angles = np.arccos(np.clip((np.trace(operators[1:, :, :3], axis1=1, axis2=2) - 1) / 2, -1, 1))
    size, fold = len(operators), round(2 * np.pi / angles.min(initial=2 * np.pi))
    return f"C{size}" if fold == size else f"D{fold}" if 2 * fold == size else {12: "T", 24: "O", 60: "I"}[size]
