"""Tables of distances between an alignment's entries, and the trees that are drawn from them."""

import os
from collections.abc import Sequence

import numpy as np

from hhmodel.automodel import script_files
from hhmodel.errors import InputError
from hhmodel.formats.text import read_text

_WIDTH = 60  # characters from a tree's root to its leaves


def matrix_text(names: Sequence[str], distances: np.ndarray) -> str:
    """A square matrix in PHYLIP's layout: the count, then a name of ten characters or more and a row on each line."""
    rows = (
        f"{name:<10}" + "".join(f" {value:3.0f}" for value in row) for name, row in zip(names, distances, strict=True)
    )
    return "\n".join([f"{len(names):4}", *rows, ""])


def read_matrix(file: str | os.PathLike) -> tuple[list[str], np.ndarray]:
    """The names and distances of such a file."""
    path = script_files.source(file)
    count, *lines = read_text(path).strip().splitlines()
    try:
        rows = [line.rsplit(None, int(count)) for line in lines if line.strip()]
        return [row[0] for row in rows], np.array([row[1:] for row in rows], float).reshape(int(count), int(count))
    except ValueError:
        raise InputError(f"{path}: not a square matrix of distances, as id_table writes it") from None


def merges(distances: np.ndarray) -> np.ndarray:
    """(n - 1, 4) SciPy's linkage by weighted pair-group averages: two nodes, their distance and their leaves' count."""
    from scipy.cluster.hierarchy import linkage

    if len(distances) < 2:
        return np.zeros((0, 4))
    return linkage(distances[np.triu_indices(len(distances), 1)].clip(0), "weighted")


def tree_text(names: Sequence[str], distances: np.ndarray, cut: float = -1.0) -> str:
    """A leaf on each line, with the distance at which it joins the next. A `cut` above 0 also lists the clusters."""
    steps = merges(distances)
    leaves = [[leaf] for leaf in range(len(names))]
    heights: dict[int, float] = {}  # of the join between a leaf and the one below it
    for first, second, height, _ in steps:
        heights[leaves[int(first)][-1]] = height
        leaves.append(leaves[int(first)] + leaves[int(second)])
    order, scale = leaves[-1], (_WIDTH - 4) / max([*heights.values(), 1e-9])
    canvas = np.full((2 * len(order) - 1, _WIDTH), " ")
    for leaf, height in heights.items():  # each join hangs from the lowest leaf of its upper branch
        row, column = 2 * order.index(leaf), _WIDTH - 4 - round(height * scale)
        end = 2 * order.index(next(each for each in order[row // 2 + 1 :] if heights.get(each, np.inf) >= height))
        canvas[row, column:], canvas[row, column] = "-", "."
        canvas[row + 1 : end, column] = "|"
    canvas[-1] = "-"
    lines = ["".join(row).rstrip() for row in canvas]
    for k, leaf in enumerate(order):
        lines[2 * k] += f" {names[leaf]:<12}" + (f"{heights[leaf]:10.4f}" if leaf in heights else "")
    if cut > 0:
        lines += ["", f"Clusters at a distance of {cut:g}:"]
        ends = [k + 1 for k, leaf in enumerate(order) if heights.get(leaf, np.inf) > cut]
        lines += ["  " + ", ".join(names[leaf] for leaf in order[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
    return "\n".join(["", "Tree by weighted pair-group averages:", "", *lines, ""])
