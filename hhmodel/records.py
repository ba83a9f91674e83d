"""What flows from input to output. L is the query's length; positions count from 0; absent atoms are NaN."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hhmodel.restraints.terms import Restraints

PROBABLE = 0.5  # below this probability, a hit is more likely unrelated than homologous


class Label(NamedTuple):
    """What a file calls a residue. It says nothing of the residue's position in the sequence."""

    chain: str
    number: int
    insertion: str = ""

    def __str__(self) -> str:
        return f"{self.chain} {self.number}{self.insertion}".strip()


@dataclass(frozen=True)
class Query:
    """What is to be modelled: the amino acids of all chains, joined."""

    name: str
    sequence: str  # L upper-case letters
    chain: np.ndarray  # (L,) int64 index into chain_ids, never falling
    numbers: np.ndarray  # (L,) int64 residue numbers in the model
    chain_ids: tuple[str, ...] = ("A",)
    consensus: str = ""  # L letters of the profile's consensus, blank where unknown; or empty
    ss_pred: str = ""  # L letters of HEChec, blank where unknown; or empty
    insertions: str = ""  # L insertion codes, blank where there is none; or empty

    def label(self, position: int) -> Label:
        """What the model's file calls the residue at this position."""
        insertion = self.insertions[position].strip() if self.insertions else ""
        return Label(self.chain_ids[self.chain[position]], int(self.numbers[position]), insertion)

    def runs(self, values: np.ndarray) -> list[tuple[int, int]]:
        """First and last position of each run of one value, other than 0 or False, within one chain."""
        edges = np.flatnonzero(
            np.r_[True, (values[1:] != values[:-1]) | (np.diff(self.chain[: len(values)]) != 0), True]
        )
        return [(first, end - 1) for first, end in pairwise(edges.tolist()) if values[first]]

    def stretch(self, first: int, last: int) -> dict[str, Any]:
        """Two positions as a report gives them."""
        return {"chain": self.label(first).chain, "first": int(self.numbers[first]), "last": int(self.numbers[last])}

    def stretches(self, mask: np.ndarray) -> list[dict[str, Any]]:
        return [self.stretch(*run) for run in self.runs(mask)]


def in_words(stretches: Sequence[Mapping[str, Any]], most: int = 8) -> str:
    """A report's stretches as "A 1-5, A 40, B 3-9"."""
    words = [f"{s['chain']} {s['first']}".strip() + f"-{s['last']}" * (s["last"] != s["first"]) for s in stretches]
    return ", ".join(words[:most]) + f" and {len(words) - most} more" * (len(words) > most)


@dataclass(frozen=True)
class Hit:
    """One alignment of the query to a template's sequence. Scores that the input lacks are NaN."""

    number: int  # as printed in the .hhr, or the entry's place in an alignment, from 1
    name: str
    description: str
    template_sequence: str  # the template's residues from first to last aligned, inserts included, upper case
    template_start: int  # position of template_sequence[0] in the sequence that was searched
    query_index: np.ndarray  # (A,) int64 rising query position of each aligned pair
    template_index: np.ndarray  # (A,) int64 position of each aligned pair in template_sequence
    reliability: np.ndarray  # (A,) float32 probability that the pair is rightly aligned
    has_posteriors: bool  # reliability comes from Confidence lines; otherwise it is estimated
    match: str = ""  # A column-score symbols of "=-.+| "; or empty
    consensus: str = ""  # A letters of the template profile's consensus; or empty
    probability: float = np.nan  # 0-1
    evalue: float = np.nan
    score: float = np.nan
    ss_score: float = np.nan
    identity: float = np.nan  # 0-1, over aligned pairs; always set
    similarity: float = np.nan  # bits per aligned pair, Gonnet; always set
    sum_probs: float = np.nan  # always set: the sum of reliability where the file gives none


@dataclass(frozen=True)
class Chain:
    """The n observed amino acids of a template, in sequence order. Several chains may be joined."""

    sequence: str  # n upper-case letters; modified residues under their parent's
    xyz: np.ndarray  # (n, 14, 3) float32 Å, in the slots of the residue's own type; CA is always there
    bfactor: np.ndarray  # (n,) float32 of CA: Å², or pLDDT (0-100) if predicted
    resolution: float  # Å; NaN if unknown
    predicted: bool


