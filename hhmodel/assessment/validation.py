"""What a structural biologist would check first: clashes, φ and ψ, peptide bonds, and restraints that are missed."""

import numpy as np

from hhmodel.backends.native.faults import rama_outliers
from hhmodel.backends.native.tables import BOND_STEPS
from hhmodel.chemistry import ATOM_NAMES, CA, CB, RESIDUE_NAMES, SLOTS, C, N, residue_types
from hhmodel.formats.bonds import is_metal
from hhmodel.formats.residues import is_cyclic
from hhmodel.geometry.angles import LONGEST_PEPTIDE_BOND, backbone_torsions
from hhmodel.guide import precedence
from hhmodel.records import Atom, Clash, Label, Model, Problem, Validation
from hhmodel.restraints.confidence import RADIUS
from hhmodel.restraints.neighbours import close_pairs
from hhmodel.restraints.terms import Mixtures

# Bondi's (1964) radii in Å. A metal or any rarer element counts as small, since it is mostly bonded to what it touches.
_RADII, _OTHER_RADIUS = {"C": 1.7, "N": 1.55, "O": 1.52, "S": 1.8, "P": 1.8, "F": 1.47, "Cl": 1.75, "Br": 1.85}, 0.6
CLASH, HYDROGEN_BOND = 0.4, 0.2  # Å of overlap that count, as in MolProbity; and more for two polar atoms
_LOCAL_RELIEF = 0.25  # Å more for atoms four bonds apart, such as O and the next C, which touch in every helix
_LONGEST_BOND, _LONGEST_COORDINATION = 2.0, 2.8  # Å between a ligand and a residue in their template
_TWIST = np.radians(30)  # from flat, at which MolProbity calls a peptide twisted
_SURE, _MISSED = 0.5, 2.0  # Å: a distance whose background is narrower than the first, and that is off by the second
_RESIDUE_ELEMENTS = np.array([[name[0] for name in names] + ["C"] * (SLOTS - len(names)) for names in ATOM_NAMES])


def validate(model: Model, problem: Problem, mixtures: Mixtures) -> Validation:
    """Check one model. `mixtures` are the joint network's."""
    query, xyz, types = model.query, model.xyz, residue_types(model.query.sequence)
    own = np.ones(len(xyz) + len(model.ligands), bool)  # residues and ligands that are no symmetric copies
    if problem.symmetry:
        own = np.append(problem.symmetry.operator, problem.symmetry.ligand_operator) == 0
    residue = _residue_of_atoms(model)

    def atoms(flat: np.ndarray) -> tuple[Atom, ...]:
        return tuple(
            _atom(model, types, int(residue[each]), int(each - residue.searchsorted(residue[each]))) for each in flat
        )

    pairs, overlaps = find_clashes(model, problem)
    pairs, overlaps = (each[own[residue[pairs]].any(1)] for each in (pairs, overlaps))
    apart = np.linalg.norm(np.subtract(*model.flat_xyz()[pairs.T]), axis=1)
    linked = np.append(False, np.diff(query.chain) == 0) & own[: len(xyz)]
    omega = np.where(linked, np.abs(backbone_torsions(xyz)[:, 2]), np.nan)
    broken = linked & (np.linalg.norm(np.roll(xyz[:, C], 1, 0) - xyz[:, N], axis=1) > LONGEST_PEPTIDE_BOND)
    given = np.zeros(len(residue), bool)
    if problem.start and problem.start.movable is not None:
        given[: SLOTS * len(xyz)] = (~problem.start.movable & ~np.isnan(problem.start.xyz[..., 0])).ravel()
        given[SLOTS * len(xyz) :] = True
    clashes = tuple(map(Clash, map(atoms, pairs), apart.tolist(), overlaps.tolist(), given[pairs].all(1).tolist()))
    jammed = [atom.residue for clash in clashes if clash.is_severe for atom in clash.atoms]
    return Validation(
        clashes=clashes,
        rama_outliers=np.flatnonzero(rama_outliers(xyz, types) & own[: len(xyz)]),
        cis_peptides=np.flatnonzero(omega < _TWIST),
        twisted_peptides=np.flatnonzero((omega >= _TWIST) & (omega <= np.pi - _TWIST)),
        missed_bounds=tuple(map(atoms, precedence.unmet(problem.bounds, model))) if problem.bounds else (),
        missed_distances=_missed_distances(xyz[:, CA], mixtures),
        flawed=broken | np.roll(broken, -1) | np.isin(np.arange(len(xyz)), jammed),
    )


def _atom(model: Model, types: np.ndarray, residue: int, slot: int) -> Atom:
    if residue < len(types):
        return Atom(
            residue, model.query.label(residue), RESIDUE_NAMES[types[residue]], ATOM_NAMES[types[residue]][slot]
        )
    ligand = model.ligands[residue - len(types)]
    label = Label(model.query.chain_ids[ligand.chain], ligand.number, ligand.insertion)
    return Atom(residue, label, ligand.name, ligand.atom_names[slot])


