"""Choose the templates of a model, and weigh them."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hhmodel.errors import InputError, TemplateError
from hhmodel.options import Options, RestraintRule
from hhmodel.records import Candidates, Hit, Problem, Query, Skipped, Template
from hhmodel.restraints.selection import Greed, greedy_order, repeats
from hhmodel.restraints.tree import tree_distance, tree_weights
from hhmodel.templates.joining import join_templates
from hhmodel.templates.names import is_named
from hhmodel.templates.states import settle, state_note
from hhmodel.templates.tm_score import hit_features, mutual_tm, predict_tm

GREED: dict[RestraintRule, Greed] = {
    "gaussian": Greed(alpha=1.0, beta=0.95, limit=8),
    "mixture": Greed(alpha=1.0, beta=0.95, limit=8),
    "joint": Greed(alpha=1.0, beta=0.5, limit=24),
}
CONSIDERED = 100  # hits, from the first usable one on
CONTENDERS = 6  # files read to find the best template, where many hits are about as good
MAX_TEMPLATES = 200  # that a user may ask for at once
# The paper's baseline: how many templates, how near the best predicted TM-score, how like the first and each other
SIMPLE_LIMIT, SIMPLE_SHARE, SIMPLE_TO_FIRST, SIMPLE_MUTUAL = 10, 0.9, 0.7, 0.8
# An odd one out: TM-score to every other, that of two rivals, residues shared with each, and what it keeps of its trust
ODD_TM, AGREEING_TM, ODD_SHARED, ODD_RELIABILITY = 0.3, 0.5, 30, 0.2


class Loader:
    """Reads each hit's coordinates at most once, and remembers which could not be read."""

    def __init__(self, load: Callable[[Hit], Template]) -> None:
        self.load = load
        self.loaded: dict[int, Template] = {}  # by the hit's id: numbers can repeat
        self.skipped: dict[int, Skipped] = {}

    def __call__(self, hit: Hit) -> Template | None:
        if id(hit) not in self.loaded and id(hit) not in self.skipped:
            try:
                self.loaded[id(hit)] = self.load(hit)
            except TemplateError as error:
                self.skipped[id(hit)] = Skipped(hit.number, hit.name, str(error))
        return self.loaded.get(id(hit))

    def all(self, hits: Sequence[Hit]) -> list[Template]:
        return [template for hit in hits if (template := self(hit))]


def choose(candidates: Candidates, options: Options) -> Problem:
    """The templates by options.select, the leading one first. Only files that could change the choice are read."""
    query, loader = candidates.query, Loader(candidates.load)
    top = next((row for row, hit in enumerate(candidates.hits) if loader(hit)), None)
    hits = () if top is None else candidates.hits[top : top + CONSIDERED]
    if options.select in ("first", "best") and options.like:
        templates = []
    elif options.select == "first" or not hits:
        templates = loader.all(hits[:1])
    elif options.select is None and candidates.user_chosen:
        if len(candidates.hits) > MAX_TEMPLATES:
            raise InputError(f"{len(candidates.hits)} templates are beyond the limit of {MAX_TEMPLATES}; use --select")
        templates = _ranked(query, candidates.hits, 0, MAX_TEMPLATES, loader, options.networks)
    elif options.select == "simple":
        templates = _alike(_ranked(query, hits, SIMPLE_SHARE, 3 * SIMPLE_LIMIT, loader, options.networks))
    else:
        templates = _ranked(query, hits, 1, CONTENDERS, loader, options.networks)[:1]
        if options.select != "best":
            first = next(row for row, hit in enumerate(hits) if loader.loaded.get(id(hit)) is templates[0])
            rows = greedy_hits(hits, first, len(query.sequence), GREED[options.restraints], loader)
            templates = loader.all([hits[row] for row in rows])
    return make_problem(candidates, templates, loader, options.networks, options.like)


