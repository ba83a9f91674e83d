"""Jobs: a row in SQLite and a folder each.

Every change of status is one conditional UPDATE, so a job ends exactly once, whoever is killed or cancels it.
"""

import fcntl
import json
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hhmodel.errors import HHModelError

Status = Literal["queued", "running", "done", "failed", "cancelled"]

STORE_FORMAT = 2  # 1 differs only in having fewer fields in a request
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS jobs (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    request TEXT NOT NULL,
    created REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    ended REAL,
    error TEXT,
    crashes INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS by_status ON jobs (status, place);
PRAGMA user_version = {STORE_FORMAT};
"""
_ORPHAN_SECONDS = 3600  # a folder without a row may be an upload that is being checked


@dataclass(frozen=True)
class Job:
    place: int  # order of arrival
    id: str
    request: dict[str, Any]  # see submission.py
    created: float  # seconds since 1970
    status: Status
    ended: float | None
    error: str | None
    crashes: int  # workers that died while they ran it


class QueueFullError(HHModelError):
    """No more jobs may wait."""


class Store:
    """Opening it queues again whatever was running when the last server stopped."""

    def __init__(self, data: Path) -> None:
        self.root = data.absolute() / "jobs"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)  # sequences are confidential
        self._lock_file = (self.root / "lock").open("w")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock_file.close()
            raise HHModelError(f"{data}: another server is using this folder; give each its own --data") from None
        self._mutex = threading.Lock()
        self._database = sqlite3.connect(self.root / "jobs.sqlite", check_same_thread=False, isolation_level=None)
        if self._query("PRAGMA user_version")[0][0] > STORE_FORMAT:
            self.close()
            raise HHModelError(f"{data}: written by a later release of hhmodel; upgrade, or choose another --data")
        # With one process holding the file, the write-ahead log needs no shared memory and works on NFS.
        self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;")
        self._database.executescript("PRAGMA synchronous = NORMAL;" + _SCHEMA)
        self._query("UPDATE jobs SET status = 'queued' WHERE status = 'running'")

    def close(self) -> None:
        self._database.close()
        self._lock_file.close()

    def folder(self, job: Job) -> Path:
        return self.root / job.id

    def add(self, fill: Callable[[Path], dict[str, Any]], most_waiting: int) -> str:
        """`fill` writes the files into a new folder and returns the request. The job exists only once that is over."""
        job_id = secrets.token_hex(16)
        folder = self.root / job_id
        folder.mkdir()
        try:
            if not self._query(
                "INSERT INTO jobs (id, request, created) SELECT ?, ?, ?"
                " WHERE (SELECT count(*) FROM jobs WHERE status = 'queued') < ? RETURNING id",
                job_id,
                json.dumps(fill(folder)),
                time.time(),
                most_waiting,
            ):
                raise QueueFullError(f"the queue is full, with {most_waiting} jobs waiting; try again later")
        except BaseException:
            shutil.rmtree(folder)
            raise
        return job_id

    def get(self, job_id: str) -> Job | None:
        return self._job("SELECT * FROM jobs WHERE id = ?", job_id)

    def waiting(self, before: Job | None = None) -> int:
        place = before.place if before else float("inf")
        return self._query("SELECT count(*) FROM jobs WHERE status = 'queued' AND place < ?", place)[0][0]

    def claim(self) -> Job | None:
        """The oldest queued job, now running."""
        return self._job(
            "UPDATE jobs SET status = 'running'"
            " WHERE place = (SELECT min(place) FROM jobs WHERE status = 'queued') RETURNING *"
        )

    def requeue_after_crash(self, job: Job) -> None:
        self._query("UPDATE jobs SET status = 'queued', crashes = crashes + 1 WHERE id = ? AND ended IS NULL", job.id)

    def end(self, job: Job, status: Status, error: str | None = None) -> bool:
        """False if the job had ended already, or is gone."""
        statement = "UPDATE jobs SET status = ?, error = ?, ended = ? WHERE id = ? AND ended IS NULL RETURNING id"
        return bool(self._query(statement, status, error, time.time(), job.id))

    def delete(self, job: Job) -> None:
        self._query("DELETE FROM jobs WHERE id = ?", job.id)
        shutil.rmtree(self.folder(job), ignore_errors=True)

    def sweep(self, keep_seconds: float) -> None:
        """Delete the jobs that ended long ago, and the folders that a killed server left without a job."""
        for (job_id,) in self._query("DELETE FROM jobs WHERE ended < ? RETURNING id", time.time() - keep_seconds):
            shutil.rmtree(self.root / job_id, ignore_errors=True)
        for folder in self.root.glob("[0-9a-f]" * 32):
            if not self.get(folder.name) and folder.stat().st_mtime < time.time() - _ORPHAN_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    def _query(self, statement: str, *values: Any) -> list[Any]:
        with self._mutex:
            return self._database.execute(statement, values).fetchall()

    def _job(self, statement: str, *values: Any) -> Job | None:
        for place, job_id, request, *rest in self._query(statement, *values):
            return Job(place, job_id, json.loads(request), *rest)
        return None
