"""Which of the templates' hetero groups go into the model."""

from collections.abc import Sequence

import numpy as np

from hhmodel.complexes import compounds
from hhmodel.complexes.sites import COORDINATED, Offer, same_sites
from hhmodel.errors import InputError
from hhmodel.geometry.touching import moved, touching

AUTO = "AUTO"
LEAST_CONFIDENCE = 0.3  # gave the best sum of recall and precision, in cross-validation on the training searches
_ROOM, _ROOM_AT_METAL = 2.4, 1.6  # Å between the atoms of groups from different templates


def choose_ligands(
    offers: Sequence[Offer], wanted: Sequence[str], operators: np.ndarray
) -> tuple[tuple[Offer, ...], tuple[tuple[Offer, str], ...]]:
    """At most one group for each site; and for each compound that is left out, its best offer and the reason.

    `offers` has the likeliest first, and `wanted` has AUTO or codes that are among them. A compound that is asked for
    by name gets its likeliest site whatever its confidence, and comes before the others.
    """
    reasons = {k: why for k, offer in enumerate(offers) if (why := _objection(offer, offers, wanted))}
    best = [next(k for k, offer in enumerate(offers) if offer.group.name == name) for name in wanted if name != AUTO]
    waiting = list(dict.fromkeys([*best, *(k for k in range(len(offers)) if k not in reasons)]))
    rivals = dict(zip(waiting, same_sites([offers[k] for k in waiting], operators), strict=True))
    rivals = {k: [waiting[n] for n in others] for k, others in rivals.items()}
    # Compounds come before metals, which can then be taken from the same template and so keep their bonds to them.
    order = sorted(
        waiting, key=lambda k: (k not in best, offers[k].group.name not in wanted, offers[k].role == "metal")
    )
    taken: list[Offer] = []
    for k in order:
        lenders, name = [each.lender for each in taken], offers[k].group.name
        twins = (offers[n] for n in rivals[k] if _can_replace(offers[n], name, wanted))
        offer = next((each for each in twins if any(each.lender is lender for lender in lenders)), offers[k])
        rival = next((offers[n] for n in rivals[k] if any(offers[n] is each for each in taken)), None)
        if rival := rival or next((each for each in taken if _collide(offer, each, operators)), None):
            reasons[k] = f"its site is taken by {rival.group.name}"
        elif k not in best and not offer.held and not any(_bridged(offer, each) for each in taken):
            reasons[k] = "too few residues hold it"
        else:
            taken.append(offer)
    names = {offer.group.name for offer in taken}
    if (lost := next((k for k in best if offers[k].group.name not in names), None)) is not None:
        raise InputError(f"--ligands {offers[lost].group.name}: {reasons[lost]}; ask for one of the two")
    left_out: dict[str, tuple[Offer, str]] = {}
    for k in sorted(reasons):
        if offers[k].group.name not in names:
            left_out.setdefault(offers[k].group.name, (offers[k], reasons[k]))
    return tuple(taken), tuple(left_out.values())


def _can_replace(offer: Offer, name: str, wanted: Sequence[str]) -> bool:
    return offer.group.name == name or (
        name not in wanted and compounds.family(offer.group.name) == compounds.family(name)
    )


def _objection(offer: Offer, offers: Sequence[Offer], wanted: Sequence[str]) -> str:
    if offer.group.name not in wanted:
        if AUTO not in wanted:
            return "not asked for"
        if offer.role not in compounds.NATURAL:
            return compounds.WHY_NOT[offer.role]
    if not offer.held and not any(_bridged(offer, other) for other in offers):
        return "too few residues hold it"
    if offer.confidence < LEAST_CONFIDENCE:
        return "its site is too little conserved, or too few templates have it"
    return ""


def _bridged(metal: Offer, other: Offer) -> bool:
    """Whether a metal is held by another group, as magnesium is by ATP."""
    if metal.role != "metal" or other.role == "metal" or other.role not in compounds.NATURAL:
        return False
    return len(touching(other.placed, metal.placed, COORDINATED + 0.5 * (other.lender is not metal.lender))[0]) > 0


def _collide(a: Offer, b: Offer, operators: np.ndarray) -> bool:
    """Groups of one template fit together, even if they are bonded. Two metals never come as close as a bond."""
    metals = (a.role == "metal") + (b.role == "metal")
    room = 1.1 if a.lender is b.lender and metals < 2 else _ROOM_AT_METAL if metals == 1 else _ROOM
    return len(touching(np.concatenate([moved(a.placed, each) for each in operators]), b.placed, room)[0]) > 0
