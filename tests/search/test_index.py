import os

import numpy as np
import pytest

from hhmodel.errors import InputError, OutputError
from hhmodel.options import Options
from hhmodel.search import folders, index
from hhmodel.search.choice import shortlist, spread
from hhmodel.search.encoding import encode_query
from hhmodel.search.files import coordinate_files, describe, described_source, hit_name
from hhmodel.search.index import index_folder

ENTRIES = ["1a5z", "1ez4", "1guz", "1i0z"]


@pytest.fixture
def folder(tmp_path, write, language_model, monkeypatch):
    """Four relatives of the query's first 60 residues, and four of a later part."""
    monkeypatch.setattr(folders, "FEW_FILES", 0)
    for entry in ENTRIES:
        write(tmp_path / "all" / entry[1:3] / f"{entry}.pdb", A=(entry, 0, 70), B=(entry, 200, 260), C=(entry, 0, 70))
    return tmp_path / "all"


def found(sequence, folder):
    gathered = folders.from_folder(encode_query(sequence), folder)
    return [hit_name(source.path, source.chain_id) for source in gathered.sources], " ".join(gathered.notes)


def test_the_index_follows_the_folder_from_outside(folder, write, cache, query):
    before = sorted(folder.rglob("*"))
    first = index_folder(folder)
    assert (first.files, first.chains, first.added, index_folder(folder).added) == (4, 8, 8, 0)
    assert first.path.is_relative_to(cache) and sorted(folder.rglob("*")) == before
    (folder / "a5" / "1a5z.pdb").unlink()
    write(folder / "ez" / "1ez4.pdb", Z=("1lld", 0, 60))
    write(folder / os.fsdecode(b"new \xff.cif"), A=("native", 0, 60))
    (folder / "broken.pdb").write_text("no atoms")
    names, notes = found(query[:60], folder)
    assert names[0] == "new___A" and sorted(names[1:]) == ["1EZ4_Z", "1GUZ_A", "1GUZ_B", "1I0Z_A", "1I0Z_B"]
    assert "broken.pdb has no atoms" in notes and index_folder(folder).added == 0


def test_indexing_resumes(folder, monkeypatch):
    def interrupted(items, label, total):
        for count, item in enumerate(items):
            if (label, count) == ("Encoding", 3):
                raise KeyboardInterrupt
            yield item

    monkeypatch.setattr(index, "_CHUNK", 1)
    with pytest.raises(KeyboardInterrupt):
        index_folder(folder, interrupted)
    assert index_folder(folder).added == 2


def test_the_prefilter_keeps_the_relatives(folder, query, monkeypatch):
    monkeypatch.setattr(folders, "RESCORED", 6)  # of which the best three by score alone
    monkeypatch.setattr(folders, "clear_relatives", lambda *_: [])
    for part, chain in (slice(70), "A"), (slice(200, 270), "B"):
        names = found(query[part], folder)[0]
        assert len(names) == 6 and [name[-1] for name in names[:3]] == [chain] * 3


def test_a_clear_relative_by_sequence_is_never_lost(folder, query, monkeypatch):
    monkeypatch.setattr(folders, "RESCORED", 1)
    assert sorted(found(query[:70], folder)[0]) == [f"{entry.upper()}_A" for entry in ENTRIES]


def test_a_large_folder_is_shortlisted_until_it_is_indexed(folder, query, monkeypatch):
    monkeypatch.setattr(folders, "FEW_RESIDUES", 100)
    names, notes = found(query[:70], folder)
    assert sorted(names[:4]) == [f"{entry.upper()}_A" for entry in ENTRIES] and "`hhmodel index`" in notes
    assert index_folder(folder).added == 8 and found(query[:70], folder)[1] == ""


def test_the_command_and_its_refusals(folder, tmp_path, command):
    done = command("index", folder)
    assert done.returncode == 0 and "8 chains of 4 files" in done.stdout
    index_folder(folder).path.write_text("not an index" * 100)
    with pytest.raises(OutputError, match="delete it"):
        index_folder(folder)
    for wrong, cause in (tmp_path / "absent", "no such folder"), (tmp_path / "cache", "no PDB or mmCIF"):
        with pytest.raises(InputError, match=cause):
            index_folder(wrong)


def test_a_listing_ends_at_a_loop_and_leaves_out_hidden_files(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in "sub/a.CIF.gz", "._b.pdb", "c.txt":
        (tmp_path / name).touch()
    (tmp_path / "sub" / "again").symlink_to(tmp_path)
    (tmp_path / "gone.pdb").symlink_to(tmp_path / "nowhere")
    assert list(coordinate_files(tmp_path)) == ["sub/a.CIF.gz"]


def test_a_description_finds_its_own_file_and_no_other(tmp_path):
    paths = [
        tmp_path / name for name in ("open/m (1).pdb", "shut/m (1).pdb", "a/m (1).pdb", "b/m (1).pdb", "b/x/y.pdb")
    ]
    for path in [*paths, tmp_path / "outside.pdb"]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    options = Options(templates=(tmp_path / "a", tmp_path / "b"), template_files=((paths[0], None), (paths[1], "B")))
    for path in paths:
        assert described_source(text := describe(path, "", options), options) == (path, "")
        assert tmp_path.name not in text
    for name in "../outside.pdb", "%2E%2E/outside.pdb", tmp_path / "outside.pdb", f"{tmp_path.name}/outside.pdb":
        assert described_source(f"file={name} chain=A", options) is None


def test_a_large_family_does_not_crowd_out_another_domain(query):
    assert spread([(0, 100)] * 50 + [(100, 150)] * 2, 6) == [0, 1, 2, 3, 50, 51]
    mutants = [query[:k] + "W" + query[k + 1 : 150] for k in range(10, 70)]
    chosen = np.array(shortlist(query, [*mutants, query[200:260]]))
    assert (chosen < 60).sum() == 3 and chosen[-1] == 60
