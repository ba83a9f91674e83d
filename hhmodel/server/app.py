"""The HTTP interface and the page."""

import json
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, File, Form, HTTPException, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field

from hhmodel import __version__
from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError, InputError, TooLargeError, one_line, printable
from hhmodel.inputs.hhsuite import check_installation
from hhmodel.options import RestraintRule, Selection
from hhmodel.server.guard import Guard
from hhmodel.server.runner import Runner, without_folders
from hhmodel.server.settings import Settings
from hhmodel.server.store import Job, QueueFullError, Status, Store
from hhmodel.server.submission import SEARCH_FILE, Upload, derive, receive
from hhmodel.server.work import HITS_FILE, REPORT_FILE, model_file

_STATIC = Path(__file__).parent / "static"
_LONGEST_FIELD = 4000


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt option must not pass for its default

    input: UploadFile = File(description="An .hhr, a PIR or FASTA alignment, a sequence, an .a3m or an .hhm")
    query: UploadFile | None = File(None, description="The full sequence, as FASTA")
    templates: list[UploadFile] = File([], description="Coordinate files, used before the server's own")
    search: bool = Field(False, description="Aligned FASTA holds homologs to search with, not templates")
    target: str | None = Field(None, max_length=_LONGEST_FIELD)
    backend: Literal["native", "mtmg"] | None = None
    select: Selection | None = None
    restraints: RestraintRule | None = None
    hits: str | None = Field(None, max_length=_LONGEST_FIELD, examples=["1,3,7"])
    exclude: str | None = Field(None, max_length=_LONGEST_FIELD, examples=["2UVO,1ABC_A"])
    models: int | None = None
    seed: int | None = None


class Accepted(BaseModel):
    id: str = Field(description="Whoever has it can read and delete the job")


class JobState(Accepted):
    status: Status
    stage: str = Field(description="Of a running job: searching, reading, selecting, ...; otherwise its status")
    name: str = Field(description="Of the input file")
    search: bool
    ahead: int = Field(description="Jobs that wait in front of it")
    created: datetime
    expires: datetime | None = Field(description="Set when the job ends")
    error: str | None
    files: list[str] = Field(description="What can be fetched below this address")
    report: dict[str, Any] | None


# Polling is most of the traffic. What it calls is brief, and async so that it is spared three changes of thread.
async def _runner(request: Request) -> Runner:
    return request.app.state.runner


Jobs = Annotated[Runner, Depends(_runner)]


async def _job(job_id: str, jobs: Jobs) -> Job:
    if job := jobs.store.get(job_id):
        return job
    raise HTTPException(404, "there is no such job; it may have expired or been deleted")


Found = Annotated[Job, Depends(_job)]
Rank = Annotated[int, Query(ge=1, le=1000, description="Of several models; 1 is the best")]
public = APIRouter(prefix="/api")
private = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])  # the guard enforces it


@public.get("/health")
def health(jobs: Jobs, response: Response) -> dict[str, Any]:
    """200 while jobs are being run."""
    alive = jobs.is_alive()
    response.status_code = 200 if alive else 503
    return {"status": "ok" if alive else "failing", "version": __version__, "queued": jobs.store.waiting()}


@public.get("/example", response_class=FileResponse)
def example() -> Response:
    """An .hhr whose templates every server has."""
    return FileResponse(EXAMPLE / "query.hhr", media_type="text/plain")


@private.get("/settings")
def public_settings(jobs: Jobs) -> dict[str, Any]:
    """Whether sequences can be searched, and the limits."""
    return {"search": jobs.settings.options.db is not None, "limits": asdict(jobs.settings.limits)}


@private.post("/jobs", status_code=202)
def submit(form: Annotated[Submission, Form(media_type="multipart/form-data")], jobs: Jobs) -> Accepted:
    """Queue a job. Options are those of `hhmodel build`."""
    source = Upload(form.input.filename or "", form.input.file)
    query = Upload(form.query.filename, form.query.file) if form.query and form.query.filename else None
    templates = [Upload(file.filename, file.file) for file in form.templates if file.filename]
    choices = {name: value or None for name, value in form if name not in ("input", "query", "templates", "search")}
    choices["models"] = form.models
    return _accept(jobs, lambda folder: receive(folder, source, query, templates, choices, form.search, jobs.settings))


@private.post("/jobs/{job_id}/rebuild", status_code=202)
def rebuild(job: Found, hits: Annotated[str, Form(max_length=_LONGEST_FIELD)], jobs: Jobs) -> Accepted:
    """Queue a new job with the same input and these hits, as in 1,3,7."""
    parent = jobs.store.folder(job)
    return _accept(jobs, partial(derive, parent=parent, request=job.request, hits=hits, settings=jobs.settings))


