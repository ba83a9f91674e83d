"""A plan as a Problem: the structure is its own template and the start, and all else in the file is an obstacle."""

from dataclasses import dataclass, replace

import numpy as np

from hhmodel.chemistry import CA, CB, HAS_ATOM, PRO, residue_types
from hhmodel.editing.atoms import TERMINAL_OXYGENS
from hhmodel.editing.plan import Freedom, Plan, removed_rows
from hhmodel.formats.rows import check_length, hit_from_rows
from hhmodel.formats.structure import letter_of
from hhmodel.formats.text import stem
from hhmodel.records import Problem, Query, Start, Template

# A large structure is cut down to the surroundings of the change.
SURROUNDINGS = 16.0  # Å from CA to CA: as far as two side chains, or the networks' neighbours, reach
_WORTH_CUTTING = 200  # residues that it must save
_SHORTEST_CUT = 10  # residues; a shorter stretch stays, so that the chain is not left in shreds
_LOOP_REACH, _LONGEST_REACH = 1.7, 40.0  # Å that a loop gets from its ends, for each residue and at most


@dataclass(frozen=True)
class Request:
    """A plan, and the problem that stands for it."""

    plan: Plan
    problem: Problem
    sites: np.ndarray  # (L,) the plan's site at each position of the query


def make_request(plan: Plan, whole: bool = False) -> Request:
    """Unless `whole`, residues that are far from every change are left out."""
    given, table = plan.given, plan.given.table
    chosen = np.array([i for i, site in enumerate(plan.sites) if site.label])
    sequence, start = _start(plan, chosen)
    if not whole and (near := _near(plan, chosen, start)).sum() <= len(chosen) - _WORTH_CUTTING:
        chosen = chosen[near]
        sequence, start = _start(plan, chosen)
    check_length(len(chosen), given.path)
    sites = [plan.sites[i] for i in chosen.tolist()]
    labels = [site.label for site in sites if site.label]
    opens = np.append(True, (np.diff(chosen) > 1) | (np.diff([site.strand for site in sites]) != 0))
    query = Query(
        name=stem(given.path),
        sequence=sequence,
        chain=np.cumsum(opens) - 1,
        numbers=np.array([label.number for label in labels]),
        chain_ids=tuple(labels[i].chain for i in np.flatnonzero(opens)),
        insertions="".join(label.insertion or " " for label in labels),
    )

    assert start.rebuild is not None
    kept = ~start.rebuild
    chain = table.part(np.array([site.member for site in sites])[kept])
    letters = iter(chain.sequence)
    hit = hit_from_rows(1, query.name, sequence, "".join(next(letters) if each else "-" for each in kept))
    hit = replace(hit, reliability=np.ones(len(hit.query_index), np.float32), sum_probs=float(len(hit.query_index)))
    chain_id = ",".join(dict.fromkeys(query.chain_ids))
    template = Template(hit, chain, np.where(kept, np.cumsum(kept) - 1, -1), given.path, chain_id)
    others = _obstacles(plan, chosen, start)
    start = replace(
        start, obstacles=given.atoms.xyz[others], obstacle_elements=tuple(given.atoms.element[others].tolist())
    )
    problem = Problem(
        query, (template,), np.ones(1), np.ones(1), notes=plan.notes, start=start, withdrawn=start.rebuild
    )
    return Request(plan, problem, chosen)