def make_problem(
    candidates: Candidates,
    templates: Sequence[Template],
    loader: Loader,
    networks: Path | None,
    like: str | None = None,
) -> Problem:
    """The problem for these templates, in the state of the hit `like`. If there are none, the error says why."""
    query = candidates.query
    if like:
        leader = _named(candidates, like, loader)
        templates = [leader, *(each for each in templates if each is not leader)]
    # A ligand's place is known only in the frame of its own template.
    origins = [each.origin for each in sorted(candidates.ligands, key=lambda each: -len(each.xyz))]  # largest first
    lenders = [hit for hit in candidates.hits if any(ligand.origin.is_in(hit) for ligand in candidates.ligands)]
    chosen = {id(each): each for each in (*templates, *loader.all([*lenders, *candidates.required]))}
    if not chosen:
        raise InputError(_why_none(query, [*candidates.skipped, *loader.skipped.values()]))
    templates = _doubt_odd_ones(_with_joined_chains(query, tuple(chosen.values())))
    templates, states = settle(query, templates, bool(like), origins)
    notes = dict.fromkeys([*(note for each in templates for note in each.notes), *map(state_note, states)])
    return Problem(
        query=query,
        templates=templates,
        weights=weigh(query, templates, networks),
        predicted_tm=predicted_tm(query, templates, networks)[0],
        ligands=candidates.ligands,
        skipped=tuple(sorted([*candidates.skipped, *loader.skipped.values()], key=lambda skipped: skipped.number)),
        profile_hits=candidates.profile_hits,
        notes=(*candidates.notes, *notes),
        passed_over=tuple(each for each in loader.loaded.values() if id(each) not in chosen),
        findings={"states": states},
    )


def _named(candidates: Candidates, like: str, loader: Loader) -> Template:
    """The first usable hit of this name or number."""
    hits = [hit for hit in candidates.hits if like == str(hit.number) or is_named(hit.name, like)]
    if not hits:
        raise InputError(f"--like {like}: no hit has that name or number; `hhmodel hits` lists them")
    if not (template := next(filter(None, map(loader, hits)), None)):
        raise InputError(f"--like {like}: {loader.skipped[id(hits[0])].reason}")
    return template


def _with_joined_chains(query: Query, templates: tuple[Template, ...]) -> tuple[Template, ...]:
    """Entries of an alignment that are different chains of one file also say how those lie: add them as one more."""
    by_file: dict[Path, list[Template]] = {}
    for template in (each for each in templates if math.isnan(each.hit.probability) and len(query.chain_ids) > 1):
        others = by_file.setdefault(template.path, [])
        if not any(
            set(template.chain_id.split(",")) & set(other.chain_id.split(","))
            or np.isin(query.chain[template.hit.query_index], query.chain[other.hit.query_index]).any()
            for other in others
        ):
            others.append(template)
    for parts in (parts for parts in by_file.values() if len(parts) > 1):
        joined = join_templates(parts)
        hit = replace(joined.hit, name="+".join(each.hit.name for each in parts))
        templates += (replace(joined, hit=hit, chain_id=",".join(each.chain_id for each in parts)),)
    return templates


def _doubt_odd_ones(templates: tuple[Template, ...]) -> tuple[Template, ...]:
    """Lower the reliability of a template that is like no other, where two others agree on the same residues.

    A bare alignment carries no probability, and an unrelated sequence aligns about as well as a remote homologue.
    """
    if len(templates) < 3 or not any(math.isnan(template.hit.probability) for template in templates):
        return templates
    tm, shared = mutual_tm(templates)
    np.fill_diagonal(tm, 0)
    rivals = shared >= np.maximum(shared.diagonal()[:, None] / 2, ODD_SHARED)
    checked = []
    for template, likeness, others in zip(templates, tm, rivals, strict=True):
        hit = template.hit
        outvoted = likeness.max() < ODD_TM and (tm[others][:, others] > AGREEING_TM).any()
        if outvoted and math.isnan(hit.probability):
            template = replace(template, hit=replace(hit, reliability=ODD_RELIABILITY * hit.reliability))
        checked.append(template)
    return tuple(checked)


