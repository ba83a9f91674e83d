"""One model's atoms and all the terms that act on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hhmodel.backends.native import energy, restraint_terms, stereochemistry
from hhmodel.backends.native.contacts import RADII, RESIDUE_POLAR, RESIDUE_RADII, Spheres
from hhmodel.backends.native.energy import FIRST_ATOM, KNOT_COUNT, SECOND_ATOM, Terms
from hhmodel.backends.native.job import PEGS, Job
from hhmodel.backends.native.minimise import Field, acting, minimise
from hhmodel.backends.native.tables import RAMA_BINS, rama_classes
from hhmodel.chemistry import CA, CB, PARENT, PRO, SLOTS, C, N, O
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.restraints.neighbours import close_pairs

REPULSION = 38.0  # RT/Å²: an overlap of 0.4 Å, which validation calls a clash, costs 3 RT
OBSERVED = 0.15  # Å, the σ of an observed atom's tie: about the error of a good crystal structure
_ION = 0.7  # Å, the radius of a metal: it lets N and O come to the 2.1 Å of coordination
_OTHER_RADII = {"P": 1.8, "Se": 1.9, "F": 1.45, "Cl": 1.75, "Br": 1.85, "I": 2.0, "B": 1.8}  # Bondi's, about


@dataclass(frozen=True)
class System:
    """The terms on a Job's atoms."""

    field: Field
    restraints: Terms  # those of field.springs that growth follows
    omega: np.ndarray  # (L,) radians, of the peptide before each residue
    first_peg: int  # atom index


def relax(job: Job, field: Field, xyz: np.ndarray, steps: int, only: np.ndarray | None = None) -> float:
    """Minimise the movable atoms of xyz (atoms, 3), or `only` these (atoms,) of them, and return their energy."""
    present = ~np.isnan(xyz[:, 0])
    free = present & job.movable if only is None else present & job.movable & only
    return float(minimise(acting(field, present, free), xyz, free, steps).sum())


def ties(job: Job, residues: np.ndarray, sigma: np.ndarray | float, slots: slice = slice(PEGS)) -> Terms:
    """Springs from the backbone atoms of these residues (n,) to their pegs. Beyond 2 σ, the force stops growing."""
    atoms = np.stack([SLOTS * residues[:, None] + np.arange(PEGS), job.pegs[residues]], -1)[:, slots]
    sigmas = np.broadcast_to(sigma, atoms.shape[:2]).ravel()
    return energy.springs(atoms.reshape(-1, 2), 0, 0, sigmas**-2.0, 2 * sigmas)


def _obstacle_radii(job: Job, elements: tuple[str, ...]) -> np.ndarray:
    """Each obstacle's radius, but no more than the given atoms leave it: it may be bonded to one."""
    radius = np.array([(RADII | _OTHER_RADII).get(element, _ION) for element in elements])
    given = np.flatnonzero(job.residues(job.movable) & ~np.isnan(job.given[..., 0]))
    points = np.concatenate([job.given.reshape(-1, 3)[given], job.obstacles])
    pairs = close_pairs(points, 3.0)
    a, b = pairs[(pairs[:, 0] < len(given)) & (pairs[:, 1] >= len(given))].T
    room = np.linalg.norm(points[a] - points[b], axis=1) - RESIDUE_RADII[job.types].ravel()[given[a]]
    np.minimum.at(radius, b - len(given), room.clip(0))
    return radius


def _spheres(job: Job) -> Spheres:
    types, sites, pegs = job.types, job.sites, job.pegs.size
    elements = job.problem.start.obstacle_elements if job.problem.start else ()
    rest = len(types) + len(job.problem.ligands)  # the obstacles and pegs count as one residue
    return Spheres(
        radius=np.r_[
            RESIDUE_RADII[types].ravel(), sites.radius, _obstacle_radii(job, elements), np.full(pegs, -np.inf)
        ],
        polar=np.r_[RESIDUE_POLAR[types].ravel(), sites.polar, np.isin(elements, ["N", "O"]), np.zeros(pegs, bool)],
        residue=np.r_[
            np.arange(len(types)).repeat(SLOTS), len(types) + sites.group, np.full(len(elements) + pegs, rest)
        ],
        slot=np.r_[np.tile(np.arange(SLOTS), len(types)), np.zeros(len(sites.group) + len(elements) + pegs, np.int64)],
        types=types,
        chain=job.chain,
        bridged=np.full(len(types), -1),
    )


def _parents(job: Job) -> np.ndarray:
    """See Field.parent. A ligand is rigid, so any of its earlier atoms will do."""
    parent, first = np.full(len(job.movable), -1), SLOTS * np.arange(len(job.types))
    job.residues(parent)[:] = first[:, None] + PARENT[job.types]
    job.residues(parent)[:, N] = np.where(np.diff(job.chain, prepend=-1) == 0, first - SLOTS + C, -1)
    following = job.hetero.start + 1 + np.flatnonzero(np.diff(job.sites.group) == 0)
    parent[following] = following - 1
    return parent


