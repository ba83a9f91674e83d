import errno
import gzip
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

import hhmodel
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError, OutputError
from hhmodel.files import write_atomically
from hhmodel.options import Options
from hhmodel.output.fingerprint import Consulted, fingerprint, template_state
from hhmodel.output.places import Rendered, destination, finished_report, save, save_search
from hhmodel.output.seal import sealed_search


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
    source, options = tmp_path / "q.hhr", Options()
    source.write_text("one")
    marks = [fingerprint(source, options), fingerprint(source, Options(seed=1))]
    for path in (source, tmp_path / "q.fasta"):
        path.write_text("two")
        marks.append(fingerprint(source, options))
    assert len(set(marks)) == 4
    source.touch()
    assert fingerprint(source, options) == marks[-1]

    place = destination(source, tmp_path / "out")
    save(replace(rendered(2), consulted=Consulted(state=template_state((), (), options))), place, marks[0])
    assert finished_report(place, marks[0], options)
    assert not finished_report(place, marks[1], options)
    place.model(2).write_text("mod")
    assert not finished_report(place, marks[0], options)


@pytest.mark.parametrize("name", ["q.pdb", "q.rank2.pdb", "q.json", "q.hhr"])
def test_our_own_files_are_replaced_only_while_they_are_unchanged(tmp_path, name):
    place, result = destination(Path("q.fasta"), tmp_path), replace(rendered(2), search="Query q\nCommand hhsearch\n")
    save(result, place)
    save(result, place)
    edited = (tmp_path / name).read_text() + "\n"
    (tmp_path / name).write_text(edited)
    with pytest.raises(OutputError, match=f"{name}: has been changed since"):
        save(result, place)
    assert (tmp_path / name).read_text() == edited


def test_a_file_that_only_mentions_us_is_not_ours(tmp_path):
    (tmp_path / "q.json").write_text('{"notes": "my hhmodel settings"}')
    with pytest.raises(OutputError, match="not written by hhmodel"):
        save(rendered(1), destination(Path("q.hhr"), tmp_path / "q.pdb"))


def test_a_search_that_outlasted_a_failure_does_not_block_the_next_run(tmp_path):
    place = destination(Path("q.fasta"), tmp_path)
    place.search.write_bytes(sealed_search("Query q\nCommand hhsearch\n"))
    assert save(replace(rendered(1), search="Query new\n"), place) == [place.path]


def test_without_a_name_someone_elses_model_stays(command, tmp_path):
    (tmp_path / "model.pdb").write_text("precious")
    done = command("build", EXAMPLE / "query.hhr", "-t", EXAMPLE / "templates", cwd=tmp_path)
    assert done.returncode == 1 and "model.pdb: exists and was not written by hhmodel" in done.stderr
    assert (tmp_path / "model.pdb").read_text() == "precious"


def test_a_template_is_not_replaced_even_if_it_is_named(tmp_path):
    template = tmp_path / "1ez4_A.pdb"
    template.write_bytes(content := gzip.decompress((EXAMPLE / "templates/1ez4_A.pdb.gz").read_bytes()))
    (tmp_path / "link.pdb").symlink_to(template)
    for output in (template, tmp_path / "link.pdb"):
        with pytest.raises(OutputError, match="this is an input"):
            hhmodel.build(EXAMPLE / "query.hhr", tmp_path, output)
    assert template.read_bytes() == content


def test_a_search_never_replaces_someone_elses(tmp_path):
    (tmp_path / "q.hhr").write_text("Query q\nCommand hhsearch\n")
    with pytest.raises(OutputError, match="not written by hhmodel"):
        save_search("Query new\n", tmp_path / "q.hhr")
