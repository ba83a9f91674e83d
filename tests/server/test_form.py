"""The form, in headless Chromium."""

import gzip
import re

import pytest
from playwright.sync_api import expect

from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.inputs.sequences import read_sequences

SEQUENCE = read_sequences(EXAMPLE / "query.fasta")[0].sequence
TEMPLATE = EXAMPLE / "templates" / "1ez4_A.pdb.gz"
PDB = gzip.decompress(TEMPLATE.read_bytes())
PIECE = read_chain(TEMPLATE).sequence[:40]


def pir(file):
    return f">P1;t\nstructureX:{file}:FIRST:A:+40:A::::\n{PIECE}*\n>P1;q\nsequence:::::::::\n{PIECE}*\n"


def attach(page, label, name, content=PDB):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def press(page, name):
    page.get_by_role("button", name=name).click()


def finished(page, server):
    expect(page.locator("#status:visible")).to_have_text(re.compile("done|failed"))
    state = server.state(page.url.partition("job=")[2])
    assert state["status"] == "done", state["error"]
    return state


@pytest.fixture
def form(page, server):
    page.goto(server.address)
    return page


def test_a_sequence_is_modelled_on_the_users_own_structure(form, server, language_model, tmp_path):
    form.locator("#pasted").fill(SEQUENCE[:70])
    attach(form, "Add structures", "my model (1).pdb")
    form.get_by_label("Chain of my model (1).pdb").fill("A")
    form.screenshot(path=tmp_path / "form.png")
    press(form, "Build the model")
    state = finished(form, server)
    assert [row["file"] for row in state["report"]["templates"]] == ["my model (1).pdb"]
    assert (state["options"]["assembly"], state["options"]["ligands"]) == ("auto", "auto")
    expect(form.locator("#title")).to_have_text("MKNNGGARVV… (70 residues)")

    link = form.url
    press(form, "Rebuild from 1 template")
    expect(form).not_to_have_url(link)
    assert [row["file"] for row in finished(form, server)["report"]["templates"]] == ["my model (1).pdb"]


def test_the_example_is_a_sequence_with_two_structures(form, server, language_model):
    press(form, "a sequence with structures")
    expect(form.locator("#form .files li")).to_have_count(2)
    press(form, "Build the model")
    report = finished(form, server)["report"]
    assert {row["file"] for row in report["templates"]} == {"1ez4_A.pdb.gz", "1a5z_A.pdb.gz"}
    assert (report["query"]["sequence"], report["warnings"]) == (SEQUENCE, [])


def test_files_come_in_several_goes_under_their_own_names_and_the_next_form_is_empty(form, server):
    form.locator("#pasted").fill(pir("my model (1).pdb"))
    for name in ("my model (1).pdb", "mistake.pdb", "spare.pdb"):
        attach(form, "Add structures", name)
    press(form, "Remove mistake.pdb")
    form.get_by_text("Options").click()
    form.get_by_label("Random seed").fill("5")
    attach(form, "Choose the full sequence", "q.fasta", f">q\n{PIECE}".encode())
    press(form, "Build the model")
    state = finished(form, server)
    assert [row["file"] for row in state["report"]["templates"]] == ["my model (1).pdb"]
    expect(form.locator("#notes")).to_contain_text("does not name them: spare.pdb.")

    form.get_by_role("link", name="New job").click()
    expect(form.locator("#pasted")).to_have_value("")
    expect(form.locator("#form .files li")).to_have_count(0)
    expect(form.locator("#form [name=seed]")).to_have_value("0")


def test_nothing_that_was_typed_is_lost(form, server):
    box, typed = form.locator("#pasted"), pir("absent")
    box.fill(typed)
    attach(form, "Or choose its file", "other.fasta", b">other\nMKV")
    expect(form.locator("#replaced")).to_be_visible()
    press(form, "an .hhr")
    press(form, "Remove query.hhr")
    expect(form.locator("#replaced")).to_be_hidden()
    form.get_by_text("Options").click()
    form.get_by_label("Random seed").fill("5")
    form.reload()
    expect(box).to_have_value(typed)

    attach(form, "Add structures", "wrong name.pdb")
    press(form, "Build the model")
    expect(form.locator("#failure")).to_contain_text("pasted text, entry t")
    form.reload()
    press(form, "Edit and try again")
    expect(box).to_have_value(typed)
    expect(form.get_by_label("Random seed")).to_have_value("5")
    box.fill(pir("wrong name"))
    press(form, "Build the model")
    assert finished(form, server)["report"]["models"][0]["seed"] == 5


