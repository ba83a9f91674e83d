import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect


def test_jobs_of_format_1_open_whole_and_go_on(start, tmp_path, page):
    """The archive holds a finished job and a waiting one, as the first release left them."""
    with tarfile.open(Path(__file__).parents[1] / "released/jobs-1.tar.xz") as archive:
        archive.extractall(tmp_path / "data", filter="data")
    with closing(sqlite3.connect(tmp_path / "data/jobs/jobs.sqlite")) as database:
        (done,), (waiting,) = database.execute("SELECT id FROM jobs ORDER BY place")
    model = (tmp_path / "data/jobs" / done / "model1.pdb").read_text()
    server = start("--keep-days", 36500)
    assert server.state(done)["report"]["format"] == 1
    assert server.http.get(f"jobs/{done}/model.pdb").text == model
    assert server.http.get(f"jobs/{done}/hits").json()["hits"]
    again = server.http.post(f"jobs/{done}/rebuild", data={"hits": "1"}).json()["id"]
    assert [server.ended(job)["status"] for job in (waiting, again)] == ["done", "done"]

    page.goto(server.link({"id": done}))
    expect(page.locator("#title")).to_have_text("1ldn_A")
    expect(page.locator("#figures dd")).to_have_text(["86", "316", "96%", "1"])
    expect(page.locator("#strip span")).to_have_count(316)
    expect(page.locator("#weak p").first).to_have_text("Confidence under 50: A 1–2, A 86–93")
    page.get_by_role("button", name="1a5z_A").click()
    expect(page.locator(".alignment pre").first).to_contain_text("7 ARVVVIG")
    page.get_by_role("button", name="Edit and run again").click()
    expect(page.locator("#form .files li")).to_have_count(8)
    expect(page.locator("#error")).to_be_hidden()
