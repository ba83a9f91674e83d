"""Our restraints in place of MODELLER's template distance restraints, as splines that it reads without an extension."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hhmodel.backends.modeller import splines
from hhmodel.backends.modeller.topology import FileAtoms, read_atoms
from hhmodel.chemistry import SLOTS
from hhmodel.errors import InputError
from hhmodel.formats import rsr
from hhmodel.formats.hhr import pick_search, read_searches
from hhmodel.formats.rsr import Restraint, RestraintFile
from hhmodel.guide import pair_mixtures
from hhmodel.guide.evidence import gather_evidence
from hhmodel.inputs.alignment import candidates_from_alignment
from hhmodel.inputs.posteriors import with_search
from hhmodel.options import Options
from hhmodel.records import Problem
from hhmodel.restraints.atom_pairs import pair_kinds
from hhmodel.restraints.curves import tabulate
from hhmodel.restraints.evidence import Evidence
from hhmodel.restraints.terms import Mixtures
from hhmodel.templates.selection import choose

TEMPLATE_GROUPS = (9, 10, 23, 26)  # in the order of the file, and of atom_pairs.KINDS
_TEMPLATE_FORMS = (rsr.GAUSSIAN, rsr.MULTI_GAUSSIAN, rsr.SPLINE)


@dataclass(frozen=True)
class Rewritten:
    """A restraint file with our splines in it."""

    content: bytes
    found: int  # template distance restraints in the file
    mixtures: Mixtures  # of the pairs that were replaced, in the file's order

    @property
    def replaced(self) -> int:
        """How many of them are now ours."""
        return len(self.mixtures.atoms)


class RewrittenRun(NamedTuple):
    """The new restraints of a MODELLER run, and what they were made from."""

    restraints: Rewritten
    problem: Problem
    atoms: FileAtoms  # of the run's .ini
    notes: tuple[str, ...]  # what the user should be told about the run's files


def template_block(restraints: Sequence[Restraint]) -> range:
    """Where the template distance restraints are: the longest unbroken run of their groups, in order.

    A user's own may follow in the same group. It shows by modality 0, which MODELLER's Python layer gives it, or by
    breaking the rising order of MODELLER's atom pairs.
    """
    runs, start, group = [], 0, 0
    for index, each in enumerate(restraints):
        suits = each.group in TEMPLATE_GROUPS and each.form in _TEMPLATE_FORMS and each.modality > 0
        if not (suits and each.feature == rsr.DISTANCE and not each.further_features):
            runs.append(range(start, index))
            start, group = index + 1, 0
            continue
        if each.group < group:
            runs.append(range(start, index))
            start = index
        group = each.group
    block = max([*runs, range(start, len(restraints))], key=len)
    for index in block[1:]:
        before, each = restraints[index - 1], restraints[index]
        if before.group == each.group == restraints[block[-1]].group and each.atoms <= before.atoms:
            return range(block.start, index)
    return block


def rewrite_run(
    restraints: Path,
    ini: Path,
    alignment: Path,
    options: Options,
    hhr: Path | None = None,
    knowns: Sequence[str] | None = None,
) -> RewrittenRun:
    """Rewrite from the files of a MODELLER run."""
    file = rsr.read_restraints(restraints)
    candidates = candidates_from_alignment(alignment, options, knowns)
    if hhr:
        searches = read_searches(hhr)
        candidates = with_search(candidates, pick_search(searches, candidates.query.name if searches[1:] else None))
    problem = choose(candidates, options)
    atoms = read_atoms(ini, problem.query, problem.ligands)
    return RewrittenRun(rewrite(file, atoms, gather_evidence(problem), options), problem, atoms, candidates.notes)


def rewrite(file: RestraintFile, atoms: FileAtoms, evidence: Evidence, options: Options) -> Rewritten:
    """One spline for each template distance restraint whose atoms a template has. All other lines stay as they are."""
    rsr.check_atoms(file, len(atoms.flat), str(atoms.path))
    block = [file.restraints[index] for index in template_block(file.restraints)]
    if not block:
        raise InputError(f"{file.path}: has no template distance restraints (groups 9, 10, 23 and 26) to replace")
    pairs = np.append(atoms.flat, -1).take(np.array([each.atoms for each in block]) - 1, mode="clip")
    known = ((pairs >= 0) & (pairs < SLOTS * len(evidence.types))).all(1)
    fitting = known & (np.array(TEMPLATE_GROUPS)[pair_kinds(pairs)] == [each.group for each in block])
    if fitting.mean() < 0.9:
        raise InputError(
            f"{file.path}, line {block[fitting.argmin()].line}: its atoms in {atoms.path} are not of the kind that "
            "its group restrains; the files must come from one run"
        )
    asked = np.flatnonzero(fitting)
    mixtures = pair_mixtures(evidence, pairs[asked], options.restraints, options.networks)
    covered, pair = np.unique(mixtures.pair, return_inverse=True)
    mixtures = replace(mixtures, atoms=mixtures.atoms[covered], pair=pair)
    old = [block[index] for index in asked[covered].tolist()]
    lines = list(file.lines)
    groups, atom_pairs = np.array([each.group for each in old]), np.array([each.atoms for each in old]).reshape(-1, 2)
    new = splines.text(splines.from_curves(tabulate(mixtures), np.arange(len(old)), groups, atom_pairs))
    for each, text in zip(old, new.splitlines(), strict=True):
        line = lines[each.line - 1]
        lines[each.line - 1] = text + line[len(line.rstrip(b"\r\n")) :]
    return Rewritten(b"".join(lines), len(block), mixtures)
