"""A model's new and moved atoms, put into a copy of the given structure."""

from collections import defaultdict
from itertools import groupby

import gemmi
import numpy as np

from hhmodel.chemistry import ATOM_NAMES, CA, CB, SG, C, O, residue_types
from hhmodel.editing.atoms import TERMINAL_OXYGENS
from hhmodel.editing.header import update_header
from hhmodel.editing.plan import Freedom, Plan, removed_rows
from hhmodel.editing.request import Request
from hhmodel.formats.residues import terminal_oxygen
from hhmodel.records import Model

UNMOVED = 0.2  # Å; a side chain that the builder shifts by less keeps its given atoms
_SELENIUM = 1.95 / 1.81  # a bond from carbon to selenium, as against one to sulfur
_TERMINAL_HYDROGENS = ("H1", "H2", "H3", "HT1", "HT2", "HT3")


def apply_model(request: Request, model: Model) -> gemmi.Structure:
    """The edited structure. Given atoms keep their serial numbers, and new ones have 0."""
    plan, given, table = request.plan, request.plan.given, request.plan.given.table
    position = dict(zip(request.sites.tolist(), range(len(request.sites)), strict=True))
    assert request.problem.start and request.problem.start.movable is not None
    touched = set(request.sites[request.problem.start.movable.any(1)].tolist()) | plan.with_oxt
    touched |= {i for i, site in enumerate(plan.sites) if site.freedom}
    touched |= {i for stretch in plan.stretches() for i in plan.flanks(stretch)}
    removed = set(removed_rows(plan).tolist())

    # New residues follow the given one before them; those at a chain's start come before the first.
    leading: dict[int, list[int]] = defaultdict(list)  # sites, by the given residue's row
    following: dict[int, list[int]] = defaultdict(list)
    site_at: dict[int, int] = {}
    places: dict[int, int] = {}  # of each site in its chain's sequence
    for _, group in groupby(range(len(plan.sites)), lambda i: plan.sites[i].strand):
        indices = [i for i in group if plan.sites[i].name]
        places |= {i: place for place, i in enumerate(indices, 1)}
        new = leading[next(int(table.rows[plan.sites[i].member]) for i in indices if plan.sites[i].member >= 0)]
        for i in indices:
            if (member := plan.sites[i].member) >= 0:
                row = int(table.rows[member])
                site_at[row], new = i, following[row]
            elif plan.sites[i].label:
                new.append(i)

    def built(i: int, like: gemmi.Residue) -> gemmi.Residue:
        residue = _new_residue(request, model, position[i], like)
        residue.label_seq = places[i]
        return residue

    structure = given.structure.clone()
    parts = {given.strands[plan.sites[i].strand].part for i in touched}
    parts |= {strand.part for strand in given.strands if removed & set(table.rows[strand.members].tolist())}
    for part in sorted(parts):
        chain = structure[0][part]
        del chain[:]
        for row, rivals in groupby(given.structure[0][part], lambda each: int(table.atom_row[each[0].serial - 1])):
            residues = [] if row in removed else [each.clone() for each in rivals]
            if (i := site_at.get(row, -1)) in touched:
                residues = _edited(request, model, i, position.get(i, -1), residues)
            for residue in residues:
                if i >= 0:
                    residue.label_seq = places[i]
                elif residue.label_seq is not None and len(chain) and chain[-1].subchain == residue.subchain:
                    residue.label_seq = max(residue.label_seq, (chain[-1].label_seq or 0) + 1)
            before, after = ([built(k, residues[0]) for k in new.get(row, ())] for new in (leading, following))
            chain.append_residues([*before, *residues, *after])
    update_header(structure, plan)
    return structure


def _edited(request: Request, model: Model, i: int, k: int, residues: list[gemmi.Residue]) -> list[gemmi.Residue]:
    """Given site i, at position k of the model, with its alternative residue types. It loses them if it changes."""
    plan, start = request.plan, request.problem.start
    assert start and start.movable is not None
    site, residue = plan.sites[i], residues[0]
    if plan.is_substituted(i) or site.freedom == Freedom.ANEW or (k >= 0 and _has_moved(request, model, k)):
        return [_new_residue(request, model, k, residue)]
    for names, bonded in (TERMINAL_OXYGENS, plan.is_bonded(i)), (_TERMINAL_HYDROGENS, plan.is_bonded(i - 1)):
        for index in reversed(range(len(residue)) if bonded and plan.given.is_standard(site.member) else ()):
            if residue[index].name in names:
                del residue[index]
    xyz = plan.given.table.polymer.xyz[site.member].astype(float) if k < 0 else model.xyz[k]
    if k >= 0 and plan.fill_atoms and plan.given.is_standard(site.member):
        source, serials = plan.given.table.source[site.member], [atom.serial for atom in residue]
        previous = residue[serials.index(source[CA] + 1)].clone()
        for slot in np.flatnonzero(start.movable[k] | (source >= 0)).tolist():
            if source[slot] >= 0:
                previous = residue[[atom.serial for atom in residue].index(source[slot] + 1)].clone()
                continue
            atom = _new_atom(residue.name, model, k, slot, previous.b_iso)
            atom.altloc, atom.occ = previous.altloc, previous.occ if previous.has_altloc() else 1.0
            earlier = [n + 1 for n, each in enumerate(residue) if each.serial == 0 or each.serial - 1 in source[:slot]]
            residue.add_atom(atom, max(earlier, default=0))
    if i in plan.with_oxt and not plan.given.ends_in_oxt(site.member) and not np.isnan(xyz[[C, O]]).any():
        residue.add_atom(_atom("OXT", "O", terminal_oxygen(xyz), residue["CA"][0].b_iso))
    return residues


