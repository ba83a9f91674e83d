"""The workflows of MODELLER's basic and advanced tutorials, written anew for our example, and checked on its native."""

import shutil
from pathlib import Path

import gemmi
import numpy as np
import pytest
from Bio.Align import PairwiseAligner
from small_jobs import assert_joined

from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.formats.pir import parse_pir
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.geometry.superposition import tm_fit

NATIVE = read_chain(EXAMPLE / "native.pdb.gz")
TEMPLATES = {path.name[:4]: read_chain(path) for path in sorted((EXAMPLE / "templates").iterdir())}


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    """Coordinate files, the target, and a database of the templates and of shuffled sequences."""
    for code in TEMPLATES:
        shutil.copy(EXAMPLE / f"templates/{code}_A.pdb.gz", f"{code}.pdb.gz")
    Path("ldh.ali").write_text(f">P1;ldh\nsequence:ldh:::::::0.00: 0.00\n{NATIVE.sequence}*\n")
    rng = np.random.default_rng(0)
    sequences = {f"{code}A": chain.sequence for code, chain in TEMPLATES.items()}
    sequences |= {f"9x{k:02}A": "".join(rng.permutation(list(NATIVE.sequence))) for k in range(20)}
    Path("all.pir").write_text(
        "".join(f">P1;{code}\nstructureX:{code[:4]}::A::A::::\n{row}*\n" for code, row in sequences.items())
    )


def tm_score(name):
    ca = read_structure(Path(name)).polymer.xyz[:, CA].astype(float)
    return tm_fit(ca, NATIVE.xyz[:, CA].astype(float), len(ca), True)[0]


def rightly_aligned(file, code):
    """The share of the target's residues that are paired with one within 4 Å of the native's."""
    rows = {entry.code: entry.row for entry in parse_pir(Path(file).read_text(), Path(file))}
    hit = hit_from_rows(1, code, rows["ldh"], rows[code])
    ours = TEMPLATES[code[:4]].xyz[hit.template_start + hit.template_index, CA].astype(float)
    native = NATIVE.xyz[hit.query_index, CA].astype(float)
    _, rotation, shift = tm_fit(ours, native, len(native), True)
    return np.count_nonzero(np.linalg.norm(ours @ rotation.T + shift - native, axis=1) < 4) / len(NATIVE.sequence)


def test_basic_search(run):
    run("""
        from modeller import *
        env = Environ()
        database = SequenceDB(env)
        database.read(seq_database_file="all.pir", seq_database_format="PIR", chains_list="ALL",
                      minmax_db_seq_len=(30, 4000), clean_sequences=True)
        database.write(seq_database_file="all.bin", seq_database_format="BINARY", chains_list="ALL")
        database.read(seq_database_file="all.bin", seq_database_format="BINARY", chains_list="ALL")
        target = Alignment(env)
        target.append(file="ldh.ali", alignment_format="PIR", align_codes="ALL")
        found = target.to_profile()
        found.build(database, matrix_offset=-450, rr_file="${LIB}/blosum62.sim.mat", gap_penalties_1d=(-500, -50),
                    n_prof_iterations=1, check_profile=False, max_aln_evalue=0.01)
        found.write(file="found.prf", profile_format="TEXT")
        Profile(env, file="found.prf", profile_format="TEXT").to_alignment().write(file="found.ali")
    """)
    query, *hits = (line.split() for line in Path("found.prf").read_text().splitlines()[6:])
    assert query[1:3] == ["ldh", "S"] and query[12] == NATIVE.sequence
    assert sorted(hit[1] for hit in hits) == [f"{code}A" for code in TEMPLATES]
    for _, code, kind, _, length, first, last, start, end, pairs, identity, evalue, row in hits:
        sequence, same = TEMPLATES[code[:4]].sequence, sum(map(str.__eq__, row, NATIVE.sequence))
        assert (kind, int(length), len(row.replace("-", ""))) == ("X", len(sequence), int(pairs))
        assert (row[int(first) - 1], row[int(last) - 1]) == (sequence[int(start) - 1], sequence[int(end) - 1])
        assert float(identity) == pytest.approx(100 * same / int(pairs), abs=0.5) and float(evalue) < 1e-20
    assert [entry.row for entry in parse_pir(Path("found.ali").read_text(), Path())] == [
        query[12],
        *(h[12] for h in hits),
    ]


