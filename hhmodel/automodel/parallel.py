"""`modeller.parallel`. Models share this machine's cores in any case, and tasks run here, one after another."""

from collections.abc import Iterator
from typing import Any

from hhmodel.automodel.unsupported import Strict, in_both_cases


class Worker(Strict):
    """Is accepted, and starts no process."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass


class Task(Strict):
    """Scripts give it a `run`, which is called with the arguments of the constructor."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._arguments, self._keywords = arguments, keywords

    def input_files(self, *files: str) -> None:
        """Files need not travel."""

    output_files = input_files


class Job(Strict, list):
    """A list of workers, and a queue of tasks."""

    def __init__(self, seq: Any = (), *arguments: Any, **keywords: Any) -> None:
        super().__init__(seq if isinstance(seq, list | tuple) else ())
        self._tasks: list[Task] = []

    def start(self) -> None:
        """There is nothing to start."""

    def queue_task(self, taskobj: Task) -> None:
        """Add a task."""
        self._tasks.append(taskobj)

    def yield_tasks_unordered(self) -> Iterator[Any]:
        """Run the queued tasks, and give each one's result."""
        while self._tasks:
            task = self._tasks.pop(0)
            yield task.run(*task._arguments, **task._keywords)

    def run_all_tasks(self) -> list[Any]:
        """The results, in the order of the queue."""
        return list(self.yield_tasks_unordered())


_WORKERS = (
    "LocalWorker local_slave LocalSlave SSHWorker ssh_slave SGEPEWorker sge_pe_slave SGEQsubWorker sge_qsub_slave"
)
_JOBS = "SGEPEJob sge_pe_job SGEQsubJob sge_qsub_job"
NAMES = in_both_cases(Job=Job, Task=Task, LocalWorker=Worker)
NAMES |= dict.fromkeys(_WORKERS.split(), Worker) | dict.fromkeys(_JOBS.split(), Job)