def _why_none(query: Query, skipped: list[Skipped]) -> str:
    if not skipped:
        return f"{query.name}: there is no hit to build on"
    commonest = Counter(each.reason for each in skipped).most_common(1)[0][0]
    example = next(each for each in skipped if each.reason == commonest)
    others = f"; none of the other {len(skipped) - 1} hits has usable coordinates either" * (len(skipped) > 1)
    return f"{query.name}: no usable template. Hit {example.number}, {example.name}: {example.reason}{others}"


def predicted_tm(
    query: Query, templates: Sequence[Template], networks: Path | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each template's TM-score (K,) to the query's unknown structure: over all of it, and over what it covers."""
    return predict_tm([hit_features(each.hit, len(query.sequence), each) for each in templates], networks)


def _ranked(
    query: Query, hits: Sequence[Hit], share: float, most: int, loader: Loader, networks: Path | None
) -> list[Template]:
    """The usable hits whose predicted TM-score is at least this share of the best one's, best first.

    Files are read in the order of what they could score at best, until that is too little or `most` have been read.
    """
    hoped = predict_tm([hit_features(hit, len(query.sequence)) for hit in hits], networks)[0]
    found: list[tuple[float, Template]] = []
    best = 0.0
    for row in np.argsort(-hoped, kind="stable"):
        if hoped[row] < share * best or len(found) == most:
            break
        if template := loader(hits[row]):
            found.append((predicted_tm(query, [template], networks)[0][0], template))
            best = max(best, found[-1][0])
    return [template for tm, template in sorted(found, key=lambda each: -each[0]) if tm >= share * best]


def _alike(ranked: list[Template]) -> list[Template]:
    tm = mutual_tm(ranked)[0]
    accepted = [0]
    for row in range(1, len(ranked)):
        if tm[row, 0] > SIMPLE_TO_FIRST and (tm[row, accepted[1:]] > SIMPLE_MUTUAL).all():
            accepted.append(row)
    return [ranked[row] for row in accepted[:SIMPLE_LIMIT]]


def greedy_hits(hits: Sequence[Hit], first: int, length: int, greed: Greed, loader: Loader) -> list[int]:
    """Indices of the hits that Eq. 14 accepts, starting with a usable one, for a query of this length."""
    quality, aligned = np.zeros((len(hits), length), np.float32), np.zeros((len(hits), length), bool)
    for row, hit in enumerate(hits):
        quality[row, hit.query_index] = hit.reliability * (1 if math.isnan(hit.probability) else hit.probability)
        aligned[row, hit.query_index] = True

    def observed(row: int, accepted: Sequence[int]) -> np.ndarray | None:
        if any(_same_again(hits[row], hits[other]) for other in accepted) or not (template := loader(hits[row])):
            return None
        return template.position >= 0

    return greedy_order(quality, aligned, first, greed, observed)


def _same_again(a: Hit, b: Hit) -> bool:
    """The same piece of a template on the same piece of the query. It may well serve another of the query's repeats."""
    return (
        a.name == b.name
        and repeats(*((hit.template_start, hit.template_start + hit.template_index[-1]) for hit in (a, b)))
        and repeats(*((hit.query_index[0], hit.query_index[-1]) for hit in (a, b)))
    )


def weigh(query: Query, templates: Sequence[Template], networks: Path | None = None) -> np.ndarray:
    """Tree weights (K,). Distances to the query are predicted; those between templates are measured."""
    to_query = tree_distance(predicted_tm(query, templates, networks)[1])
    tm, shared = mutual_tm(templates)
    # Templates repeat each other only where they overlap. For the rest, they are related through the query.
    size = np.maximum(shared.diagonal(), 1)
    overlap = np.where(tm > 0, shared / np.sqrt(np.outer(size, size)), 0)
    distances = np.zeros((len(templates) + 1,) * 2)
    distances[0, 1:] = distances[1:, 0] = to_query
    distances[1:, 1:] = overlap * tree_distance(tm) + (1 - overlap) * (to_query[:, None] + to_query)
    return tree_weights(distances)
