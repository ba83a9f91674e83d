"""A server on a free loopback port, and a client's two steps."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from hhmodel.formats.text import query_beside

HHMODEL = [sys.executable, "-m", "hhmodel"]


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[str, psutil.Process]]:
    """The address of the API, and the server's process."""
    with TemporaryDirectory() as data:
        words = [*HHMODEL, "serve", "--port", "0", "--data", data, *map(str, arguments)]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield re.findall(r"http://\S+", server.stdout.readline())[0] + "api", psutil.Process(server.pid)
            finally:
                server.terminate()


def connect(address: str) -> httpx.Client:
    return httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False)  # no TLS: skip loading its CAs


def submit(client: httpx.Client, path: Path, route: str = "jobs", fields: dict[str, str] | None = None) -> str:
    parts = {"input": path, "query": query_beside(path) if path.suffix == ".hhr" else None}
    files = {field: (file.name, file.read_bytes()) for field, file in parts.items() if file}
    return client.post(route, files=files, data=fields).raise_for_status().json()["id"]


def fetch(client: httpx.Client, job: str, pause: float) -> tuple[str | None, list[float]]:
    """Poll until the job ends. Returns its model, or None if it has none, and the seconds that each poll took."""
    waits = []
    while True:
        response = client.get(f"jobs/{job}")
        waits.append(response.elapsed.total_seconds())
        if response.json().get("status") not in ("queued", "running"):
            model = client.get(f"jobs/{job}/model.pdb")
            return model.text if model.is_success else None, waits
        time.sleep(pause)
