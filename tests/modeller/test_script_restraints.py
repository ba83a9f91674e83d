"""Restraints and patches that scripts add, and restraint files, on the native builder."""

from pathlib import Path

import gemmi
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from small_jobs import PART, TEMPLATE, assert_joined, files, make, with_tail, xyz_of

from hhmodel.automodel.native import (
    AutoModel,
    Environ,
    Selection,
    Symmetry,
    features,
    forms,
    physical,
    secondary_structure,
)
from hhmodel.automodel.user_restraints import cispeptide
from hhmodel.backends.modeller.rewrite import rewrite_run
from hhmodel.backends.modeller.terms import native_terms
from hhmodel.backends.modeller.topology import read_atoms
from hhmodel.chemistry import CA, C, N, O
from hhmodel.errors import InputError
from hhmodel.formats.rsr import Restraint, read_restraints, restraints_text
from hhmodel.formats.structure import read_structure
from hhmodel.geometry.angles import backbone_torsions, dihedrals
from hhmodel.inputs import read_candidates
from hhmodel.options import make_options
from hhmodel.restraints.curves import knot_distances


def test_distance_restraints_are_met_and_written():
    class Tied(AutoModel):
        def special_restraints(self, aln):
            def between(a, b):
                return features.Distance(self.atoms[f"CA:{a}:A"], self.residues[f"{b}:"].atoms["CA"])

            self.restraints.add(forms.Gaussian(physical.xy_distance, between(62, 70), mean=10.0, stdev=0.1))
            self.restraints.add(forms.upper_bound(physical.ca_distance, between(66, 72), mean=7.0, stdev=0.1))
            self.restraints.add(forms.LowerBound(physical.xy_distance, between(61, 65), mean=11.0, stdev=0.1))

    job = with_tail(Tied, "GSAKDGEAGSGA")
    ca = xyz_of()[:, CA]
    gaussian, upper, lower = (np.linalg.norm(ca[a - 1] - ca[b - 1]) for a, b in ((62, 70), (66, 72), (61, 65)))
    assert gaussian == pytest.approx(10, abs=0.3) and upper < 7.3 and lower > 10.7
    assert 0 <= job.outputs[0]["pdfterms"][physical.xy_distance] < 5
    lines = [line for line in Path("q.ini").read_text().splitlines() if line.startswith("ATOM")]
    written = read_restraints(Path("q.rsr")).restraints[-3]
    assert [lines[atom - 1][12:26].split() for atom in written.atoms] == [
        ["CA", "SER", "A", "62"],
        ["CA", "SER", "A", "70"],
    ]


def test_secondary_structure():
    class Helix(AutoModel):
        def special_restraints(self, aln):
            self.restraints.add(secondary_structure.Alpha(self.residue_range("64:A", "75:A")))

    class Hairpin(AutoModel):
        def special_restraints(self, aln):
            self.restraints.add(secondary_structure.strand(self.residue_range("63:A", "68:A")))
            self.restraints.add(secondary_structure.strand(self.residue_range("71:A", "76:A")))
            self.restraints.add(secondary_structure.Sheet(self.atoms["N:64:A"], self.atoms["O:75:A"], sheet_h_bonds=-5))

    with_tail(Helix, "GSGTSNSTSGSTNSTS")
    xyz = xyz_of()
    assert np.linalg.norm(xyz[63:71, O] - xyz[67:75, N], axis=1).max() < 3.4
    assert np.degrees(backbone_torsions(xyz)[64:74, 0]) == pytest.approx(-63, abs=15)
    with_tail(Hairpin, "GSATVKAENGKATVEA")
    xyz = xyz_of()
    ladder = [(64, 75), (75, 64), (66, 73), (73, 66), (68, 71)]
    lengths = [np.linalg.norm(xyz[n - 1, N] - xyz[o - 1, O]) for n, o in ladder]
    assert np.median(lengths) < 3.3 and max(lengths) < 4
    assert_joined(xyz)


def tying(first, second, mean):
    def special_restraints(self, aln):
        distance = features.Distance(self.atoms[f"CA:{first}:A"], self.atoms[f"CA:{second}:A"])
        self.restraints.add(forms.Gaussian(physical.xy_distance, distance, mean, 0.1))

    return type("Tied", (AutoModel,), {"special_restraints": special_restraints})


