"""Training examples: a query with its templates and its true structure."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hhmodel.chemistry import CA, CB, residue_types
from hhmodel.errors import HHModelError, InputError
from hhmodel.formats import rows
from hhmodel.formats.hhr import Search, read_searches
from hhmodel.formats.ids import split_name
from hhmodel.formats.rows import codes, hit_from_rows, letters
from hhmodel.formats.text import plain_name
from hhmodel.inputs.results import candidates_from_search, disagreement
from hhmodel.options import Options
from hhmodel.records import Chain, Hit, Query, Template
from hhmodel.restraints.selection import Greed
from hhmodel.templates.library import Library
from hhmodel.templates.mapping import load_template
from hhmodel.templates.selection import Loader, greedy_hits

MAX_TEMPLATES = 32
GREED = Greed(alpha=1.0, beta=0.3, limit=MAX_TEMPLATES)  # keeps whatever a selection rule might pick
MIN_LENGTH = 20

Track = Callable[[Sequence, str], Iterable]  # goes through a sequence, as a progress bar with this label does


def untracked(sequence: Sequence, label: str) -> Iterable:
    return sequence


@dataclass(frozen=True)
class Example:
    query: Query
    templates: tuple[Template, ...]  # the top hit, then in greedy order, then the rest, improbable ones too
    native: np.ndarray  # (L, 14, 3) float32 Å, NaN where unobserved
    profile_hits: tuple[Hit, ...]
    family: str  # examples of one family are never parted by `split`


def examples_from_searches(
    hhr_folder: Path,
    structures: Path | Sequence[Path],
    on_skip: Callable[[str], None] = print,
    track: Track = untracked,
) -> list[Example]:
    """One example for each search whose query has a structure, found by the query's name or else the file's.

    Why a file gave none goes to `on_skip`.
    """
    library = Library([structures] if isinstance(structures, Path) else structures, keep=4000)
    chains: dict[tuple[str, str], Chain] = {}
    examples = []
    for path in track(files_in(hhr_folder, (".hhr",)), "Reading searches"):
        with skipping(path, on_skip):
            examples += [_from_search(search, library, chains) for search in read_searches(path)]
    return examples


@contextmanager
def skipping(path: Path, on_skip: Callable[[str], None]) -> Iterator[None]:
    """One bad file among thousands does not stop a training run."""
    try:
        yield
    except HHModelError as error:
        on_skip(str(error) if str(path) in str(error) else f"{path}: {error}")


def files_in(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    """The folder's files with these endings, packed or not, sorted."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    if not (files := sorted(path for path in visible if plain_name(path).suffix.lower() in endings)):
        raise InputError(f"{folder}: holds no {' or '.join(endings)} file")
    return files


def _from_search(search: Search, library: Library, chains: dict[tuple[str, str], Chain]) -> Example:
    name = search.name if library.find_local(search.name) else plain_name(search.source).stem
    structure = library.read(library.find(name), split_name(name)[1])
    known = [structure.part(structure.members(chain)).sequence for chain in structure.chain_ids()]
    known += structure.full_sequences.values()
    sequence = next((each for each in known if not disagreement(search, each)), None)
    candidates = candidates_from_search(search, sequence, Options(), library)
    query = candidates.query
    if len(query.sequence) < MIN_LENGTH:
        raise InputError(f"the query has fewer than {MIN_LENGTH} residues")
    native = load_template(hit_from_rows(0, name, query.sequence, query.sequence), len(query.sequence), library)

    def load(hit: Hit) -> Template:
        template = candidates.load(hit)
        return replace(template, chain=chains.setdefault((template.file, template.chain_id), template.chain))

    # A search of a whole library finds the query itself.
    hits = [hit for hit in candidates.hits if hit.name.lower() != name.lower()]
    templates = ordered_templates(hits, len(query.sequence), load)
    profile_hits = tuple(hit for hit in candidates.profile_hits if hit.name.lower() != name.lower())
    return Example(query, templates, native_atoms(query, native), profile_hits, name)


def ordered_templates(hits: Sequence[Hit], length: int, load: Callable[[Hit], Template]) -> tuple[Template, ...]:
    """Up to MAX_TEMPLATES of the hits, in the order that an Example has them."""
    loader = Loader(load)
    first = next((row for row, hit in enumerate(hits) if loader(hit)), None)
    if first is None:
        raise InputError("no hit has coordinates among the structures")
    order = dict.fromkeys([*greedy_hits(hits, first, length, GREED, loader), *range(len(hits))])
    return tuple(islice(filter(None, (loader(hits[row]) for row in order)), MAX_TEMPLATES))


def native_atoms(query: Query, native: Template) -> np.ndarray:
    """The query's own structure (L, 14, 3), without the side chains of residues that differ from the query's."""
    xyz = native.chain.xyz[native.position]
    xyz[residue_types(native.chain.sequence)[native.position] != residue_types(query.sequence), CB:] = np.nan
    xyz[native.position < 0] = np.nan
    return xyz