def _holding(job: Job) -> tuple[Terms, np.ndarray]:
    """The springs that say where the residues belong, and their knots: ties to a start, or the templates' curves."""
    start, no_knots = job.problem.start, np.zeros(1, np.float32)
    if start and start.hold_ca:
        return ties(job, np.flatnonzero(~np.isnan(job.given[:, CA, 0])), start.hold_ca, slice(CA, CA + 1)), no_knots
    held = ties(job, np.flatnonzero(job.observed & job.loose), OBSERVED)
    if (job.observed | ~job.residues(job.movable).any(1)).all():
        return held, no_knots
    springs, knots = restraint_terms.template_springs(job.guide)
    if job.observed.any():
        first, second = job.observed[springs.index[:, :2].T // SLOTS]
        springs = springs[~(first & second)]
    return energy.join([held, springs]), knots


def peptide_angles(cis: np.ndarray, types: np.ndarray) -> np.ndarray:
    """ω for these probabilities of a cis peptide. A wrong one before anything but proline is the worse mistake."""
    return np.where(cis > np.where(types == PRO, 0.5, 0.7), 0, np.pi)


def held_torsions(job: Job, omega: np.ndarray) -> Terms:
    """The peptides' angles, and the user's dihedrals."""
    bounds = restraint_terms.dihedral_torsions(job.guide.restraints.dihedrals)
    return energy.join([stereochemistry.peptide_torsions(omega, job.chain), bounds])


def make_system(job: Job) -> System:
    """Stereochemistry, overlaps, the user's restraints, the ligands' sites, and what holds the residues in place."""
    types, chain, guide = job.types, job.chain, job.guide
    held, knots = _holding(job)
    restraints = energy.join([held, restraint_terms.distance_springs(guide.restraints.distances), job.sites.springs])
    omega = peptide_angles(guide.prediction.cis, types)
    if job.observed.any():
        seen = backbone_torsions(job.given)[:, 2]
        omega = np.where(job.observed & np.roll(job.observed, 1) & ~np.isnan(seen), seen, omega)
    # An atom also turns the φ or ψ of the residues beside its own.
    turning = np.convolve(job.residues(job.movable)[:, : O + 1].any(1), np.ones(3))[1:-1] > 0
    maps, prediction = np.zeros((len(types), RAMA_BINS, RAMA_BINS), np.float32), guide.prediction
    basins = (
        each[turning] for each in (prediction.basin_weights, prediction.basin_centres, prediction.basin_sharpness)
    )
    maps[turning] = stereochemistry.phi_psi_maps(rama_classes(types)[turning], *basins)
    field = Field(
        springs=energy.join([stereochemistry.bonds_and_angles(types, chain), restraints]),
        angles=stereochemistry.main_chain_angles(types, chain),
        volumes=stereochemistry.chirality_and_planes(types, chain),
        torsions=held_torsions(job, omega),
        phi_psi=stereochemistry.phi_psi_atoms(chain),
        knots=knots,
        maps=maps,
        spheres=_spheres(job),
        repulsion=REPULSION,
        images=job.images,
        parent=_parents(job),
    )
    if not job.loose.all():  # terms among fixed atoms would only be sifted out again and again
        field = acting(field, np.ones_like(job.movable), job.movable)
        restraints = restraints[job.movable[restraints.index[:, :2]].any(1)]
    return System(field, restraints, omega, int(job.pegs[0, 0]))


def with_bridges(system: System, bridges: np.ndarray) -> System:
    """The system with these (n, 2) cysteines joined, besides those that already are."""
    field = system.field
    bridges = bridges[field.spheres.bridged[bridges[:, 0]] < 0]
    if not len(bridges):
        return system
    bridged, springs = field.spheres.bridged.copy(), stereochemistry.disulfide_springs(bridges)
    bridged[bridges] = bridges[:, ::-1]
    field = replace(
        field, springs=energy.join([field.springs, springs]), spheres=field.spheres._replace(bridged=bridged)
    )
    return replace(system, field=field, restraints=energy.join([system.restraints, springs]))


def released(system: System, residues: np.ndarray) -> System:
    """The system without the curves and ties on these (L,) residues."""
    loose = _atoms_of(system, residues)
    return _without(system, lambda a, b, curve: (loose[a] | loose[b]) & (curve | (b >= system.first_peg)))


def without_backbone_curves(system: System, residues: np.ndarray) -> System:
    """The system without the curves among the backbone atoms, CB included, of these (L,) residues."""
    backbone = _atoms_of(system, residues) & (system.field.spheres.slot <= CB)
    return _without(system, lambda a, b, curve: backbone[a] & backbone[b] & curve)


def _atoms_of(system: System, residues: np.ndarray) -> np.ndarray:
    return np.append(residues, False)[np.minimum(system.field.spheres.residue, len(residues))]


def _without(system: System, unwanted: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> System:
    """`unwanted` gets the springs' two atoms, and whether each has a curve."""

    def rest(springs: Terms) -> Terms:
        a, b, knots = springs.index.T[[FIRST_ATOM, SECOND_ATOM, KNOT_COUNT]]
        return springs[~unwanted(a, b, knots > 0)]

    field = replace(system.field, springs=rest(system.field.springs))
    return replace(system, field=field, restraints=rest(system.restraints))
