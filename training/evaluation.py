"""How well a folder of networks describes held-out examples: likelihood, calibration and fit, as figures and plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from hhmodel.guide import pair_mixtures
from hhmodel.guide.evidence import gather_evidence
from hhmodel.options import RestraintRule
from hhmodel.restraints.atom_pairs import KINDS, choose_pairs, pair_distances, pair_kinds
from hhmodel.templates.tm_score import predict_tm
from hhmodel.training.examples import Example
from hhmodel.training.published import draw_pairs, tm_cases
from hhmodel.training.variations import usual_problem

RULES: tuple[RestraintRule, ...] = ("mixture", "joint")
TITLES = ("CA-CA", "N-O", "SC-MC", "SC-SC")


@dataclass(frozen=True)
class Outcomes:
    """Predicted mixtures beside true distances, one row (n,) for each; ln d is counted from the signal's mean."""

    kind: np.ndarray
    error: np.ndarray
    w: np.ndarray
    sigma: np.ndarray
    mu_bg: np.ndarray
    sigma_bg: np.ndarray

    def where(self, chosen: np.ndarray | slice) -> "Outcomes":
        return Outcomes(*(column[chosen] for column in vars(self).values()))

    def background(self, x: np.ndarray) -> np.ndarray:
        return (1 - self.w) * norm.pdf(x, self.mu_bg, self.sigma_bg)

    def density(self, x: np.ndarray) -> np.ndarray:
        return self.w * norm.pdf(x, 0, self.sigma) + self.background(x)

    def quantiles(self) -> np.ndarray:
        """Where in its predicted distribution each truth lies. They are uniform if the prediction is calibrated."""
        return self.w * norm.cdf(self.error, 0, self.sigma) + (1 - self.w) * norm.cdf(
            self.error, self.mu_bg, self.sigma_bg
        )


@dataclass(frozen=True)
class Evaluation:
    outcomes: dict[str, Outcomes]  # by rule
    predicted_tm: np.ndarray
    true_tm: np.ndarray


def evaluate(examples: Sequence[Example], networks: Path | None) -> Evaluation:
    """On pairs that are close in each example's first template. The mixture rule sees that one, the joint rule all."""
    rng = np.random.default_rng(0)
    columns: dict[str, list[tuple[np.ndarray, ...]]] = {rule: [] for rule in RULES}
    for example in examples:
        problem = usual_problem(example)
        alone = gather_evidence(replace(problem, templates=problem.templates[:1], weights=np.ones(1)))
        atoms = draw_pairs(example, choose_pairs(alone), rng)
        true = np.log(pair_distances(example.native.reshape(-1, 3), atoms))
        for rule, evidence in zip(RULES, (alone, gather_evidence(problem)), strict=True):
            m = pair_mixtures(evidence, atoms, rule, networks)
            columns[rule].append(
                (pair_kinds(atoms)[m.pair], true[m.pair] - m.mu, m.w, m.sigma, m.mu_bg - m.mu, m.sigma_bg)
            )
    outcomes = {rule: Outcomes(*map(np.concatenate, zip(*rows, strict=True))) for rule, rows in columns.items()}
    cases = tm_cases(examples, rng)
    return Evaluation(outcomes, predict_tm(cases.features.tolist(), networks)[0], cases.target[:, 0])


def figures(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    """For each rule and kind of pair, the mean log likelihood of ln d and the share inside the central 90 %."""
    found = {}
    for rule, outcomes in evaluation.outcomes.items():
        for kind in np.unique(outcomes.kind):
            part = outcomes.where(outcomes.kind == kind)
            found[f"{rule}_{KINDS[kind]}"] = {
                "cases": len(part.error),
                "log_likelihood": float(np.log(part.density(part.error) + 1e-300).mean()),
                "inside_90": float(np.mean(abs(part.quantiles() - 0.5) < 0.45)),
            }
    error = evaluation.predicted_tm - evaluation.true_tm
    return found | {"tm_score": {"cases": len(error), "rms_error": float(np.sqrt(np.mean(error**2)))}}


def plot_calibration(evaluation: Evaluation, path: Path) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    *panels, scatter = figure.subplots(1, len(RULES) + 1)
    levels = np.linspace(0, 1, 101)
    for axes, (rule, outcomes) in zip(panels, evaluation.outcomes.items(), strict=True):
        for kind in np.unique(outcomes.kind):
            quantiles = np.sort(outcomes.where(outcomes.kind == kind).quantiles())
            axes.plot(levels, np.searchsorted(quantiles, levels) / len(quantiles), label=TITLES[kind], color=f"C{kind}")
        axes.set(title=f"--restraints {rule}", xlabel="predicted quantile", ylabel="share of true distances below it")
        axes.legend()
    scatter.scatter(evaluation.predicted_tm, evaluation.true_tm, s=4, alpha=0.4)
    scatter.set(title="TM-score network", xlabel="predicted TM-score", ylabel="true TM-score")
    for axes in figure.axes:
        axes.plot([0, 1], [0, 1], "k:", linewidth=1)
    figure.savefig(path, dpi=100)


def plot_mixtures(evaluation: Evaluation, path: Path) -> None:
    figure = Figure(figsize=(13, 10), layout="constrained")
    grid = figure.subplots(2 * len(RULES), len(KINDS), sharex=True).reshape(len(RULES), 2, len(KINDS))
    for panels, (rule, outcomes) in zip(grid, evaluation.outcomes.items(), strict=True):
        for kind, title in enumerate(TITLES):
            own = outcomes.where(outcomes.kind == kind)
            halves = np.array_split(np.argsort(own.sigma), 2)
            for axes, half, label in zip(panels[:, kind], halves, ("narrower", "wider"), strict=True):
                _draw_fit(axes, own.where(half))
                axes.set_title(f"{rule}, {title}, {label} half", fontsize=10)
    figure.supxlabel("true ln d - μ. Grey: held-out pairs. Line: their mean mixture. Dashed: its background.")
    figure.supylabel("density")
    figure.savefig(path, dpi=100)


def _draw_fit(axes: Axes, outcomes: Outcomes) -> None:
    if count := len(outcomes.error):
        counts, edges = np.histogram(outcomes.error, 60, (-0.6, 0.9))
        axes.stairs(counts / (count * np.diff(edges)), edges, fill=True, color="0.8")
        x, some = np.linspace(-0.6, 0.9, 301), outcomes.where(slice(None, None, 1 + count // 2000))
        axes.plot(x, some.density(x[:, None]).mean(axis=1), "C0")
        axes.plot(x, some.background(x[:, None]).mean(axis=1), "C1--")