def _has_moved(request: Request, model: Model, k: int) -> bool:
    """Whether a given atom has moved. A ring or a carboxylate that has only swapped its atoms' names has not."""
    start = request.problem.start
    assert start
    given = np.flatnonzero(~np.isnan(start.xyz[k, :, 0]))
    elements = np.array([name[0] for name in ATOM_NAMES[residue_types(model.query.sequence[k])[0]]])[given]
    apart = np.linalg.norm(start.xyz[k, given, None] - model.xyz[k, given], axis=2)
    shift = np.where(elements[:, None] == elements, apart, np.inf).min(1)
    freedom = request.plan.sites[request.sites[k]].freedom
    return freedom > Freedom.FIXED and bool(shift.max() > (UNMOVED if freedom == Freedom.SIDE_CHAIN else 0))


def _new_residue(request: Request, model: Model, k: int, like: gemmi.Residue) -> gemmi.Residue:
    """Position k of the model in one conformation, without hydrogens. `like` is its given self, or a neighbour."""
    plan, start, i = request.plan, request.problem.start, int(request.sites[k])
    site, table = plan.sites[i], plan.given.table
    assert start and site.label
    residue = gemmi.Residue()
    residue.name, residue.het_flag = site.name, "H" if site.name == "MSE" else "A"
    residue.seqid = gemmi.SeqId(site.label.number, site.label.insertion or " ")
    residue.segment, residue.subchain, residue.entity_id = like.segment, like.subchain, like.entity_id
    residue.entity_type = gemmi.EntityType.Polymer
    old = {atom.serial - 1: atom for atom in like} if site.member >= 0 else {}
    bfactor = _bfactor(plan, model, i, k)
    is_same = site.member >= 0 and not plan.is_substituted(i)
    for slot in range(len(ATOM_NAMES[residue_types(model.query.sequence[k])[0]])):
        source = table.source[site.member, slot] if old and (is_same or slot <= CB) else -1
        if source < 0 and is_same and not plan.fill_atoms and site.freedom < Freedom.ANEW:
            continue
        atom = _new_atom(site.name, model, k, slot, bfactor)
        if source >= 0:
            place, atom = atom.pos, old[source].clone()
            if site.freedom == Freedom.ANEW:
                atom.b_iso, atom.occ = bfactor, 1.0
            if place.dist(atom.pos) > 0:
                atom.pos, atom.aniso = place, gemmi.SMat33f(0, 0, 0, 0, 0, 0)
            atom.altloc, atom.occ = "\0", 1.0 if atom.has_altloc() else atom.occ
        residue.add_atom(atom)
    oxt = next((atom.clone() for atom in old.values() if atom.name in TERMINAL_OXYGENS), None)
    if oxt and not plan.is_bonded(i):
        if site.freedom >= Freedom.BACKBONE:
            oxt.pos = gemmi.Position(*terminal_oxygen(model.xyz[k]))
        oxt.altloc = "\0"
        residue.add_atom(oxt)
    elif i in plan.with_oxt:
        residue.add_atom(_atom("OXT", "O", terminal_oxygen(model.xyz[k]), bfactor))
    return residue


def _bfactor(plan: Plan, model: Model, i: int, k: int) -> float:
    """For new atoms: in a prediction their confidence; otherwise the B-factor of their CA, or of their loop's ends."""
    polymer, site = plan.given.table.polymer, plan.sites[i]
    if site.freedom < Freedom.ANEW:
        return float(plan.given.atoms.bfactor[plan.given.table.source[site.member, CA]])
    if polymer.predicted and model.confidence is not None:
        return float(model.confidence[k]) / (100 if plan.given.atoms.bfactor.max() <= 1 else 1)
    ends = plan.flanks(next(stretch for stretch in plan.stretches() if i in stretch))
    return float(polymer.bfactor[[plan.sites[end].member for end in ends]].max(initial=0))


def _new_atom(residue: str, model: Model, k: int, slot: int, bfactor: float) -> gemmi.Atom:
    name, xyz = ATOM_NAMES[residue_types(model.query.sequence[k])[0]][slot], model.xyz[k, slot]
    if residue == "MSE" and slot > SG:  # it was built as methionine
        xyz = model.xyz[k, SG] + _SELENIUM * (xyz - model.xyz[k, SG])
        if name == "SD":
            return _atom("SE", "Se", xyz.tolist(), bfactor)
    return _atom(name, name[0], xyz.tolist(), bfactor)


def _atom(name: str, element: str, xyz: list[float], bfactor: float) -> gemmi.Atom:
    atom = gemmi.Atom()
    atom.name, atom.element, atom.pos = name, gemmi.Element(element), gemmi.Position(*xyz)
    atom.b_iso, atom.occ, atom.serial = bfactor, 1.0, 0
    return atom