@dataclass(frozen=True)
class Template:
    """A hit with its coordinates."""

    hit: Hit
    chain: Chain  # whole, not only the aligned part
    position: np.ndarray  # (L,) int64 index into chain for each query residue; -1 if unaligned or unobserved
    path: Path  # the coordinate file, which also holds the entry's other chains, assemblies and hetero groups
    chain_id: str
    notes: tuple[str, ...] = ()  # what the user should be told if this template is used

    @property
    def file(self) -> str:
        return self.path.name


class Origin(NamedTuple):
    """Which group of which template a ligand is a copy of. Several hits may share a name, and a file many haems."""

    hit_number: int
    hit_name: str
    label: Label  # in the template's file

    def is_in(self, hit: Hit) -> bool:
        return (hit.number, hit.name) == (self.hit_number, self.hit_name)


@dataclass(frozen=True)
class Ligand:
    """A rigid hetero group (ligand, metal or water) copied from a template."""

    name: str
    atom_names: tuple[str, ...]
    elements: tuple[str, ...]  # as in "C", "Zn"
    xyz: np.ndarray  # (atoms, 3) Å, in the frame of its template, or of the model that holds it
    origin: Origin
    chain: int  # index into Query.chain_ids
    number: int  # residue number in the model
    insertion: str = ""
    polymer: bool = False  # a nucleotide, or a cap such as ACE: files list it as part of its chain
    residue: int = -1  # if not -1, these atoms are the rest of the modified amino acid `name` at this query position


@dataclass(frozen=True)
class Skipped:
    """A hit that could not be used."""

    number: int
    name: str
    reason: str


