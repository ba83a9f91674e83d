"""Our own model as MODELLER's start. Our wells are narrow, and exert no pull on a start that lies outside them."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.modeller.topology import FileAtoms, move_atoms
from hhmodel.backends.native import build as native
from hhmodel.chemistry import HAS_ATOM
from hhmodel.formats.text import read_text
from hhmodel.guide import Guide
from hhmodel.records import Problem, Start


def initial_start(problem: Problem, guide: Guide, given: np.ndarray | None = None) -> Start | None:
    """The given (L, 14, 3) atoms, or a lone template's, which an initial model keeps exactly. None with several."""
    if given is None and len(problem.templates) == 1:
        evidence = guide.evidence
        given = np.where(evidence.aligned[0, :, None, None], evidence.xyz[0], np.nan).astype(np.float64)
        # Evidence names symmetric side chains in its own way; the user expects the template's names.
        same = evidence.aligned[0] & (evidence.template_types[0] == evidence.types)
        given[same] = problem.templates[0].chain.xyz[evidence.position[0, same]]
    return None if given is None else Start(given, np.isnan(given[..., 0]) & HAS_ATOM[guide.evidence.types])


def start_text(atoms: FileAtoms, problem: Problem, guide: Guide, seed: int, keep_template: bool = False) -> str:
    """MODELLER's .ini with the coordinates of our model. With `keep_template`, a lone template's atoms stay.

    It is a quick one, since the refiner would draw it out of some wells.
    """
    problem = replace(problem, start=initial_start(problem, guide) if keep_template else problem.start, quick=True)
    return move_atoms(read_text(atoms.path), atoms, native.build(problem, guide, [seed])[0])
