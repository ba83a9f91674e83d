"""Completing and mutating, through HTTP and on the page."""

import pytest
from playwright.sync_api import expect

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.formats.text import read_text

ATOMS = [line for line in read_text(EXAMPLE / "native.pdb.gz").splitlines(True) if line[:4] == "ATOM"]
FIRST = int(ATOMS[0][22:26])
PIECE = "".join(line for line in ATOMS if int(line[22:26]) < FIRST + 60)
GAPPED = "".join(line for line in PIECE.splitlines(True) if not 28 <= int(line[22:26]) - FIRST < 31)
SEQUENCE = "".join((EXAMPLE / "query.fasta").read_text().split("\n")[1:])[:60]


def atoms(pdb):
    return [line for line in pdb.splitlines() if line.startswith("ATOM")]


def choose(page, label, name, text):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def test_mutants_are_those_that_python_gives(page, server, tmp_path):
    page.goto(server.address)
    page.locator("#pasted").fill(PIECE)
    page.get_by_role("button", name="Build the model").click()
    page.get_by_role("button", name="Mutate it").click()
    page.get_by_label("Mutations").fill(f"A:V{FIRST + 9}I\n\na: V{FIRST + 8}A, A:I{FIRST + 11}G  # two at once\n")
    page.get_by_role("button", name="Make the mutants").click()
    expect(page.locator("#figures dd").first).to_have_text("1")
    page.get_by_label("Model", exact=True).select_option("2")
    expect(page.locator("#figures dd").first).to_have_text("2")
    expect(page.locator("#strip")).to_contain_text("MKNNGGARAV")
    page.locator("#changes").get_by_role("button", name="GLY A").click()
    expect(page.locator("#residue")).to_contain_text(f"A {FIRST + 11} G, confidence")

    with page.expect_download() as download:
        page.get_by_role("button", name="PDB", exact=True).click()
    assert download.value.suggested_filename.startswith(f"pasted_a_V{FIRST + 8}A_A_I{FIRST + 11}G_")
    (tmp_path / "piece.pdb").write_text(PIECE)
    local = hhmodel.mutate(tmp_path / "piece.pdb", f"A:V{FIRST + 8}A,A:I{FIRST + 11}G")
    assert atoms(download.value.path().read_text()) == atoms(local.text())


def test_a_gap_asks_for_the_sequence_and_is_then_filled(page, server, language_model):
    page.goto(server.address)
    page.get_by_label("Complete a structure").check()
    choose(page, "Choose the structure", "crystal.pdb", GAPPED)
    page.get_by_role("button", name="Complete the structure").click()
    expect(page.locator("#failure")).to_contain_text('"Full sequence"')
    page.get_by_role("button", name="Edit and try again").click()
    expect(page.get_by_role("button", name="Remove crystal.pdb")).to_be_visible()
    choose(page, "Choose the full sequence", "whole.fasta", f">whole\n{SEQUENCE}")
    page.get_by_label("Add structures").set_input_files(EXAMPLE / "templates" / "1ez4_A.pdb.gz")
    page.get_by_role("button", name="Complete the structure").click()
    expect(page.locator("#changes")).to_contain_text(f"Built A {FIRST + 28}-{FIRST + 30}, {SEQUENCE[28:31]}")
    expect(page.locator("#strip span")).to_have_count(60)
    expect(page.locator("#legend")).to_contain_text("as given")
    job = page.url.partition("job=")[2]
    assert "1ez4_A.pdb.gz" in [row["file"] for row in server.state(job)["report"]["templates"]]
    assert server.http.post(f"jobs/{job}/rebuild", data={"hits": "1"}).status_code == 422


@pytest.mark.parametrize(
    ("route", "fields", "status", "cause"),
    [
        ("mutate", {"mutations": "/etc/hostname"}, 422, "is not a mutation"),
        ("mutate", {"mutations": "# none"}, 422, "no mutation is given"),
        ("mutate", {"mutations": "\n".join(f"A:V{n}K" for n in range(101))}, 413, "limit of 100"),
        ("complete", {"loop": "the loop"}, 422, '"Stretches to rebuild" takes'),
        ("complete", {"assembly": "auto"}, 422, "assembly"),
    ],
)
def test_a_slip_is_refused_before_a_job_is_made(server, route, fields, status, cause):
    response = server.http.post(route, files={"input": ("a.pdb", PIECE)}, data=fields)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
