"""The fitted weights of the two small models, for states and for ligands. training/complexes.py makes them."""

import json
from collections.abc import Mapping
from functools import cache

from hhmodel.data import TABLES

TABLE = TABLES / "complexes.json"


@cache
def weights(model: str) -> dict[str, float]:
    return json.loads(TABLE.read_text())[model]


def score(model: str, features: Mapping[str, float]) -> float:
    """The weighted sum. A feature that is left out counts as 0."""
    known = weights(model)
    return float(sum(known[name] * value for name, value in features.items()))
