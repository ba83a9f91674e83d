"""`mutate`: substitutions, insertions and deletions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.chemistry import CA, CB, HAS_ATOM, O, residue_types
from hhmodel.editing.given import Given, read_given
from hhmodel.editing.plan import Freedom, Plan, Site, as_given, find_site, numbered, slackened, span_of
from hhmodel.editing.running import Edited, carry_out
from hhmodel.editing.spelling import Mutation, Place, parse_mutant
from hhmodel.errors import InputError
from hhmodel.formats.residues import NAME_OF
from hhmodel.formats.structure import letter_of
from hhmodel.geometry.angles import backbone_torsions, ideal_cb
from hhmodel.options import Options
from hhmodel.pipeline import Stages

_CONTACT = 4.0  # Å between the atoms of side chains that touch
_FIRST_ATOM, _EACH_ATOM = 1.0, 0.3  # Å that a new side chain may reach from its middle; Trp's nine atoms give 3.7
_MIDDLE = 1.5  # Å beyond CB, on the line from CA
_WIDEST = 12  # residues on either side that may be rebuilt to close a deletion
_PROLINE_PHI = (-100, -35)  # degrees that its ring allows


def mutate(path: Path, mutant: str, options: Options, stages: Stages | None = None) -> Edited:
    """One model of a file with these mutations, such as "A:V66K,A:G20W"."""
    stages, mutations = stages or Stages(), parse_mutant(mutant)
    with stages("reading"):
        plan = plan_mutations(read_given(path), mutations)
    return carry_out(plan, options, {"command": "mutate", "mutations": [each.text for each in mutations]}, stages)


def plan_mutations(given: Given, mutations: Sequence[Mutation]) -> Plan:
    """The plan of `mutate`. All numbers are those of the given structure. Raises InputError."""
    plan = as_given(given)
    becomes: dict[int, list[Site]] = {}  # what takes each changed site's place
    inserted: dict[int, list[Site]] = {}  # what comes after it
    for mutation in mutations:
        first, last = (_checked_site(plan, place, mutation.text) for place in (mutation.first, mutation.last))
        span, strand = range(first, last + 1), plan.sites[first].strand
        start = f"{given.path}: {mutation.text[:60]}:"
        if last < first or plan.sites[last].strand != strand or (mutation.is_insertion and last > first + 1):
            raise InputError(f"{start} the second residue must {'directly ' * mutation.is_insertion}follow the first")
        if first in inserted if mutation.is_insertion else becomes.keys() & span:
            raise InputError(f"{start} another mutation changes the same residue; give each model its own argument")
        new = [Site(strand, NAME_OF[letter], freedom=Freedom.ANEW) for letter in mutation.new]
        if mutation.is_insertion:
            inserted[first] = new
        elif len(new) == len(span) and all(plan.sites[i].label for i in span):
            becomes |= {i: [_substituted(plan, i, each.name)] for i, each in zip(span, new, strict=True)}
        else:
            becomes |= {i: new if i == first else [] for i in span}

    sites: list[Site] = []
    seams = set()  # where residues came or went: before these sites
    for i, site in enumerate(plan.sites):
        replacement = becomes.get(i, [site])
        for added, is_seam in (
            (replacement, [each.member for each in replacement] != [site.member]),
            (inserted.get(i), True),
        ):
            if added is not None:
                seams |= {len(sites), len(sites) + len(added)} if is_seam else set()
                sites += added
    if {site.strand for site in sites if site.member >= 0} != set(range(len(given.strands))):
        raise InputError(f"{given.path}: nothing would be left of a chain")
    plan = _closed(numbered(_checked_anchors(replace(plan, sites=tuple(sites)))), seams)
    plan = _with_room(plan)
    ends = [i for i, site in enumerate(plan.sites) if site.label and not plan.is_bonded(i)]
    had_oxt = {number for number, strand in enumerate(given.strands) if given.ends_in_oxt(strand.members[-1])}
    last_of = {plan.sites[i].strand: i for i in ends}
    return replace(plan, with_oxt=frozenset(i for strand, i in last_of.items() if strand in had_oxt and i + 1 in seams))


def _checked_site(plan: Plan, place: Place, text: str) -> int:
    """The site at a place, which must have the stated wild type and a whole backbone."""
    i = find_site(plan, place, text)
    site, polymer = plan.sites[i], plan.given.table.polymer
    start = f"{plan.given.path}: {text[:60]}: residue {site.label}"
    if place.letter != (letter := polymer.sequence[site.member]):
        raise InputError(f"{start} is {site.name} ({letter}), not {place.letter}; use the file's own numbers")
    if np.isnan(polymer.xyz[site.member, : O + 1]).any():
        raise InputError(f"{start} lacks backbone atoms; run `hhmodel complete` first")
    return i


def _substituted(plan: Plan, i: int, name: str) -> Site:
    """A residue that is put in its own place is repacked. Its name may be a force field's, such as HIE."""
    site = plan.sites[i]
    is_same = not plan.given.table.modified[site.member] and letter_of(site.name) == letter_of(name)
    return site._replace(name=site.name if is_same else name, freedom=Freedom.SIDE_CHAIN)


