import gzip
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from typer.testing import CliRunner

from hhmodel.backends.modeller.rewrite import rewrite_run
from hhmodel.backends.modeller.splines import SCALE
from hhmodel.cli.main import app
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.hhr import read_searches
from hhmodel.formats.rsr import read_restraints
from hhmodel.inputs import read_candidates
from hhmodel.inputs.posteriors import with_search
from hhmodel.options import make_options
from hhmodel.restraints.curves import exact_energy


def rewritten(run, rsr=None, ini=None, rule="joint"):
    options = make_options(templates=run.folder, restraints=rule)
    return rewrite_run(rsr or run.rsr, ini or run.ini, run.alignment, options)[0]


def check(run, rule):
    new = rewritten(run, rule=rule)
    Path("new.rsr").write_bytes(new.content)
    before, after = read_restraints(run.rsr), read_restraints(Path("new.rsr"))
    changed = [(a, b) for a, b in zip(before.restraints, after.restraints, strict=True) if a != b]
    in_groups = [each for each in before.restraints if each.group in (9, 10, 23, 26)]
    assert new.found == len(in_groups)
    assert new.replaced == len(changed) >= 0.95 * len(in_groups)
    assert all((b.form, b.group, b.atoms) == (10, a.group, a.atoms) and a.group in (9, 10, 23, 26) for a, b in changed)
    assert sum(a != b for a, b in zip(before.lines, after.lines, strict=True)) == len(changed)

    # Read back with SciPy's spline, inside the knots and beyond both ends
    rng = np.random.default_rng(0)
    first, last = np.array([b.parameters[1:3] for _, b in changed]).T
    d = (first + (last - first) * rng.uniform(-0.1, 1.2, (40, len(first)))).clip(1)
    exact = np.array([exact_energy(new.mixtures, row) for row in d])
    for k in rng.choice(len(changed), 200):
        kind, start, end, step, *rest = changed[k][1].parameters
        x = start + step * np.arange(len(rest) - 2)
        assert (kind, *rest[:2]) == (1, 0, 0) and x[-1] == pytest.approx(end, abs=1e-6)
        spline = CubicSpline(x, rest[2:], bc_type="clamped")
        assert spline(d[:, k].clip(start, end)) / SCALE == pytest.approx(exact[:, k], abs=0.05)
    return changed


def test_real_runs(real_run):
    changed = check(real_run, "joint")
    if len(real_run.knowns) == 1 or "p53" in real_run.sequence:
        # One template's Gaussians are centred on its distances. In p53's second chain, serial numbers would miss them.
        old, new = zip(*[pair for pair in changed if pair[0].group == 9], strict=True)
        bottoms = [each.parameters[1] + each.parameters[3] * np.argmin(each.parameters[6:]) for each in new]
        # The joint network corrects a remote template's distances, most of them by little.
        assert np.quantile(np.abs(np.subtract(bottoms, [each.parameters[0] for each in old])), 0.75) < 0.8


@pytest.mark.parametrize("rule", ["mixture", "joint"])
def test_small_run(small_run, rule):
    check(small_run, rule)


@pytest.mark.parametrize("group", [9, 10, 23, 26])
@pytest.mark.parametrize("modality", [0, 1])
def test_a_users_restraint_after_the_block_stays(small_run, group, modality):
    file = read_restraints(small_run.rsr)
    a, b = [each for each in file.restraints if each.group == group][-2].atoms
    own = f"R 3 {modality} 1 {group} 2 2 1 {a} {b} 4.0 0.1\n".encode()
    Path("mine.rsr").write_bytes(b"".join(file.lines) + own)
    assert rewritten(small_run, Path("mine.rsr")).content == rewritten(small_run).content + own


@pytest.mark.parametrize(
    "own",
    [
        "R 10 2 1 27 4 16 2 2 1 2 2 9 17 25 0 4 8 4 0 0 0 4 8 4 0 0 1 2 3 4",  # NDSpline over two distances
        "R 10 2 1 9 4 16 2 2 1 2 2 9 17 25 0 4 8 4 0 0 0 4 8 4 0 0 1 2 3 4",
        "R 50 1 1 27 2 5 1 2 9 1 2 3 4 5",  # a user's own form
    ],
)
def test_forms_that_we_do_not_evaluate_are_copied(small_run, own):
    Path("mine.rsr").write_text(f"{small_run.rsr.read_text()}{own}\n")
    assert rewritten(small_run, Path("mine.rsr")).content == rewritten(small_run).content + f"{own}\n".encode()


