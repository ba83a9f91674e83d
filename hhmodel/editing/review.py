"""What an edit did to its surroundings. All of it is measured on the structure that is written."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import gemmi
import numpy as np

from hhmodel.assessment.validation import CLASH, HYDROGEN_BOND
from hhmodel.chemistry import WATERS
from hhmodel.editing.atoms import Atoms, atoms_of
from hhmodel.editing.distortion import Distortion, find_distortions
from hhmodel.editing.header import label_of
from hhmodel.editing.plan import Freedom, Plan
from hhmodel.formats.bonds import is_metal
from hhmodel.records import Clash, Label
from hhmodel.restraints.neighbours import close_pairs

_RADII = {"C": 1.7, "N": 1.55, "O": 1.52, "S": 1.8, "P": 1.8, "Se": 1.9}  # Bondi's
_METAL_RADIUS, _OTHER_RADIUS = 0.9, 1.7  # the first leaves room for a bond of 1.9 Å to N or O
_WATER_TO_POLAR, _WATER_TO_OTHERS = 2.4, 2.9  # Å; a water that is closer to a new atom is displaced
_PEPTIDE = (1.25, 1.41)  # Å from C to N: six standard deviations about 1.33
_STRETCHED = 0.5  # Å by which a bond must grow to be lost
_DISULFIDE = (1.8, 2.5)  # Å
# How many bonds an atom is from the one that links its residue to the next, the one before, or another cysteine
_FROM_C, _FROM_N = {"C": 0, "CA": 1, "O": 1, "N": 2, "CB": 2}, {"N": 0, "CA": 1, "C": 2, "CB": 2}
_FROM_PROLINE_N, _FROM_SG = _FROM_N | {"CD": 1, "CG": 2}, {"SG": 0, "CB": 1, "CA": 2}
_BACKBONE = ("N", "CA", "C", "O")


class Overlap(NamedTuple):
    """Two atoms that are too close."""

    labels: tuple[Label, Label]
    atoms: tuple[str, str]
    distance: float  # Å
    depth: float  # Å

    def __str__(self) -> str:
        return f"{' and '.join(self.atoms)} ({self.distance:.1f} Å)"

    @property
    def is_severe(self) -> bool:
        """Whether no well-refined structure would have it."""
        return Clash((), self.distance, self.depth).is_severe


@dataclass(frozen=True)
class Review:
    """An edited structure, cleared of the waters and bonds that cannot stay, with the facts for its report."""

    structure: gemmi.Structure
    overlaps: list[Overlap]  # of new and moved atoms, the deepest first
    distortions: list[Distortion]
    breaks: list[Label]  # residues whose new bond to the next did not close
    changes: dict[str, Any]
    is_unchanged: bool  # every atom is as it was given

    @property
    def strain(self) -> float:
        """The depths of the overlaps and the sizes of the distortions, summed, in Å."""
        bent = sum(abs(each.distance - each.usual) for each in self.distortions)
        return bent + sum(overlap.depth for overlap in self.overlaps)


def review(plan: Plan, structure: gemmi.Structure) -> Review:
    """Judge a structure from `apply_model`, which is changed in place."""
    before, atoms = plan.given.atoms, atoms_of(structure)
    origin = atoms.serial - 1
    shift = np.where(origin >= 0, np.linalg.norm(atoms.xyz - before.xyz[origin], axis=1), np.inf)
    changed = (shift > 0) & atoms.is_heavy
    pairs = close_pairs(np.where(atoms.is_heavy[:, None], atoms.xyz, np.nan), 2 * max(_RADII.values()))
    pairs = np.sort(pairs[changed[pairs].any(1)], axis=1)
    pairs = pairs[(np.diff(atoms.residue[pairs])[:, 0] > 0) & atoms.coexist(pairs)]
    distance = np.linalg.norm(np.subtract(*atoms.xyz[pairs.T]), axis=1)
    polar = np.logical_and(*np.isin(atoms.element[pairs.T], ["N", "O"]))
    watery = np.logical_or(*atoms.is_water[pairs.T])

    crowded = pairs[watery & (distance < np.where(polar, _WATER_TO_POLAR, _WATER_TO_OTHERS))]
    waters = {atoms.label(atom): atoms.residue_of(atom) for atom in np.unique(crowded[atoms.is_water[crowded]])}
    bridged = (atoms.name[pairs] == "SG").all(1) & (_DISULFIDE[0] < distance) & (distance < _DISULFIDE[1])
    overlaps = _overlaps(atoms, pairs[~watery], distance[~watery], polar[~watery], pairs[bridged])
    lost = _lost_bonds(plan, atoms)
    _remove_waters(structure, set(waters))
    gained = _update_connections(structure, atoms, pairs[bridged], {frozenset(_ends(before, pair)) for pair in lost})

    rebuilt = {site.label for site in plan.sites if site.freedom == Freedom.ANEW}
    moved = changed & (origin >= 0)
    moved[[atom for atom in np.flatnonzero(moved).tolist() if atoms.label(atom) in rebuilt]] = False
    in_backbone = moved & np.isin(atoms.name, _BACKBONE)
    renamed = atoms.residue_name != before.residue_name[origin]
    anew = rebuilt | {site.label for i, site in enumerate(plan.sites) if site.freedom and plan.is_substituted(i)}
    added: dict[str, list[str]] = {}
    for atom in np.flatnonzero(origin < 0).tolist():
        if atoms.label(atom) not in anew:
            added.setdefault(atoms.residue_of(atom), []).append(str(atoms.name[atom]))
    changes = {
        "added_atoms": added,
        "repacked": _residues(atoms, moved & ~renamed & ~np.isin(atoms.residue, atoms.residue[in_backbone])),
        "backbone_moved": _residues(atoms, in_backbone),
        "backbone_shift": shift[in_backbone].max(initial=0),
        "displaced_waters": list(waters.values()),
        "lost_bonds": [_bond(before, pair) for pair in lost],
        "new_disulfides": [[atoms.residue_of(atom) for atom in pair] for pair in gained],
    }
    faults = overlaps, find_distortions(atoms, changed), _breaks(plan, atoms, changed)
    return Review(structure, *faults, changes, atoms.is_same(before))


def _residues(atoms: Atoms, chosen: np.ndarray) -> list[str]:
    return list(dict.fromkeys(map(atoms.residue_of, np.flatnonzero(chosen).tolist())))


def _overlaps(
    atoms: Atoms, pairs: np.ndarray, distance: np.ndarray, polar: np.ndarray, bridges: np.ndarray
) -> list[Overlap]:
    """Those of these pairs of atoms that overlap, and are more than three bonds apart."""
    symbols, kind = np.unique(atoms.element[pairs], return_inverse=True)
    radii = np.array(
        [_RADII.get(each, _METAL_RADIUS if is_metal(each) else _OTHER_RADIUS) for each in symbols.tolist()]
    )
    depth = radii[kind.reshape(-1, 2)].sum(1) - distance - HYDROGEN_BOND * polar
    joined = set(map(tuple, atoms.residue[bridges].tolist()))
    found = []
    for n in np.flatnonzero(depth > CLASH).tolist():
        a, b = pairs[n].tolist()
        first, second, steps = atoms.name[a], atoms.name[b], 3
        if atoms.residue[b] == atoms.residue[a] + 1 and atoms.chain_id[a] == atoms.chain_id[b]:
            steps = _FROM_C.get(first, 3) + (_FROM_PROLINE_N if atoms.residue_name[b] == "PRO" else _FROM_N).get(
                second, 3
            )
        if (atoms.residue[a], atoms.residue[b]) in joined:
            steps = min(steps, _FROM_SG.get(first, 3) + _FROM_SG.get(second, 3))
        if steps >= 3:
            names = atoms.describe(a), atoms.describe(b)
            found.append(Overlap((atoms.label(a), atoms.label(b)), names, float(distance[n]), float(depth[n])))
    return sorted(found, key=lambda overlap: -overlap.depth)


def _breaks(plan: Plan, atoms: Atoms, changed: np.ndarray) -> list[Label]:
    """The residues whose bond to the next has a new atom and the wrong length."""
    wanted = {site.label for i, site in enumerate(plan.sites) if plan.is_bonded(i)}
    carbons, nitrogens = (np.flatnonzero(atoms.name == name)[::-1] for name in ("C", "N"))
    following = dict(zip((atoms.residue[nitrogens] - 1).tolist(), nitrogens.tolist(), strict=True))
    found = []
    for residue, carbon in dict(zip(atoms.residue[carbons].tolist(), carbons.tolist(), strict=True)).items():
        nitrogen = following.get(residue, carbon)
        if (changed[carbon] or changed[nitrogen]) and nitrogen != carbon and atoms.label(carbon) in wanted:
            length = np.linalg.norm(atoms.xyz[carbon] - atoms.xyz[nitrogen])
            found += [atoms.label(carbon)] * (not _PEPTIDE[0] < length < _PEPTIDE[1])
    return found[::-1]


def _lost_bonds(plan: Plan, atoms: Atoms) -> list[np.ndarray]:
    """The given structure's links of which an atom is gone, or has moved away."""
    before, links = plan.given.atoms, plan.given.links
    now = np.full((len(before.xyz) + 1, 3), np.nan)
    now[atoms.serial - 1] = atoms.xyz
    was, length = (np.linalg.norm(np.subtract(*xyz[links.T]), axis=1) for xyz in (before.xyz, now))
    holds = length < was + _STRETCHED
    kept = {frozenset(_ends(before, pair)) for pair in links[holds]}  # in another conformation
    lost = {frozenset(_ends(before, pair)): pair for pair in links[~holds]}
    return [pair for ends, pair in lost.items() if ends not in kept]


