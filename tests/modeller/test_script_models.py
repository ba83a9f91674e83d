"""A script's Model: reading, completing, mutating and superposing it."""

from pathlib import Path

import gemmi
import numpy as np
import pytest
from small_jobs import TEMPLATE, assert_joined

from hhmodel.automodel.native import Alignment, Environ, Model, Selection
from hhmodel.automodel.structures import complete_pdb
from hhmodel.chemistry import CA, CB
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.formats.structure import read_structure
from hhmodel.geometry.angles import backbone_torsions


@pytest.fixture
def given(in_empty_folder):
    """two.pdb: chains H (101-130, with MSE first) and L (1-30, with 5A for 6), then a zinc and a water in H."""
    lines, source = [], gemmi.read_structure(str(EXAMPLE / "templates/1a5z_A.pdb.gz"))
    for k, residue in zip(range(60), source[0][0], strict=False):
        label = f"H{101 + k:4} " if k < 30 else "L   5A" if k == 35 else f"L{k - 29:4} "
        record, name = ("ATOM  ", residue.name) if k else ("HETATM", "MSE")
        lines += [(record, a.name if k or a.name != "SD" else "SE", name, label, a.pos.tolist()) for a in residue]
    lines += [("HETATM", "ZN", "ZN", "H 301 ", (0, 0, 0)), ("HETATM", "O", "HOH", "H 401 ", (5, 0, 0))]
    Path("two.pdb").write_text(
        "".join(
            f"{record}{n:5}  {atom:<3} {name:>3} {label}   {x:8.3f}{y:8.3f}{z:8.3f}  1.00{n / 10:6.2f}          "
            f"{atom if atom in ('SE', 'ZN') else atom[0]:>2}\n"
            for n, (record, atom, name, label, (x, y, z)) in enumerate(lines, 1)
        )
    )
    return read_structure(Path("two.pdb"))


@pytest.mark.parametrize(
    ("segment", "switches", "first", "last", "count"),
    [
        (None, "", "101:H", "30:L", 60),
        (("FIRST:@", "END:"), "hetatm", "101:H", "301:H", 61),
        (("FIRST:@", "LAST:"), "hetatm water", "101:H", "401:H", 62),
        (("FIRST:@", "LAST:@"), "", "101:H", "130:H", 30),
        (("FIRST:H", "LAST:H"), "hetatm", "101:H", "130:H", 30),
        (("FIRST:L", "LAST:L"), "", "1:L", "30:L", 30),
        (("120:H", "5A:L"), "", "120:H", "5A:L", 17),
        (("5A:L", "+3:"), "", "5A:L", "8:L", 3),
    ],
)
def test_what_is_read(given, segment, switches, first, last, count):
    env = Environ()
    vars(env.io).update(dict.fromkeys(switches.split(), True))
    residues = Model(env, file="two", model_segment=segment).residues
    assert (str(residues[0]), str(residues[-1]), len(residues)) == (repr(first), repr(last), count)


def test_an_absent_chain_is_named(given):
    with pytest.raises(InputError, match="no residue 'FIRST:A' to start from; it has chains 'H', 'L'"):
        Model(Environ(), file="two", model_segment=("FIRST:A", "LAST:A"))


@pytest.mark.parametrize("kind", ["PDB", "MMCIF"])
def test_a_model_is_relabelled_and_written(given, kind):
    model = Model(Environ(), file="two.pdb")
    assert model.residues[9].phi.value == pytest.approx(np.degrees(backbone_torsions(TEMPLATE.xyz)[9, 0]), abs=0.1)
    model.rename_segments(segment_ids=("X", "Y"), renumber_residues=[7])
    model.atoms["CA:5A:Y"].biso = 77
    model.write(file="out", model_format=kind)
    written = read_structure(Path("out"))
    assert [str(written.label(row)) for row in (0, 35)] == ["X 7", "Y 5A"] and written.polymer.bfactor[35] == 77
    assert written.name[0] == b"MET" and np.array_equal(written.polymer.xyz, given.polymer.xyz, equal_nan=True)


