"""Searches of whole entries as cases for complexes: the query's own assembly and ligands are the answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from hhmodel.complexes.arrangements import Arrangement, Subunit, arrangement_of, arrangements_of, overlap
from hhmodel.complexes.joining import join_profiles, join_queries, join_subunits
from hhmodel.complexes.layout import Layout, make_layout
from hhmodel.complexes.plan import find_matches
from hhmodel.complexes.relatives import LONGEST_PEPTIDE, Relatives, entry_name, find_relatives
from hhmodel.complexes.states import find_states
from hhmodel.formats.assemblies import Entry, read_entry
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.ids import split_name
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.text import stem
from hhmodel.geometry.touching import IDENTITY
from hhmodel.inputs.results import candidates_from_search, disagreement
from hhmodel.options import Options
from hhmodel.records import Candidates, Query
from hhmodel.templates.library import Library
from hhmodel.training.examples import MAX_TEMPLATES, Example, files_in, native_atoms, ordered_templates, skipping

LONGEST_PAIR = 450  # residues in an example of two chains
_FEWEST_CONTACTS = 60  # of an interface that is worth an example


@dataclass(frozen=True)
class Case:
    """One entry as a query. Its relatives are read when they are first asked for."""

    name: str
    sequences: tuple[Candidates, ...]  # its searched proteins, without hits of the entry itself
    native: Arrangement  # its first assembly
    read: Callable[[Path], Entry]

    @property
    def queries(self) -> list[Query]:
        return [candidates.query for candidates in self.sequences]

    @property
    def whole(self) -> bool:
        """Whether its assembly has no protein besides those that were searched."""
        return len(self.native.subunits) == len(self.native.assembly.chain_ids)

    @cached_property
    def relatives(self) -> list[Relatives]:
        return find_relatives(self.sequences, self.read)

    @cached_property
    def arrangements(self) -> list[Arrangement]:
        return [each for other in self.relatives for each in arrangements_of(other, len(self.sequences))]


def cases_from_searches(
    folders: Sequence[Path], structures: Path, on_skip: Callable[[str], None] = print, closest: float = 1.0
) -> Iterator[Case]:
    """A case for each entry's searches, named as 1abc_A.hhr. Hits above `closest` identity are left out."""
    library, read = Library([structures], keep=1000), lru_cache(1000)(read_entry)
    by_entry = defaultdict(list)
    for path in (path for folder in folders for path in files_in(folder, (".hhr",))):
        by_entry[stem(path).partition("_")[0].lower()].append(path)
    for name, paths in sorted(by_entry.items()):
        with skipping(paths[0], on_skip):
            entry = read(library.find(name))
            sequences = tuple(_candidates(path, entry, library, closest) for path in paths)
            selves = [
                replace(each, hits=(hit_from_rows(0, stem(path), each.query.sequence, each.query.sequence),))
                for path, each in zip(paths, sequences, strict=True)
            ]
            for own in find_relatives(selves, read):
                if (native := arrangement_of(own, entry.assemblies[0], len(paths))) and all(native.counts):
                    yield Case(name, sequences, native, read)


def _candidates(path: Path, entry: Entry, library: Library, closest: float) -> Candidates:
    structure, search = entry.structure, read_searches(path)[0]
    observed = (structure.part(structure.members(chain)).sequence for chain in structure.chain_ids())
    fitting = (each for each in (*structure.full_sequences.values(), *observed) if not disagreement(search, each))
    candidates = candidates_from_search(search, next(fitting, None), Options(), library)
    others = (hit for hit in candidates.hits if entry_name(hit) != split_name(stem(path))[0])
    hits = tuple(hit for hit in others if hit.identity <= closest or len(hit.query_index) < LONGEST_PEPTIDE)
    return replace(candidates, hits=hits, profile_hits=hits)


def pair_examples(folders: Sequence[Path], structures: Path, on_skip: Callable[[str], None] = print) -> list[Example]:
    """Examples of two chains, with templates joined as a build joins them: by the interface that the templates suggest.

    Where that is not the query's own, the example holds the native's two chains that come closest to it. Where the
    query has no two such chains, there is no example.
    """
    examples = []
    for case in filter(_has_short_pair, cases_from_searches(folders, structures, on_skip)):
        queries = case.queries
        seen: list[np.ndarray] = []
        for state in find_states(case.arrangements, queries)[:3]:
            for leader in state.members[:1]:
                largest = sorted(leader.interfaces.items(), key=lambda item: -len(item[1]))
                for a, b in (pair for pair, keys in largest if pair[0] == 0 and len(keys) >= _FEWEST_CONTACTS):
                    pair = leader.only([a, b])
                    short = sum(len(queries[each.kind].sequence) for each in pair.subunits) <= LONGEST_PAIR
                    if short and len(seen) < 3 and all(overlap(pair.signature, other) < 0.25 for other in seen):
                        seen.append(pair.signature)
                        with skipping(Path(case.name), on_skip):
                            examples += _pair_example(case, pair)
    return examples


def _has_short_pair(case: Case) -> bool:
    lengths = [len(each.template.position) for each in case.native.subunits]
    return any(lengths[a] + lengths[b] <= LONGEST_PAIR for a, b in case.native.interfaces)


def _pair_example(case: Case, pair: Arrangement) -> list[Example]:
    queries = case.queries
    counts = pair.counts
    layout = make_layout(pair, (), [len(query.sequence) for query in queries], False, counts)
    query = join_queries(queries, layout.kinds)
    natives = _native_pair(case.native, layout)
    if not natives:
        return []
    joined = [each for each in find_matches(layout, query, case.relatives, case.arrangements) if len(each.parts) == 2]
    templates = [each.template for each in joined[:8]]
    taken = {(chain, part.template.hit.number) for each in joined[:8] for chain, part in each.parts.items()}
    singles = []
    for chain, kind in enumerate(layout.kinds):
        candidates = case.sequences[kind]
        ordered = ordered_templates(candidates.hits, len(candidates.query.sequence), candidates.load)
        for rank, template in enumerate(ordered[: MAX_TEMPLATES // 2]):
            if (chain, template.hit.number) not in taken:
                alone = Subunit(kind, template, 0, IDENTITY)
                singles.append((rank, join_subunits({chain: alone}, query)))
    singles.sort(key=lambda each: each[0])
    # A build always has a template with the interface, and a trainer may keep only the first few.
    ordered = (*templates[:1], *_in_turns(templates[1:], [template for _, template in singles]))[:MAX_TEMPLATES]
    profile = join_profiles([candidates.profile_hits for candidates in case.sequences], layout.kinds, query)
    family = case.sequences[layout.kinds[0]].query.name
    return [Example(query, ordered, native_atoms(query, join_subunits(natives, query)), profile, family)]


def _in_turns(a: Sequence, b: Sequence) -> list:
    return [each[k] for k in range(max(len(a), len(b))) for each in (a, b) if k < len(each)]


def _native_pair(native: Arrangement, layout: Layout) -> dict:
    """The native's two chains of the layout's sequences whose interface is most like its own, or else the largest."""
    kinds = [each.kind for each in native.subunits]
    pairs = [(a, b) for a, b in native.interfaces if (kinds[a], kinds[b]) == layout.kinds]
    theirs = layout.interfaces.get((0, 1), np.zeros(0, np.int64))
    likeness = {
        pair: (round(overlap(native.interfaces[pair], theirs), 2), len(native.interfaces[pair])) for pair in pairs
    }
    return dict(enumerate(native.subunits[k] for k in max(pairs, key=likeness.__getitem__))) if pairs else {}
