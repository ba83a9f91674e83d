"""What the aligner learns from: pairs of chains that searches found, aligned anew by their structures."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hhmodel.chemistry import CA
from hhmodel.errors import InputError
from hhmodel.files import write_atomically
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.ids import split_name
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.records import PROBABLE, Hit
from hhmodel.restraints.compiled import kernel
from hhmodel.search.language_model import embed
from hhmodel.search.paths import best_path, posteriors
from hhmodel.templates.library import Library
from hhmodel.training.examples import files_in, skipping

LEAST_PAIRS = 25  # of a hit that is learned from
CLOSE = 0.35  # identity from which two chains are held out together
LARGEST_HELD_OUT = 12  # chains in such a group, so that the held-out queries are of many families
_SHELL = 12.0  # Å; the distances that two residues' surroundings are compared by
_STRUCTURAL_GAPS = np.sqrt([[0.03], [0.8], [0.03], [0.8]])  # either residue's share of each weight


@dataclass(frozen=True)
class Protein:
    sequence: str
    ca: np.ndarray  # (L, 3) Å
    consensus: str = ""  # of its profile, and its predicted secondary structure, as its own search shows them
    ss_pred: str = ""


@dataclass(frozen=True)
class Pair:
    names: tuple[str, str]
    index: np.ndarray  # (2, A) the residues that match in space
    tm: float  # over the shorter chain


@dataclass(frozen=True)
class Examples:
    proteins: dict[str, Protein]
    pairs: list[Pair]  # those of the held-out chains too
    relatives: dict[str, set[str]]  # each chain, its probable hits, and those that it is a probable hit of
    held_out: set[str]


def cached_embedding(sequence: str, folder: Path) -> np.ndarray:
    """`embed` in float16, computed once and kept in the folder."""
    path = folder / f"{hashlib.sha256(sequence.encode()).hexdigest()[:24]}.npy"
    if not path.exists():
        np.save(content := io.BytesIO(), embed(sequence).astype(np.float16))
        write_atomically(path, content.getvalue())
    return np.load(path)


def embeddings_from(folder: Path) -> AbstractContextManager:
    """Within this, searches and indexes take their embeddings from `cached_embedding`."""
    return patch("hhmodel.search.language_model.embed", lambda text: cached_embedding(text, folder).astype(np.float32))


def read_examples(
    searches: Path, structures: Path, per_query: int, held_out: int, on_skip: Callable[[str], None] = print
) -> Examples:
    """Up to `per_query` pairs from each .hhr, whose query and hits are whole chains in the folder `structures`."""
    library, rng = Library([structures]), np.random.default_rng(0)
    proteins: dict[str, Protein] = {}
    relatives: dict[str, set[str]] = {}
    pairs: dict[frozenset[str], Pair | None] = {}
    close, queries = [], []

    def protein(name: str) -> Protein:
        if name not in proteins:
            chain = read_chain(library.find(name), split_name(name)[1])
            proteins[name] = Protein(chain.sequence, chain.xyz[:, CA].astype(float))
        return proteins[name]

    for path in files_in(searches, (".hhr",)):
        with skipping(path, on_skip):
            search = read_searches(path)[0]
            name, own = search.name, protein(search.name)
            if len(own.sequence) != len(search.sequence):
                raise InputError("the query is not its chain's sequence")
            proteins[name] = Protein(own.sequence, own.ca, search.consensus, search.ss_pred)
            queries.append(name)
            # The best hit to each chain: a later one is another placement of a repeat, or wrong.
            firsts = {hit.name: hit for hit in reversed(search.hits) if hit.name != name}
            hits = [hit for hit in firsts.values() if len(hit.query_index) >= LEAST_PAIRS and hit.probability > 0.1]
            for hit in (hit for hit in hits if hit.probability > PROBABLE):
                relatives.setdefault(name, {name}).add(hit.name)
                relatives.setdefault(hit.name, {hit.name}).add(name)
                close += [(name, hit.name)] if hit.identity >= CLOSE and hit.probability > 0.95 else []
            fresh = [hit for hit in hits if frozenset((name, hit.name)) not in pairs]
            # Large families would crowd out the rest, and models are mostly built on the first hits.
            fresh.sort(key=lambda hit: hit.number * rng.lognormal(0, 1.2))
            for hit in fresh[:per_query]:
                pairs[frozenset((name, hit.name))] = _pair(name, own, protein(hit.name), hit)
    kept = [pair for pair in pairs.values() if pair]
    return Examples(proteins, kept, relatives, _hold_out(queries, close, held_out, rng))


def _hold_out(queries: list[str], close: list[tuple[str, str]], count: int, rng: np.random.Generator) -> set[str]:
    """At least `count` queries, each with all its close relatives."""
    names, ends = np.unique([*close, *zip(queries, queries, strict=True)], return_inverse=True)
    groups = connected_components(coo_array((np.ones(len(ends)), ends.T), (len(names),) * 2), directed=False)[1]
    sizes = Counter(groups.tolist())
    chosen: set[str] = set()
    for group in rng.permutation(len(sizes)):
        if sizes[group] <= LARGEST_HELD_OUT and len(chosen.intersection(queries)) < count:
            chosen.update(names[groups == group].tolist())
    return chosen


def _pair(name: str, own: Protein, other: Protein, hit: Hit) -> Pair | None:
    """The hit realigned, unless the two structures turn out not to be alike."""
    if not other.sequence.startswith(hit.template_sequence, hit.template_start):
        return None
    i, j = structural_alignment(own.ca, other.ca, hit.query_index, hit.template_start + hit.template_index)
    if len(i) < LEAST_PAIRS:
        return None
    tm = tm_fit(other.ca[j], own.ca[i], min(len(own.ca), len(other.ca)), False)[0]
    return (
        Pair((name, hit.name), np.array([i, j]), tm) if tm > 0.45 or (hit.probability > 0.95 and len(i) > 50) else None
    )


def structural_alignment(a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residues of two CA traces that match in space, starting from the pairs (i, j).

    Two residues match by their distance after superposition, and by their distances to the paired residues around them.
    The second keeps both sides of a hinge aligned.
    """
    within_a, within_b = cdist(a, a).astype(np.float32), cdist(b, b).astype(np.float32)
    for _ in range(3):
        if len(i) < LEAST_PAIRS // 2:
            break
        _, rotation, shift = tm_fit(b[j], a[i], max(len(i), 100), False)
        near = 1 / (1 + cdist(a, b @ rotation.T + shift, "sqeuclidean").astype(np.float32) / 9)
        alike = _alike_surroundings(within_a, within_b, i, j)
        odds = np.exp(3 * near + 6 * alike - np.float32(2.8))
        i, j = best_path(
            posteriors(odds, _STRUCTURAL_GAPS.repeat(len(a), 1), _STRUCTURAL_GAPS.repeat(len(b), 1))[1], 0.3
        )
    return i, j


@kernel
def _alike_surroundings(a: np.ndarray, b: np.ndarray, paired_a: np.ndarray, paired_b: np.ndarray) -> np.ndarray:
    """(m, n) from 0 to 1, like an lDDT of each residue of one trace if it were each residue of the other."""
    alike = np.zeros((len(a), len(b)), np.float32)
    one, zero, slope = np.float32(1), np.float32(0), np.float32(1 / 3.5)
    for i in range(len(a)):
        count, row = np.float32(2), alike[i]
        for k in range(len(paired_a)):
            distance, others = a[i, paired_a[k]], b[paired_b[k]]
            # Neighbours along the chain would only hold a shifted stretch where it is.
            if distance < _SHELL and abs(i - paired_a[k]) > 4:
                count += one
                for j in range(len(b)):
                    row[j] += max(one - abs(distance - others[j]) * slope, zero)
        for j in range(len(b)):
            row[j] /= count
    return alike
