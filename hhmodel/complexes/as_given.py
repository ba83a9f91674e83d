"""Ligands for a query whose chains stay as the input gives them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from hhmodel.complexes.binding import Binding, NotOffered, as_ligands, bind
from hhmodel.complexes.conservation import closeness
from hhmodel.complexes.findings import describe_ligands
from hhmodel.complexes.relatives import MOST_ENTRIES, MOST_SEARCHED, probable_hits
from hhmodel.complexes.sites import Lender, carried, common_trace
from hhmodel.errors import TemplateError
from hhmodel.formats.assemblies import Entry, read_entry
from hhmodel.geometry.touching import IDENTITY, moved
from hhmodel.options import Options
from hhmodel.records import Candidates, Problem

Choose = Callable[[Candidates, Options], Problem]


def with_ligands(candidates: Candidates, options: Options, choose: Choose) -> Problem:
    """The problem with the ligands of --ligands. Templates are chosen last: a ligand brings its conformation."""
    read = cache(read_entry)
    try:
        binding = _bind(candidates, options, read, MOST_ENTRIES)
    except NotOffered:
        binding = _bind(candidates, options, read, MOST_SEARCHED)
    query, ligands = as_ligands(binding, candidates.query, len(candidates.query.sequence), candidates.ligands)
    problem = choose(replace(candidates, query=query, ligands=(*candidates.ligands, *ligands)), options)
    return replace(problem, findings={**problem.findings, "ligands": describe_ligands(binding, query, ligands)})


def _bind(candidates: Candidates, options: Options, read: Callable[[Path], Entry], most: int) -> Binding:
    query, lenders = candidates.query, list[Lender]()
    for hit in probable_hits(candidates):
        if len(lenders) == most and not candidates.ligands:
            break
        try:
            template = candidates.load(hit)
            lenders.append(Lender(template, read(template.path), (IDENTITY,)))
        except TemplateError:
            continue
    templates = sorted((each.template for each in lenders), key=closeness, reverse=True)
    trace = common_trace(np.full((len(query.sequence), 3), np.nan), templates)
    given = [
        moved(ligand.xyz, carried(template, trace, ligand.xyz))
        for ligand in candidates.ligands
        for template in templates
        if ligand.origin.is_in(template.hit) and ligand.name != "HOH"
    ]
    return bind(options.ligands, lenders, query, trace, len(query.sequence), IDENTITY[None], given)
