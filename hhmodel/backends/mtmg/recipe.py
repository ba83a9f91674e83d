"""The constants of the method, as published and as tuned on the training searches. docs/mtmg.md compares them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The sampler's settings: the paper's, or those that the backend uses."""

    # Template weights: mean TM-score to the others, coverage, identity, similarity and exp(-E)
    terms: tuple[float, float, float, float, float]
    exponential: bool  # the weight is exp of the terms' sum, not the sum
    consistent_tm: float  # to the heaviest template
    # Point cloud
    reliability_power: float  # each point also weighs its alignment reliability to this power
    outlier: float  # Å from the centre at which a point's weight is halved
    # Resampling
    draws: int
    width: float  # standard deviation of a draw, over √spread
    pull: float  # RT per squared deviation of a draw, added to the potential to pick one; 0 takes the first allowed
    # Full atoms
    rebuild_gaps: bool  # the builder resamples the residues that gap filling placed


PUBLISHED = Recipe((1, 1, 1, 1, 1), False, 0.7, 0, math.inf, 100, 1.0, 0.0, False)
TUNED = Recipe((3, 5, 10, 10, 5), True, 0.5, 2, 2.0, 30, 0.4, 3.0, True)
