"""Many inputs. Workers build and this process writes, so an interrupted batch leaves only whole files."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

from hhmodel.errors import HHModelError, InputError, one_line
from hhmodel.files import refuse_inputs
from hhmodel.inputs.searching import check_installation, will_search
from hhmodel.options import ModelFormat, Options
from hhmodel.output.fingerprint import fingerprint, input_files, searched_folders
from hhmodel.output.places import Destination, Rendered, check_free, destination, finished_report, save
from hhmodel.workers import Cluster, LocalWorker, available_cores

Work = dict[int, Callable[[], Rendered]]  # by the task's number
Answers = Generator[tuple[int, Callable[[], Rendered]], None, None]  # each gives its value or raises


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    input: Path
    model: Path | None = None  # the best model's file
    report: dict[str, Any] | None = None
    error: str | None = None
    reused: bool = False  # an earlier run had finished it
    traceback: str = ""  # of the error, if it arose in a worker


@dataclass(frozen=True)
class Task:
    """One piece of a batch."""

    input: Path  # stands for it in its outcome
    place: Destination
    options: Options
    work: Callable[[], Rendered]  # is pickled, and so uses absolute paths
    request: str = ""  # what else than the input and the options decides the result
    may_search: bool = False  # its input is searched with if it is a sequence


def build_tasks(inputs: list[Path], output: Path, options: Options, format: ModelFormat | None = None) -> list[Task]:
    """The tasks of `hhmodel build`, one for each input."""
    places = {path: destination(path, output, format) for path in inputs}
    return [
        Task(
            path,
            place,
            options,
            partial(_build, path.absolute(), options, place.format, place.search.absolute()),
            may_search=True,
        )
        for path, place in places.items()
    ]


def run_batch(
    tasks: Sequence[Task], jobs: int = 1, scheduler: str | None = None, force: bool = False
) -> Generator[Outcome, None, None]:
    """Yield each task's outcome as it ends. Only a fault of the whole batch, such as a full disk, raises."""
    _check_places(tasks)
    folders, any_search = cache(searched_folders), False
    waiting: Work = {}
    fingerprints = {}
    for number, task in enumerate(tasks):
        path, place, options = task.input, task.place, task.options
        try:
            searching = task.may_search and will_search(path, options)
            request = folders(options) if searching or options.complex else task.request
            fingerprints[number] = fingerprint(path, options, request)
            if not force and (report := finished_report(place, fingerprints[number], options)):
                yield Outcome(path, place.path, report, reused=True)
                continue
            check_free(place, options.models, searching, input_files(path, options))
            waiting[number], any_search = task.work, any_search or searching
        except (HHModelError, OSError) as error:
            yield Outcome(path, error=one_line(error))
    if not waiting:
        return
    if not scheduler:
        check_installation(tasks[0].options, any_search)
    with closing(_on_cluster(waiting, scheduler) if scheduler else _on_this_machine(waiting, jobs)) as answers:
        for number, answer in answers:
            task = tasks[number]
            try:
                rendered = answer()
                refuse_inputs([task.place.path], map(Path, rendered.consulted.files))
            except HHModelError as error:
                yield Outcome(task.input, error=one_line(error), traceback="".join(getattr(error, "__notes__", ())))
            else:
                save(rendered, task.place, fingerprints[number])
                yield Outcome(task.input, task.place.path, rendered.report)


def _check_places(tasks: Sequence[Task]) -> None:
    """No task may write another's model, nor over any input of the batch."""
    if len(tasks) > 1 and tasks[0].place.named:
        raise InputError(f"{tasks[0].place.path}: {len(tasks)} inputs need a folder as their output")
    owners: dict[Path, Task] = {}
    inputs = {task.input.resolve() for task in tasks}
    for task in tasks:
        for file in map(task.place.model, range(1, task.options.models + 1)):
            if (other := owners.setdefault(file, task)) is not task:
                raise InputError(f"{other.input} and {task.input} would both be written to {file}; rename one")
            if file.resolve() in inputs:
                refuse_inputs([file], [file])


def _build(path: Path, options: Options, format: ModelFormat, search_file: Path) -> Rendered:
    from hhmodel.pipeline import run

    return run(path, options, search_file).render(format)


def _on_this_machine(tasks: Work, jobs: int) -> Answers:
    count = min(jobs if jobs > 0 else available_cores(), len(tasks))
    idle: SimpleQueue[LocalWorker] = SimpleQueue()
    stopping = Event()

    def check() -> None:
        if stopping.is_set():
            raise CancelledError

    def run(number: int) -> Rendered:
        worker = idle.get()
        try:
            return worker.run(tasks[number], check)
        finally:
            idle.put(worker)

    with ExitStack() as stack:  # unwinds in reverse: stop, wait for the threads, end the processes
        for _ in range(count):
            idle.put(stack.enter_context(closing(LocalWorker())))
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stopping.set)
        futures = {pool.submit(run, number): number for number in tasks}
        for future in as_completed(futures):
            yield futures.pop(future), future.result


def _on_cluster(tasks: Work, scheduler: str) -> Answers:
    with closing(Cluster(scheduler)) as cluster:
        import distributed

        futures = {cluster.submit(task): number for number, task in tasks.items()}
        for future in distributed.as_completed(futures, loop=cluster.client.loop):
            yield futures.pop(future), partial(cluster.value, future)
