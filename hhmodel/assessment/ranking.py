"""Which of several models is the best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.chemistry import CA
from hhmodel.guide import Guide
from hhmodel.records import Model
from hhmodel.restraints.confidence import confidence


def rank(models: Sequence[Model], guide: Guide) -> tuple[Model, ...]:
    """Give each model its confidence, and put the highest mean first."""
    scores = [confidence(guide.prediction, model.xyz[:, CA]) for model in models]
    order = np.argsort([-score.mean() for score in scores], kind="stable")
    return tuple(replace(models[index], confidence=scores[index]) for index in order)
