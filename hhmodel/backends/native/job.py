"""What all the stages of one build share: the request, what may move, and how sure the templates are."""

from dataclasses import dataclass

import numpy as np

from hhmodel.backends.native.images import Images, find_images
from hhmodel.backends.native.ligands import Sites, find_sites
from hhmodel.chemistry import CA, HAS_ATOM, SLOTS, O
from hhmodel.guide import Guide
from hhmodel.records import Problem
from hhmodel.restraints.confidence import expected_lddt

PEGS = O + 1  # for each residue: fixed points that its N, CA, C and O can be tied to
_FEW_PARTNERS = 14  # a residue with fewer expected neighbours is in a coil that nothing holds
_ALOOF = 2.0  # Å of extra room around such a coil: about what its side chains will need


@dataclass(frozen=True)
class Job:
    """Its atoms are the protein's 14 slots per residue, the ligands' atoms, the obstacles, and last the pegs."""

    problem: Problem
    guide: Guide
    sites: Sites
    images: Images
    given: np.ndarray  # (L, 14, 3) Å, the start's atoms less those to rebuild; all NaN without a start
    obstacles: np.ndarray  # (n, 3) Å
    movable: np.ndarray  # (atoms,) bool
    firmness: np.ndarray  # (L,) how sure the network is of each residue, 0-1; inf if its CA may not move
    observed: np.ndarray  # (L,) bool: the start is the residue's own template, so nothing can be learned by moving it
    aloof: np.ndarray  # (L,) Å, see Grower
    rng: np.random.Generator

    @property
    def types(self) -> np.ndarray:
        return self.guide.evidence.types

    @property
    def chain(self) -> np.ndarray:
        return self.guide.evidence.chain

    @property
    def loose(self) -> np.ndarray:
        """(L,) the residues whose CA may move."""
        return np.isfinite(self.firmness)

    @property
    def traced(self) -> bool:
        """Whether the start's CA atoms, and not the templates, say where the residues belong."""
        return bool(self.problem.start and self.problem.start.hold_ca)

    @property
    def pegs(self) -> np.ndarray:
        """(L, 4) the atom index of each peg."""
        return np.arange(len(self.movable) - PEGS * len(self.types), len(self.movable)).reshape(-1, PEGS)

    @property
    def hetero(self) -> slice:
        """Where the ligands' atoms are."""
        return slice(SLOTS * len(self.types), SLOTS * len(self.types) + len(self.sites.group))

    def residues(self, atoms: np.ndarray) -> np.ndarray:
        """The protein's part of an (atoms, ...) array, as an (L, 14, ...) view."""
        return atoms[: SLOTS * len(self.types)].reshape(-1, SLOTS, *atoms.shape[1:])

    def restore(self, xyz: np.ndarray) -> None:
        """Put every atom of xyz (atoms, 3) that may not move back in its place, and the symmetric copies in theirs."""
        fixed = ~self.residues(self.movable) & ~np.isnan(self.given[..., 0])
        self.residues(xyz)[fixed] = self.given[fixed]
        self.images.place(xyz)


def is_restrained(problem: Problem) -> bool:
    """Whether the user has set any distance or dihedral."""
    bounds = problem.bounds
    return bounds is not None and any(len(each.atoms) for each in (bounds.curves, bounds.distances, bounds.dihedrals))


def make_job(problem: Problem, guide: Guide, seed: int) -> Job:
    """The job of building one model."""
    start, evidence = problem.start, guide.evidence
    length, sites, images = len(evidence.types), find_sites(problem, evidence), find_images(problem)
    given, free, obstacles = np.full((length, SLOTS, 3), np.nan), HAS_ATOM[evidence.types], np.zeros((0, 3))
    if start:
        given[free] = start.xyz[free]
        if start.movable is not None:
            free &= start.movable | np.isnan(start.xyz[..., 0])
        if start.rebuild is not None:
            given[(start.rebuild & free[:, CA])[:, None] & free] = np.nan
        if start.obstacles is not None:
            obstacles = start.obstacles
    movable = np.r_[free.ravel(), np.ones(len(sites.group), bool), np.zeros(len(obstacles) + PEGS * length, bool)]
    movable[images.atoms] = False

    firmness, partners = expected_lddt(guide.prediction)
    firmness *= partners / (partners + 25 * np.exp(-partners / 15))  # being sure of few neighbours fixes no place
    firmness[~free[:, CA] | images.residues] = np.inf
    observed = (np.abs(evidence.xyz[:, :, CA] - given[:, CA]).max(2) < 0.01).any(0)
    observed &= not (is_restrained(problem) or (start and start.hold_ca))  # these say for themselves what holds it
    aloof = np.where((partners < _FEW_PARTNERS) & ~evidence.aligned.any(0), _ALOOF, 0.0)
    return Job(
        problem, guide, sites, images, given, obstacles, movable, firmness, observed, aloof, np.random.default_rng(seed)
    )
