import gzip
import re
import shutil
import stat
import subprocess
from pathlib import Path

import gemmi
import httpx
import pytest
from fastapi.testclient import TestClient

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.inputs.sequences import read_sequences
from hhmodel.server.app import create_app
from hhmodel.server.settings import Settings

HHR = (EXAMPLE / "query.hhr").read_text()
SEQUENCE = read_sequences(EXAMPLE / "query.fasta")[0].sequence
TEMPLATE = EXAMPLE / "templates" / "1ez4_A.pdb.gz"
OWN_TEMPLATE = [("templates", ("mine.pdb.gz", TEMPLATE.read_bytes()))]


def pir(file):
    piece = read_chain(TEMPLATE).sequence[:50]
    return f">P1;t\nstructureX:{file}:FIRST:A:+50:A::::\n{piece}*\n>P1;q\nsequence:::::::::\n{piece}*\n"


def atoms(pdb):
    return [line for line in pdb.splitlines() if line.startswith("ATOM")]


@pytest.fixture
def job(example_job):
    return example_job["id"]


def test_the_example_gives_the_model_that_python_gives(server, job):
    local = hhmodel.build(EXAMPLE / "query.hhr", EXAMPLE / "templates")
    served = atoms(server.http.get(f"jobs/{job}/model.pdb").text)
    assert sum(a != b for a, b in zip(served, atoms(local.text()), strict=True)) == 0
    assert server.state(job)["report"]["templates"] == local.report["templates"]
    block = gemmi.cif.read_string(server.http.get(f"jobs/{job}/model.cif").text).sole_block()
    assert len(block.find_values("_atom_site.id")) == len(atoms(local.text()))


def test_hits_come_with_the_alignments_of_the_file(server, job):
    hits = server.http.get(f"jobs/{job}/hits").json()["hits"]
    for hit, text in zip(hits, HHR.split("\nNo ")[1:], strict=True):
        for row, label in (("query_row", "Q 1ldn_A"), ("template_row", f"T {hit['name']}")):
            shown = "".join(re.findall(rf"^{label} +\d+ (\S+)", text, re.MULTILINE))
            assert hit[row].replace("-", "") == shown.replace("-", "").upper()
        pairs = [(a, b) for a, b in zip(hit["query_row"], hit["template_row"], strict=True) if "-" not in (a, b)]
        assert len(pairs) == int(re.search(r"Aligned_cols=(\d+)", text)[1])
        assert sum(a == b for a, b in pairs) == round(hit["identity"] * len(pairs))


def test_rebuilding_uses_the_named_hits_and_still_lists_all(server, job):
    second = server.http.post(f"jobs/{job}/rebuild", data={"hits": "3,6"}).json()["id"]
    assert {row["number"] for row in server.ended(second)["report"]["templates"]} == {3, 6}
    assert len(server.http.get(f"jobs/{second}/hits").json()["hits"]) == 6


def test_hits_are_downloaded_from_the_archive(server, archive):
    state = server.done(HHR.replace("1ldn_A", "mine  "), hits="2", range="2-60")
    assert [row["file"] for row in state["report"]["templates"]] == ["1a5z.cif.gz"]
    assert "/a5/1a5z.cif.gz" in archive.requests
    assert str(server.data) not in str(state)


def test_a_server_with_no_options_models_a_sequence(server, archive, language_model):
    report = server.done(SEQUENCE[:70], "pasted text")["report"]
    assert report["templates"][0]["file"].endswith(".cif.gz")
    assert not {"assembly", "ligands"} & set(report)  # only the page asks for those by default
    assert not any(SEQUENCE[:10] in request for request in archive.requests)


def test_a_structure_that_no_hit_names_is_aligned_or_mentioned(server, language_model):
    files = [*OWN_TEMPLATE, ("templates", ("1guz_A.pdb.gz", (EXAMPLE / "templates/1guz_A.pdb.gz").read_bytes()))]
    plain, aligned = (server.done(files=files, align=align, range="2-60") for align in (False, True))
    assert "Not used, since the input does not name them: mine.pdb.gz." in plain["report"]["notes"]
    assert {row["file"] for row in aligned["report"]["templates"]} == {"mine.pdb.gz", "1guz_A.pdb.gz"}
    again = server.ended(server.http.post(f"jobs/{aligned['id']}/rebuild", data={"hits": "7"}).json()["id"])
    assert [row["file"] for row in again["report"]["templates"]] == ["mine.pdb.gz"]