def _checked_anchors(plan: Plan) -> Plan:
    for stretch in plan.stretches():
        if not any(site and site.label for site in plan.beside(stretch)):
            raise InputError(f"{plan.given.path}: the new residues would be bonded to none that has coordinates")
    return plan


def _closed(plan: Plan, seams: set[int]) -> Plan:
    """The plan with enough residues rebuilt at each seam for the chain to close. An end needs none."""
    for seam in sorted(seams):
        stretch = next((each for each in plan.stretches() if seam in range(each.start, each.stop + 1)), None)
        if plan.is_bonded(seam - 1) and (stretch is None or len(plan.flanks(stretch)) == 2):
            plan = plan.freed([seam - 1, seam], Freedom.ANEW)
            if Freedom.ANEW not in (plan.sites[seam - 1].freedom, plan.sites[seam].freedom):
                raise InputError(
                    f"{plan.given.path}: {plan.sites[seam - 1].label} and {plan.sites[seam].label} cannot be joined, "
                    "for both are modified or bonded to another; mutate one of them too"
                )
    plan = slackened(plan, _WIDEST)
    for stretch in plan.stretches():
        if span_of(plan, stretch) > 1 or not plan.flanks(stretch):
            first, last = plan.sites[stretch[0]].label, plan.sites[stretch[-1]].label
            raise InputError(f"{plan.given.path}: the chain cannot be closed from {first} to {last}; delete less")
    loops = [stretch for stretch in plan.stretches() if len(plan.flanks(stretch)) == 2]
    return plan.freed([i for loop in loops for i in plan.flanks(loop)], Freedom.BACKBONE)


def _with_room(plan: Plan) -> Plan:
    """Free the side chains that an old or a new one can touch, and the backbone where proline needs it."""
    xyz = plan.given.table.polymer.xyz
    near, bent = np.zeros(len(xyz), bool), []
    for i, site in enumerate(plan.sites):
        if site.member < 0 or not (site.freedom == Freedom.SIDE_CHAIN or plan.is_substituted(i)):
            continue
        own = xyz[site.member]
        cb = ideal_cb(own[None, :CB])[0]
        size = HAS_ATOM[residue_types(letter_of(site.name))[0], CB + 1 :].sum()
        middle = cb + _MIDDLE * (cb - own[CA]) / np.linalg.norm(cb - own[CA]) * (size > 0)
        reach = _CONTACT + (_FIRST_ATOM + _EACH_ATOM * size) * (size > 0)
        near |= (np.linalg.norm(xyz[:, CB + 1 :] - middle, axis=2) < reach).any(1)
        near |= (np.linalg.norm(xyz[:, CB + 1 :, None] - own[CB:], axis=3) < _CONTACT).any((1, 2))
        if site.name == "PRO" and plan.is_bonded(i - 1) and plan.sites[i - 1].member >= 0:
            phi = np.degrees(backbone_torsions(xyz[[plan.sites[i - 1].member, site.member]])[1, 0])
            bent += [] if _PROLINE_PHI[0] < phi < _PROLINE_PHI[1] else [i, *plan.flanks(range(i, i + 1))]
    neighbours = [
        i for i, site in enumerate(plan.sites) if site.member >= 0 and near[site.member] and site.name != "PRO"
    ]
    return plan.freed(neighbours, Freedom.SIDE_CHAIN).freed(bent, Freedom.BACKBONE)
