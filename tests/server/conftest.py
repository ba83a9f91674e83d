import gzip
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import gemmi
import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain

TOKEN = "sixteen-letters!"
PATIENCE = int(os.environ.get("HHMODEL_TEST_PATIENCE", 240)) * 1000  # ms; a first run compiles
FLAGS = ["--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking"]


class Server:
    """A real `hhmodel serve` on a free loopback port, and a client for it."""

    def __init__(self, data, arguments, environment, until):
        self.data, self.until = data, until
        words = [sys.executable, "-m", "hhmodel", "serve", "--port", 0, "--jobs", 1, "--data", data, *arguments]
        offline = {"HHMODEL_PDB_URL": (data / "no-archive").as_uri(), "HHMODEL_CACHE": str(data / "cache")}
        environment = os.environ | offline | environment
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

    def done(self, *arguments, **fields):
        state = self.ended(self.submit(*arguments, **fields))
        assert state["status"] == "done", state["error"]
        return state

    def link(self, state):
        return f"{self.address}#job={state['id']}"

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
def archive(tmp_path_factory):
    """A stand-in for the wwPDB on loopback, which has the example's templates. It lists the `requests`."""
    root, requests, sequences = tmp_path_factory.mktemp("archive"), [], ""
    for path in sorted((EXAMPLE / "templates").iterdir()):
        structure, sequence = gemmi.read_structure(str(path)), read_chain(path).sequence
        structure.setup_entities()
        (root / path.name[1:3]).mkdir(exist_ok=True)
        packed = gzip.compress(structure.make_mmcif_document().as_string().encode(), 1)
        (root / path.name[1:3] / f"{path.name[:4]}.cif.gz").write_bytes(packed)
        sequences += f">{path.name[:6]} mol:protein length:{len(sequence)}  DEHYDROGENASE\n{sequence}\n"
    (root / "derived_data").mkdir()
    (root / "derived_data/pdb_seqres.txt.gz").write_bytes(gzip.compress(sequences.encode()))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as mirror:
        mirror.address, mirror.requests = f"http://127.0.0.1:{mirror.server_port}", requests
        threading.Thread(target=mirror.serve_forever).start()
        yield mirror
        mirror.shutdown()


@pytest.fixture(scope="session")
def server(tmp_path_factory, archive, until):
    """With no options, as a new user starts it, but for a small limit on uploads."""
    environment = {"HHMODEL_PDB_URL": archive.address, "no_proxy": "127.0.0.1"}
    server = Server(tmp_path_factory.mktemp("data"), ["--max-upload-mb", 1], environment, until)
    yield server
    server.close()


@pytest.fixture(scope="session")
def searching_server(tmp_path_factory, database, until):
    """As an institute runs it: with its own structures, HHblits and HHsearch, and a token."""
    arguments = ["--templates", EXAMPLE / "templates", "--db", database, "--sequence-db", database]
    server = Server(tmp_path_factory.mktemp("data"), arguments, {"HHMODEL_TOKEN": TOKEN}, until)
    server.http.headers["Authorization"] = f"Bearer {TOKEN}"
    server.token = TOKEN
    yield server
    server.close()


@pytest.fixture(scope="session")
def example_job(server):
    """The state of the example's job, when it is done."""
    return server.done(server.http.get("example").content)


@pytest.fixture(scope="module")
def browser(needs):
    needs(chromium := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A new visitor. Mol* is withheld, since drawing without a graphics card is slow: `unroute_all` lets it in."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, ignore_https_errors=True, reduced_motion="reduce")
    page.set_default_timeout(PATIENCE)
    page.route("**/molstar.*s", lambda route: route.abort())
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(re.match(r"https?://127\.0\.0\.1:|blob:|data:", url) for url in requests)