@dataclass(frozen=True)
class Candidates:
    """An input, read: the query and the hits to choose from. Coordinates are read only when asked for."""

    query: Query
    hits: tuple[Hit, ...]  # in the input's order, less those that the user left out
    load: Callable[[Hit], Template]  # raises TemplateError
    user_chosen: bool = False  # an alignment, or hits named by number: all are used unless a selection is asked for
    ligands: tuple[Ligand, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should be told about the input
    profile_hits: tuple[Hit, ...] = ()  # every hit of the search, left-out ones too: their sequences make a profile
    skipped: tuple[Skipped, ...] = ()  # hits that the input lists, but that could not be read
    required: tuple[Hit, ...] = ()  # of the hits, those from files that the user named: they are always used


@dataclass(frozen=True)
class Start:
    """Coordinates to build on, instead of the templates', and what may move."""

    xyz: np.ndarray  # (L, 14, 3) Å; NaN atoms are built, and CA alone is enough
    movable: np.ndarray | None = None  # (L, 14) bool; given atoms that are not movable stay exactly
    rebuild: np.ndarray | None = None  # (L,) bool residues to sample anew, as loops
    hold_ca: float = 0.0  # if above 0, each given CA is tied to its place with this σ in Å, instead of by the curves
    obstacles: np.ndarray | None = None  # (n, 3) Å fixed atoms that are no part of the model, to keep clear of
    obstacle_elements: tuple[str, ...] = ()  # (n,) as in "C", "Zn"


@dataclass(frozen=True)
class Symmetry:
    """An assembly of G exact copies of a unit. The query holds the unit's n residues, then the copies that touch it."""

    operators: np.ndarray  # (G, 3, 4) the point group as rotation | shift, the identity first
    seat: np.ndarray  # (n, 3) Å: the unit's CA atoms in the operators' frame, by its leading template; NaN if unknown
    source: np.ndarray  # (L,) int64 the unit's residue that each residue is a copy of
    operator: np.ndarray  # (L,) int64 that makes it; 0 in the unit
    ligand_source: np.ndarray  # (ligands,) int64, the same for Problem.ligands
    ligand_operator: np.ndarray  # (ligands,) int64


@dataclass(frozen=True)
class Problem:
    """The whole request: the chains to model, their T templates with the first one leading, and the user's terms."""

    query: Query
    templates: tuple[Template, ...]
    weights: np.ndarray  # (T,) tree weights
    predicted_tm: np.ndarray  # (T,) TM-score expected of a model from that template alone
    ligands: tuple[Ligand, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    profile_hits: tuple[Hit, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should be told about the input
    passed_over: tuple[Template, ...] = ()  # read, but not chosen
    start: Start | None = None
    withdrawn: np.ndarray | None = None  # (L,) bool residues about which the templates are not asked
    bounds: Restraints | None = None  # the user's own, which come before the templates'
    bounds_alone: bool = False  # they also take the place of the templates' distances, as a csrfile does
    quick: bool = False  # a rougher model will do
    symmetry: Symmetry | None = None
    findings: Mapping[str, Any] = field(default_factory=dict)  # what the stages add to the report, as JSON values

    def positions(self) -> np.ndarray:
        """(T, L) each template's residue at each query position; -1 if it has none, or is withdrawn there."""
        position = np.array([template.position for template in self.templates])
        return position if self.withdrawn is None else np.where(self.withdrawn, -1, position)

    def lender(self, ligand: Ligand) -> int:
        """Index of the template that a ligand comes from."""
        return next(k for k, template in enumerate(self.templates) if ligand.origin.is_in(template.hit))


@dataclass(frozen=True)
class AnnealingStep:
    """The state of the MTMG sampler after one iteration."""

    temperature: float
    proposed: float  # energy of the resampled trace, RT
    energy: float  # of the last accepted trace
    clashes: int  # in that trace


@dataclass(frozen=True)
class Sampling:
    """How the MTMG backend came by a model."""

    template_weights: np.ndarray  # (T,) its own, which take the place of the tree weights
    annealing: tuple[AnnealingStep, ...]
    spread: np.ndarray  # (L,) Å of the point cloud; NaN where no template covers the residue


@dataclass(frozen=True)
class Interface:
    """Two rigid groups that touch."""

    groups: tuple[int, int]
    confidence: float  # predicted lDDT of the CA distances between them, 0-100
    contacts: int  # pairs of CA atoms within 15 Å in the model


@dataclass(frozen=True)
class Placement:
    """A model's G rigid groups, which are its domains and chains, and what the templates say of how they lie."""

    group: np.ndarray  # (L,) int64 of each residue; -1 where no template covers it
    frame: np.ndarray  # (G,) int64: groups with one number are placed relative to each other. 0 has most residues.
    interfaces: tuple[Interface, ...]


class Atom(NamedTuple):
    residue: int  # its position; or L + n for the problem's ligand n
    label: Label
    compound: str
    name: str

    def __str__(self) -> str:
        return f"{self.label} {self.compound} {self.name}"


class Clash(NamedTuple):
    atoms: tuple[Atom, ...]  # two
    distance: float  # Å
    overlap: float  # Å
    given: bool = False  # both atoms are where the user's start has them, so it is none of our doing

    @property
    def is_severe(self) -> bool:
        """Whether it is a flaw. Well-refined crystal structures have none such; the wwPDB lists those under 2.2 Å."""
        return not self.given and (self.overlap > 0.9 or self.distance < 2.2)


@dataclass(frozen=True)
class Validation:
    """What is out of the ordinary in a model; in a symmetric one, in its unit and between that and its copies."""

    clashes: tuple[Clash, ...]  # the worst first
    rama_outliers: np.ndarray  # positions
    cis_peptides: np.ndarray  # positions of the residues after them
    twisted_peptides: np.ndarray
    missed_bounds: tuple[tuple[Atom, ...], ...]  # each of the user's restraints that it is far from
    missed_distances: np.ndarray  # (n, 2) residues whose CA distance the templates are sure of, and the model misses
    flawed: np.ndarray  # (L,) bool: at a break, or in an overlap that no real structure has


@dataclass(frozen=True)
class Assessment:
    """What is known of a model's quality, besides each residue's confidence."""

    predicted_tm: float  # its TM-score to the true structure
    placement: Placement
    validation: Validation
    follows: np.ndarray  # (L,) int64 the template that each residue follows; -1 for none


@dataclass(frozen=True)
class Model:
    """Coordinates for every heavy atom of the query. Writers add OXT."""

    query: Query
    xyz: np.ndarray  # (L, 14, 3) Å
    energy: float  # the backend's objective; lower is better
    ligands: tuple[Ligand, ...] = ()
    disulfides: tuple[tuple[int, int], ...] = ()  # query positions
    confidence: np.ndarray | None = None  # (L,) predicted CA lDDT, 0-100
    assessment: Assessment | None = None  # set with the confidence, when the model is ranked
    seed: int = 0
    flaws: tuple[str, ...] = ()  # what the builder could not mend
    sampling: Sampling | None = None  # from the MTMG backend
    modeller_number: int | None = None  # from the MODELLER backend: its number for the model

    def flat_xyz(self) -> np.ndarray:
        """(atoms, 3) by flat atom index: the residues' slots, then the ligands' atoms."""
        return np.concatenate([self.xyz.reshape(-1, 3), *(ligand.xyz for ligand in self.ligands)])