def test_line_ends_stay_and_a_second_rewrite_changes_nothing(small_run):
    once = rewritten(small_run).content
    Path("windows.rsr").write_bytes(b"\xef\xbb\xbf" + once.replace(b"\n", b"\r\n"))
    assert rewritten(small_run, Path("windows.rsr")).content == Path("windows.rsr").read_bytes()


def test_files_of_different_runs_are_refused(small_run):
    lines = small_run.ini.read_text().splitlines(True)
    for text, cause in [
        ("".join(line for line in lines if line[22:26] != "  60"), "has 59 amino acids"),
        ("".join(lines).replace("MET A   1", "ALA A   1"), "residue 1 is ALA"),
        ("".join(lines[:3] + lines[4:]), "one run"),
    ]:
        Path("other.ini").write_text(text)
        with pytest.raises(InputError, match=cause):
            rewritten(small_run, ini=Path("other.ini"))


def test_command(small_run):
    words = ["rewrite", small_run.rsr, "--ini", small_run.ini, "--alignment", small_run.alignment, "-o"]
    result = CliRunner().invoke(app, [*map(str, words), "new.rsr.gz"])
    new = rewritten(small_run)
    assert f"replaced {new.found} of {new.found}" in result.output
    assert gzip.decompress(Path("new.rsr.gz").read_bytes()) == new.content


def test_the_command_replaces_no_input_and_no_edited_start(small_run):
    def failure(*more):
        words = ["rewrite", small_run.rsr, "--ini", small_run.ini, "--alignment", small_run.alignment, *more]
        return CliRunner().invoke(app, list(map(str, words))).exception

    for source in (small_run.rsr, small_run.ini, small_run.alignment, small_run.folder / "1a5z_A.pdb.gz"):
        assert "this is an input" in str(failure("-o", source))
        assert "this is an input" in str(failure("-o", "new.rsr", "--inifile", source))
    assert not list(Path().iterdir())
    assert failure("-o", "new.rsr") is None and failure("-o", "new.rsr") is None
    Path("new.start.ini").write_text(edited := Path("new.start.ini").read_text() + "REMARK mine\n")
    assert "edited since" in str(failure("-o", "new.rsr")) and Path("new.start.ini").read_text() == edited


@pytest.fixture
def searched():
    """The example's hits 1 and 3 as a PIR file, and as the search has them."""
    options = make_options(templates=EXAMPLE / "templates", hits="1,3")
    words = ["hits", EXAMPLE / "query.hhr", "--pir", "--hits", "1,3", "-t", EXAMPLE / "templates", "-o", "two.ali"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    return {hit.name: hit for hit in read_candidates(EXAMPLE / "query.hhr", options).hits}


def with_example(path):
    candidates = read_candidates(path, make_options(templates=EXAMPLE / "templates"))
    return candidates, with_search(candidates, read_searches(EXAMPLE / "query.hhr")[0])


def test_an_alignment_made_from_a_search_gets_its_posteriors_back(searched):
    _, candidates = with_example(Path("two.ali"))
    assert len(candidates.hits) == 2
    for hit in candidates.hits:
        original = searched[hit.name]
        assert candidates.load(hit).hit is hit and hit.has_posteriors
        assert (hit.probability, hit.score, hit.match) == (original.probability, original.score, original.match)
        assert np.array_equal(hit.reliability, original.reliability)


def test_pairs_that_were_edited_keep_their_estimates(searched):
    *templates, target = Path("two.ali").read_text().split(">P1;")
    header, fields, row = target.split("\n", 2)
    row = row.replace("\n", "")
    shifted = row[:40] + row[41:60] + "A" + row[60:]  # columns 40 to 59 now pair differently
    Path("edited.ali").write_text(">P1;".join([*templates, f"{header}\n{fields}\n{shifted}\n"]))
    plain, candidates = with_example(Path("edited.ali"))
    estimated, hit = plain.hits[0], candidates.hits[0]
    assert np.array_equal(hit.reliability[45:50], estimated.reliability[45:50])
    assert np.array_equal(hit.reliability[-100:], searched[hit.name].reliability[-100:])


def test_a_search_for_another_protein_is_refused(small_run):
    Path("other.ali").write_text(small_run.alignment.read_text().rsplit(":\n", 1)[0] + ":\n" + "WC" * 30 + "*\n")
    with pytest.raises(InputError, match="its query is not part"):
        with_example(Path("other.ali"))
