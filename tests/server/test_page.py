"""A job's page, in headless Chromium. Screenshots are left in pytest's temporary folder."""

import io
import re

import matplotlib.image
import numpy as np
from playwright.sync_api import expect

from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain

HHR = (EXAMPLE / "query.hhr").read_text()
TEMPLATE = EXAMPLE / "templates" / "1ez4_A.pdb.gz"
PHONE = {"width": 390, "height": 800}
# Lets a test see what the viewer does, and spares it the costly effects
SPY = """;{
  const create = molstar.Viewer.create;
  molstar.Viewer.create = async (place, options) => {
    window.viewer = await create(place, { ...options, pixelScale: 0.5, transparency: "blended" });
    viewer.plugin.canvas3d.setProps({ multiSample: { mode: "off" }, postprocessing: { enabled: false } });
    return viewer;
  };
}"""


def own(*names):
    return [("templates", (f"{name}.pdb.gz", (EXAMPLE / f"templates/{name}.pdb.gz").read_bytes())) for name in names]


def small_job(server, name="q", **fields):
    """40 residues, and a loop of six that has no template."""
    piece = read_chain(TEMPLATE).sequence[:40]
    rows = f"{piece[:28]}------{piece[28:]}", f"{piece[:28]}GSNGDK{piece[28:]}"
    pir = f">P1;1ez4_A\nstructureX:1ez4_A:FIRST:A:+40:A::::\n{rows[0]}*\n>P1;{name}\nsequence:::::::::\n{rows[1]}*\n"
    return server.done(pir, "input", own("1ez4_A"), **fields)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def download(page, name):
    with page.expect_download() as arrived:
        press(page, name)
    return arrived.value


def sideways(page):
    """The elements that reach beyond the screen, or that scroll sideways."""
    return page.evaluate("""() => [...document.querySelectorAll('body, main *:not(#viewer *)')].filter((node) =>
        node.getBoundingClientRect().right > innerWidth ||
        (node.scrollWidth > node.clientWidth && /auto|scroll/.test(getComputedStyle(node).overflowX))
      ).map((node) => node.outerHTML.slice(0, 80))""")


def test_the_viewer_follows_the_keys_and_the_strip_and_closes_cleanly(page, server, tmp_path, until):
    state = small_job(server)
    script = server.http.get(server.address + "molstar/molstar.js").text
    page.unroute_all()
    page.route("**/molstar.js", lambda route: route.fulfill(body=script + SPY, content_type="text/javascript"))
    page.set_viewport_size(PHONE)
    page.goto(server.link(state))
    viewer = page.locator("#viewer[data-atoms]")
    atoms = server.http.get(f"jobs/{state['id']}/model.pdb").text.count("\nATOM")
    expect(viewer).to_have_attribute("data-atoms", str(atoms))

    def share(colour):
        pixels = matplotlib.image.imread(io.BytesIO(viewer.screenshot(path=tmp_path / "viewer.png")))[..., :3]
        cosine = pixels @ colour / np.linalg.norm(colour) / np.linalg.norm(pixels, axis=2).clip(1e-6)
        return (cosine > 0.995).mean()

    def camera():
        page.wait_for_timeout(300)
        view = page.evaluate("viewer.plugin.canvas3d.camera.getSnapshot()")
        eye = np.subtract(view["position"], view["target"])
        return eye / np.linalg.norm(eye), np.array(view["target"])

    page.get_by_label("Colour by").select_option("chain")
    until(lambda: share(np.array([0x00, 0x72, 0xB2])) > 0.005, 30)
    before, _ = camera()
    viewer.press("ArrowLeft")
    until(lambda: abs(camera()[0] @ before - np.cos(np.radians(15))) < 1e-3, 60)

    stretch = page.locator("#weak button", has_text="–").first
    first, last = map(int, re.findall(r"\d+", stretch.text_content()))
    stretch.press("Enter")
    expect(page.locator("#strip .picked")).to_have_count(last - first + 1)
    (tmp_path / "model.pdb").write_text(server.http.get(f"jobs/{state['id']}/model.pdb").text)
    middle = np.nanmean(read_chain(tmp_path / "model.pdb").xyz[first - 1 : last], axis=(0, 1))
    until(lambda: np.linalg.norm(camera()[1] - middle) < 3, 60)
    page.locator("#strip").press("ArrowRight")
    expect(page.locator("#residue")).to_contain_text(f"A {first + 1} ")
    viewer.click()
    expect(page.locator("#residue")).to_contain_text("confidence")

    assert viewer.get_by_title("Toggle Controls Panel").count() == 0
    for leave in (lambda: page.keyboard.press("Escape"), page.go_back):
        press(page, "Expand")
        assert page.evaluate("Boolean(document.elementFromPoint(200, 780).closest('#stage'))")
        leave()
        expect(page.locator("#expand")).to_have_text("Expand")
        page.wait_for_function("() => history.state === null")
        expect(page).to_have_url(server.link(state))
        assert viewer.bounding_box()["height"] < 500
    page.locator("#hits").scroll_into_view_if_needed()
    expect(page.locator("#hits")).to_be_in_viewport()


