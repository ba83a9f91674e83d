"""Takes jobs from the store to the workers, one thread for each job that runs."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hhmodel.errors import HHModelError, debugging, one_line
from hhmodel.files import write_atomically
from hhmodel.server.settings import Settings
from hhmodel.server.store import Job, Store
from hhmodel.server.submission import Request
from hhmodel.server.wording import for_clients, private_folders, without_folders
from hhmodel.server.work import STAGE_FILE, run_job, warm_up
from hhmodel.workers import Cluster, LocalWorker, Worker, WorkerDiedError

ATTEMPTS = 3  # a worker that is killed from outside is no fault of its job; three in a row are
_STARTING = "starting"
_SWEEP_SECONDS = 600
_log = logging.getLogger("hhmodel")


class _Abandoned(Exception):
    """The job was cancelled or deleted, or the server is stopping."""


class Runner:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.private = private_folders(store.root, settings.options)
        self._stopping = threading.Event()
        self._news = threading.Condition()
        self._cluster = Cluster(settings.scheduler) if settings.scheduler else None
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        for target in [self._sweep] + [self._serve] * self.settings.workers:
            self._threads.append(threading.Thread(target=target, daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        """Running jobs stay marked as such, and the next server runs them again."""
        self._stopping.set()
        self.wake()
        for thread in self._threads:
            thread.join()
        if self._cluster:
            self._cluster.close()

    def wake(self) -> None:
        with self._news:
            self._news.notify_all()

    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def stage(self, job: Job) -> str:
        try:
            return (self.store.folder(job) / STAGE_FILE).read_text()
        except FileNotFoundError:
            return _STARTING

    def _sweep(self) -> None:
        keep_seconds = self.settings.limits.keep_days * 86400
        while True:
            self._surviving(partial(self.store.sweep, keep_seconds))
            if self._stopping.wait(min(_SWEEP_SECONDS, max(keep_seconds, 1))):
                return

    def _serve(self) -> None:
        worker: Worker = self._cluster or LocalWorker()
        if not self._cluster:
            self._surviving(partial(worker.run, partial(warm_up, self.settings.options.networks), self._check_stopping))
        while not self._stopping.is_set():
            self._surviving(partial(self._take_next, worker))
        if not self._cluster:
            worker.close()

    def _surviving(self, action: Callable[[], object]) -> None:
        """A full disk, say, must not end the thread for good."""
        try:
            with suppress(_Abandoned):
                action()
        except Exception as error:
            _log.error("%s", one_line(error))
            self._stopping.wait(1)

    def _check_stopping(self) -> None:
        if self._stopping.is_set():
            raise _Abandoned

    def _take_next(self, worker: Worker) -> None:
        with self._news:
            self._check_stopping()
            if not (job := self.store.claim()):
                self._news.wait()
                return
        try:
            self._run(job, worker)
            self.store.end(job, "done")
        except _Abandoned:
            pass
        except Exception as error:
            if debugging():
                _log.exception("A job failed")
            if isinstance(error, WorkerDiedError) and job.crashes + 1 < ATTEMPTS:
                self.store.requeue_after_crash(job)
            else:
                self.store.end(job, "failed", for_clients(one_line(error), self.private))
        if not self.store.get(job.id):  # deleted while a worker was writing to it
            self.store.delete(job)

    def _run(self, job: Job, worker: Worker) -> None:
        folder, limits = self.store.folder(job), self.settings.limits
        started = time.monotonic()

        def check() -> None:
            nonlocal started
            self._check_stopping()
            if not (now := self.store.get(job.id)) or now.status != "running":
                raise _Abandoned
            if self.stage(job) == _STARTING:  # waiting for a cluster is not running
                started = time.monotonic()
            elif time.monotonic() - started > limits.run_seconds:
                raise HHModelError(f"the job ran beyond this server's limit of {limits.run_seconds} seconds")

        write_atomically(folder / STAGE_FILE, _STARTING)
        task = partial(run_job, folder, Request(**job.request), self.settings.options, limits.residues)
        try:
            files = worker.run(task, check)
        finally:
            (folder / STAGE_FILE).unlink(missing_ok=True)
        for name, text in files.items():
            write_atomically(folder / name, without_folders(text, self.private))
