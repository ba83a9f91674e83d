import errno
import json
import os
from pathlib import Path

import pytest

from hhmodel.errors import InputError, OutputError
from hhmodel.files import ensure_kernel_cache, write_atomically
from hhmodel.options import Options
from hhmodel.output.places import Rendered, destination, fingerprint, finished_report, save


def rendered(count):
    return Rendered(tuple(f"model {n}" for n in range(count)), {"program": "hhmodel", "models": [{}] * count})


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_up(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomically(tmp_path / "a", "old")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OutputError, match="a: cannot be written: No space left"):
        write_atomically(tmp_path / "a", "new")
    assert names(tmp_path) == ["a"]
    assert (tmp_path / "a").read_text() == "old"


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    write_atomically(tmp_path / "link", "text")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "text"

    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(tmp_path / "pipe", "text")
        assert reader.read() == "text"


def test_compiled_code_has_a_private_folder_where_nothing_else_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    ensure_kernel_cache()
    folder = Path(os.environ["NUMBA_CACHE_DIR"])
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path, 0o700)


def test_the_name_says_file_or_folder():
    source = Path("in/a.b.hhr.gz")
    assert destination(source, Path("out")).path == Path("out/a.b.pdb")
    assert destination(source, Path("run.2"), "cif").report == Path("run.2/a.b.json")
    assert destination(source, Path("M.CIF")).format == "cif"
    for output, format in (("m.pdb.gz", None), ("m.pdb", "cif")):
        with pytest.raises(InputError):
            destination(source, Path(output), format)


@pytest.mark.parametrize("name", ["1abc.pdb", "1abc.json"])
def test_other_programs_files_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(OutputError, match="not written by hhmodel"):
        save(rendered(1), destination(Path("1abc.hhr"), tmp_path))
    assert names(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "precious"


def test_ranks_of_an_earlier_run_do_not_linger(tmp_path):
    place = destination(Path("q.hhr"), tmp_path)
    save(rendered(3), place)
    (tmp_path / "q.rank3.pdb").write_text("edited by the user")
    save(rendered(1), place)
    assert names(tmp_path) == ["q.json", "q.pdb", "q.rank3.pdb"]
    assert list(json.loads(place.report.read_text())["files"]) == ["q.pdb"]


def test_finished_means_the_same_input_options_and_files(tmp_path):
    source, folder = tmp_path / "q.hhr", tmp_path / "templates"
    source.write_text("one")
    folder.mkdir()
    os.utime(folder, (0, 0))
    options = Options(templates=(folder,))
    marks = [fingerprint(source, options), fingerprint(source, Options(templates=(folder,), seed=1))]
    for path in (source, tmp_path / "q.fasta", folder / "1abc.pdb"):
        path.write_text("two")
        marks.append(fingerprint(source, options))
    assert len(set(marks)) == 5
    source.touch()
    assert fingerprint(source, options) == marks[-1]

    place = destination(source, tmp_path / "out")
    save(rendered(2), place, marks[0])
    assert finished_report(place, marks[0])
    assert not finished_report(place, marks[1])
    place.model(2).write_text("mod")
    assert not finished_report(place, marks[0])