def _ends(atoms: Atoms, pair: np.ndarray) -> list[tuple[Label, str]]:
    return [(atoms.label(atom), str(atoms.name[atom])) for atom in pair.tolist()]


def _bond(atoms: Atoms, pair: np.ndarray) -> dict[str, Any]:
    elements = atoms.element[pair].tolist()
    kind = "metal" if any(map(is_metal, elements)) else "disulfide" if elements == ["S", "S"] else "covalent"
    return {"kind": kind, "atoms": [atoms.describe(atom) for atom in pair.tolist()]}


def _remove_waters(structure: gemmi.Structure, labels: set[Label]) -> None:
    for chain in structure[0] if labels else ():
        for index in reversed(range(len(chain))):
            seqid: Any = chain[index].seqid
            if Label(chain.name, seqid.num, seqid.icode.strip()) in labels and chain[index].name in WATERS:
                del chain[index]


def _update_connections(
    structure: gemmi.Structure, atoms: Atoms, bridges: np.ndarray, lost: set[frozenset]
) -> list[list[int]]:
    """Drop the header's bonds that are lost, and add the new disulfides, which are returned."""
    known = set()
    for index in reversed(range(len(structure.connections))):
        partners = structure.connections[index].partner1, structure.connections[index].partner2
        found = [_find(structure[0], partner) for partner in partners]
        if None in found or frozenset((label_of(each), each.atom_name) for each in partners) in lost:
            del structure.connections[index]
        else:
            known.add(frozenset(map(label_of, partners)))
    gained = [pair for pair in bridges.tolist() if frozenset(map(atoms.label, pair)) not in known]
    for pair in gained:
        bond = gemmi.Connection()
        bond.name, bond.type = f"disulf_new{len(structure.connections) + 1}", gemmi.ConnectionType.Disulf
        bond.partner1, bond.partner2 = (
            gemmi.AtomAddress(chain, gemmi.SeqId(number, insertion or " "), name, "SG")
            for (chain, number, insertion), name in ((atoms.label(a), str(atoms.residue_name[a])) for a in pair)
        )
        bond.asu = gemmi.Asu.Same
        structure.connections.append(bond)
    return gained


def _find(model: gemmi.Model, address: gemmi.AtomAddress) -> gemmi.Residue | None:
    """The residue that has a bond's atom. If that is a substituted one's backbone, the address gets its new name."""
    for chain in (chain for chain in model if chain.name == address.chain_name):
        for residue in chain[str(address.res_id.seqid)]:
            if address.atom_name in residue and (residue.name == address.res_id.name or address.atom_name in _BACKBONE):
                address.res_id.name = residue.name
                return residue
    return None
