"""One query, and templates that span it, from those of single chains."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hhmodel.complexes.arrangements import Subunit
from hhmodel.complexes.symmetry import pick
from hhmodel.geometry.touching import moved
from hhmodel.records import Hit, Query, Template
from hhmodel.templates.joining import join_hits, join_templates


def join_queries(queries: Sequence[Query], kinds: Sequence[int]) -> Query:
    """A chain for each of `kinds`, which index the queries. Each keeps its own numbers."""

    def track(name: str) -> str:
        joined = "".join(getattr(query, name).ljust(len(query.sequence)) for query in queries)
        return joined if joined.strip() else ""

    sizes = [len(query.sequence) for query in queries]
    starts = np.cumsum([0, *sizes])
    once = replace(
        queries[0],
        name="+".join(query.name for query in queries),
        numbers=np.concatenate([query.numbers for query in queries]),
        **{name: track(name) for name in ("sequence", "consensus", "ss_pred", "insertions")},  # type: ignore[arg-type]
    )
    source = np.concatenate([np.arange(starts[kind], starts[kind + 1]) for kind in kinds])
    return pick(once, source, np.repeat(np.arange(len(kinds)), [sizes[kind] for kind in kinds]))


def chain_starts(query: Query) -> np.ndarray:
    """(chains,) the first position of each chain."""
    return np.flatnonzero(np.diff(query.chain, prepend=-1))


def shifted(hit: Hit, start: int) -> Hit:
    return replace(hit, query_index=hit.query_index + start)


def join_subunits(parts: Mapping[int, Subunit], query: Query) -> Template:
    """The subunits that stand for these chains of the query, as one template in their assembly's frame."""
    starts, copies, templates = chain_starts(query), [subunit.copy for subunit in parts.values()], []
    for number, subunit in parts.items():
        template, start = subunit.template, starts[number]
        own, chain = template.position, template.chain
        # A precursor that stands for two chains gives each only its own piece.
        first, end = (own[own >= 0].min(), own.max() + 1) if copies.count(subunit.copy) > 1 else (0, len(chain.xyz))
        position = np.full(len(query.sequence), -1)
        position[start : start + len(own)] = np.where(own >= 0, own - first, -1)
        xyz = moved(chain.xyz[first:end], subunit.operator).astype(np.float32)
        chain = replace(chain, sequence=chain.sequence[first:end], xyz=xyz, bfactor=chain.bfactor[first:end])
        templates.append(replace(template, hit=shifted(template.hit, start), chain=chain, position=position))
    return join_templates(templates)


def named_apart(template: Template, others: Sequence[Template]) -> Template:
    """A hit that serves two chains apart is two templates, and a ligand must be able to name its own."""
    hit = template.hit
    twins = sum(other.hit.number == hit.number and f"{other.hit.name}/".startswith(f"{hit.name}/") for other in others)
    return replace(template, hit=replace(hit, name=f"{hit.name}/{twins + 1}")) if twins else template


def join_profiles(hits: Sequence[Sequence[Hit]], kinds: Sequence[int], query: Query) -> tuple[Hit, ...]:
    """Each sequence's hits on all its chains. They take turns, since only the first few hundred are read."""
    starts = chain_starts(query)
    places = [starts[np.equal(kinds, kind)].tolist() for kind in range(len(hits))]
    ranked = sorted((rank, kind) for kind, own in enumerate(hits) for rank in range(len(own)) if places[kind])
    return tuple(join_hits([shifted(hits[kind][rank], start) for start in places[kind]]) for rank, kind in ranked)
