"""From a sequence to a model, by each way in."""

import gzip
import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from Bio import Align

import hhmodel
from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.hhr import parse_searches, read_searches
from hhmodel.formats.hhr_writing import hhr_text
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options
from hhmodel.pipeline import Stages, choose, read

TEMPLATES = EXAMPLE / "templates"


@pytest.fixture
def fasta(tmp_path, query, language_model):
    (path := tmp_path / "mine.fasta").write_text(f">aa_mine\n{query[:100]}\n")
    return path


def problem_of(path, *templates, **more):
    options = make_options(templates=templates, **more)
    return choose(read(path, options, None, Stages())[0], options)


def used(problem):
    return sorted((template.path.name, template.chain_id) for template in problem.templates)


def test_a_written_result_reads_back_here_and_in_biopython():
    search = read_searches(EXAMPLE / "query.hhr")[0]
    text = hhr_text(search, [400] * len(search.hits), 100)
    theirs = list(Align.parse(io.StringIO(text), "hhr"))
    for old, new, other in zip(search.hits, parse_searches(text, EXAMPLE)[0].hits, theirs, strict=True):
        for field in set(vars(old)) - {"ss_score", "description"}:
            np.testing.assert_equal(getattr(new, field), getattr(old, field), field)
        template, own = other.indices[:, (other.indices >= 0).all(0)]
        assert (own == old.query_index).all() and (template == old.template_start + old.template_index).all()


def test_a_folder_gives_a_model_and_a_search_that_builds_it_again(fasta, tmp_path, write):
    folder = tmp_path / "my structures"
    write(folder / "deep" / "one (1).cif", A=("1a5z", 200, 260), B=("1a5z", 0, 110))
    write(folder / "1ez4.pdb", A=("1ez4", 0, 110))
    first = hhmodel.build(fasta, folder, folder / "model.pdb")
    native = read_chain(EXAMPLE / "native.pdb.gz").xyz[:100, CA].astype(float)
    assert tm_fit(first.models[0].xyz[:, CA].astype(float), native, 100, False)[0] > 0.7
    assert used(first.problem)[:2] == [("1ez4.pdb", "A"), ("one (1).cif", "B")]
    again = hhmodel.build(folder / "model.hhr", folder, query=fasta)
    np.testing.assert_array_equal(again.models[0].xyz, first.models[0].xyz)
    # The model now lies in the folder, and must not become its own template.
    (folder / "model.cif").write_text(first.text("cif"))
    problem = problem_of(fasta, folder)
    assert used(problem) == used(first.problem) and "is a model by hhmodel" in problem.notes[0]
    assert used(problem_of(fasta, folder / "model.pdb")) == [("model.pdb", "A")]


def test_a_named_file_is_used_or_refused_with_its_reason(fasta, tmp_path, write):
    both = write(tmp_path / "both.pdb", A=("1a5z", 0, 110), B=("1guz", 0, 40))
    other = write(tmp_path / "other.pdb", A=("1lld", 230, 300))
    problem = problem_of(fasta, f"{both}:B", other, TEMPLATES / "1ez4_A.pdb.gz")
    assert used(problem) == [("1ez4_A.pdb.gz", "A"), ("both.pdb", "B")]
    assert [each.name for each in problem.skipped] == ["other_A"] and "does not look related" in problem.notes[0]
    assert problem_of(fasta, other).templates[0].hit.probability < 0.5  # with nothing better, and a warning
    assert ("both.pdb", "B") in used(problem_of(EXAMPLE / "query.hhr", TEMPLATES, f"{both}:B"))
    picked = problem_of(EXAMPLE / "query.hhr", TEMPLATES, f"{both}:B", other, hits="2,8")
    assert used(picked) == [("1a5z_A.pdb.gz", "A"), ("other.pdb", "A")] and "both_B is not used" in picked.notes[0]
    for wrong, cause in (f"{both}:Q", "no protein chain 'Q'"), (fasta, "mine.fasta has no atoms"):
        with pytest.raises(InputError, match=cause):
            problem_of(fasta, wrong)


