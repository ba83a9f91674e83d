"""Where work runs: a warm process on this machine, or a Dask cluster. Batches and the server share both."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Protocol, TypeVar

from hhmodel.errors import HHModelError, MissingProgramError, one_line

Value = TypeVar("Value")

_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# By default glibc hands large arrays' memory back at once, and the next model pays a page fault for every 4 kB of it.
_MEMORY_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
_POLL_SECONDS = 0.2
_CONNECT_SECONDS = 10
_PROGRAM = "import sys; from hhmodel.workers import serve; serve(int(sys.argv[1]), sys.argv[2])"


class WorkerDiedError(HHModelError):
    """The process ended in the middle of a task: a crash, a kill, or lack of memory."""


class Worker(Protocol):
    def run(self, task: Callable[[], Value], check: Callable[[], None]) -> Value:
        """Run a picklable task. `check` is called while it runs, and abandons it by raising."""

    def close(self) -> None: ...


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def guarded(task: Callable[[], Value]) -> Value | HHModelError:
    """The task's value, or its error as one line that any process can unpickle. The traceback is a note on it."""
    try:
        return task()
    except Exception as error:
        answer = HHModelError(one_line(error))
        answer.add_note(traceback.format_exc())
        return answer


class LocalWorker:
    """One process with one thread, restarted when needed.

    The pools of the standard library cannot stop a running task, and fail every task when one process dies.
    """

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._scratch = tempfile.mkdtemp(prefix="hhmodel-")  # a killed worker cannot remove its own temporary files
        settings = dict.fromkeys(_THREAD_VARIABLES, "1") | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno()), self._scratch],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=_MEMORY_SETTINGS | os.environ | settings,
                start_new_session=True,  # Ctrl-C is ours to handle, and HH-suite can be ended with its worker
            )

    def run(self, task: Callable[[], Value], check: Callable[[], None]) -> Value:
        if self.process.poll() is not None:
            self.close()
            self._start()
        try:
            self._connection.send(task)
            while not self._connection.poll(_POLL_SECONDS):
                check()
            answer = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            code = self.process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise WorkerDiedError(f"the worker process died ({cause}); it may have run out of memory") from None
        except BaseException:
            self.close()
            raise
        return _unwrap(answer)

    def close(self) -> None:
        if self._connection.closed:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self._connection.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def serve(descriptor: int, scratch: str) -> None:
    """The life of a LocalWorker's process."""
    tempfile.tempdir = scratch

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent's end closes, even by kill -9
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)

    watcher = threading.Thread(target=end_with_parent, daemon=True)
    watcher.start()
    with Connection(descriptor) as connection, suppress(EOFError, OSError):
        while True:
            connection.send(guarded(connection.recv()))
    watcher.join()


class Cluster:
    """A dask.distributed cluster, whose workers have hhmodel installed and see the same files as we do."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._reconnecting = threading.Lock()
        self._connect()

    def _connect(self) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise MissingProgramError('--scheduler needs Dask: in the checkout, pip install ".[cluster]"') from None
        try:
            self.client = Client(self.address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HHModelError(f"--scheduler {self.address}: no Dask scheduler answers there") from error

    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def submit(self, task: Callable[[], Any]) -> Any:
        return self.client.submit(guarded, task, pure=False)

    def value(self, future: Any, timeout: float | None = None) -> Any:
        """Dask reruns a dead worker's task elsewhere, and gives up on one that kills several."""
        from distributed import CancelledError, KilledWorker

        try:
            return _unwrap(future.result(timeout))
        except KilledWorker:
            raise HHModelError("this input ended several Dask workers; it may need more memory") from None
        except CancelledError:
            raise WorkerDiedError("the connection to the Dask scheduler was lost") from None

    def run(self, task: Callable[[], Value], check: Callable[[], None]) -> Value:
        while self.client.status != "running":  # the scheduler went away: wait until it is back
            check()
            time.sleep(_POLL_SECONDS)
            with self._reconnecting, suppress(HHModelError):
                if self.client.status == "closed":
                    self._connect()
        future = self.submit(task)
        try:
            while True:
                with suppress(TimeoutError):
                    return self.value(future, _POLL_SECONDS)
                check()
        finally:
            future.release()

    def close(self) -> None:
        self.client.close()


def _unwrap(answer: Value | HHModelError) -> Value:
    if isinstance(answer, HHModelError):
        raise answer
    return answer
