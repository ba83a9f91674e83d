"""The page in headless Chromium. Screenshots are left in pytest's temporary folder."""

import io
import shutil

import matplotlib.image
import pytest
from playwright.sync_api import expect, sync_playwright

from hhmodel.data import EXAMPLE
from hhmodel.inputs.sequences import read_sequences

PATIENCE = 240_000  # ms; a first run compiles
FLAGS = ["--enable-unsafe-swiftshader", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browser(needs):
    needs(chromium := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:")) for url in requests)


def test_from_a_pasted_sequence_to_a_model_and_back(page, searching_server, tmp_path, until):
    page.goto(searching_server.address)
    page.get_by_label("Access token").fill("sixteen-letters!")
    page.get_by_role("button", name="Continue").click()
    page.locator("#pasted").fill(">my protein\n" + read_sequences(EXAMPLE / "query.fasta")[0].sequence[:140])
    page.screenshot(path=tmp_path / "form.png")
    page.get_by_role("button", name="Build the model").click()

    page.wait_for_selector("#viewer[data-atoms]")
    with page.expect_download() as download:
        page.get_by_role("button", name="PDB", exact=True).click()
    atoms = download.value.path().read_text().count("\nATOM")
    assert int(page.locator("#viewer").get_attribute("data-atoms")) == atoms > 1000

    def coloured_share():
        pixels = matplotlib.image.imread(io.BytesIO(page.locator("#viewer").screenshot()))[..., :3]
        return (pixels.max(axis=2) - pixels.min(axis=2) > 0.3).mean()

    until(lambda: coloured_share() > 0.01, 60)
    link = page.url
    templates = searching_server.state(link.partition("job=")[2])["report"]["templates"]
    expect(page.locator("#hits input:checked")).to_have_count(len(templates))
    page.get_by_role("button", name=templates[0]["name"]).first.click()
    expect(page.locator(".alignment pre")).to_contain_text("Template")
    page.screenshot(path=tmp_path / "result.png", full_page=True)

    page.get_by_role("button", name="Untick all").click()
    page.get_by_label("Use 1guz_A").first.check()
    page.get_by_role("button", name="Rebuild from 1 template").click()
    expect(page).not_to_have_url(link)
    expect(page.locator("#hits tr:has(input:checked)")).to_contain_text("1.00")
    expect(page.locator("#hits tr:has(input:checked)")).to_contain_text("1guz_A")

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#hits input:checked")).to_have_count(len(templates))


def test_the_example_and_markup_in_an_upload(page, server, tmp_path):
    markup = "<img/src=x/onerror=document.title='run'>"
    page.route("**/molstar.js", lambda route: route.abort())  # the other test pays for drawing
    page.goto(server.address)
    page.locator("#pasted").fill(markup)
    page.get_by_role("button", name="Build the model").click()
    expect(page.locator("#error")).to_contain_text("'<' is not an amino acid")

    page.get_by_role("button", name="Paste the example").click()
    expect(page.locator("#pasted")).to_have_value((EXAMPLE / "query.hhr").read_text())
    text = page.locator("#pasted").input_value().replace("Query         1ldn_A", f"Query {markup}")
    page.locator("#pasted").fill(text.replace(">1ez4_A", f">{markup} {markup}"))
    page.get_by_text("Options").click()
    page.locator("[name=templates]").set_input_files(EXAMPLE / "templates" / "1a5z_A.pdb.gz")
    page.screenshot(path=tmp_path / "options.png")
    page.get_by_role("button", name="Build the model").click()

    expect(page.locator("#viewer")).to_contain_text("The downloads still work")
    page.get_by_role("button", name=markup).click()
    expect(page.locator("#title")).to_have_text(markup)
    expect(page.locator(".alignment")).to_contain_text(f"{markup} {markup}")
    assert page.locator("main img").count() == 0

    page.on("dialog", lambda dialog: dialog.accept())
    link = page.url
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#form")).to_be_visible()
    page.goto(link)
    expect(page.locator("#error")).to_contain_text("no such job")
