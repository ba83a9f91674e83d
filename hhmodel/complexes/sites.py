"""Templates' hetero groups as candidates: where each would lie, and how likely the query is to bind it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hhmodel.chemistry import ATOM_NAMES, CA, CB, HAS_ATOM, SLOTS, residue_types
from hhmodel.complexes import compounds
from hhmodel.complexes.conservation import Conservation, closeness, conservation, doubt
from hhmodel.complexes.weights import score
from hhmodel.formats.assemblies import Entry, Group
from hhmodel.formats.rows import letters
from hhmodel.geometry.site import core_fit, site_fit
from hhmodel.geometry.touching import IDENTITY, moved, touching
from hhmodel.records import Query, Template

TOUCHING, COORDINATED, BONDED = 4.0, 2.8, 1.8  # Å between heavy atoms
FEWEST_RESIDUES, FEWEST_AT_METAL = 4, 3  # that make a site
_SHELL = 4.5  # Å; the residues whose conservation is judged
_SAME_SITE = 2.5  # Å between the centres of two groups, or from half the atoms of one to the other
_BUMP = 3.0  # Å from a CA of the model, where no atom of a ligand has room
_OWN_SHARE = 0.4  # of a group's contacts that the unit must make; otherwise it is a copy's
_DONOR = np.array([[name[0] in "NOS" for name in (*names, *"C" * (SLOTS - len(names)))] for names in ATOM_NAMES])


@dataclass(frozen=True)
class Lender:
    """A template, with the entry whose hetero groups it may lend."""

    template: Template
    entry: Entry
    operators: tuple[np.ndarray, ...]  # from the file's frame to the template's, one for each copy in the unit


@dataclass(frozen=True)
class Offer:
    """One hetero group of one template, at a place in the query."""

    group: Group
    lender: Lender
    xyz: np.ndarray  # (atoms, 3) Å in the template's frame
    placed: np.ndarray  # (atoms, 3) Å in the model's, by the fit of its site
    contacts: np.ndarray  # query positions within TOUCHING of it in the template, those with most contacts first
    role: compounds.Role
    held: bool  # enough residues touch it, or coordinate it, to make a site
    features: dict[str, float]
    confidence: float = math.nan  # that the query binds such a compound there


def common_trace(trace: np.ndarray, templates: Sequence[Template]) -> np.ndarray:
    """The (L, 3) CA trace with its gaps filled from these templates.

    A template that shares nothing with it is put far away, where its ligands meet no others.
    """
    trace = trace.copy()
    for number, template in enumerate(templates, 1):
        ca = np.where(template.position[:, None] >= 0, template.chain.xyz[template.position, CA], np.nan).astype(float)
        known, own = ~np.isnan(trace[:, 0]), template.position >= 0
        if (new := own & ~known).any():
            if (move := core_fit(ca, trace)) is not None:
                ca = moved(ca, move)
            elif known.any():
                ca += 1000 * number
            trace[new] = ca[new]
    return trace


def carried(template: Template, trace: np.ndarray, ligand: np.ndarray) -> np.ndarray:
    """The (3, 4) move that takes a ligand's atoms from a template's frame to that of the (L, 3) trace, by its site."""
    shared = np.flatnonzero((template.position >= 0) & ~np.isnan(trace[:, 0]))
    if len(shared) < 3:
        return IDENTITY
    return site_fit(template.chain.xyz[template.position[shared], CA].astype(float), trace[shared], ligand)


def find_offers(
    lenders: Sequence[Lender], query: Query, trace: np.ndarray, unit: int, operators: np.ndarray
) -> list[Offer]:
    """The groups that touch the first `unit` residues of the query, with their confidence, the likeliest first."""
    offers = describe_offers(lenders, query, trace, unit, operators)
    rated = [replace(each, confidence=1 / (1 + math.exp(-score("ligands", each.features)))) for each in offers]
    return sorted(rated, key=lambda offer: -offer.confidence)


def describe_offers(
    lenders: Sequence[Lender], query: Query, trace: np.ndarray, unit: int, operators: np.ndarray
) -> list[Offer]:
    """As `find_offers`, before they are rated."""
    offers = [offer for lender in lenders for offer in _offers_of(lender, query, trace, unit)]
    say = np.array([_say(lender) for lender in lenders])
    closest = max((closeness(lender.template) for lender in lenders), default=0)
    voter = {id(lender): k for k, lender in enumerate(lenders)}
    voting = [offer for offer in offers if offer.role not in ("additive", "phasing", "glycan")]
    for offer, others in zip(voting, same_sites(voting, operators), strict=True):
        kind = compounds.family(offer.group.name)
        alike, anything = np.zeros((2, len(lenders)), bool)
        for other in (voting[k] for k in others):
            anything[voter[id(other.lender)]] = True
            alike[voter[id(other.lender)]] |= compounds.family(other.group.name) == kind
        could = alike | [(lender.template.position[offer.contacts] >= 0).mean() > 0.5 for lender in lenders]
        offer.features["behind"] = 2 * math.sqrt(closest - closeness(offer.lender.template))
        offer.features["votes"] = math.log(alike.sum())
        offer.features["vote_share"] = 2 * (say @ alike / (say @ could) - 0.5)
        offer.features["occupied_share"] = 2 * (say @ (anything & could) / (say @ could) - 0.5)
    return offers


def _say(lender: Lender) -> float:
    """A template of 60 % identity has twenty times the vote of one of 20 %. A bare file may have been stripped."""
    return math.exp(7.5 * closeness(lender.template)) * (1 if lender.entry.groups else 0.3)


def same_sites(offers: Sequence[Offer], operators: np.ndarray) -> list[list[int]]:
    """For each offer, those that take its site or a symmetric copy of it, itself among them."""
    if not offers:
        return []
    sizes = np.array([len(offer.placed) for offer in offers])
    owner, atoms = np.arange(len(offers)).repeat(sizes), np.concatenate([offer.placed for offer in offers])
    middles = np.array([offer.placed.mean(0) for offer in offers])
    same = np.eye(len(offers), dtype=bool)
    for operator in operators:
        same[touching(middles, moved(middles, operator), _SAME_SITE)[:2]] = True
    for k, offer in enumerate(offers):
        covered = np.bincount(owner[np.unique(touching(atoms, offer.placed, 1.5)[0])], minlength=len(offers))
        same[k] |= (covered >= sizes / 2) & (sizes > 3)
    return [np.flatnonzero(row).tolist() for row in same | same.T]


def _offers_of(lender: Lender, query: Query, trace: np.ndarray, unit: int) -> Iterator[Offer]:
    template, groups = lender.template, lender.entry.groups
    if not groups:
        return
    kept, chain = conservation(template, query), template.chain
    in_unit = (kept.partner >= 0) & (kept.partner < unit)
    shared = np.flatnonzero((template.position >= 0) & ~np.isnan(trace[:, 0]))
    theirs, protein = chain.xyz[template.position[shared], CA].astype(float), chain.xyz.reshape(-1, 3).astype(float)
    in_file = lender.entry.structure.polymer.xyz.reshape(-1, 3).astype(float)
    firsts = np.array([group.xyz[0] for group in groups])
    for operator in lender.operators if len(shared) >= 3 else ():
        for k in np.unique(touching(moved(firsts, operator), chain.xyz[in_unit, CA], 16)[0]):
            group, xyz = groups[k], moved(groups[k].xyz, operator)
            atoms, _, distances = touching(protein, xyz, _SHELL)
            partners = kept.partner[atoms[distances < TOUCHING] // SLOTS]
            partners = partners[partners >= 0]
            if not (partners < unit).any() or (partners < unit).mean() < _OWN_SHARE:
                continue
            positions, counts = np.unique(partners, return_counts=True)
            role = _role(group, groups, distances)
            if role == "other" and lender.entry.structure.in_polymer(group.row):  # a nucleotide of a strand, or a cap
                continue
            held, features, placed = False, dict[str, float](), xyz
            if role != "additive" or len(positions) >= 2:
                placed = moved(xyz, site_fit(theirs, trace[shared], xyz))
                # The file may have more chains around the group than the template does.
                in_all = len(np.unique(touching(in_file, group.xyz, _SHELL)[0] // SLOTS))
                held, features = _describe(template, kept, role, atoms, distances, in_all)
                features["bumps"] = math.log1p(len(touching(trace, placed, _BUMP)[0]))
            yield Offer(group, lender, xyz, placed, positions[np.argsort(-counts, kind="stable")], role, held, features)


def _role(group: Group, groups: Sequence[Group], distances: np.ndarray) -> compounds.Role:
    """A sugar that is bonded to the protein or to another group is part of a glycan."""
    if compounds.family(group.name) in compounds.SUGARS:
        others = np.concatenate([np.zeros((0, 3)), *(each.xyz for each in groups if each is not group)])
        if distances.min() < BONDED or len(touching(others, group.xyz, BONDED)[0]):
            return "glycan"
    return compounds.role(group.name)


def _describe(
    template: Template, kept: Conservation, role: compounds.Role, atoms: np.ndarray, distances: np.ndarray, in_all: int
) -> tuple[bool, dict[str, float]]:
    """Whether the template's atoms around a group make a site, and the site's features."""
    residue, slot = np.divmod(atoms, SLOTS)
    types = residue_types(template.chain.sequence)[residue]
    site, first = np.unique(residue, return_index=True)
    # A residue that touches with its side chain has more reason to be conserved.
    weight = 0.4 + np.isin(site, residue[slot >= CB])
    weight /= weight.sum() * max(in_all / len(site), 1)
    donor = _DONOR[types, slot] & (distances < COORDINATED)
    binding = np.unique(residue[donor & (slot > CB)])
    aligned = kept.partner[site] >= 0
    growth = HAS_ATOM[residue_types(letters(kept.letter[site]))].sum(1) - HAS_ATOM[types[first]].sum(1)
    metal, donors = role == "metal", len(np.unique(residue[donor]))
    features = {
        "bias": 1.0,
        "metal": metal,
        "closeness": 4 * (closeness(template) - 0.3),
        "doubt": doubt(template.hit),
        "site_reliability": 2 * (weight @ kept.reliability[site] - 0.75),
        "site_similarity": weight @ kept.similarity[site] - 0.8,
        "site_invariant": 4 * (weight @ kept.invariant[site]),
        "site_growth": weight @ (growth.clip(0) * aligned),
        "site_size": 0 if metal else math.log(len(site) / 15),
        "metal_donors": metal * (min(donors, 5) - 3),
        "metal_lost": metal * min(int((~kept.same[binding]).sum()), 2),
    }
    held = donors >= FEWEST_AT_METAL if metal else len(np.unique(residue[distances < TOUCHING])) >= FEWEST_RESIDUES
    return held, features