def test_a_named_file_beside_hhsuite(fasta, tmp_path, write, database):
    own = write(tmp_path / "own.pdb", A=("native", 0, 50))
    assert ("own.pdb", "A") in used(problem_of(fasta, TEMPLATES, own, db=database))


def test_unaligned_fasta_that_names_templates(fasta, tmp_path, write):
    chain = read_chain(write(tmp_path / "known.pdb", A=("1a5z", 200, 260), B=("1a5z", 0, 110)), "B")
    fasta.write_text(fasta.read_text() + f">known\n{chain.sequence}\n")
    (template,) = problem_of(fasta).templates
    assert (template.chain_id, template.hit.has_posteriors, template.hit.identity > 0.3) == ("B", True, True)
    fasta.write_text(fasta.read_text().replace(">known", ">unknown"))
    with pytest.raises(InputError, match=r"not aligned.*--complex"):
        problem_of(fasta)


def test_realigning_mends_a_gap_that_is_22_residues_early(language_model, tmp_path, query):
    known = read_chain(TEMPLATES / "1ez4_A.pdb.gz").sequence
    row, target = known[2:], query[3:30] + "GSGSG" + query[30:140]  # in a turn; they run in step up to residue 57

    def positions(gap, **options):
        (path := tmp_path / "a.fasta").write_text(f">1ez4_A\n{row[:gap]}-----{row[gap:137]}\n>x\n{target}\n")
        return problem_of(path, TEMPLATES, **options).templates[0].position

    right, early, mended = positions(27), positions(5), positions(5, realign=True)
    assert (early != right)[5:27].all() and (mended == right)[np.r_[3:24, 35:57]].all(), mended


def test_realigning_keeps_chains_apart_and_a_search_its_scores(language_model, tmp_path, write, query):
    write(tmp_path / "two.pdb", A=("native", 0, 50), B=("native", 0, 50))
    row = f"{query[:50]}/{query[:50]}*"
    (path := tmp_path / "a.pir").write_text(
        f">P1;two\nstructure:two:FIRST:A:LAST:B::::\n{row}\n>P1;x\nsequence:::::::::\n{row}\n"
    )
    assert problem_of(path, realign=True).templates[0].position.tolist() == list(range(100))
    candidates = read_candidates(EXAMPLE / "query.hhr", make_options(templates=TEMPLATES, realign=True))
    old, new = candidates.hits[0], candidates.load(candidates.hits[0]).hit
    assert (new.name, new.score) == (old.name, old.score) and not np.array_equal(new.reliability, old.reliability)


def test_the_archive_is_searched_here_and_its_list_fetched_once(fasta, tmp_path, write, monkeypatch, query):
    root, requests = tmp_path / "mirror", []
    listed = ">1dna_A mol:na length:8  DNA\nACGTACGT\n"
    listed += f">9gon_A mol:protein length:90  WITHDRAWN\n{query[5:95]}\n"
    for entry in "1a5z", "1guz":
        file = write(root / entry[1:3] / f"{entry}.cif", A=(entry, 0, 110))
        file.with_suffix(".cif.gz").write_bytes(gzip.compress(file.read_bytes()))
        listed += "".join(
            f">{entry}_{c} mol:protein length:110  AN ENZYME\n{read_chain(file).sequence}\n" for c in "AB"
        )
    (root / "derived_data").mkdir()
    (root / "derived_data" / "pdb_seqres.txt.gz").write_bytes(gzip.compress(listed.encode()))

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(f"{self.command} {self.path}")

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HHMODEL_PDB_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        problems = [problem_of(fasta) for _ in range(2)]
        server.shutdown()
    assert sorted((t.hit.name, t.hit.description) for t in problems[1].templates) == [
        (n, "AN ENZYME") for n in ("1A5Z_A", "1GUZ_A")
    ]
    assert "1 chains that the wwPDB lists are left out" in problems[1].notes[0]
    files = ["GET /a5/1a5z.cif.gz", "GET /derived_data/pdb_seqres.txt.gz", "GET /gu/1guz.cif.gz"]
    assert sorted(each for each in requests if "9gon" not in each and "holdings" not in each) == files