def test_each_model_has_its_own_figures_and_file_name(page, server):
    jobs = small_job(server, "kinase", models=3), small_job(server, "kinase")
    models = jobs[0]["report"]["models"]
    models[2]["confidence"] = 12  # so that it cannot round to the first model's
    page.route(f"**/jobs/{jobs[0]['id']}", lambda route: route.fulfill(json=jobs[0]))
    page.goto(server.link(jobs[0]))
    names = [download(page, "PDB").suggested_filename]
    page.get_by_label("Model", exact=True).select_option("3")
    expect(page.locator("#figures dd").first).to_have_text("12")
    for position in (0, 30):
        page.locator("#strip span").nth(position).hover()
        shown = page.locator("#residue").text_content()
        assert f"confidence {int(models[2]['residue_confidence'][position] + 0.5)}" in shown
    third = download(page, "PDB")
    assert third.path().read_text() == server.http.get(f"jobs/{jobs[0]['id']}/model.pdb?rank=3").text

    page.goto(server.link(jobs[1]))
    expect(page.locator("#ranks")).to_be_hidden()
    names += [third.suggested_filename, download(page, "PDB").suggested_filename]
    one, two = (job["id"][:6] for job in jobs)
    assert names == [f"kinase_{one}_model1.pdb", f"kinase_{one}_model3.pdb", f"kinase_{two}_model.pdb"]
    page.get_by_role("link", name="New job").click()
    expect(page.locator("#recent li")).to_have_text([re.compile(f"kinasedone{each}") for each in (two, one)])


def test_options_are_shown_and_hits_that_cannot_serve_are_marked(page, server):
    files = own("1ez4_A", "1a5z_A", "1lld_A")
    page.goto(server.link(server.done(HHR, files=files, backend="mtmg", exclude="1EZ4; 1A5Z")))
    expect(page.locator("#chosen")).to_contain_text("Leave out entries: 1EZ4; 1A5Z · Builder: MTMG")
    marks = ["left out", "left out", "1.00", *["no coordinates"] * 3]
    expect(page.locator("#hits tbody td:last-child")).to_have_text(marks)
    expect(page.locator("#hits tbody input")).to_have_count(3)


def test_ticks_outlast_the_job_and_a_double_click_rebuilds_once(page, server, example_job, tmp_path):
    running = example_job | {"status": "running", "stage": "restraining", "expires": None, "report": None}
    page.route(f"**/jobs/{example_job['id']}", lambda route: route.fulfill(json=running))
    page.set_viewport_size(PHONE)
    page.goto(server.link(example_job))
    page.get_by_label("Use 1guz_A").check()
    press(page, "1guz_A")
    expect(page.locator("#stages .now")).to_have_text("Predicting distances")
    assert sideways(page) == []
    page.screenshot(path=tmp_path / "running.png", full_page=True)

    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#error")).to_contain_text("Your job is safe")
    page.unroute("**/api/**")
    running.update(example_job)
    expect(page.locator("#result")).to_be_visible()
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#hits input:checked")).to_have_count(1)
    assert sideways(page) == []

    before = set((server.data / "jobs").iterdir())
    page.get_by_role("button", name="Rebuild from 1 template").dblclick()
    expect(page.locator("#chosen")).to_contain_text("Hits to use: 6")
    expect(page.locator("#hits tr:has(input:checked)")).to_contain_text(re.compile("1guz_A.*1.00"))
    assert len(set((server.data / "jobs").iterdir()) - before) == 1
    page.get_by_role("link", name="Back to the original job").click()
    expect(page).to_have_url(server.link(example_job))
    expect(page.locator("#hits input:checked")).to_have_count(len(example_job["report"]["templates"]))


