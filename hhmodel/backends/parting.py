"""Chains that nothing places are set apart, so that no model looks as if they had been docked."""

from dataclasses import replace

import numpy as np

from hhmodel.chemistry import CA, SLOTS
from hhmodel.records import Model, Problem
from hhmodel.restraints.neighbours import close_pairs

APART = 20.0  # Å between the CA atoms of such chains: beyond lDDT's reach, and plain to the eye


def chain_sets(problem: Problem) -> np.ndarray:
    """(chains,) one number for chains that a template, the user's start or one of the user's bounds holds together."""
    chain = problem.query.chain
    held = [chain[position >= 0] for position in problem.positions()]
    if problem.start:
        held.append(chain[~np.isnan(problem.start.xyz[:, CA, 0])])
    if bounds := problem.bounds:
        owner = np.append(chain.repeat(SLOTS), [each.chain for each in problem.ligands for _ in each.xyz]).astype(int)
        terms = (bounds.curves.atoms, bounds.distances.atoms, bounds.dihedrals.atoms)
        held += [row for atoms in terms for row in np.unique(owner[atoms], axis=0)]
        held += [chain[list(pair)] for pair in bounds.disulfides]
    sets = np.arange(len(problem.query.chain_ids))
    for chains in held:
        sets[np.isin(sets, sets[chains])] = sets[chains].min(initial=len(sets))
    return sets


def set_apart(model: Model, problem: Problem) -> Model:
    """The model with each set of chains moved straight away from those before it, if it is near them."""
    if len(problem.query.chain_ids) == 1 or problem.symmetry:
        return model
    sets = chain_sets(problem)[problem.query.chain]
    xyz, ligands = model.xyz.copy(), list(model.ligands)
    lent = [sets[np.argmax(problem.templates[problem.lender(each)].position >= 0)] for each in problem.ligands]
    for number in np.unique(sets)[1:]:
        ours, theirs = xyz[sets == number, CA], xyz[sets < number, CA]
        a, b = close_pairs(np.concatenate([ours, theirs]), APART).T
        if ((a < len(ours)) & (b >= len(ours))).any():
            away = ours.mean(0) - theirs.mean(0) + 1e-3
            away /= np.linalg.norm(away)
            shift = away * ((theirs @ away).max() - (ours @ away).min() + APART)
            xyz[sets == number] += shift
            ligands = [
                replace(each, xyz=each.xyz + shift * (own == number)) for each, own in zip(ligands, lent, strict=True)
            ]
    bridges = tuple(pair for pair in model.disulfides if sets[pair[0]] == sets[pair[1]])
    return replace(model, xyz=xyz, ligands=tuple(ligands), disulfides=bridges)
