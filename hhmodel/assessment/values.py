"""Values as a report has them. Listing hits needs these too, and none of the heavy libraries."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.records import Hit, Query


def describe_hit(hit: Hit, query: Query) -> dict[str, Any]:
    """A hit's name, scores and place on the query."""
    return {
        "number": hit.number,
        "name": hit.name,
        "probability": 100 * hit.probability,
        "evalue": hit.evalue,
        "identity": hit.identity,
        "aligned": len(hit.query_index),
        "first": query.numbers[hit.query_index[0]],
        "last": query.numbers[hit.query_index[-1]],
    }


def plain(value: Any) -> Any:
    """The same in JSON's own types: numbers to five digits, and None where one is unknown."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