def split(examples: Sequence[Example], share: float = 0.05) -> tuple[list[Example], list[Example]]:
    """Training and held-out examples. Whole families are held out, until they make up about this share.

    A family also takes in every chain that is a confident, long hit of one of its queries with 25 % identity or more.
    """
    nodes: dict[str, int] = {}
    links = [
        [nodes.setdefault(name.upper(), len(nodes)) for name in (example.family, relative)]
        for example in examples
        for relative in (example.query.name, *(hit.name for hit in example.profile_hits if _close(hit, example.query)))
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(nodes),) * 2)
    component = connected_components(graph, directed=False)[1]
    groups = [component[nodes[example.family.upper()]] for example in examples]
    sizes = Counter(groups)
    if len(sizes) < 2:
        raise InputError("all examples are of one family; training needs a second one to hold out")
    # The order follows the names, so it is the same on every machine. One large family would make a poor test.
    rank = {group: zlib.crc32(example.family.encode()) for group, example in zip(groups, examples, strict=True)}
    wanted = share * len(examples)
    held: set[int] = set()
    for group in sorted(sizes, key=lambda group: (sizes[group] > wanted / 8 and sizes[group], rank[group]))[:-1]:
        if sum(sizes[each] for each in held) >= wanted:
            break
        held.add(group)
    training = [example for group, example in zip(groups, examples, strict=True) if group not in held]
    return training, [example for group, example in zip(groups, examples, strict=True) if group in held]


def _close(hit: Hit, query: Query) -> bool:
    long = len(hit.query_index) >= min(len(query.sequence) / 2, 100)
    return long and hit.identity >= 0.25 and not hit.probability < 0.95


def without_posteriors(template: Template, query: Query, scores: bool = True) -> Template:
    """The template as the HHpred website gives it, or without `scores` as a bare alignment does."""
    hit = template.hit
    if not scores:
        missing: dict[str, Any] = dict.fromkeys(("probability", "evalue", "score", "ss_score", "similarity"), np.nan)
        hit = replace(hit, match="", consensus="", **missing)
    return replace(template, hit=rows.without_posteriors(hit, query.sequence))


def near_identical_examples(examples: Sequence[Example], count: int, seed: int = 0) -> list[Example]:
    """Queries with one to three mutated, slightly bent copies of themselves, half of them beside their own hits.

    Libraries are thinned, so searches seldom show a network that such a template is simply to be followed.
    """
    rng = np.random.default_rng(seed)
    made = []
    for row in rng.choice(len(examples), count, replace=count > len(examples)):
        example = examples[row]
        copies = [near_copy(example, number, rng) for number in range(1, rng.choice([2, 2, 2, 3, 4]))]
        copies.sort(key=lambda template: -template.hit.identity)
        beside = rng.random() < 0.5
        templates = (*copies, *(example.templates if beside else ()))[:MAX_TEMPLATES]
        profile_hits = (*(template.hit for template in copies), *(example.profile_hits if beside else ()))
        made.append(replace(example, templates=templates, profile_hits=profile_hits))
    return made


def near_copy(example: Example, number: int, rng: np.random.Generator, most_divergence: float = 0.2) -> Template:
    """The example's own structure as a template, slightly bent, with up to this share of its residues mutated."""
    query, length = example.query, len(example.native)
    divergence = rng.choice([0, 1 / length, rng.uniform(0, most_divergence / 4), rng.uniform(0, most_divergence)])
    sequence, xyz = codes(query.sequence).copy(), example.native.copy()
    mutated = (rng.random(length) < divergence) & ~np.isin(sequence, codes("GP"))
    sequence[mutated] = rng.choice(codes("ADEFHIKLMNQRSTVY"), mutated.sum())
    xyz[mutated, CB + 1 :] = np.nan

    # Waves far longer than a bond bend the fold and leave its geometry almost as it was.
    waves, phases = rng.normal(0, 0.12, (3, 12)), rng.uniform(0, 2 * np.pi, 12)
    size = rng.uniform(0.3, 1) * (0.25 + 4 * divergence)  # Å
    xyz += np.sin(xyz @ waves + phases) @ rng.normal(0, size / np.sqrt(18), (12, 3))
    xyz += rng.normal(0, 0.04, (length, 1, 3))

    observed = ~np.isnan(xyz[:, CA, 0])
    if rng.random() < 0.3:  # a disordered loop or end
        start = rng.integers(-5, length)
        disordered = (np.arange(length) >= start) & (np.arange(length) < start + rng.integers(6, 12))
        observed &= ~disordered | (observed.sum() < MIN_LENGTH)
    model = example.templates[rng.integers(len(example.templates))]  # lends what a copy cannot know
    bfactor = np.zeros(length, np.float32)
    if (covered := np.flatnonzero(model.position >= 0)).size and not model.chain.predicted:
        bfactor[:] = np.interp(np.arange(length), covered, model.chain.bfactor[model.position[covered]])
    chain = Chain(letters(sequence[observed]), xyz[observed], bfactor[observed], model.chain.resolution, False)
    hit = hit_from_rows(-number, f"copy{number}", query.sequence, letters(sequence))
    if model.hit.has_posteriors:
        hit = _as_if_searched(hit, query, model.hit.ss_score > 0, rng)
    return Template(hit, chain, np.where(observed, np.cumsum(observed) - 1, -1), Path(), "A")


def _as_if_searched(hit: Hit, query: Query, scores_ss: bool, rng: np.random.Generator) -> Hit:
    """The scores that HH-suite gives a profile against its like."""
    length = len(query.sequence)
    score = rng.uniform(1.5, 3.2) * length
    return replace(
        hit,
        reliability=np.full(length, 0.95, np.float32),
        has_posteriors=True,
        match="".join("+" if letter in "~ " else "|" for letter in query.consensus.ljust(length)),
        consensus=query.consensus,
        probability=1.0,
        evalue=10 ** (-score / 6),
        score=score,
        ss_score=rng.uniform(0.06, 0.12) * length * scores_ss,
        sum_probs=0.98 * length,
    )
