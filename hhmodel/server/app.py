"""The HTTP interface and the page."""

import json
import re
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from hhmodel import __version__
from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError, InputError, TooLargeError, one_line, printable
from hhmodel.inputs.hhsuite import check_installation
from hhmodel.server import submission
from hhmodel.server.forms import Accepted, Building, Completing, JobState, Mutating, Rebuilding, Sent
from hhmodel.server.guard import Guard
from hhmodel.server.inspection import OtherUseError
from hhmodel.server.runner import Runner
from hhmodel.server.settings import Settings
from hhmodel.server.store import Job, QueueFullError, Store
from hhmodel.server.submission import SEARCH_FILE, derive, receive, receive_edit, sent_files
from hhmodel.server.wording import for_clients, without_folders
from hhmodel.server.work import HITS_FILE, REPORT_FILE, model_file, report_file

_STATIC = Path(__file__).parent / "static"
_NO_JOB = "there is no such job; it may have expired or been deleted"
# What can be fetched below a job's address, and the file that shows it to be there
_EARLY_FILES = {"hits": HITS_FILE, SEARCH_FILE: SEARCH_FILE}
_RESULT_FILES = {
    "model.pdb": model_file("pdb", 1),
    "model.cif": model_file("cif", 1),
    REPORT_FILE: REPORT_FILE,
    "residues": model_file("json", 1),
}
_Multipart = Form(media_type="multipart/form-data")


# Polling is most of the traffic. What it calls is brief, and async so that it is spared three changes of thread.
async def _runner(request: Request) -> Runner:
    return request.app.state.runner


Jobs = Annotated[Runner, Depends(_runner)]


async def _job(job_id: str, jobs: Jobs) -> Job:
    if job := jobs.store.get(job_id):
        return job
    raise HTTPException(404, _NO_JOB)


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
    """Where sequences are searched, and the limits."""
    options = jobs.settings.options
    source = "database" if options.db else "folder" if options.templates else "wwPDB"
    return {"search": True, "source": source, "limits": asdict(jobs.settings.limits)}


@private.post("/jobs", status_code=202)
def submit(form: Annotated[Building, _Multipart], jobs: Jobs) -> Accepted:
    """Queue a job. Options are those of `hhmodel build`."""
    return _accept(jobs, lambda folder: receive(folder, form.uploads(), form.choices(), jobs.settings))


@private.post("/complete", status_code=202)
def complete(form: Annotated[Completing, _Multipart], jobs: Jobs) -> Accepted:
    """Queue a job that builds what a structure lacks, as `hhmodel complete` does."""
    limits = jobs.settings.limits
    return _accept(jobs, lambda folder: receive_edit(folder, "complete", form.uploads(), form.choices(), limits))


@private.post("/mutate", status_code=202)
def mutate(form: Annotated[Mutating, _Multipart], jobs: Jobs) -> Accepted:
    """Queue a job that makes mutants, as `hhmodel mutate` does. Each is fetched by its `rank`, in the order given."""
    limits = jobs.settings.limits
    return _accept(jobs, lambda folder: receive_edit(folder, "mutate", form.uploads(), form.choices(), limits))


@private.post("/jobs/{job_id}/rebuild", status_code=202)
def rebuild(job: Found, form: Annotated[Rebuilding, Form()], jobs: Jobs) -> Accepted:
    """Queue a new job with the same input, and with other hits, or another assembly, state or choice of ligands."""

    def fill(folder: Path) -> submission.Request:
        try:
            return derive(folder, jobs.store.folder(job), _request(job), form.choices(), jobs.settings)
        finally:
            # A job's row goes before its files do. So if it is still there, the copy is whole.
            if not jobs.store.get(job.id):
                raise HTTPException(404, _NO_JOB)

    return _accept(jobs, fill)


def _accept(jobs: Runner, fill: Callable[[Path], submission.Request]) -> Accepted:
    job_id = jobs.store.add(lambda folder: asdict(fill(folder)), jobs.settings.limits.queue)
    jobs.wake()
    return Accepted(id=job_id)


