"""What flows from input to output. L is the query's length; positions count from 0; absent atoms are NaN."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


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
    file: str  # name of the coordinate file, without its folder
    chain_id: str


@dataclass(frozen=True)
class Ligand:
    """A rigid hetero group (ligand, metal or water) copied from a template."""

    name: str
    atom_names: tuple[str, ...]
    elements: tuple[str, ...]  # as in "C", "Zn"
    xyz: np.ndarray  # (atoms, 3) Å, in the frame of its template, or of the model that holds it
    template: str  # hit.name of the template that it comes from
    chain: int  # index into Query.chain_ids
    number: int  # residue number in the model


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


@dataclass(frozen=True)
class Problem:
    """What a backend is given: the query and its K chosen templates, the first one leading."""

    query: Query
    templates: tuple[Template, ...]
    weights: np.ndarray  # (K,) tree weights
    predicted_tm: np.ndarray  # (K,) TM-score expected of a model from that template alone
    ligands: tuple[Ligand, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    profile_hits: tuple[Hit, ...] = ()


@dataclass(frozen=True)
class Model:
    """Coordinates for every heavy atom of the query. Writers add OXT."""

    query: Query
    xyz: np.ndarray  # (L, 14, 3) Å
    energy: float  # the backend's objective; lower is better
    ligands: tuple[Ligand, ...] = ()
    disulfides: tuple[tuple[int, int], ...] = ()  # query positions
    confidence: np.ndarray | None = None  # (L,) predicted CA lDDT, 0-100
    details: dict[str, Any] = field(default_factory=dict)  # the backend's part of the report, JSON-ready