def test_basic_comparison(run, no_language_model, capsys):
    aln = run("""
        from modeller import *
        env = environ()
        aln = alignment(env)
        for code in ("1a5z", "1i0z", "1guz", "6ldh"):
            aln.append_model(model(env, file=code, model_segment=("FIRST:A", "LAST:A")), code + "A", code)
        aln.malign()
        aln.id_table(matrix_file="family.mat")
        aln.malign3d()
        aln.compare_structures()
        env.dendrogram(matrix_file="family.mat", cluster_cut=-1.0)
    """)["aln"]
    distances = np.array([line.split()[-4:] for line in Path("family.mat").read_text().splitlines()[1:]], int)
    # The enzymes of man and of the dogfish are alike enough for any aligner; those of bacteria are far from both.
    man, dogfish = TEMPLATES["1i0z"].sequence, TEMPLATES["6ldh"].sequence
    identity = PairwiseAligner(scoring="blastp").align(man, dogfish)[0].counts().identities / len(dogfish)
    assert distances[1, 3] == distances[3, 1] == pytest.approx(100 - 100 * identity, abs=2)
    assert distances[[0, 2]][:, [1, 3]].min() > 58
    leaves = [line.split()[1] for line in capsys.readouterr().out.split("Tree by")[1].splitlines() if "--- " in line]
    assert abs(leaves.index("1i0zA") - leaves.index("6ldhA")) == 1
    for entry in aln[1:]:
        own, other = aln[0].paired_with(entry)
        assert len(own) > 270 and np.median(np.linalg.norm(aln[0].ca()[own] - entry.ca()[other], axis=1)) < 1.6


def test_basic_alignment_models_and_evaluation(run, either_aligner):
    run("""
        from modeller import *
        env = Environ()
        aln = Alignment(env)
        mdl = Model(env, file="1lld", model_segment=("FIRST:A", "LAST:A"))
        aln.append_model(mdl, align_codes="1lldA", atom_files="1lld.pdb")
        aln.append(file="ldh.ali", align_codes="ldh")
        aln.align2d(max_gap_length=50)
        aln.write(file="pair.ali", alignment_format="PIR")
        aln.write(file="pair.pap", alignment_format="PAP")
    """)
    assert rightly_aligned("pair.ali", "1lldA") > 0.85
    best = run("""
        from modeller import *
        from modeller.automodel import *
        a = AutoModel(Environ(), alnfile="pair.ali", knowns="1lldA", sequence="ldh",
                      assess_methods=(assess.DOPE, assess.GA341))
        a.ending_model = 2
        a.make()
        best = min((each for each in a.outputs if each["failure"] is None), key=lambda each: each["DOPE score"])
    """)["best"]
    assert tm_score(best["name"]) > 0.88
    names = run(
        """
        import sys
        import modeller
        from modeller.scripts import complete_pdb
        env = modeller.Environ()
        env.libs.topology.read(file="$(LIB)/top_heav.lib")
        env.libs.parameters.read(file="$(LIB)/par.lib")
        aln = modeller.Alignment(env, file="pair.pap", alignment_format="PAP")
        scores, curves = {}, {}
        for code, file in (("ldh", sys.argv[1]), ("1lldA", "1lld.pdb")):
            scores[code] = modeller.Selection(complete_pdb(env, file)).assess_dope(
                output="ENERGY_PROFILE NO_REPORT", file=code + ".profile", normalize_profile=True, smoothing_window=15)
            values = [float(line.split()[-1]) for line in open(code + ".profile") if line[0] != "#" and len(line) > 10]
            curves[code] = []
            for residue, value in zip(aln[code].residues, values, strict=True):
                curves[code] += [None] * residue.get_leading_gaps() + [value]
        """,
        best["name"],
    )
    assert names["scores"]["ldh"] == pytest.approx(best["DOPE score"], abs=2)
    assert "hhmodel's own table" in Path("ldh.profile").read_text().splitlines()[0]
    pairs = np.array([pair for pair in zip(*names["curves"].values(), strict=False) if None not in pair])
    assert np.corrcoef(pairs.T)[0, 1] > 0.7 and -0.06 < pairs.mean() < -0.02