def test_a_rebuild_from_a_job_that_is_being_deleted_is_refused(tmp_path, monkeypatch):
    app = create_app(Settings(tmp_path))
    client, copy = TestClient(app, "http://localhost/api/"), shutil.copytree
    job = client.post("jobs", files={"input": HHR.encode()}).json()["id"]

    def copy_and_delete(*folders):
        copy(*folders)
        app.state.runner.store.delete(app.state.runner.store.get(job))

    monkeypatch.setattr(shutil, "copytree", copy_and_delete)
    assert client.post(f"jobs/{job}/rebuild", data={"hits": "1"}).status_code == 404
    assert not any(path.is_dir() for path in (tmp_path / "jobs").iterdir())
    app.state.runner.store.close()


def test_an_alignment_with_its_own_template_and_two_models(server):
    job = server.submit(pir("mine"), "my alignment.ali", OWN_TEMPLATE, models=2, seed=7)
    report = server.ended(job)["report"]
    assert [row["file"] for row in report["templates"]] == ["mine.pdb.gz"]
    assert {model["seed"] for model in report["models"]} == {7, 8}
    assert [server.http.get(f"jobs/{job}/model.pdb?rank={rank}").status_code for rank in (1, 2, 3)] == [200, 200, 404]

    assert server.http.post(f"jobs/{job}/cancel").status_code == 409
    assert server.http.delete(f"jobs/{job}").status_code == 204
    assert server.http.get(f"jobs/{job}").status_code == 404
    assert not (server.data / "jobs" / job).exists()


