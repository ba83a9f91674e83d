import gzip
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import gemmi
import pytest

from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.templates.library import Library
from hhmodel.templates.names import is_named


@pytest.mark.parametrize(
    ("name", "entry", "chain"),
    [
        ("1ABC_A", "1abc", "A"),
        ("1abcA", "1abc", "A"),
        ("1abc", "1abc", None),
        ("6YDW_Bj", "6ydw", "Bj"),
        ("7XYZ_AAA", "7xyz", "AAA"),
        ("1abc:B|PDBID|CHAIN", "1abc", "B"),
        ("pdb|1ABC|A", "1abc", "A"),
        ("pdb_00001abc_A", "1abc", "A"),
        ("d1ea0a1", "1ea0", "A"),
        ("d1nz0a_", "1nz0", "A"),
        ("d1abc.1", "1abc", None),
        ("e5ftcA2", "5ftc", "A"),
        ("e6ydwBj12", "6ydw", "Bj"),
        ("e1bcp11", "1bcp", "1"),
        ("1abcA02", "1abc", "A"),
        ("PF03676.14", None, None),
        ("UniRef100_A0A0I9Y0J6", None, None),
        ("AF-P12345-F1", None, None),
    ],
)
def test_names(name, entry, chain):
    assert split_name(name) == (entry, chain)


def test_what_users_type_to_exclude_a_hit():
    names = ["2UVO_A", "2UVO_B", "d2uvoa1", "2UVX_A", "mine"]
    matches = {typed: [name for name in names if is_named(name, typed)] for typed in ("2uvo", "2uvo_b", "MINE", "2UV")}
    assert matches == {"2uvo": names[:3], "2uvo_b": ["2UVO_B"], "MINE": ["mine"], "2UV": []}


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("1ABC_A", "1abc.cif"),
        ("1abc_A", "1ABC.PDB.GZ"),
        ("1abc_A", "1abcA.atm"),
        ("1abcA", "1abc_A.pdb"),
        ("1ABC_A", "ab/pdb1abc.ent.gz"),
        ("e1abcA1", "ab/1abc.cif.gz"),
        ("d1abca_", "ab/d1abca_.ent"),
        ("My.Model", "my.model.pdb"),
        ("sp|P1|X", "sp_P1_X.pdb"),
        ("below/model.pdb", "below/model.pdb.gz"),
        ("../atom_files/model.pdb", "model.pdb"),
        ("C:\\data\\model.pdb", "model.pdb"),
        ("no_ending", "no_ending"),
    ],
)
def test_files_are_found(name, file, tmp_path):
    path = touch(tmp_path / file)
    assert Library([tmp_path]).find(name).samefile(path)


def test_a_chain_file_comes_before_the_entry_and_new_files_are_seen(tmp_path):
    library = Library([tmp_path])
    with pytest.raises(TemplateError, match="no coordinate file for 1abc"):
        library.find("1abc_A")
    entry, chain = touch(tmp_path / "1abc.cif"), touch(tmp_path / "1abc_A.pdb")
    assert (library.find("1abc_A"), library.find("1abc_B")) == (chain, entry)


def test_no_name_leads_out_of_the_folder(tmp_path):
    outside = touch(tmp_path / "outside.pdb")
    touch(tmp_path / "inside" / "below" / "other.pdb")
    names = [
        str(outside),
        "../outside.pdb",
        "../outside",
        "..\\outside",
        "below/../../outside.pdb",
        "..",
        ".",
        "\0",
        "",
    ]
    for name in [*names, "x" * 5000]:
        with pytest.raises(TemplateError):
            Library([tmp_path / "inside"]).find(name)
    with pytest.raises(InputError, match="not a folder"):
        Library([outside])


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A mirror on the loopback interface that has 1ez4, and a login page in place of 1lld. Gives the requests."""
    structure = gemmi.read_structure(str(EXAMPLE / "templates" / "1ez4_A.pdb.gz"))
    content = gzip.compress(structure.make_mmcif_document().as_string().encode())
    touch(tmp_path / "mirror" / "ez" / "1ez4.cif.gz").write_bytes(content)
    touch(tmp_path / "mirror" / "ll" / "1lld.cif.gz").write_text("<html>Please log in</html>")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            requests.append(self.path)
            if "6ldh" not in self.path:
                return super().do_GET()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100])

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "mirror")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HHMODEL_PDB_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("HHMODEL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        server.shutdown()


def test_a_template_is_downloaded_once(archive):
    for _ in range(2):
        candidates = read_candidates(EXAMPLE / "query.hhr", Options())
        assert (candidates.load(candidates.hits[0]).position >= 0).sum() == 303
    assert archive == ["/ez/1ez4.cif.gz"]


@pytest.mark.parametrize(("name", "cause"), [("1a5z", "HTTP 404"), ("1lld", "not a complete"), ("6ldh", "not a compl")])
def test_a_failed_download_leaves_nothing(archive, tmp_path, name, cause):
    with pytest.raises(TemplateError, match=cause):
        Library([]).find(name)
    assert not list(tmp_path.glob("cache/**/*.gz"))


def test_nothing_is_asked_for_with_a_folder_or_without_an_id(archive, tmp_path):
    for library, name in (Library([tmp_path]), "1ez4_A"), (Library([]), "PF03676.14"):
        with pytest.raises(TemplateError):
            library.find(name)
    assert not archive


def test_an_unreachable_archive_is_tried_once(archive, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        working = Library([]).downloader.address
        monkeypatch.setenv("HHMODEL_PDB_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        library = Library([])
        for _ in range(2):
            with pytest.raises(TemplateError, match=r"cannot download.*--templates"):
                library.find("1ez4_A")
            library.downloader.address = working
    assert not archive