def test_a_restraint_wins_over_the_template_and_only_nearby(capsys):
    assert np.linalg.norm(TEMPLATE.xyz[34, CA] - TEMPLATE.xyz[39, CA]) < 9
    make(tying(35, 40, 13.0))
    xyz = xyz_of()
    assert np.linalg.norm(xyz[34, CA] - xyz[39, CA]) == pytest.approx(13, abs=0.5)
    assert np.linalg.norm(xyz[:20, CA] - TEMPLATE.xyz[:20, CA], axis=1).mean() < 1
    assert_joined(xyz)
    said = capsys.readouterr().out
    assert "leave the templates" in said and "far from meeting" not in said


def test_a_restraint_that_cannot_be_met_is_named(capsys):
    make(tying(10, 50, 300.0))
    assert "far from meeting 1 of your restraints; the first is on 'CA:10:A' 'CA:50:A'" in capsys.readouterr().out


def test_a_parallel_ladder():
    job = make(stage=2)
    sheet = secondary_structure.Sheet(job.atoms["O:2:A"], job.atoms["N:30:A"], 3)
    pairs = [[str(job.atoms[atom - 1]) for atom in each.atoms] for each in sheet.records]
    assert pairs == [["'O:2:A'", "'N:30:A'"], ["'N:4:A'", "'O:30:A'"], ["'O:4:A'", "'N:32:A'"]]


def test_patches_join_cysteines_and_relabel_chains():
    class Patched(AutoModel):
        def special_patches(self, aln):
            self.rename_segments(segment_ids=["H", "L"], renumber_residues=[101, 1])
            self.patch(residue_type="DISU", residues=(self.residues["32:L"], self.residues["39:L"]))

    make(Patched, f"{PART[:30]}/{PART[30:]}{'-' * 10}", f"{PART[:30]}/{PART[30:]}GCAKDGSACA")
    structure = gemmi.read_structure("q.B99990001.pdb")
    assert [(chain.name, chain[0].seqid.num, len(chain)) for chain in structure[0]] == [("H", 101, 30), ("L", 1, 40)]
    first, second = (structure[0]["L"][number][0]["SG"][0].pos for number in ("32", "39"))
    assert first.dist(second) == pytest.approx(2.04, abs=0.2)


def test_a_csrfile_replaces_the_template_restraints(small_run, capsys):
    """MODELLER's own Gaussians, all stretched by a tenth, give a model that is larger than the template."""
    records = read_restraints(small_run.rsr).restraints
    stretched = [each._replace(parameters=(1.1 * each.parameters[0], 0.3)) for each in records]
    Path("mine.rsr").write_text(restraints_text(stretched))
    make(csrfile="mine.rsr")
    assert "stand for 1 of its restraints" in capsys.readouterr().out and "q.rsr" not in files()
    assert xyz_of()[:, CA].std(0).mean() > 1.03 * TEMPLATE.xyz[:60, CA].std(0).mean()
    with pytest.raises(InputError, match="not this model's"):
        make(target="W" + PART[1:], csrfile="mine.rsr")


def test_records_become_terms_in_units_of_rt():
    block = Restraint(3, 1, 1, 9, (1, 2), (10, 0.5))
    terms = native_terms([block, Restraint(2, 0, 1, 27, (1, 3), (8, 0.2))], np.array([1, 15, 29]), "")
    assert terms.curves.atoms.tolist() == [[1, 15]]
    assert terms.curves.values == pytest.approx(((knot_distances(terms.curves) - 10) / 0.5) ** 2 / 2, abs=1e-3)
    assert [each.tolist() for each in vars(terms.distances).values()] == [[[1, 29]], [0], [8], [0.2]]
    with pytest.raises(InputError, match=r"x\.rsr, line 7: .* form 3 on feature 2"):
        native_terms([Restraint(3, 0, 2, 2, (1, 2, 3), (2, 0.1), line=7)], np.arange(3), "x.rsr")


