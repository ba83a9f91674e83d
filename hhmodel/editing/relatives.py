"""Relatives among the user's templates that have the residues which a structure lacks."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from hhmodel.editing.plan import Plan
from hhmodel.editing.request import Request
from hhmodel.formats.hhr import parse_searches
from hhmodel.formats.structure import letter_of
from hhmodel.inputs.reading import candidates_from_found
from hhmodel.inputs.searching import search_sequence
from hhmodel.options import Options
from hhmodel.records import PROBABLE, Problem, Template
from hhmodel.templates.selection import Loader, predicted_tm, weigh

_READ, _PER_STRETCH = 40, 4  # hits that are looked at for each chain, and taken for each stretch
_COVERED = 0.5  # of a stretch, at least


@dataclass(frozen=True)
class Relatives:
    """What a search found for a plan's stretches."""

    options: Options
    chosen: tuple[tuple[Template, np.ndarray], ...]  # each with the plan's site at every position of its query
    read: tuple[Template, ...]  # chosen or not
    notes: tuple[str, ...]

    def guide(self, request: Request) -> Problem:
        """The request's problem with the relatives as further templates, after the structure itself."""
        problem = request.problem
        templates = (*problem.templates, *(_laid(*each, request, n) for n, each in enumerate(self.chosen, 2)))
        return replace(
            problem,
            templates=templates,
            weights=weigh(problem.query, templates, self.options.networks),
            predicted_tm=predicted_tm(problem.query, templates, self.options.networks)[0],
            withdrawn=None,  # the structure's own template lacks those residues anyway
            notes=(*problem.notes, *self.notes),
            passed_over=self.read,
        )


def find_relatives(plan: Plan, options: Options) -> Relatives:
    """Search the options' templates with each chain that has a stretch to build. The file itself does not count."""
    searches: dict[str, list[Template]] = {}
    chosen: dict[tuple[int, int], tuple[Template, np.ndarray]] = {}
    notes = []
    for stretch in plan.stretches():
        strand = plan.sites[stretch[0]].strand
        sites = np.array([i for i, site in enumerate(plan.sites) if site.strand == strand and site.label])
        sequence = "".join(letter_of(plan.sites[i].name).replace(".", "X") for i in sites.tolist())
        if sequence not in searches:
            searches[sequence] = _search(sequence, plan.given.path, options)
        inside = np.isin(sites, stretch)
        useful = [each for each in searches[sequence] if (each.position[inside] >= 0).mean() >= _COVERED]
        chosen |= {(strand, id(each)): (each, sites) for each in useful[:_PER_STRETCH]}
        if not useful:
            first, last = plan.sites[stretch[0]].label, plan.sites[stretch[-1]].label
            notes.append(f"No relative among the templates has {first} to {last}, so that is built without one.")
    read = tuple(each for found in searches.values() for each in found)
    return Relatives(options, tuple(chosen.values()), read, tuple(notes))


def _search(sequence: str, path: Path, options: Options) -> list[Template]:
    """The probable hits that have coordinates, best first."""
    found = search_sequence("chain", sequence, options)
    if not parse_searches(found.text, path)[0].hits:
        return []
    candidates = candidates_from_found(found, path, options)
    templates = Loader(candidates.load).all([hit for hit in candidates.hits[:_READ] if not hit.probability < PROBABLE])
    return [template for template in templates if not template.path.samefile(path)]


def _laid(template: Template, sites: np.ndarray, request: Request, number: int) -> Template:
    """A template of one chain, whose positions are these sites, as a template of the request's whole query."""
    place = np.full(len(request.plan.sites), -1)
    place[request.sites] = np.arange(len(request.sites))
    place, hit = place[sites], template.hit
    position = np.full(len(request.sites), -1)
    position[place[place >= 0]] = template.position[place >= 0]
    kept = place[hit.query_index] >= 0
    hit = replace(
        hit,
        number=number,
        query_index=place[hit.query_index[kept]],
        template_index=hit.template_index[kept],
        reliability=hit.reliability[kept],
        match="".join(compress(hit.match, kept)),
        consensus="".join(compress(hit.consensus, kept)),
    )
    return replace(template, hit=hit, position=position)
