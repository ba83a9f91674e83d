"""Kills, hangs and restarts. A shell script in place of hhsearch gives a job that does what a test needs."""

import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest
from distributed import Client

from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError, InputError
from hhmodel.server.settings import Settings
from hhmodel.server.store import QueueFullError, Store

STAND_IN = """#!/bin/sh
name=$(head -1 "$(dirname "$2")/search.fasta")
echo "$name" >> "$(dirname "$0")/calls"
case "$name" in
    ">crash") kill -SEGV $PPID ;;
    ">hang") sleep 600 ;;
    ">wait") while [ ! -e "$(dirname "$0")/go" ]; do sleep 0.05; done ;;
esac
cp "{hhr}" "$6"
"""


@pytest.fixture
def rigged(start, tmp_path):
    (tmp_path / "hhsearch").write_text(STAND_IN.format(hhr=EXAMPLE / "query.hhr"))
    (tmp_path / "hhsearch").chmod(0o755)
    (tmp_path / "db_cs219.ffindex").touch()
    (tmp_path / "calls").touch()
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    return lambda *more: start("--db", tmp_path / "db", "--templates", EXAMPLE / "templates", *more, PATH=path)


def submit(server, name):
    sequence = (EXAMPLE / "query.fasta").read_text().partition("\n")[2]
    return server.submit(f">{name}\n{sequence}", "query.fasta", select="first")


def calls(tmp_path):
    return (tmp_path / "calls").read_text().replace(">", "").split()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_every_job_ends_once_whoever_is_killed(rigged, tmp_path, until):
    server = rigged()
    jobs = [submit(server, name) for name in ("first", "wait", "crash", "last")]
    until(lambda: calls(tmp_path) == ["first", "wait"])
    first = server.state(jobs[0])
    assert [server.state(job)["stage"] for job in jobs] == ["done", "searching", "queued", "queued"]
    assert server.state(jobs[3])["ahead"] == 1

    children = server.children()
    server.process.kill()
    until(lambda: all(map(gone, children)))
    server = rigged()
    until(lambda: calls(tmp_path).count("wait") == 2)
    server.children()[0].send_signal(signal.SIGKILL)
    until(lambda: calls(tmp_path).count("wait") == 3)
    (tmp_path / "go").touch()

    states = [server.ended(job) for job in jobs]
    assert [state["status"] for state in states] == ["done", "done", "failed", "done"]
    assert "Segmentation fault" in states[2]["error"]
    assert states[0] == first
    assert calls(tmp_path) == ["first"] + ["wait"] * 3 + ["crash"] * 3 + ["last"]


def test_cancelling_the_queue_limit_and_the_time_limit(rigged, tmp_path, until):
    server = rigged("--max-queue", 2, "--max-seconds", 2)
    running = submit(server, "hang")
    until(lambda: calls(tmp_path) == ["hang"])
    children = server.children()
    waiting, slow = submit(server, "never"), submit(server, "hang")
    assert server.post().status_code == 429

    for job in (waiting, running):
        assert server.http.post(f"jobs/{job}/cancel").json()["status"] == "cancelled"
    until(lambda: all(map(gone, children)))
    assert "limit of 2 seconds" in server.ended(slow)["error"]
    assert server.state(running)["status"] == "cancelled"
    assert server.http.get(f"jobs/{running}/model.pdb").status_code == 409
    assert "never" not in calls(tmp_path)


def test_jobs_go_to_a_dask_cluster_and_can_be_cancelled_there(rigged, scheduler, tmp_path, until):
    def search_path(value):
        value, os.environ["PATH"] = os.environ["PATH"], value
        return value

    server = rigged("--scheduler", scheduler)
    with Client(scheduler, set_as_default=False) as dask:
        (usual,) = dask.run(search_path, f"{tmp_path}{os.pathsep}{os.environ['PATH']}").values()
        try:
            cancelled, following = submit(server, "wait"), submit(server, "next")
            until(lambda: calls(tmp_path) == ["wait"])
            assert server.http.post(f"jobs/{cancelled}/cancel").json()["status"] == "cancelled"
            until(lambda: server.state(following)["status"] == "running")
            (tmp_path / "go").touch()
            assert server.ended(following)["status"] == "done"
        finally:
            dask.run(search_path, usual)
    state = server.state(cancelled)
    assert (state["status"], "hits" in state["files"]) == ("cancelled", False)  # its task stopped at the next stage
    assert server.children() == []


def test_only_loopback_is_served_without_a_token(tmp_path):
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        with pytest.raises(InputError, match="needs a token"):
            Settings(tmp_path, host=host)
    with pytest.raises(InputError, match="at least 16"):
        Settings(tmp_path, host="0.0.0.0", token="")


def test_the_store_ends_a_job_once_and_forgets_it_in_time(tmp_path):
    with closing(Store(tmp_path)) as store:
        old, waiting = (store.add(lambda folder: {}, 2) for _ in range(2))
        with pytest.raises(QueueFullError):
            store.add(lambda folder: {}, 2)
        job = store.claim()
        assert job.id == old
        assert store.end(job, "cancelled")
        store.requeue_after_crash(job)
        assert not store.end(job, "done")
        store.sweep(3600)
        assert store.get(old).status == "cancelled"

        orphan = store.root / ("0" * 32)
        orphan.mkdir()
        os.utime(orphan, (0, 0))
        store.sweep(0)
        assert store.get(old) is None
        assert [path.name for path in store.root.iterdir() if path.is_dir()] == [waiting]


def test_a_folder_serves_one_server_of_a_release_that_knows_it(tmp_path):
    with closing(Store(tmp_path)), pytest.raises(HHModelError, match="another server"):
        Store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "jobs" / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(HHModelError, match="later release"):
        Store(tmp_path)