def _request(job: Job) -> submission.Request:
    return submission.Request(**job.request)


@private.get("/jobs/{job_id}")
async def status(job: Found, jobs: Jobs) -> JobState:
    """The status, the stage and, when done, the report."""
    folder, request, done = jobs.store.folder(job), _request(job), job.status == "done"
    possible = (_RESULT_FILES if done else {}) | _EARLY_FILES
    kept = jobs.settings.limits.keep_days * 86400
    return JobState(
        id=job.id,
        status=job.status,
        stage=jobs.stage(job) if job.status == "running" else job.status,
        task=request.task,
        title=request.title or request.input,
        name=request.input,
        search=request.search,
        options={name: value for name, value in request.options.items() if value is not None},
        parent=request.parent,
        ahead=jobs.store.waiting(before=job) if job.status == "queued" else 0,
        created=datetime.fromtimestamp(job.created, UTC),
        expires=datetime.fromtimestamp(job.ended + kept, UTC) if job.ended else None,
        error=job.error,
        files=[name for name, file in possible.items() if (folder / file).exists()],
        report=json.loads(_read(job, jobs, REPORT_FILE)) if done else None,
    )


@private.get("/jobs/{job_id}/model.pdb", response_class=Response)
def model_pdb(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    return Response(_read_result(job, jobs, model_file("pdb", rank)), media_type="chemical/x-pdb")


@private.get("/jobs/{job_id}/model.cif", response_class=Response)
def model_cif(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    return Response(_read_result(job, jobs, model_file("cif", rank)), media_type="chemical/x-mmcif")


@private.get("/jobs/{job_id}/report.json")
def report(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    """Models share one report, but each mutant has its own."""
    name = report_file(rank if _request(job).task == "mutate" else 1)
    return Response(_read_result(job, jobs, name), media_type="application/json")


@private.get("/jobs/{job_id}/residues")
def residues(job: Found, jobs: Jobs, rank: Rank = 1) -> Response:
    """The letter, chain, number and confidence of each of a model's residues."""
    return Response(_read_result(job, jobs, model_file("json", rank)), media_type="application/json")


@private.get("/jobs/{job_id}/uploads")
def uploads(job: Found, jobs: Jobs) -> list[Sent]:
    """The files that the job was made from."""
    request = _request(job)
    paths = sent_files(jobs.store.folder(job), request)
    return [Sent(field=path.parent.name, name=path.name, chain=request.chains.get(path.name)) for path in paths]


@private.get("/jobs/{job_id}/uploads/{number}", response_class=FileResponse)
def upload(job: Found, number: int, jobs: Jobs) -> Response:
    """One of them, by its place in that list, from 0."""
    paths = sent_files(jobs.store.folder(job), _request(job))
    if not 0 <= number < len(paths):
        raise HTTPException(404, f"the job has {len(paths)} uploads, numbered from 0")
    return FileResponse(paths[number], media_type="application/octet-stream", filename=paths[number].name)


@private.get("/jobs/{job_id}/hits")
def hits(job: Found, jobs: Jobs) -> Response:
    """The query and the hits with their alignments, as soon as they are read."""
    return Response(_read(job, jobs, HITS_FILE), media_type="application/json")


@private.get("/jobs/{job_id}/search.hhr", response_class=Response)
def search_result(job: Found, jobs: Jobs) -> Response:
    """The result of the search, if the input was searched."""
    text = without_folders(_read(job, jobs, SEARCH_FILE), jobs.private)
    text = re.sub(r"(?m)^Command .*", lambda line: for_clients(line[0], jobs.private), text)
    return Response(text, media_type="text/plain")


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
    content: dict[str, Any] = {"detail": for_clients(one_line(error), request.app.state.runner.private)}
    if isinstance(error, OtherUseError):
        content["offers"] = error.offers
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
    app.mount("/example", StaticFiles(directory=EXAMPLE))
    app.mount("/molstar", StaticFiles(directory=str(files("molstar_cli") / "static" / "molstar")))
    return app