def test_real_runs_build_from_their_rewritten_files(real_run):
    options = make_options(templates=real_run.folder)
    Path("new.rsr").write_bytes(rewrite_run(real_run.rsr, real_run.ini, real_run.alignment, options)[0].content)
    env = Environ()
    env.io.atom_files_directory, env.io.hetatm = [real_run.folder], True
    job = AutoModel(env, real_run.alignment, real_run.knowns, real_run.sequence, csrfile="new.rsr")
    job.make()
    model, ini = (read_structure(path) for path in (Path(job.outputs[0]["name"]), real_run.ini))
    for chain in model.chain_ids():
        assert_joined(model.part(model.members(chain)).xyz)
    for zinc in model.hetero["xyz"]:
        assert np.count_nonzero(np.linalg.norm(model.polymer.xyz - zinc, axis=2) < 2.6) == 4
    assert len(model.hetero) == len(ini.hetero)

    candidates = read_candidates(real_run.alignment, options)
    ours, modellers = (
        read_atoms(path, candidates.query, candidates.ligands) for path in (Path(job.inifile), real_run.ini)
    )
    assert np.array_equal(ours.flat, modellers.flat)


@pytest.mark.parametrize("tail", ["GSGAGSGAGS", ""])
def test_a_link_closes_a_chain(tail):
    class Cyclic(AutoModel):
        def special_patches(self, aln):
            self.patch(residue_type="LINK", residues=(self.residues[-1], self.residues[0]))

    with_tail(Cyclic, tail)
    xyz, text = xyz_of(), Path("q.B99990001.pdb").read_text()
    assert_joined(np.concatenate([xyz, xyz[:1]]))
    assert "OXT" not in text and "\nLINK" in text
    assert abs(np.degrees(dihedrals(np.array([*xyz[-1, [CA, C]], *xyz[0, [N, CA]]]), np.arange(4)[None])[0])) > 155


def test_cispeptide_wins_over_the_template():
    class Cis(AutoModel):
        def special_restraints(self, aln):
            o, c, n, ca, before = (self.atoms[f"{each}:A"] for each in ("O:27", "C:27", "N:28", "CA:28", "CA:27"))
            cispeptide(self.restraints, atom_ids1=(o, c, n, ca), atom_ids2=(before, c, n, ca))

    make(Cis)
    xyz = xyz_of()
    assert np.flatnonzero(np.linalg.norm(np.diff(xyz[:, CA], axis=0), axis=1) < 3.2).tolist() == [26]
    assert_joined(xyz)


def test_symmetry_makes_chains_alike(capsys):
    """Two copies of a template lie apart, and each chain has an insertion that nothing else would build alike."""

    class Dimer(AutoModel):
        def special_restraints(self, aln):
            first, second = (Selection(self.chains[name]).only_atom_types("CA") for name in "AB")
            self.restraints.symmetry.append(Symmetry(first, second, self.weight))

        def user_after_single_model(self):
            self.restraints.symmetry.report(1.0)

    make(stage=2)
    structure = gemmi.read_structure("q.ini", format=gemmi.CoorFormat.Pdb)
    copy = structure[0].clone()
    copy.transform_pos_and_adp(gemmi.Transform(gemmi.Mat33([[-1, 0, 0], [0, -1, 0], [0, 0, 1]]), gemmi.Vec3(0, 0, 45)))
    copy[0].name = "B"
    structure[0].add_chain(copy[0])
    structure.write_pdb("two.pdb")
    template, target = (PART[:28] + middle + PART[28:] for middle in ("-" * 12, "GSAKDGEAGSNG"))
    Path("two.ali").write_text(
        f">P1;t\nstructureX:two::A::B::::\n{template}/{template}*\n>P1;q\nsequence:\n{target}/{target}*\n"
    )
    differences = []
    for Dimer.weight in (0.0, 1.0):
        Dimer(Environ(), "two.ali", "t", "q").make()
        first, second = np.split(read_structure(Path("q.B99990001.pdb")).polymer.xyz, 2)
        differences.append(np.abs(pdist(first[:, CA]) - pdist(second[:, CA])).max())
    assert differences[0] > 1 > 0.5 > differences[1]
    assert "Symmetry 1: 0 of 2556 distances" in capsys.readouterr().out
    assert_joined(second)