def test_a_pasted_structure_is_named_and_offered_as_a_template(form):
    form.locator("#pasted").fill(PDB.decode()[:4000])
    press(form, "Build the model")
    expect(form.locator("#error")).to_contain_text("this is a structure, not a sequence")
    press(form, "Use it as a template")
    expect(form.locator("#pasted")).to_have_value("")
    expect(form.get_by_label("Chain of pasted.pdb")).to_be_visible()


def test_two_sequences_are_offered_as_a_batch_or_a_complex(form, server, language_model):
    def offer(name):
        form.locator("#pasted").fill(f">one\n{SEQUENCE[:40]}\n\n{SEQUENCE[40:50]}\n>two\n{SEQUENCE[70:120]}\n")
        attach(form, "Add structures", "mine.pdb")
        press(form, "Build the model")
        expect(form.locator("#error")).to_contain_text("holds 2 sequences (one, two)")
        press(form, name)

    offer("Make a job of each")
    expect(form.locator("#recent .badge")).to_have_text(["done", "done"])
    expect(form.locator("#recent a")).to_have_text(["two", "one"])
    job = form.locator("#recent a").last.get_attribute("href").removeprefix("#job=")
    assert server.state(job)["report"]["query"]["sequence"] == SEQUENCE[:50]

    offer("Build one complex")
    assert finished(form, server)["report"]["query"]["sequence"] == SEQUENCE[:50] + SEQUENCE[70:120]
    expect(form.locator("#chain option")).to_have_count(2)
    expect(form.locator("#hits .bar").last).to_contain_text("B ")
    expect(form.locator("#rebuild")).to_be_hidden()


def test_limits_come_into_view(form):
    form.locator("#pasted").fill(SEQUENCE)
    form.get_by_text("Options").click()
    form.locator("[name=models]").fill("50")
    form.get_by_text("Options").click()
    press(form, "Build the model")
    expect(form.locator("#error")).to_contain_text(re.compile("Models: .*20"))
    expect(form.locator("[name=models]")).to_be_in_viewport()

    form.locator("[name=models]").fill("1")
    attach(form, "Add structures", "large.pdb", PDB * 6)
    press(form, "Build the model")
    expect(form.locator("#error")).to_contain_text("this server takes 1 MB")


def test_a_slow_upload_a_server_that_is_down_and_a_link_that_is_cut(form, server):
    form.locator("#pasted").fill(">q\nMKV<img>")
    attach(form, "Add structures", "mine.pdb")
    network = form.context.new_cdp_session(form)
    network.send("Network.enable")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    network.send("Network.emulateNetworkConditions", slow)
    press(form, "Build the model")
    form.wait_for_function("() => /Sending: [1-9]\\d%/.test(document.querySelector('#sending').textContent)")
    expect(form.locator("#error")).to_contain_text("'<' is not an amino acid")

    form.context.set_offline(True)
    network.send("Network.emulateNetworkConditions", slow | {"offline": True})
    press(form, "Build the model")
    expect(form.locator("#error")).to_contain_text("The server does not answer")
    expect(form.locator("#pasted")).to_have_value(">q\nMKV<img>")

    form.goto(f"{server.address}#job=0123456789abcdef")
    expect(form.locator("#error")).to_contain_text("This link is cut short")
    expect(form.locator("#form")).to_be_hidden()


def test_a_token_in_curly_quotes_is_asked_for_again(page, searching_server):
    page.goto(searching_server.address)
    page.get_by_label("Access token").fill(f"“{searching_server.token}”")
    press(page, "Continue")
    page.reload()
    expect(page.locator("#error")).to_contain_text("not accepted")
    page.get_by_label("Access token").fill(searching_server.token)
    press(page, "Continue")
    expect(page.locator("#form")).to_be_visible()
