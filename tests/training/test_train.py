"""Training from families: the two domains of the example's templates stand for two of them."""

import json
import shutil
import tarfile

import gemmi
import numpy as np
import pytest
from typer.testing import CliRunner

from hhmodel.chemistry import CA
from hhmodel.cli.main import app
from hhmodel.data import EXAMPLE, NETWORKS
from hhmodel.errors import InputError
from hhmodel.formats.rows import merge_rows
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.superposition import tm_fit
from hhmodel.guide import make_guide
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.templates.selection import choose
from hhmodel.templates.tm_score import trace
from hhmodel.training import families, run
from hhmodel.training.families import examples_from_alignments, examples_from_families, sequence_partner, with_errors


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training data")
    (folder / "alignments").mkdir()
    for family, part in (("first", slice(20, 110)), ("second", slice(160, 250))):
        (folder / "families" / family).mkdir(parents=True)
        sequences = {}
        for path in sorted((EXAMPLE / "templates").iterdir())[:3]:
            structure = gemmi.read_structure(str(path))
            del structure[0][0][part.stop :], structure[0][0][: part.start]
            piece = folder / "families" / family / f"{family}-{path.name[:4]}.pdb"
            structure.write_minimal_pdb(str(piece))
            shutil.copy(piece, folder / "alignments")
            sequences[piece.stem] = read_chain(piece).sequence
        first, *others = sequences.values()
        rows = merge_rows(first, [(other, sequence_partner(first, other)) for other in others])
        text = "".join(f">{name}\r\n{row.lower()}\r\n" for name, row in zip(sequences, rows, strict=True))
        (folder / "alignments" / f"{family}.fasta").write_text(text)
    return folder


def train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)


def tm_scores(examples):
    pairs = [(trace(each), example.native[:, CA].astype(float)) for example in examples for each in example.templates]
    return np.array([tm_fit(*pair, len(pair[0]), False)[0] for pair in pairs])


@pytest.mark.parametrize("seed", range(20))
def test_errors_keep_an_alignment_in_order(seed):
    rng = np.random.default_rng(seed)
    structural, sequential = both = np.full((2, 60), -1)
    for partner in both:
        partner[np.sort(rng.choice(60, 55, replace=False))] = np.sort(rng.choice(60, 55, replace=False))
    mixed = with_errors(structural, sequential, 0.5, rng)
    assert (np.diff(mixed[mixed >= 0]) > 0).all() and ((mixed == structural) | (mixed == sequential)).all()
    assert with_errors(structural, sequential, 0, rng).tolist() == structural.tolist()
    assert with_errors(structural, sequential, 1, rng).tolist() == sequential.tolist()


def test_curated_alignments_are_given_errors(shared, tmp_path, monkeypatch):
    with tarfile.open(shared / "data/homstrad/families.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path in sorted((tmp_path / "alignments").iterdir())[6:]:
        path.unlink()
    arguments = tmp_path / "alignments", [tmp_path / "structures"], pytest.fail
    realistic = tm_scores(examples_from_alignments(*arguments))
    monkeypatch.setattr(families, "with_errors", lambda structural, *_: structural)
    curated = tm_scores(examples_from_alignments(*arguments))
    assert curated.mean() > 0.7 and 0.005 < curated.mean() - realistic.mean() < 0.1


def test_tm_align_aligns_families(data, tmp_path, needs):
    needs(shutil.which("TMalign"), "TM-align")
    folder = shutil.copytree(data / "families", tmp_path / "families")
    (folder / "first" / "broken.pdb").write_text("nothing")
    skipped = []
    examples = examples_from_families(folder, skipped.append)
    assert len(examples) == 6 * families.VERSIONS and {each.family for each in examples} == {"first", "second"}
    assert tm_scores(examples).min() > 0.5
    assert len(skipped) == 1 and "broken.pdb" in skipped[0]


def test_an_interrupted_run_resumes_and_its_networks_restrain(data, tmp_path, monkeypatch):
    output = tmp_path / "networks"
    arguments = "--alignments", data / "alignments", "-o", output, "--minutes"

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run, "train_joint", interrupt)
        assert train(*arguments, 0.005).exit_code == 130
    written = (output / "gaussian.onnx").stat().st_mtime_ns
    with pytest.raises(InputError, match="other data or options"):
        train(*arguments, 1)
    assert "joint_ca_ca" in train(*arguments, 0.005).stdout
    assert (output / "gaussian.onnx").stat().st_mtime_ns == written

    record = json.loads((output / "training.json").read_text())
    assert len(record["held_out_families"]) == 1
    for name in ("mixture_ca_ca", "joint_ca_ca"):
        after, before = (record[key][name]["log_likelihood"] for key in ("held_out", "held_out_before"))
        assert after != before and after == pytest.approx(before, abs=0.3)
    assert all((output / name).read_bytes().startswith(b"\x89PNG") for name in ("calibration.png", "mixtures.png"))
    for rule in ("gaussian", "mixture", "joint"):
        own, shipped = (
            Options((EXAMPLE / "templates",), restraints=rule, networks=each) for each in (output, NETWORKS)
        )
        problem = choose(read_candidates(EXAMPLE / "query.hhr", own), own)
        ours, theirs = (make_guide(problem, options).restraints.curves.values for options in (own, shipped))
        assert np.isfinite(ours).all() and not np.array_equal(ours, theirs)


def test_mistakes_are_refused_before_any_work(data, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    new, alignments = tmp_path / "new", data / "alignments"
    for arguments, message in (
        (("-o", new), "nothing to train on"),
        (("-o", new, "--hhr", data), "needs --structures"),
        (("-o", new, "--hhr", data, "--structures", data), "holds no .hhr"),
        (("-o", new, "--alignments", new), "not a folder"),
        (("-o", new, "--alignments", alignments, "--minutes", "nan"), "above 0"),
        (("-o", tmp_path, "--alignments", alignments), "already holds something else"),
    ):
        with pytest.raises(InputError, match=message):
            train(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
