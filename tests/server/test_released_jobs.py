import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path


def test_jobs_of_format_1_open_whole_and_go_on(start, tmp_path):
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
