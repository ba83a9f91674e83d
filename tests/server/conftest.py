import os
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import psutil
import pytest

from hhmodel.data import EXAMPLE


class Server:
    """A real `hhmodel serve` on a free loopback port, and a client for it."""

    def __init__(self, data, arguments, environment, until):
        self.data, self.until = data, until
        words = [sys.executable, "-m", "hhmodel", "serve", "--port", 0, "--jobs", 1, "--data", data, *arguments]
        environment = os.environ | {"HHMODEL_PDB_URL": (data / "no-archive").as_uri()} | environment
        self.process = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True, env=environment)
        self.address = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.http = httpx.Client(base_url=self.address + "api", timeout=60, trust_env=False)

    def post(self, content=None, name="query.hhr", files=(), **fields):
        content = (EXAMPLE / "query.hhr").read_bytes() if content is None else content
        return self.http.post("jobs", files=[("input", (name, content)), *files], data=fields)

    def submit(self, *arguments, **fields):
        response = self.post(*arguments, **fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def state(self, job):
        return self.http.get(f"jobs/{job}").json()

    def ended(self, job):
        self.until(lambda: self.state(job)["status"] not in ("queued", "running"))
        return self.state(job)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def close(self):
        self.http.close()
        self.process.terminate()
        self.process.communicate()


@pytest.fixture
def start(tmp_path, until):
    """Starts servers that share one data folder."""
    with ExitStack() as stack:

        def start_server(*arguments, **environment):
            server = Server(tmp_path / "data", arguments, environment, until)
            stack.callback(server.close)
            return server

        yield start_server


@pytest.fixture(scope="session")
def server(tmp_path_factory, until):
    """With no options, as a new user starts it, but for a small limit on uploads."""
    server = Server(tmp_path_factory.mktemp("data"), ["--max-upload-mb", 1], {}, until)
    yield server
    server.close()


@pytest.fixture(scope="session")
def searching_server(tmp_path_factory, database, until):
    arguments = ["--templates", EXAMPLE / "templates", "--db", database]
    server = Server(tmp_path_factory.mktemp("data"), arguments, {"HHMODEL_TOKEN": "sixteen-letters!"}, until)
    server.http.headers["Authorization"] = "Bearer sixteen-letters!"
    yield server
    server.close()
