"""What the commands say about their results."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from hhmodel.errors import debugging, printable

if TYPE_CHECKING:
    from hhmodel.batch import Outcome, Task
    from hhmodel.output.places import Destination

_SHOWN = 5  # rows of a list on screen; the report has all


def show_build(report: dict[str, Any], place: "Destination", searched: bool) -> None:
    """The templates, all that the user should know about the best model, and the files."""
    query, templates = report["query"], report["templates"]
    heading = (
        f"{query['name']}: {query['length']} residues, {report['coverage']:.0%} covered by "
        f"{_count(len(templates), 'template')}, {report['options']['backend']} backend"
    )
    followed: Counter[tuple[int, str]] = Counter()
    for stretch in report["models"][0]["provenance"]:
        followed[stretch["number"], stretch["template"]] += stretch["residues"]
    rows = [
        f"  {row['name']:<12} {'{first}-{last}'.format(**row):>9}  {row['identity']:4.0%} identical"
        f"  weight {row['weight']:.2f}  followed by {_count(followed[row['number'], row['name']], 'residue')}"
        for row in sorted(templates, key=lambda row: -followed[row["number"], row["name"]])
    ]
    skipped = [f"Skipped {row['name']}: {row['reason']}" for row in report["skipped"]]
    lines = [heading, *_first(rows, "  and"), *_first(skipped, "Skipped")]
    if report.get("assembly") or report.get("ligands"):
        from hhmodel.complexes.findings import summary

        lines += summary(report)
    lines += [*filter(None, [report.get("offer")]), *findings(report), *_files(report, place, searched)]
    typer.echo("\n".join(map(printable, lines)))


def findings(report: dict[str, Any]) -> list[str]:
    """The notes, the best model's validation, and the warnings of a report: a line for each."""
    from hhmodel.records import in_words

    best = report["models"][0]
    checked = best["validation"]
    counts = [
        _count(checked["clashes"], "clash", "clashes"),
        _count(len(checked["ramachandran_outliers"]), "Ramachandran outlier"),
        f"{len(checked['cis_prolines']) + len(checked['other_cis_peptides'])} cis and "
        + _count(len(checked["twisted_peptides"]), "twisted peptide"),
        _count(checked["missed_restraints"], "missed restraint"),
    ]
    low = (
        f"confidence under 50 at {in_words(best['low_confidence'])}"
        if best["low_confidence"]
        else "no residue under 50"
    )
    lines = [*(f"Note: {note}" for note in report["notes"]), f"Validation: {', '.join(counts)}; {low}"]
    if stretches := report["unreliable_stretches"]:
        lines.append(f"No probable template covers {in_words(stretches)}: do not rely on these residues")
    return lines + [
        f"{'UNRELIABLE model' if kind == 'UNRELIABLE' else 'Warning'}: {text}" for kind, text in _warnings(report)
    ]


def _warnings(report: dict[str, Any]) -> list[tuple[str, str]]:
    """If a model is unreliable, its first warning says why."""
    return [
        ("UNRELIABLE" if report["unreliable"] and not n else "WARNING", text)
        for n, text in enumerate(report["warnings"])
    ]


def _files(report: dict[str, Any], place: "Destination", searched: bool) -> list[str]:
    """What was written, with each model's confidence."""
    models = [
        f"Wrote {place.model(row['rank'])}, confidence {row['confidence']:.0f} of 100" for row in report["models"]
    ]
    search = [f"Wrote {place.search}"] * searched
    return [*_first(models, "Wrote"), *search, f"Wrote {place.report}"]


def show_batch(tasks: "Sequence[Task]", output: Path, jobs: int, scheduler: str | None, force: bool) -> None:
    """Run the tasks under a progress bar. Each that fails or needs a look is named as it ends, and counted."""
    import logging

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from hhmodel.batch import run_batch

    logging.getLogger("distributed.client").disabled = True  # it logs tracebacks for what we report in one line
    console = Console(stderr=True)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    counts: Counter[str] = Counter()
    with bar, closing(run_batch(tasks, jobs, scheduler, force)) as outcomes:
        progress = bar.add_task("Building", total=len(tasks))
        for outcome in outcomes:
            bar.advance(progress)
            concerns = _concerns(outcome)
            counts.update({kind for kind, _ in concerns} | ({"reused"} if outcome.reused else set()))
            for kind, text in concerns:
                console.out(printable(f"{kind} {outcome.model or outcome.input}: {text}"), highlight=False)
            if outcome.traceback and debugging():
                console.out(outcome.traceback, highlight=False)
    built = len(tasks) - counts["FAILED"] - counts["reused"]
    summary = f"{built} built, {counts['reused']} skipped as already finished, {counts['FAILED']} failed"
    kinds = {"UNRELIABLE": "unreliable", "WARNING": "with warnings", "NOTE": "with notes"}
    named = ", ".join(f"{counts[kind]} {word}" for kind, word in kinds.items() if counts[kind])
    summary += f"; {named}, as named above" * bool(named)
    typer.echo(printable(f"{_count(len(tasks), 'input')}: {summary}; output in {output}"))
    if counts["FAILED"]:
        raise typer.Exit(1)


def _concerns(outcome: "Outcome") -> list[tuple[str, str]]:
    if (report := outcome.report) is None:
        return [("FAILED", outcome.error or "")]
    return [*_warnings(report), *(("NOTE", note) for note in report["notes"])]


def _first(lines: list[str], rest: str) -> list[str]:
    return lines[:_SHOWN] + [f"{rest} {len(lines) - _SHOWN} more"] * (len(lines) > _SHOWN)


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
