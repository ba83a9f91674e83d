"""A picture of one run: templates and confidence along the sequence, and for MTMG the spread and the annealing."""

import io
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hhmodel.errors import InputError, MissingProgramError, printable
from hhmodel.files import write_atomically
from hhmodel.records import AnnealingStep, Problem, Query

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from hhmodel.output.result import Result

_BLUE, _ORANGE, _GREY = "#2166ac", "#e08214", "#9a9a9a"
_STYLE: Any = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
_LONGEST_NAME = 40  # characters shown
_MOST_NAMED = 60  # templates; beyond this their rows are too thin for a name


def check_plot(path: Path) -> None:
    """Refuse a picture that could not be drawn, before any model is built."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot is a .png, .svg or .pdf file")
    if not find_spec("matplotlib"):
        raise MissingProgramError("a plot needs Matplotlib: pip install matplotlib")


def plot(result: "Result", path: str | os.PathLike) -> None:
    """Draw the best model's run into a .png, .svg or .pdf file."""
    path = Path(path)
    check_plot(path)
    picture = io.BytesIO()
    draw(result).savefig(picture, format=path.suffix[1:].lower(), dpi=130)
    write_atomically(path, picture.getvalue())


def draw(result: "Result") -> "Figure":
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    problem, sampling = result.problem, result.model.sampling
    rows = [["templates", "weights"], ["confidence", "key"]]
    heights = [0.35 + 0.16 * min(len(problem.templates), _MOST_NAMED), 1.3]
    if sampling:
        rows += [["spread", "."], ["annealing", "."]]
        heights += [1.3, 1.6]
    with rc_context(_STYLE):
        figure = Figure(figsize=(9, sum(heights) + 0.45 * len(rows) + 0.4), layout="constrained")
        axes = figure.subplot_mosaic(rows, height_ratios=heights, width_ratios=[7, 1])  # type: ignore[arg-type]
        figure.suptitle(f"{_label(problem.query.name)}: {result.options.backend} backend")
        _templates(axes, problem)
        if result.model.assessment:
            _followed(axes["templates"], problem.query, result.model.assessment.follows)
        _track(axes["confidence"], problem.query, result.model.confidence, "Predicted lDDT", _BLUE)
        axes["confidence"].set_ylim(0, 100)
        if sampling:
            _track(axes["spread"], problem.query, sampling.spread, "Spread of the\npoint cloud (Å)", _ORANGE)
            _annealing(axes["annealing"], sampling.annealing)
    return figure


def _label(name: str) -> str:
    return printable(name[:_LONGEST_NAME])


def _along_sequence(axes: "Axes", query: Query) -> None:
    """The x axis is the position in the joined chains; its labels are the model's own residue numbers."""
    length = len(query.sequence)
    step = next(m * 10**e for e in range(9) for m in (1, 2, 5) if length <= 10 * m * 10**e)
    ticks = np.flatnonzero(query.numbers % step == 0)
    prefixes = [f"{name} " if len(query.chain_ids) > 1 else "" for name in query.chain_ids]
    axes.set_xticks(ticks, [f"{prefixes[query.chain[i]]}{query.numbers[i]}" for i in ticks])
    axes.set(xlim=(-0.5, length - 0.5), xlabel="Residue")
    for last in np.flatnonzero(np.diff(query.chain)):
        axes.axvline(last + 0.5, color="black", linewidth=0.8)


def _templates(axes: dict[Any, "Axes"], problem: Problem) -> None:
    count = len(problem.templates)
    reliability = np.full((count, len(problem.query.sequence)), np.nan)
    for row, template in zip(reliability, problem.templates, strict=True):
        row[template.hit.query_index] = template.hit.reliability
        row[template.position < 0] = np.nan
    cover, bars = axes["templates"], axes["weights"]
    image = cover.imshow(reliability, "viridis_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    if count <= _MOST_NAMED:
        cover.set_yticks(range(count), [f"{_label(t.hit.name)}  {t.hit.identity:.0%}" for t in problem.templates])
        for edge in range(count + 1):
            cover.axhline(edge - 0.5, color="white", linewidth=2.5)
    cover.set(ylabel="Template, identity" if count > 5 else None, ylim=(count - 0.5, -0.5))
    _along_sequence(cover, problem.query)
    bars.barh(range(count), problem.weights, color=_GREY)
    bars.set(ylim=cover.get_ylim(), yticks=[], xlabel="Weight")
    axes["key"].set_axis_off()
    key = axes["key"].inset_axes((0, 0.8, 1, 0.1))
    key.figure.colorbar(image, cax=key, orientation="horizontal", label="Alignment\nreliability")


def _followed(axes: "Axes", query: Query, follows: np.ndarray) -> None:
    """A line in the row of the template that each stretch of the model follows."""
    from matplotlib.patheffects import withStroke

    first, last = np.array(query.runs(follows + 1), int).reshape(-1, 2).T
    edge = [withStroke(linewidth=4.5, foreground="white")]
    axes.hlines(
        follows[first], first - 0.5, last + 0.5, _ORANGE, linewidth=3, path_effects=edge, label="the model follows"
    )
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, borderaxespad=0.2)


def _track(axes: "Axes", query: Query, values: Any, label: str, colour: str) -> None:
    heights = np.array(values, float)
    axes.plot(heights, color=colour, linewidth=1)
    axes.fill_between(np.arange(len(heights)), heights, color=colour, alpha=0.2, linewidth=0)
    axes.set(ylabel=label, ylim=(0, max(1.0, 1.05 * np.nanmax(heights))))
    _along_sequence(axes, query)


def _annealing(axes: "Axes", steps: Sequence[AnnealingStep]) -> None:
    axes.plot([step.proposed for step in steps], ".", color=_GREY, label="proposed")
    axes.plot([step.energy for step in steps], color=_BLUE, label="accepted")
    axes.set(xlabel="Annealing step", ylabel="Energy (RT)", xlim=(-0.5, max(len(steps), 5)))
    clashes = axes.twinx()
    clashes.plot([step.clashes for step in steps], color=_ORANGE, drawstyle="steps-post")
    clashes.set_ylabel("CA clashes", color=_ORANGE)
    clashes.set_ylim(0, 1.05 * max(step.clashes for step in steps) + 1)
    clashes.spines.right.set_visible(True)
    for axis in axes.xaxis, clashes.yaxis:
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.legend(frameon=False, ncols=2, loc="upper right")