def test_a_sequence_is_searched_once_with_hhblits_and_hhsearch(searching_server, database):
    server = searching_server
    job = server.submit(SEQUENCE[:80].lower(), "pasted")
    state = server.ended(job)
    assert state["report"]["query"]["sequence"] == SEQUENCE[:80]
    hhr = server.http.get(f"jobs/{job}/search.hhr").text
    assert "Match_columns 80" in hhr
    assert "out of 1\n" not in hhr  # HHblits has added homologs
    assert str(database.parent) not in hhr + str(state)
    assert "/" not in re.search("Command .*", hhr)[0]

    again = server.ended(server.http.post(f"jobs/{job}/rebuild", data={"hits": "2"}).json()["id"])["report"]
    assert again["query"]["sequence"] == SEQUENCE[:80]
    assert "searching" not in again["timings"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({"content": b""}, 422, "query.hhr: the file is empty"),
        ({"content": ">q\nMKV<br>"}, 422, "not an amino acid"),
        ({"content": "HHsearch 1.5\nNAME q"}, 422, "no HH-suite database"),
        ({"content": "Please build a model of my protein"}, 422, "looks like words"),
        ({"content": gzip.decompress(TEMPLATE.read_bytes())}, 422, "this is a structure"),
        ({"content": f">a\n{SEQUENCE[:30]}\n>b\n{SEQUENCE[30:60]}"}, 422, "holds 2 sequences"),
        ({"files": [("partners", ("other.hhr", HHR))]}, 422, "there are 2 inputs"),
        ({"content": ">long\n" + "ACDEF" * 1001}, 413, "limit of 5000"),
        ({"content": HHR.replace("Match_columns 316", "Match_columns 5001")}, 413, "limit of 5000"),
        ({"content": b"A" * 1_100_000}, 413, "limit of 1 MB"),
        ({"files": [("templates", (f"{n}.pdb.gz", gzip.compress(b" " * 2**21))) for n in "ab"]}, 413, "limit of 4 MB"),
        ({"files": [("templates", (f"{n}.pdb", b"END")) for n in range(201)]}, 413, "limit of 200"),
        ({"files": [("query", ("q.fasta", HHR))]}, 422, "not a sequence"),
        ({"models": 21}, 413, "limit of 20"),
        ({"models": 0}, 422, '"Models" is a whole number'),
        ({"hits": "first"}, 422, '"Hits to use" takes'),
        ({"select": "worst"}, 422, "select"),
        ({"networks": "/"}, 422, "networks"),
        ({"templates": "/"}, 422, "templates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause_and_leave_nothing(server, arguments, status, cause):
    before = set((server.data / "jobs").iterdir())
    response = server.post(**arguments)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert not re.search(rf"{server.data}|--\w|`hhmodel", response.text)
    assert set((server.data / "jobs").iterdir()) == before


def test_an_upload_that_hides_its_length_is_cut_off(server):
    head = b'--x\r\nContent-Disposition: form-data; name="input"; filename="a"\r\n\r\n'
    body = iter([head, b"A" * 1_100_000, b"\r\n--x--\r\n"])
    response = server.http.post("jobs", content=body, headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert response.status_code == 413


def test_names_in_an_upload_reach_no_file_outside_the_job(server, job, tmp_path):
    outside = tmp_path / "secret.pdb.gz"
    outside.write_bytes(TEMPLATE.read_bytes())
    for name in (outside, "../" * 20 + str(outside), f"../../{job}/templates/{TEMPLATE.name}"):
        for content in (pir(name), re.sub(r"(?m)^>.*", f">{name}", HHR)):
            state = server.ended(server.submit(content, files=[("templates", ("other.pdb", b"END"))]))
            assert state["status"] == "failed"
            assert str(server.data) not in state["error"]

    escaping = server.submit(pir("mine"), f"../../../../../..{tmp_path}/written", OWN_TEMPLATE)
    assert server.ended(escaping)["name"] == "written"
    assert list(tmp_path.iterdir()) == [outside]


def test_jobs_cannot_be_listed_or_guessed(server, job):
    assert re.fullmatch(r"[0-9a-f]{32}", job)
    assert server.http.get("jobs").status_code == 405
    for other in ("1", job[:-1], "%25", "..%2Fjobs.sqlite", f"{job}/input/query.hhr", f"{job}/uploads/-1"):
        assert server.http.get(f"jobs/{other}").status_code == 404
    assert stat.S_IMODE((server.data / "jobs").stat().st_mode) == 0o700
    assert str(server.data) not in str(server.state(job)) + server.http.get(f"jobs/{job}/model.cif").text


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_other_sites_can_neither_submit_nor_read(server, job, headers):
    assert server.http.post("jobs", files={"input": HHR.encode()}, headers=headers).status_code == 403
    assert server.http.get(f"jobs/{job}", headers=headers).status_code == 403
    assert server.http.get(f"jobs/{job}", headers={"Origin": server.address.rstrip("/")}).status_code == 200


def test_the_token_guards_jobs_but_not_health(searching_server):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode("latin-1")}):
        with httpx.Client(base_url=searching_server.address, headers=headers, trust_env=False) as stranger:
            assert stranger.post("api/jobs", files={"input": HHR.encode()}).status_code == 401
            assert stranger.get("api/jobs/" + "0" * 32).status_code == 401
            assert stranger.get("api/health").json()["status"] == "ok"


def test_openapi_describes_the_upload(server):
    paths = server.http.get(server.address + "openapi.json").json()["paths"]
    assert "multipart/form-data" in paths["/api/jobs"]["post"]["requestBody"]["content"]
    assert "/api/jobs/{job_id}/model.cif" in paths


def test_the_curl_example_of_the_manual(server, tmp_path, needs):
    needs(shutil.which("curl"), "curl")
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text()
    example = re.search(r"```sh\n(API=.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "data").symlink_to(EXAMPLE.parent)
    example = example.replace("http://127.0.0.1:8000/", server.address)
    subprocess.run(["bash", "-e", "-c", example], cwd=tmp_path, check=True)
    assert read_chain(tmp_path / "model.pdb").sequence == SEQUENCE
