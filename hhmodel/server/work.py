"""What a worker does for one job. It reports its stage and the hits through the job's folder."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from hhmodel.assessment.report import describe_hit, plain
from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError
from hhmodel.files import write_atomically
from hhmodel.options import PATH_OPTIONS, Options
from hhmodel.records import Candidates, Hit, Query
from hhmodel.server.submission import SEARCH_FILE, check_residues

STAGE_FILE = "stage"  # there for as long as the job is wanted
HITS_FILE = "hits.json"
REPORT_FILE = "report.json"
_SHOWN_HITS = 500


def model_file(format: str, rank: int) -> str:
    return f"model{rank}.{format}"


def warm_up(networks: Path | None) -> None:
    """Import, compile and load all that a job needs, by building the example."""
    from hhmodel.pipeline import run

    options = Options(templates=(EXAMPLE / "templates",), networks=networks)
    run(EXAMPLE / "query.hhr", options).text("cif")


def run_job(folder: Path, source: Path, options: Options, most_residues: int) -> dict[str, str]:
    """The job's files by name, for the server to write if the job is still wanted."""
    from hhmodel.pipeline import Stages, model_candidates, read

    def announce(stage: str) -> None:
        if not (folder / STAGE_FILE).exists():  # a Dask task cannot be killed, so it stops itself
            raise HHModelError("the job was cancelled")
        write_atomically(folder / STAGE_FILE, stage)

    stages = Stages(announce)
    candidates, _ = read(source, options, folder / SEARCH_FILE, stages)
    check_residues(len(candidates.query.sequence), most_residues)
    write_atomically(folder / HITS_FILE, json.dumps(_describe_hits(candidates)))
    result = model_candidates(candidates, options, source.name, stages)
    public = {name: value for name, value in plain(asdict(options)).items() if name not in (*PATH_OPTIONS, "confined")}
    result = replace(result, report=result.report | {"options": public})
    files = {REPORT_FILE: json.dumps(result.report)}
    for rank in range(1, len(result.models) + 1):
        files[model_file("pdb", rank)] = result.text("pdb", rank)
        files[model_file("cif", rank)] = result.text("cif", rank)
    return files


def _describe_hits(candidates: Candidates) -> dict[str, Any]:
    """All of them, so that one that was left out of this job can be ticked for the next."""
    query = candidates.query
    return {
        "query": {"name": query.name, "sequence": query.sequence, "numbers": query.numbers.tolist()},
        "hits": [
            plain(describe_hit(hit, query)) | {"description": hit.description} | _rows(hit, query)
            for hit in (candidates.profile_hits or candidates.hits)[:_SHOWN_HITS]
        ],
    }


def _rows(hit: Hit, query: Query) -> dict[str, Any]:
    query_row, template_row = [], []
    next_query, next_template = int(hit.query_index[0]), int(hit.template_index[0])
    for i, j in zip(hit.query_index.tolist(), hit.template_index.tolist(), strict=True):
        query_row.append(query.sequence[next_query:i] + "-" * (j - next_template) + query.sequence[i])
        template_row.append("-" * (i - next_query) + hit.template_sequence[next_template : j + 1])
        next_query, next_template = i + 1, j + 1
    first = hit.template_start + int(hit.template_index[0]) + 1
    return {"template_first": first, "query_row": "".join(query_row), "template_row": "".join(template_row)}