def test_advanced_templates_loops_and_ligand(run, language_model):
    run("""
        from modeller import *
        env = Environ()
        aln = Alignment(env)
        for code in ("1a5z", "1ez4", "1lld"):
            mdl = Model(env, file=code, model_segment=("FIRST:A", "LAST:A"))
            aln.append_model(mdl, atom_files=code, align_codes=code + "A")
        for weights, write in (((1, 0, 0, 0, 1, 0), False), ((1, 0.5, 1, 1, 1, 0), False), ((1, 1, 1, 1, 1, 0), True)):
            aln.salign(rms_cutoff=3.5, rr_file="$(LIB)/as1.sim.mat", overhang=30, gap_penalties_3d=(0, 3),
                       dendrogram_file="family.tree", alignment_type="tree", feature_weights=weights, fit=True,
                       write_fit=write, write_whole_pdb=not write, output="ALIGNMENT QUALITY")
        aln.write(file="family.ali")
        assert aln.salign(rms_cutoff=3.5, feature_weights=[0] * 6, fit=False, output="QUALITY").qscorepct > 80
    """)
    first, second = (read_chain(Path(f"{code}_fit.pdb")).xyz[:, CA] for code in ("1a5z", "1lld"))
    assert np.median(np.linalg.norm(first[:, None] - second, axis=2).min(1)) < 1.2
    assert "1ez4A" in Path("family.tree").read_text() and ":1ez4_fit.pdb:" in Path("family.ali").read_text()
    run("""
        from modeller import *
        from modeller.automodel import *
        from modeller.parallel import *
        env = Environ()
        aln = Alignment(env)
        aln.append(file="family.ali", align_codes="all")
        block = len(aln)
        aln.append(file="ldh.ali", align_codes="ldh")
        aln.salign(output="", max_gap_length=20, gap_function=True, alignment_type="PAIRWISE", align_block=block,
                   feature_weights=(1, 0, 0, 0, 0, 0), overhang=0, similarity_flag=True)
        aln.write(file="several.ali")
        workers = Job()
        workers.append(LocalWorker())
        a = AutoModel(env, alnfile="several.ali", knowns=("1a5zA", "1ez4A", "1lldA"), sequence="ldh")
        a.use_parallel_job(workers)
        a.make()

        class Loop(DOPEHRLoopModel):
            def select_loop_atoms(self):
                return Selection(self.residue_range("198:A", "205:A"))

        m = Loop(env, inimodel=a.outputs[0]["name"], sequence="ldh", loop_assess_methods=assess.DOPE)
        m.loop.ending_model, m.loop.md_level = 2, refine.very_fast
        m.make()
        assert len({each["DOPE score"] for each in m.loop.outputs}) == 2
    """)
    assert min(rightly_aligned("several.ali", f"{code}A") for code in ("1a5z", "1ez4", "1lld")) > 0.85
    assert min(map(tm_score, ("ldh.B99990001.pdb", "ldh.BL00020001.pdb"))) > 0.9
    assert_joined(read_chain(Path("ldh.BL00020001.pdb")).xyz)

    # The example has no ligand, so a chloride is put beside the catalytic histidine of one template.
    structure = gemmi.read_structure("1a5z_fit.pdb")
    histidine = structure[0][0][TEMPLATES["1a5z"].sequence.index("GEHG") + 2]
    ring, tip = (histidine[name][0].pos for name in ("CG", "NE2"))
    x, y, z = (tip + (tip - ring) * 1.5).tolist()
    ion = f"HETATM 9999 CL    CL A 401    {x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00          CL\n"
    Path("bound.pdb").write_text(Path("1a5z_fit.pdb").read_text().replace("\nEND", f"\n{ion}END"))
    Path("ldh.ali").write_text(Path("ldh.ali").read_text().replace("*", ".*"))
    run("""
        from modeller import *
        from modeller.automodel import *
        env = Environ()
        env.io.hetatm = True
        aln = Alignment(env)
        aln.append_model(Model(env, file="bound"), align_codes="bound")
        aln.append(file="ldh.ali")
        aln.align2d()

        class Bound(AutoModel):
            def special_restraints(self, aln):
                histidine = self.residues["".join(residue.code for residue in self.residues).index("GEHG") + 2]
                apart = features.Distance(histidine.atoms["NE2"], self.atoms["CL:317:A"])
                self.restraints.add(forms.UpperBound(group=physical.upper_distance, feature=apart, mean=3.5, stdev=0.1))

        Bound(env, alnfile=aln, knowns="bound", sequence="ldh", root_name="bound").make()
    """)
    model = gemmi.read_structure("bound.B99990001.pdb")[0][0]
    assert (
        model[-1].name == "CL"
        and 2.5 < model[-1][0].pos.dist(model[NATIVE.sequence.index("GEHG") + 2]["NE2"][0].pos) < 3.9
    )
    assert tm_score("bound.B99990001.pdb") > 0.88
