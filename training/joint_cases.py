"""Training cases for the joint network: an example as some user might bring it, with the right answers."""

from dataclasses import replace
from functools import partial

import numpy as np

from hhmodel.chemistry import CA, SLOTS
from hhmodel.formats.rows import hit_from_rows, merge_rows
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.guide.equivalence import own_slots
from hhmodel.guide.evidence import gather_evidence
from hhmodel.records import Problem, Query, Template
from hhmodel.restraints import joint_inputs
from hhmodel.restraints.joint import prepare
from hhmodel.restraints.joint_pairs import squared_distances
from hhmodel.templates.selection import weigh
from hhmodel.training.examples import Example, without_posteriors
from hhmodel.training.families import sequence_partner

Case = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]  # inputs and answers
PAIRS_PER_RESIDUE = 5  # residue pairs that one case keeps: the trunk is the larger cost, and neighbours say the same


def as_problem(example: Example, templates: list[Template], query: Query, with_profile: bool = True) -> Problem:
    profile = example.profile_hits if with_profile else ()
    return Problem(query, tuple(templates), weigh(query, templates), np.ones(len(templates)), profile_hits=profile)


def usual_problem(example: Example, limit: int = 24) -> Problem:
    """About what the default selection would pick."""
    kept = [t for k, t in enumerate(example.templates) if k < 3 or not t.hit.probability < 0.3]
    return as_problem(example, kept[:limit], example.query)


def varied_problem(example: Example, strangers: list[Example], rng: np.random.Generator) -> Problem:
    """Fewer templates, missing annotations, a bare alignment, or a template that has nothing to do with the query."""
    query = example.query
    templates = [t for k, t in enumerate(example.templates) if k == 0 or not t.hit.probability < rng.random() ** 2 / 2]
    mode = rng.random()
    if mode < 0.12:
        templates = [templates[min(rng.geometric(0.6), len(templates)) - 1]]
    elif mode < 0.45:
        order = np.argsort(np.arange(len(templates)) + rng.exponential(6, len(templates)))
        templates = [templates[k] for k in sorted(order[: rng.integers(2, 9)])]
    else:
        templates = [t for t in templates if rng.random() < 0.92][: rng.integers(8, 29)] or templates

    bare = rng.random() < (0.3 if mode < 0.45 else 0.05)  # people align few templates by hand
    if bare or rng.random() < 0.15:
        templates = [without_posteriors(template, query, scores=not bare) for template in templates]
    if bare:
        query = replace(query, consensus="", ss_pred="")
    if rng.random() < (0.5 if bare else 0.02):
        templates += [_misfit(query, stranger.templates[0]) for stranger in strangers[: rng.integers(1, 3)]]
    if rng.random() < 0.15:
        templates = [_stripped(template, rng) for template in templates]
    return as_problem(example, templates, query, with_profile=not bare and rng.random() < 0.9)


def _misfit(query: Query, template: Template) -> Template:
    """The template, aligned by sequence to a query that it is no relative of. That makes it look like a remote one."""
    position = sequence_partner(query.sequence, template.chain.sequence)
    if not (position >= 0).any():
        position[0] = 0
    rows = merge_rows(query.sequence, [(template.chain.sequence, position)])
    return replace(template, hit=hit_from_rows(0, "misfit", *rows), position=position)


def _stripped(template: Template, rng: np.random.Generator) -> Template:
    """The template from a file that lacks B-factors, a resolution, or all but CA."""
    chain = template.chain
    if rng.random() < 0.5:
        chain = replace(chain, bfactor=np.zeros_like(chain.bfactor), predicted=False)
    if rng.random() < 0.6:
        chain = replace(chain, resolution=np.nan)
    if rng.random() < 0.05:
        chain = replace(chain, xyz=np.where(np.arange(SLOTS)[:, None] == CA, chain.xyz, np.float32("nan")))
    return replace(template, chain=chain)


def make_case(problem: Problem, native: np.ndarray, rng: np.random.Generator) -> Case:
    evidence = gather_evidence(problem)
    sketched, neighbours, atoms = prepare(evidence)
    native, chi = own_slots(problem.query.sequence, native)
    flat, length = native.reshape(-1, 3), len(native)

    keys = atoms[:, 0] // SLOTS * length + atoms[:, 1] // SLOTS
    share = PAIRS_PER_RESIDUE * length / (1 + (atoms % SLOTS == CA).all(1).sum())
    atoms = atoms[rng.random(9973)[keys % 9973] < share]  # all atom pairs of a residue pair, or none
    true = np.linalg.norm(flat[atoms[:, 0]] - flat[atoms[:, 1]], axis=1)
    atoms, true = atoms[true > 1], true[true > 1]

    own = joint_inputs.neighbour_distances(partial(squared_distances, flat[..., None].copy()), neighbours)
    theirs = joint_inputs.neighbour_distances(sketched.squared_distances, neighbours)
    error = joint_inputs.disagreement(theirs, own)[..., 0].transpose(0, 2, 1)
    known = (sketched.prior.T > 0) & ~np.isnan(native[:, CA, :1])
    answers = {
        "log_distance": np.log(true),
        "error": np.where(known[..., None], error, np.float32("nan")),
        "torsions": backbone_torsions(native).astype(np.float32),
        "chi_bins": joint_inputs.chi_bins(chi, evidence.types),
    }
    inputs = joint_inputs.residue_inputs(evidence, sketched, neighbours)
    return inputs | joint_inputs.pair_inputs(evidence, sketched, atoms), answers
