"""What a worker does for one job. It reports its stage and the hits through the job's folder."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hhmodel.assessment.values import plain
from hhmodel.data import EXAMPLE
from hhmodel.editing.spelling import parse_mutant
from hhmodel.errors import HHModelError, OutputError
from hhmodel.files import write_atomically
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.text import read_text
from hhmodel.inputs.kinds import kind_of
from hhmodel.options import PATH_OPTIONS, Options
from hhmodel.records import Hit
from hhmodel.server.shown import describe_hits, describe_model, local_file
from hhmodel.server.submission import SEARCH_FILE, Request, check_residues, options_for
from hhmodel.server.wording import for_clients, private_folders
from hhmodel.templates.library import Library

if TYPE_CHECKING:
    from hhmodel.output.result import Result
    from hhmodel.pipeline import Stages

STAGE_FILE = "stage"  # there for as long as the job is wanted
HITS_FILE = "hits.json"
REPORT_FILE = "report.json"
_MESSAGES = ("notes", "warnings", "reason", "offer")  # the report's keys that hold sentences


def model_file(format: str, rank: int) -> str:
    return f"model{rank}.{format}"


def report_file(rank: int) -> str:
    return f"report{rank}.json" if rank > 1 else REPORT_FILE


def warm_up(networks: Path | None) -> None:
    """Import, compile and load all that a job needs, by building the example."""
    from hhmodel.pipeline import run

    options = Options(templates=(EXAMPLE / "templates",), networks=networks)
    run(EXAMPLE / "query.hhr", options).text("cif")


def run_job(folder: Path, request: Request, server: Options, most_residues: int) -> dict[str, str]:
    """The job's files by name, for the server to write if the job is still wanted."""
    from hhmodel.pipeline import Stages

    def announce(stage: str) -> None:
        if not (folder / STAGE_FILE).exists():  # a Dask task cannot be killed, so it stops itself
            raise HHModelError("the job was cancelled")
        write_atomically(folder / STAGE_FILE, stage)

    options, stages = options_for(folder, request, server), Stages(announce)
    if request.task == "build":
        results = [_build(folder, request, options, stages, most_residues)]
    else:
        results = _edit(folder, request, options, stages, most_residues)
    public = {name: value for name, value in plain(asdict(options)).items() if name not in (*PATH_OPTIONS, "confined")}
    files = {}
    for before, result in enumerate(results):  # either one result with several models, or several with one each
        # The report is made fit for clients first, since the models' files quote it.
        report = _reworded(result.report, private_folders(folder.parent, server)) | {"options": public}
        result = replace(result, report=report)
        files[report_file(before + 1)] = json.dumps(report)
        for rank in range(1, len(result.models) + 1):
            files[model_file("cif", before + rank)] = result.text("cif", rank)
            files[model_file("json", before + rank)] = json.dumps(describe_model(result, rank))
            with suppress(OutputError):  # what does not fit the PDB format is still there as mmCIF
                files[model_file("pdb", before + rank)] = result.text("pdb", rank)
    return files


def _edit(folder: Path, request: Request, options: Options, stages: "Stages", most_residues: int) -> list["Result"]:
    """All plans are made first, so that a slip in the last mutant does not wait for the others."""
    from hhmodel.editing.completion import complete, plan_completion
    from hhmodel.editing.given import read_given
    from hhmodel.editing.mutation import mutate, plan_mutations
    from hhmodel.editing.request import make_request

    source, fields = folder / "input" / request.input, request.options
    mutants, ends, loops = fields.get("mutations", "").split(), fields.get("ends", False), fields.get("loop", ())
    with stages("reading"):
        given = read_given(source)
        plans = [plan_mutations(given, parse_mutant(mutant)) for mutant in mutants]
        for plan in plans or [plan_completion(given, options.query, ends, loops)]:
            check_residues(len(make_request(plan).sites), most_residues)
    if request.task == "complete":
        return [complete(source, options, ends, loops, stages)]
    return [mutate(source, mutant, options, stages) for mutant in mutants]


def _build(folder: Path, request: Request, options: Options, stages: "Stages", most_residues: int) -> "Result":
    from hhmodel.pipeline import model_candidates, read_request

    source, own = folder / "input" / request.input, folder / "templates"
    by_name = own.is_dir() and not request.aligns
    if by_name and request.options.get("align") and kind_of(read_text(source), source) == "result":
        hits = [hit for path in (source, *options.partners) for each in read_searches(path) for hit in each.hits]
        files = tuple((path, request.chains.get(path.name)) for path in _named_by_none(hits, own, options))
        options, by_name = replace(options, template_files=files), False
    chains, _ = read_request(source, options, folder / SEARCH_FILE, stages)
    check_residues(sum(len(each.query.sequence) for each in chains), most_residues)
    write_atomically(folder / HITS_FILE, json.dumps(describe_hits(chains, source, request.search, options)))
    result = model_candidates(chains, options, source.name, stages)
    hits = [hit for each in chains for hit in each.profile_hits or each.hits]
    read = {template.path for template in (*result.problem.templates, *result.problem.passed_over)}
    if by_name and (unused := [path.name for path in _named_by_none(hits, own, options) if path not in read]):
        note = f"Not used, since the input does not name them: {', '.join(unused[:10])}."
        return replace(result, report=result.report | {"notes": [*result.report["notes"], note]})
    return result


def _named_by_none(hits: list[Hit], folder: Path, options: Options) -> list[Path]:
    library = Library([folder])
    return sorted(set(folder.iterdir()) - {local_file(hit, library, options) for hit in hits})


def _reworded(value: Any, private: list[Path], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _reworded(item, private, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_reworded(item, private, key) for item in value]
    return for_clients(value, private) if isinstance(value, str) and key in _MESSAGES else value