def _start(plan: Plan, chosen: np.ndarray) -> tuple[str, Start]:
    """The letters of these sites, their given atoms, and what may move."""
    given, table = plan.given, plan.given.table
    member = np.array([plan.sites[i].member for i in chosen.tolist()])
    freedom = np.array([plan.sites[i].freedom for i in chosen.tolist()])
    source = np.where((freedom < Freedom.ANEW)[:, None], table.source[member], -1)
    letters = [table.polymer.sequence[each] for each in member.tolist()]
    for k in np.flatnonzero((freedom > Freedom.FIXED) | table.modified[member]).tolist():
        i, before = chosen[k], letters[k]
        if member[k] < 0 or plan.is_substituted(i):
            letters[k] = letter_of(plan.sites[i].name)
            # Proline's ring bends its CB, and a modified residue's may be on the other side.
            source[k, CB + ("P" not in (before, letters[k]) and not table.modified[member[k]]) :] = -1
        elif not given.is_standard(member[k]) and (HAS_ATOM[residue_types(before)[0]] & (source[k] < 0)).any():
            letters[k] = "X" if source[k, CB] >= 0 else "G"  # so that no atom of its parent is built into it
    types = residue_types("".join(letters))
    xyz = np.where(((source >= 0) & HAS_ATOM[types])[..., None], given.atoms.xyz[source], np.nan)
    movable = np.isnan(xyz[..., 0]) | (freedom >= Freedom.BACKBONE)[:, None]
    movable[freedom == Freedom.SIDE_CHAIN, CB + 1 :] = True
    movable[(freedom == Freedom.SIDE_CHAIN) & (types == PRO), CB] = True
    return "".join(letters), Start(xyz, movable & HAS_ATOM[types], freedom == Freedom.ANEW)


def _near(plan: Plan, chosen: np.ndarray, start: Start) -> np.ndarray:
    """(L,) which of these sites a change can feel. All, if there is none."""
    assert start.movable is not None
    reach = np.full(len(plan.sites), -np.inf)
    reach[chosen[start.movable.any(1) & plan.fill_atoms]] = 0
    reach[[site.freedom > Freedom.FIXED for site in plan.sites]] = 0
    if len(chosen) <= _WORTH_CUTTING or not np.isfinite(reach).any():
        return np.ones(len(chosen), bool)
    for stretch in plan.stretches():
        flanks = plan.flanks(stretch)
        extent = _LOOP_REACH * len(stretch) * (2 if len(flanks) == 1 else 1)
        reach[flanks] = np.maximum(reach[flanks], min(extent, _LONGEST_REACH))
    ca, reach = start.xyz[:, CA], reach[chosen]
    near = np.isnan(ca[:, 0])
    for centre in np.flatnonzero(~near & np.isfinite(reach)):
        far = np.flatnonzero(~near)
        near[far] = np.linalg.norm(ca[far] - ca[centre], axis=1) < reach[centre] + SURROUNDINGS
    inside = np.flatnonzero(near)
    for k in np.flatnonzero((np.diff(inside) > 1) & (np.diff(inside) <= _SHORTEST_CUT)):
        near[inside[k] : inside[k + 1]] = True
    return near


def _obstacles(plan: Plan, chosen: np.ndarray, start: Start) -> np.ndarray:
    """The heavy atoms that stay and have no slot: ligands, nucleic acids, modifications, second conformations."""
    assert start.movable is not None
    table, atoms = plan.given.table, plan.given.atoms
    member = np.array([plan.sites[i].member for i in chosen.tolist()])
    slotted = table.source[member][~np.isnan(start.xyz[..., 0])]
    is_free = np.array([plan.sites[i].freedom > Freedom.FIXED for i in chosen.tolist()])
    is_filled = start.movable.any(1) & ~table.modified[member]
    changing = table.rows[member[(member >= 0) & (is_free | is_filled)]]
    left_out = np.delete(table.rows, member[member >= 0])
    flanks = [plan.sites[i].member for stretch in plan.stretches() for i in plan.flanks(stretch)]
    wanted = atoms.is_heavy & ~atoms.is_water & ~np.isin(table.atom_row, [*changing, *left_out, *removed_rows(plan)])
    wanted[slotted] = False
    # What is bonded to a changing residue, or becomes so, cannot also repel it.
    wanted &= ~(np.isin(atoms.name, TERMINAL_OXYGENS) & np.isin(table.atom_row, table.rows[flanks]))
    wanted &= ~(np.isin(atoms.name, ["N", "CA", "C", "O", "CB"]) & np.isin(table.atom_row, table.rows))
    return np.flatnonzero(wanted)