def test_complete_pdb_builds_only_what_is_missing(given):
    def is_kept(line):  # one residue loses its side chain, one all but its N, and three are absent
        atom, label = line[12:16].strip(), line[21:26]
        lost = {"H 103": atom not in ("N", "CA", "C", "O"), "L  20": atom != "N"}
        return not lost.get(label, label in ("L  21", "L  22", "L  23"))

    Path("cut.pdb").write_text("".join(filter(is_kept, Path("two.pdb").read_text().splitlines(True))))
    model = complete_pdb(Environ(), "cut.pdb", transfer_res_num=True)
    assert len(model.residues) == 57 and len(Selection(model).only_defined()) == len(model.atoms)
    for atom in Model(Environ(), file="cut").atoms:
        same = model.atoms[str(atom).strip("'")]
        assert (same.x, same.y, same.z, same.biso) == (atom.x, atom.y, atom.z, atom.biso)
    built = model.atoms["CB:103:H"]
    assert (built.x, built.y, built.z) == pytest.approx(TEMPLATE.xyz[2, CB], abs=0.3)
    assert [str(each) for each in complete_pdb(Environ(), "two").residues[29:31]] == ["'30:A'", "'31:B'"]


def test_the_mutation_recipe_changes_one_residue(given, run):
    run("""
        from modeller import *
        from modeller.automodel import autosched
        from modeller.optimizers import ConjugateGradients, MolecularDynamics
        env = Environ(rand_seed=-4321)
        env.io.hetatm, env.edat.dynamic_lennard = True, True
        mdl, aln = Model(env, file="two"), Alignment(env)
        aln.append_model(mdl, atom_files="two", align_codes="two")
        Selection(mdl.chains["L"].residues["5A"]).mutate(residue_type="TRP")
        aln.append_model(mdl, align_codes="two")
        mdl.clear_topology()
        mdl.generate_topology(aln[-1])
        mdl.transfer_xyz(aln)
        mdl.build(initialize_xyz=False, build_method="INTERNAL_COORDINATES")
        mdl.res_num_from(Model(env, file="two"), aln)
        mdl.write(file="two.tmp")
        mdl.read(file="two.tmp")
        mdl.restraints.clear()
        for kind in ("stereo", "phi-psi_binormal", "chi1_dihedral"):
            mdl.restraints.make(Selection(mdl), restraint_type=kind, aln=aln, spline_on_site=True)
        site = Selection(mdl.chains["L"].residues["5A"])
        mdl.restraints.unpick_all()
        mdl.restraints.pick(site)
        site.energy()
        site.randomize_xyz(deviation=4.0)
        for step in autosched.loop.make_for_model(mdl):
            step.optimize(site, max_iterations=200, min_atom_shift=0.001)
        MolecularDynamics(cap_atom_shift=0.39, md_return="FINAL").optimize(site, temperature=300.0)
        ConjugateGradients().optimize(site, max_iterations=200)
        mdl.write(file="mutant.pdb")
    """)
    mutant = read_structure(Path("mutant.pdb"))
    assert sorted(map(mutant.label, range(61))) == sorted(map(given.label, range(61))) and len(mutant.name) == 61
    assert mutant.polymer.sequence == given.polymer.sequence[:35] + "W" + given.polymer.sequence[36:]
    new, old = (np.delete(each.polymer.xyz, 35, 0) for each in (mutant, given))
    assert np.array_equal(new[~np.isnan(old)], old[~np.isnan(old)])
    site = mutant.polymer.xyz[35]
    assert np.linalg.norm(site[CA] - given.polymer.xyz[35, CA]) < 0.7 and not np.isnan(site).any()
    assert np.nanmin(np.linalg.norm(new[:, :, None] - site[CB:], axis=3)) > 2.3
    assert_joined(mutant.polymer.xyz[30:])


def test_superpose_undoes_a_motion(given):
    env = Environ()
    fixed, mobile, aln = Model(env, file="two"), Model(env, file="two"), Alignment(env)
    Selection(mobile).rotate_origin([1, 2, 3], 70)
    Selection(mobile).translate([5, 0, 0])
    for model in (fixed, mobile):
        aln.append_model(model, align_codes="two")
    result = Selection(fixed).only_atom_types("CA").superpose(mobile, aln)
    assert result.initial_rms > 5 and result.num_equiv_pos == 60 and max(result.rms, result.drms) < 1e-4
    assert mobile.topology().xyz == pytest.approx(fixed.topology().xyz, abs=1e-4)
    assert np.trace(result.rotation) == pytest.approx(1 + 2 * np.cos(np.radians(70)))
