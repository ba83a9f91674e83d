"""Downloads, from archives on the loopback interface."""

import gzip
import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import gemmi
import pytest

from hhmodel import pipeline
from hhmodel.data import EXAMPLE
from hhmodel.errors import TemplateError
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.templates import download
from hhmodel.templates.download import DownloadError
from hhmodel.templates.library import Library

TEXT = gemmi.read_structure(str(EXAMPLE / "templates" / "1ez4_A.pdb.gz")).make_mmcif_document().as_string() + "#\n"
PACKED = gzip.compress(TEXT.encode())
MISHAPS = [503, 429, "reset", "cut", "cut without a length", "login page"]


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Serves `files` by path, once its list of `mishaps` is used up. It notes the `requests`, and the `pauses`."""
    mirror = SimpleNamespace(files={"/ez/1ez4.cif.gz": PACKED}, mishaps=[], requests=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            mirror.requests.append(self.path)
            mishap, body = mirror.mishaps.pop(0) if mirror.mishaps else None, mirror.files.get(self.path, b"")
            if mishap == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return self.connection.close()
            self.send_response(mishap if isinstance(mishap, int) else 200 if body else 404)
            if mishap == 429:
                self.send_header("Retry-After", "7")
            if mishap == "cut":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"<html>" if mishap == "login page" else body[: len(body) // 2] if mishap else body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        mirror.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HHMODEL_PDB_URL", mirror.address + "/")
        monkeypatch.setenv("HHMODEL_AFDB_URL", mirror.address)
        monkeypatch.setenv("HHMODEL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=mirror.pauses.append))
        yield mirror
        server.shutdown()


def first_template():
    candidates = read_candidates(EXAMPLE / "query.hhr", Options())
    return candidates.load(candidates.hits[0])


def test_a_template_is_downloaded_once(archive):
    assert [(first_template().position >= 0).sum() for _ in range(2)] == [303, 303]
    assert archive.requests == ["/ez/1ez4.cif.gz"]


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_mishap_is_waited_out(archive, mishap):
    archive.mishaps += [mishap] * 3
    assert Library([]).find("1ez4_A").read_bytes() == PACKED
    assert archive.pauses == ([7, 7, 7] if mishap == 429 else [0.5, 1, 2])


@pytest.mark.parametrize("mishap", [*MISHAPS, 403])
def test_what_stays_out_of_reach_fails_the_input_and_is_not_cached(archive, tmp_path, mishap):
    archive.mishaps += [mishap] * download.ATTEMPTS
    archive.files["/a5/1a5z.cif.gz"] = (EXAMPLE / "templates" / "1a5z_A.pdb.gz").read_bytes()
    with pytest.raises(DownloadError, match=r"cannot download .*1ez4.*--templates"):
        pipeline.choose(read_candidates(EXAMPLE / "query.hhr", Options()), Options())
    assert not list(tmp_path.glob("cache/**/*.*"))


def test_an_entry_that_does_not_exist_is_only_skipped(archive):
    problem = pipeline.choose(read_candidates(EXAMPLE / "query.hhr", Options()), Options())
    assert [template.hit.name for template in problem.templates] == ["1ez4_A"]
    assert problem.skipped[0].reason.startswith("the wwPDB has no entry") and not archive.pauses


@pytest.mark.parametrize(
    ("root", "name", "path"),
    [
        ("/download", "1EZ4_A", "/1ez4.cif.gz"),
        ("/download", "PDB_1000AXYZ_A", "/pdb_1000axyz.cif.gz"),
        ("/pub/wwpdb/pdb/data/entries", "CATH_1ez4A01", "/ez/pdb_00001ez4/structures/pdb_00001ez4.cif.gz"),
        ("/mirror", "pdb_1000axyz_A/1-30", "/xy/pdb_1000axyz/structures/pdb_1000axyz.cif.gz"),
        ("/pub/pdb/data/structures/divided/mmCIF", "pdb_00001ez4", "/ez/1ez4.cif.gz"),
    ],
)
def test_every_layout(archive, monkeypatch, root, name, path):
    monkeypatch.setenv("HHMODEL_PDB_URL", archive.address + root)
    archive.files = {root + path: PACKED}
    found = Library([]).find(name)
    assert found.read_bytes() == PACKED
    assert Library([found.parents[1]]).find(name) == found


def test_an_obsolete_entry_comes_from_its_own_tree(archive, monkeypatch):
    monkeypatch.setenv("HHMODEL_PDB_URL", f"{archive.address}/pdb/data/structures/divided/mmCIF")
    archive.files = {"/pdb/data/structures/obsolete/mmCIF/ez/1ez4.cif.gz": PACKED}
    assert first_template().notes == ()


def test_an_obsolete_entry_is_followed_to_its_last_successor(archive, monkeypatch):
    monkeypatch.setenv("HHMODEL_PDB_URL", f"{archive.address}/download")
    removed = {"PDB_00001EZ4": {"superseded_by": "2EZ4"}, "2EZ4": {"superseded_by": ["pdb_1000axyz"]}, "9ZZZ": {}}
    archive.files = {
        "/pub/wwpdb/pdb/holdings/all_removed_entries.json.gz": gzip.compress(json.dumps(removed).encode()),
        "/download/pdb_1000axyz.cif.gz": PACKED,
    }
    assert "1ez4 is obsolete" in first_template().notes[0]
    archive.requests.clear()
    assert first_template().file == "pdb_1000axyz.cif.gz" and not archive.requests


def test_alphafold_models_come_in_their_latest_version(archive):
    listing = [{"cifUrl": f"{archive.address}/files/AF-{name}-F1-model_v6.cif"} for name in ("P12345-2", "P12345")]
    archive.files = {"/api/prediction/P12345": json.dumps(listing).encode()}
    archive.files["/files/AF-P12345-F1-model_v6.cif"] = TEXT.encode()
    archive.mishaps += [None, "cut without a length"]
    paths = {Library([]).find(name) for name in ("AF-P12345-F1-model_v4", "af-p12345-f1", "AF_AFP12345F1_1")}
    assert [gzip.decompress(path.read_bytes()).decode() for path in paths] == [TEXT] and len(archive.requests) == 3
    with pytest.raises(TemplateError, match="AlphaFold DB has no model AF-Q99999-F1"):
        Library([]).find("AF-Q99999-F1")


def test_the_list_of_sequences_is_fetched_once(archive, monkeypatch):
    monkeypatch.setenv("HHMODEL_PDB_URL", f"{archive.address}/pdb/data/entries")
    archive.files = {"/pdb/derived_data/pdb_seqres.txt.gz": PACKED}
    assert [download.Downloader().sequence_list().read_bytes() for _ in range(2)] == [PACKED] * 2
    assert len(archive.requests) == 1


def test_nothing_is_asked_for_with_a_folder_or_without_an_id(archive, tmp_path):
    for folders, name in ([tmp_path], "1ez4_A"), ([tmp_path], "AF-P12345-F1"), ([], "PF03676.14"):
        with pytest.raises(TemplateError):
            Library(folders).find(name)
    assert not archive.requests


def test_a_closed_port_and_a_cache_that_cannot_be_written_fail_the_input(archive, monkeypatch, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(DownloadError, match="HHMODEL_CACHE"):
        Library([]).find("1ez4_A")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HHMODEL_PDB_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(DownloadError, match="refused"):
            Library([]).find("1ez4_A")