def test_the_assembly_ligands_and_state_are_shown_and_can_be_changed(page, server):
    state = server.done(HHR, files=own("1i0z_A"), assembly="auto", ligands="auto", range="2-150")
    # The example's single chains have neither a second assembly nor a second state, so these are added.
    other = {"state": "A4", "name": "tetramer", "support": 0.3, "ask": "1i0z:1", "templates": ["1i0z:1"]}
    shapes = [{"built": True, "like": "1ez4_A", "hits": []}, {"built": False, "like": "1i0z_A", "hits": []}]
    page.goto(server.link(state))
    expect(page.locator("#assembly")).to_contain_text("Assembly unknown")
    page.goto("about:blank")
    state["report"]["assembly"] |= {"support": 0.6, "alternatives": [other]}
    state["report"]["states"] = [{"moving": [{"chain": "A", "first": 85, "last": 95}], "shift": 9, "states": shapes}]
    page.route(f"**/jobs/{state['id']}", lambda route: route.fulfill(json=state))
    page.goto(server.link(state))
    expect(page.locator("#assembly")).to_contain_text("Built: monomer A1")
    expect(page.locator("#ligands")).to_contain_text("NAI A 151 from 1i0z_A")
    expect(page.locator("#validation")).to_contain_text("Ramachandran outlier")
    press(page, "A 85–95")
    expect(page.locator("#strip .picked")).to_have_count(11)

    fields = page.locator("#change")
    press(page, "tetramer A4")
    expect(fields.get_by_label("Assembly")).to_have_value("1i0z:1")
    press(page, "like 1i0z_A")
    fields.get_by_label("Assembly").fill("")
    fields.get_by_label("Ligands").fill("none")
    press(page, "Rebuild with these")
    expect(page).not_to_have_url(server.link(state))
    report = server.ended(page.url.partition("job=")[2])["report"]
    assert (report["models"][0]["ligands"], report["options"]["like"], "assembly" in report) == ([], "1i0z_A", False)


def test_a_late_reply_is_dropped(page, server, example_job):
    other, held = small_job(server), []
    page.route(f"**/jobs/{other['id']}/residues*", lambda route: held.append(route))
    page.goto(server.link(example_job))
    expect(page.locator("#strip span")).to_have_count(316)
    with page.expect_request("**/residues*"):
        page.goto(server.link(other))
    page.go_back()
    expect(page.locator("#title")).to_have_text("1ldn_A")
    expect(page.locator("#result")).to_be_visible()
    with page.expect_request_finished(lambda request: other["id"] in request.url):
        held[0].continue_()
    assert download(page, "PDB").suggested_filename.startswith("1ldn_A")
    expect(page.locator("#strip span")).to_have_count(316)


def test_a_search_without_its_query_counts_the_whole_query(page, server):
    longer = HHR.replace("Match_columns 316", "Match_columns 450").replace("(316)\n", "(450)\n")
    state = server.done(longer, files=own("1ez4_A"))
    page.goto(server.link(state))
    expect(page.locator("#figures dd").nth(1)).to_have_text("315 of 450")
    expect(page.locator("#figures dd").nth(2)).to_have_text("67%")  # 303 aligned residues
    expect(page.locator("#warnings")).to_contain_text("The model lacks 135 of the query's 450 residues")
    expect(page.locator("#notes")).to_contain_text('with "Full sequence"')


def test_an_alignment_with_ligands_between_its_chains_shows_the_models_numbers(page, server):
    sequence = read_chain(TEMPLATE).sequence
    entries = [
        ("one", "FIRST:A:+24:A", f"{sequence[:24]}www/{'-' * 20}"),
        ("two", ":A::A", f"{'-' * 27}/{sequence[24:44]}"),
    ]
    pir = "".join(f">P1;{code}\nstructureX:1ez4_A:{span}::::\n{row}*\n" for code, span, row in entries)
    pir += f">P1;q\nsequence:::::::::\n{sequence[:24]}www/{sequence[24:44]}*\n"
    state = server.done(pir, "input", own("1ez4_A"))
    assert state["report"]["query"]["chains"][1] == {"chain": "B", "first": 28, "last": 47}
    page.goto(server.link(state))
    expect(page.locator("#ligands")).to_have_text("From the alignment: HOH")
    press(page, "two")
    expect(page.locator(".alignment pre")).to_contain_text([f"B 28 {sequence[24:44]}"])
    page.get_by_label("Chain in view").select_option("B")
    expect(page.locator("#strip small")).to_have_text(["28", "38"])


def test_markup_in_an_upload_stays_text(page, server):
    markup = "<img/src=x/onerror=document.title='run'>"
    text = HHR.replace("Query         1ldn_A", f"Query {markup}").replace(">1ez4_A", f">{markup} {markup}")
    state = server.done(text, "<img src=x>", own("1a5z_A"), exclude=markup)
    page.goto(server.link(state))
    expect(page.locator("#viewer")).to_contain_text("The downloads still work")
    press(page, markup)
    expect(page.locator("#title")).to_have_text(markup)
    expect(page.locator(".alignment")).to_contain_text(f"{markup} {markup}")
    assert page.locator("main img").count() == 0

    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator("#form")).to_be_visible()
    page.goto(server.link(state))
    expect(page.locator("#error")).to_contain_text("no such job")
