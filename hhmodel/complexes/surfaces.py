"""How well the query's own residues would make a template's interfaces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, centres, neighbouring, weakest_link
from hhmodel.complexes.conservation import Conservation, conservation
from hhmodel.complexes.weights import weights
from hhmodel.formats.rows import codes
from hhmodel.geometry.touching import moved, touching
from hhmodel.records import Query
from hhmodel.restraints.neighbours import close_pairs

_ACROSS = 7.5  # Å between CB atoms, for two residues to face each other across an interface
_SHELL, _BURIED = 10.0, 16  # a residue with so many CB atoms of its chain within so many Å is not on the surface
_CHARGE = np.isin(np.arange(256), codes("KR")) * 1.0 - np.isin(np.arange(256), codes("DE"))


@dataclass(frozen=True)
class Surface:
    """The n residues of one template chain, within its arrangement."""

    kept: Conservation
    facing: np.ndarray  # (n,) how much each is in an interface: the root of the number of residues that it faces
    exposed: np.ndarray  # (n,) bool: aligned, on the surface, and in no interface
    charges: float  # the summed products of the query's charges that face each other


def surfaces(arrangement: Arrangement, queries: Sequence[Query]) -> list[Surface]:
    """One for each sequence that the arrangement has."""
    subunits = arrangement.subunits
    points = [moved(centres(each.template.chain), each.operator) for each in subunits]
    kept = {id(each.template): each for each in subunits}
    compared = {key: conservation(each.template, queries[each.kind]) for key, each in kept.items()}
    pairs, found = neighbouring(points, _ACROSS), []
    for k in arrangement.firsts:
        own, faced, charges = compared[id(subunits[k].template)], np.zeros(len(points[k])), 0.0
        for other in (a + b - k for a, b in pairs if k in (a, b) and subunits[a].copy != subunits[b].copy):
            i, j, _ = touching(points[k], points[other], _ACROSS)
            faced += np.bincount(i, minlength=len(faced))
            charges += _CHARGE[own.letter[i]] @ _CHARGE[compared[id(subunits[other].template)].letter[j]]
        burial = np.bincount(close_pairs(points[k], _SHELL).ravel(), minlength=len(faced))
        found.append(Surface(own, np.sqrt(faced), (own.partner >= 0) & (faced == 0) & (burial < _BURIED), charges))
    return found


@cache
def stickiness() -> np.ndarray:
    """By ASCII code, the log odds of an amino acid in interfaces against the rest of the surface."""
    return np.array([weights("stickiness").get(chr(code), 0) for code in range(256)])


def interface_features(arrangement: Arrangement, queries: Sequence[Query]) -> dict[str, float]:
    """Each is about unit size, and about 0 for a usual interface."""
    faces, columns = surfaces(arrangement, queries), []
    for face in faces:
        kept, aligned = face.kept, np.flatnonzero(face.kept.partner >= 0)
        sticky = stickiness()[kept.letter]
        beyond_surface = (sticky - sticky @ face.exposed / max(face.exposed.sum(), 1)) * (kept.partner >= 0)
        inserted = np.flatnonzero(np.diff(kept.partner[aligned]) > np.diff(aligned))
        at_insertion = np.isin(np.arange(len(sticky)), aligned[np.r_[inserted, inserted + 1]])
        columns.append(np.c_[kept.reliability, kept.same, sticky, beyond_surface, at_insertion])
    facing = np.concatenate([face.facing for face in faces])
    total, size = facing.sum() + 3, facing.sum() / len(faces)
    reliability, same, sticky, beyond_surface, at_insertion = facing @ np.concatenate(columns) / total
    return {
        "size": math.log((size + 3) / 50),
        "weakest": math.log(weakest_link(arrangement) / 150),
        "interface_reliability": 2 * (reliability - 0.75),
        "interface_identity": 4 * (same - 0.3),
        "stickiness": min(size, 200) * sticky / 10,
        "stickier_than_surface": 5 * beyond_surface,
        "insertions": 10 * at_insertion,
        "like_charges": 10 * sum(face.charges for face in faces) / total,
    }