def _accept(jobs: Runner, fill: Callable[[Path], dict[str, Any]]) -> Accepted:
    job_id = jobs.store.add(fill, jobs.settings.limits.queue)
    jobs.wake()
    return Accepted(id=job_id)


@private.get("/jobs/{job_id}")
async def status(job: Found, jobs: Jobs) -> JobState:
    """The status, the stage and, when done, the report."""
    folder, done = jobs.store.folder(job), job.status == "done"
    found = [name for name, file in (("hits", HITS_FILE), (SEARCH_FILE, SEARCH_FILE)) if (folder / file).exists()]
    kept = jobs.settings.limits.keep_days * 86400
    return JobState(
        id=job.id,
        status=job.status,
        stage=jobs.stage(job) if job.status == "running" else job.status,
        name=job.request["input"],
        search=job.request["search"],
        ahead=jobs.store.waiting(before=job) if job.status == "queued" else 0,
        created=datetime.fromtimestamp(job.created, UTC),
        expires=datetime.fromtimestamp(job.ended + kept, UTC) if job.ended else None,
        error=job.error,
        files=["model.pdb", "model.cif", REPORT_FILE] * done + found,
        report=json.loads(_read(job, jobs, REPORT_FILE)) if done else None,
    )


@private.get("/jobs/{job_id}/model.pdb", response_class=Response)
def model_pdb(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    return Response(_read_result(job, jobs, model_file("pdb", rank)), media_type="chemical/x-pdb")


@private.get("/jobs/{job_id}/model.cif", response_class=Response)
def model_cif(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    return Response(_read_result(job, jobs, model_file("cif", rank)), media_type="chemical/x-mmcif")


@private.get("/jobs/{job_id}/report.json")
def report(job: Found, jobs: Jobs) -> Response:
    return Response(_read_result(job, jobs, REPORT_FILE), media_type="application/json")


@private.get("/jobs/{job_id}/hits")
def hits(job: Found, jobs: Jobs) -> Response:
    """The query and the hits with their alignments, as soon as they are read."""
    return Response(_read(job, jobs, HITS_FILE), media_type="application/json")


@private.get("/jobs/{job_id}/search.hhr", response_class=Response)
def search_result(job: Found, jobs: Jobs) -> Response:
    """HHsearch's result, if the input was searched."""
    text = _read(job, jobs, SEARCH_FILE)
    return Response(without_folders(text, jobs.store.root, jobs.settings), media_type="text/plain")


def _read_result(job: Job, jobs: Runner, name: str) -> str:
    if job.status != "done":
        raise HTTPException(409, f"there is no model: the job is {job.status}")
    return _read(job, jobs, name)


def _read(job: Job, jobs: Runner, name: str) -> str:
    try:
        return (jobs.store.folder(job) / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise HTTPException(404 if job.ended else 409, f"the job is {job.status}, and has no such file") from None


@private.post("/jobs/{job_id}/cancel")
async def cancel(job: Found, jobs: Jobs) -> JobState:
    """Stop a job that waits or runs."""
    jobs.store.end(job, "cancelled")
    if (job := await _job(job.id, jobs)).status != "cancelled":
        raise HTTPException(409, f"the job has ended already: it is {job.status}")
    return await status(job, jobs)


@private.delete("/jobs/{job_id}", status_code=204)
def delete(job: Found, jobs: Jobs) -> None:
    """Stop the job and remove all its files."""
    jobs.store.delete(job)


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        detail = "; ".join(f"{problem['loc'][:2][-1]}: {problem['msg']}" for problem in error.errors()[:5])
        return JSONResponse({"detail": printable(detail)[:500]}, 422)
    jobs = request.app.state.runner
    content = {"detail": without_folders(one_line(error), jobs.store.root, jobs.settings)}
    if isinstance(error, InputError):
        return JSONResponse(content, 413 if isinstance(error, TooLargeError) else 422)
    return JSONResponse(content, 429 if isinstance(error, QueueFullError) else 503, {"Retry-After": "30"})


def create_app(settings: Settings) -> FastAPI:
    """The application, with its store open. Workers run for as long as it is served."""
    if settings.options.db and not settings.scheduler:
        check_installation(settings.options)
    runner = Runner(Store(settings.data), settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        runner.start()
        yield
        runner.stop()
        runner.store.close()

    # FastAPI's own documentation pages load their scripts from other sites.
    app = FastAPI(title="hhmodel", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.runner = runner
    app.add_middleware(Guard, token=settings.token, upload_mb=settings.limits.upload_mb)
    for kind in (HHModelError, OSError, sqlite3.OperationalError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.include_router(public)
    app.include_router(private)
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/molstar", StaticFiles(directory=str(files("molstar_cli") / "static" / "molstar")))
    return app
