"""Many inputs. Workers build and this process writes, so an interrupted batch leaves only whole files."""

from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

from hhmodel.errors import HHModelError, InputError, one_line
from hhmodel.inputs.hhsuite import check_installation, will_search
from hhmodel.options import ModelFormat, Options
from hhmodel.output.places import (
    Destination,
    Rendered,
    check_free,
    destination,
    fingerprint,
    finished_report,
    names_a_model,
    save,
)
from hhmodel.workers import Cluster, LocalWorker, available_cores

Tasks = dict[Path, Callable[[], Rendered]]
Answers = Generator[tuple[Path, Callable[[], Rendered]], None, None]  # each gives its value or raises


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    input: Path
    model: Path | None = None  # the best model's file
    report: dict[str, Any] | None = None
    error: str | None = None
    reused: bool = False  # an earlier run had finished it


def run_batch(
    inputs: list[Path],
    output: Path,
    options: Options,
    format: ModelFormat | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
) -> Generator[Outcome, None, None]:
    """Yield each input's outcome as it ends. Only a fault of the whole batch, such as a full disk, raises."""
    places = _places(inputs, output, options, format)
    if options.db and not scheduler:
        check_installation(options)
    tasks: Tasks = {}
    fingerprints = {}
    for path, place in places.items():
        try:
            fingerprints[path] = fingerprint(path, options)
            if not force and (report := finished_report(place, fingerprints[path])):
                yield Outcome(path, place.path, report, reused=True)
                continue
            check_free(place, options.models, will_search(path, options))
            tasks[path] = partial(_build, path.absolute(), options, place.format, place.search.absolute())
        except (HHModelError, OSError) as error:
            yield Outcome(path, error=one_line(error))
    if not tasks:
        return
    with closing(_on_cluster(tasks, scheduler) if scheduler else _on_this_machine(tasks, jobs)) as answers:
        for path, answer in answers:
            try:
                rendered = answer()
            except HHModelError as error:
                yield Outcome(path, error=one_line(error))
            else:
                save(rendered, places[path], fingerprints[path])
                yield Outcome(path, places[path].path, rendered.report)


def _places(inputs: list[Path], output: Path, options: Options, format: ModelFormat | None) -> dict[Path, Destination]:
    places = {path: destination(path, output, format) for path in inputs}
    if len(places) > 1 and names_a_model(output):
        raise InputError(f"{output}: {len(places)} inputs need a folder as their output")
    owners: dict[str, Path] = {}
    for path, place in places.items():
        for rank in range(1, options.models + 1):
            file = place.model(rank)
            if (other := owners.setdefault(file.name, path)) != path:
                raise InputError(f"{other} and {path} would both be written to {file}; rename one")
    return places


def _build(path: Path, options: Options, format: ModelFormat, search_file: Path) -> Rendered:
    from hhmodel.pipeline import run

    return run(path, options, search_file).render(format)


def _on_this_machine(tasks: Tasks, jobs: int) -> Answers:
    count = min(jobs if jobs > 0 else available_cores(), len(tasks))
    idle: SimpleQueue[LocalWorker] = SimpleQueue()
    stopping = Event()

    def check() -> None:
        if stopping.is_set():
            raise CancelledError

    def run(path: Path) -> Rendered:
        worker = idle.get()
        try:
            return worker.run(tasks[path], check)
        finally:
            idle.put(worker)

    with ExitStack() as stack:  # unwinds in reverse: stop, wait for the threads, end the processes
        for _ in range(count):
            idle.put(stack.enter_context(closing(LocalWorker())))
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stopping.set)
        futures = {pool.submit(run, path): path for path in tasks}
        for future in as_completed(futures):
            yield futures.pop(future), future.result


def _on_cluster(tasks: Tasks, scheduler: str) -> Answers:
    with closing(Cluster(scheduler)) as cluster:
        import distributed

        futures = {cluster.submit(task): path for path, task in tasks.items()}
        for future in distributed.as_completed(futures, loop=cluster.client.loop):
            yield futures.pop(future), partial(cluster.value, future)