def _missed_distances(ca: np.ndarray, mixtures: Mixtures) -> np.ndarray:
    wanted = np.exp(mixtures.mu)
    sure = np.flatnonzero((wanted < RADIUS) & (wanted * mixtures.sigma_bg < _SURE))
    sure = sure[(mixtures.atoms[sure] % SLOTS == CA).all(1)]
    pairs = mixtures.atoms[sure] // SLOTS
    return pairs[np.abs(np.linalg.norm(ca[pairs[:, 0]] - ca[pairs[:, 1]], axis=1) - wanted[sure]) > _MISSED]


def _residue_of_atoms(model: Model) -> np.ndarray:
    """(atoms,) the position of each flat atom's residue; ligand n counts as residue L + n."""
    sizes = [SLOTS] * len(model.xyz) + [len(ligand.xyz) for ligand in model.ligands]
    return np.arange(len(sizes)).repeat(sizes)


def find_clashes(model: Model, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) heavy atoms over three bonds apart that overlap, the worst first; and (n,) by how many Å."""
    types, xyz, length = residue_types(model.query.sequence), model.flat_xyz(), len(model.xyz)
    elements = np.array(
        [*_RESIDUE_ELEMENTS[types].flat, *(each for ligand in model.ligands for each in ligand.elements)]
    )
    kinds, kind = np.unique(elements, return_inverse=True)
    radius, polar = (
        np.array([_RADII.get(each, _OTHER_RADIUS) for each in kinds])[kind],
        np.isin(kinds, ["N", "O"])[kind],
    )
    a, b = close_pairs(xyz, 2 * radius.max() - CLASH).T
    overlap = radius[a] + radius[b] - np.linalg.norm(xyz[a] - xyz[b], axis=1) - HYDROGEN_BOND * (polar[a] & polar[b])
    residue = _residue_of_atoms(model)
    a, b, overlap = (
        each[(overlap > CLASH) & ((residue[a] != residue[b]) | (b < SLOTS * length))] for each in (a, b, overlap)
    )

    i, j, chain = residue[a], residue[b], model.query.chain
    first, second = (types.take(each, mode="clip") for each in (i, j))
    following = (j == i + 1) & (j < length) & (chain.take(i, mode="clip") == chain.take(j, mode="clip"))
    across = BOND_STEPS[first, a % SLOTS, C] + 1 + BOND_STEPS[second, N, b % SLOTS]
    steps = np.where(i == j, BOND_STEPS[first, a % SLOTS, b % SLOTS], np.where(following, across, 99))
    for start, end in model.query.runs(np.ones(length, bool)):
        if is_cyclic(model.xyz[[start, end]]):
            around = BOND_STEPS[second, b % SLOTS, C] + 1 + BOND_STEPS[first, N, a % SLOTS]
            steps = np.where((i == start) & (j == end), np.minimum(steps, around), steps)
    overlap -= _LOCAL_RELIEF * (steps == 4)
    bridges = {(min(pair), max(pair)) for pair in model.disulfides}
    kept = [
        row
        for row in np.flatnonzero((steps > 3) & (overlap > CLASH))
        if not ((i[row], j[row]) in bridges and min(a[row] % SLOTS, b[row] % SLOTS) >= CB)
        and not (j[row] >= length and _are_joined(problem, i[row], j[row]))
    ]
    order = np.array(kept, np.int64)[np.argsort(-overlap[kept], kind="stable")]
    return np.c_[a, b][order], overlap[order]


def _are_joined(problem: Problem, i: int, j: int) -> bool:
    """Whether ligand j and residue or ligand i are bonded in its template; a mere overlap must not pass for a bond."""
    length = len(problem.query.sequence)
    ligand = problem.ligands[j - length]
    template = problem.templates[problem.lender(ligand)]
    if i >= length:
        other = problem.ligands[i - length]
        atoms = other.xyz if other.origin.is_in(template.hit) else other.xyz[:0]
    elif (position := template.position[i]) >= 0:
        same = template.chain.sequence[position] == problem.query.sequence[i]
        atoms = template.chain.xyz[position, : SLOTS if same else CB + 1]
    else:
        return False
    reach = [_LONGEST_COORDINATION if is_metal(each) else _LONGEST_BOND for each in ligand.elements]
    # The rest of a modified residue is bonded into the chain, and so near the residues on either side too.
    in_chain = ligand.residue >= 0 and abs(ligand.residue - i) <= 1
    return in_chain or bool((np.linalg.norm(atoms[:, None] - ligand.xyz, axis=2) < reach).any())
