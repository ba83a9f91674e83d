from itertools import pairwise

import gemmi
import numpy as np
import pytest

from hhmodel.editing.api import mutate, mutate_many
from hhmodel.editing.given import read_given
from hhmodel.editing.plan import as_given
from hhmodel.editing.review import review
from hhmodel.editing.spelling import Place, list_mutants, parse_mutant
from hhmodel.errors import InputError


def changes(result):
    return result.report["models"][0]["changes"]


def polymer(result, kind="pdb", chain=0):
    structure = gemmi.read_structure_string(result.text(kind))
    structure.setup_entities()
    residues = structure[0][chain].get_polymer()
    assert structure.get_entity_of(residues).full_sequence == [residue.name for residue in residues]
    return list(residues)


@pytest.mark.parametrize(
    ("text", "first", "last", "new"),
    [
        ("A:V66K", ("A", 66, "", "V"), None, "K"),
        ("v66k", (None, 66, "", "V"), None, "K"),
        ("Bj:p.Val-3Lys", ("Bj", -3, "", "V"), None, "K"),
        ("A:G184AW", ("A", 184, "A", "G"), None, "W"),
        ("A:G184Ala", ("A", 184, "", "G"), None, "A"),
        ("A:G184Adel", ("A", 184, "A", "G"), None, ""),
        ("A:K45_G48DEL", ("A", 45, "", "K"), ("A", 48, "", "G"), ""),
        ("A:K45_L46insGlySer", ("A", 45, "", "K"), ("A", 46, "", "L"), "GS"),
        ("A:K45delinsALA", ("A", 45, "", "K"), None, "ALA"),
    ],
)
def test_spellings(text, first, last, new):
    (mutation,) = parse_mutant(text)
    assert (mutation.first, mutation.last, mutation.new) == (Place(*first), Place(*(last or first)), new)


def test_list_files(tmp_path):
    (path := tmp_path / "list.txt").write_bytes(
        b'\xef\xbb\xbf# scan\r\n"A:V66K, A:G20W"\r\n\r\nA:V66K A:G20W\r\nL7A; # x\r\n'
    )
    assert list_mutants([path, "A: L8A"]) == ["A:V66K,A:G20W", "L7A", "A:L8A"]
    path.write_text("L7A\nL7\n")
    with pytest.raises(InputError, match="line 2: 'L7' is not a mutation"):
        list_mutants([path])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X:A110W", r"residue X 110 is VAL \(V\), not A"),
        ("B:V110W", "no protein chain B, only X"),
        ("X:V10W", "no amino acid X 10 .* from X 101 to X 174"),
        ("V110Z", "Z is not one of the twenty"),
        ("V110A,V110G", "another mutation changes the same residue"),
        ("V108_V110insG", "must directly follow"),
        ("M101_A174del", "nothing would be left"),
    ],
)
def test_mistakes_are_named(crystal, saved, text, message):
    with pytest.raises(InputError, match=message):
        mutate(saved(crystal()), text)


def test_substitutions_change_only_their_surroundings(crystal, saved, atoms):
    given = crystal()
    result = mutate(saved(given), "X:N103AK,X:H152A,X:K142G")
    before, after, found = atoms(given), atoms(result.text()), changes(result)
    for kind in "pdb", "cif":
        residues = {str(each.seqid): each for each in polymer(result, kind)}
        assert [(residues[n].name, len(residues[n])) for n in ("103A", "152", "142")] == [
            ("LYS", 9),
            ("ALA", 5),
            ("GLY", 4),
        ]
    touched = {"103A", "152", "142", *(name.split()[-1] for name in found["repacked"])}
    assert len(touched) < 20 and all(after[key] == value for key, value in before.items() if key[1] not in touched)
    backbones = [
        {key[1::2]: value for key, value in each.items() if key[3] in ("N", "CA", "C")} for each in (before, after)
    ]
    assert backbones[0] == backbones[1] and not found["backbone_moved"]
    assert found["lost_bonds"] == [{"kind": "metal", "atoms": ["HIS X 152 NE2", "ZN X 301 ZN"]}]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("F156_A157insGS", "155 156 156A 156B 157"),
        ("F156_A157del", "154 155 158 159"),
        ("V155_P158delinsGG", "154 155 156 159"),
        ("M101del,A174insG", "173 174 175"),
    ],
)
def test_insertions_and_deletions_close_the_chain(crystal, saved, atoms, text, numbers):
    result = mutate(saved(crystal(), "x.cif"), text)
    residues = polymer(result, "cif")
    assert numbers in " ".join(str(each.seqid) for each in residues)
    assert [each.label_seq for each in residues] == list(range(1, len(residues) + 1))
    lengths = [a["C"][0].pos.dist(b["N"][0].pos) for a, b in pairwise(residues)]
    assert lengths == pytest.approx([1.33] * len(lengths), abs=0.08)
    assert (
        atoms(result.text()).items()
        >= {key: value for key, value in atoms(crystal()).items() if key[1] == "112"}.items()
    )


def test_one_chain_of_two_is_mutated(crystal, saved):
    dimer = crystal()
    copy = dimer[0].add_chain(dimer[0][0].clone())
    copy.name = "Y"
    copy.whole().transform_pos_and_adp(gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(60, 0, 0)))
    dimer.assign_subchains(force=True)
    dimer.entities[0].subchains = ["Xxp", "Yxp"]
    with pytest.raises(InputError, match="name the chain, as in X:V110A"):
        mutate(saved(dimer, "x.cif"), "V110A")
    result = mutate(saved(dimer, "x.cif"), "Y:V110A")
    assert [polymer(result, kind, chain)[10].name for kind in ("pdb", "cif") for chain in (0, 1)] == ["VAL", "ALA"] * 2


def test_a_list_of_mutants(crystal, saved, tmp_path):
    done, failed = sorted(
        mutate_many(saved(crystal()), ["X:V110A,X:K142G", "X:A110G"], tmp_path / "out"),
        key=lambda each: bool(each.error),
    )
    assert done.model.name == "x_X_V110A_X_K142G.pdb" and "not A" in failed.error
    (again,) = mutate(saved(crystal()), ["X:V110A,X:K142G"])
    assert again.text() == done.model.read_text()


def test_disulfides_come_and_go_in_real_files(shared, saved):
    broken = mutate(shared / "data" / "structures-wild" / "1a8o.pdb.gz", "C198S,M185L")
    assert changes(broken)["lost_bonds"] == [{"kind": "disulfide", "atoms": ["CYS A 198 SG", "CYS A 218 SG"]}]
    text = broken.text()
    assert "SSBOND" not in text and "MSE A 185" not in text and "MSE A 214" in text and "CRYST1   41.980" in text
    mended = mutate(saved(gemmi.read_pdb_string(text)), "S198C")
    assert changes(mended)["new_disulfides"] == [["CYS A 198", "CYS A 218"]] and "SSBOND" in mended.text()


def unreported_overlaps(result):
    """Pairs of a changed atom and one that is not in a neighbouring residue, too close by gemmi's search."""
    structure = gemmi.read_pdb_string(result.text())
    given = {(str(each.residue.seqid), each.atom.name): each.atom.pos for each in result.given.structure[0].all()}
    reported = {frozenset(row["atoms"]) for row in changes(result)["overlaps"]}
    structure.cell = gemmi.UnitCell()
    search = gemmi.ContactSearch(2.95)
    search.ignore = gemmi.ContactSearch.Ignore.AdjacentResidues
    missed = []
    for contact in search.find_contacts(gemmi.NeighborSearch(structure[0], structure.cell, 4).populate()):
        ends = contact.partner1, contact.partner2
        elements = {end.atom.element.name for end in ends}
        old = [given.get((str(end.residue.seqid), end.atom.name)) for end in ends]
        is_new = any(pos is None or pos.dist(end.atom.pos) > 0.002 for pos, end in zip(old, ends, strict=True))
        limit = 2.4 if elements <= {"N", "O"} else 2.8 if elements & {"N", "O"} else 2.95
        names = frozenset(f"{end.residue.name} {end.chain.name} {end.residue.seqid} {end.atom.name}" for end in ends)
        missed += [names] * (is_new and contact.dist < limit and names not in reported and not elements & {"Zn", "Ca"})
    return missed


@pytest.mark.parametrize("real", [False, True])
def test_no_overlap_goes_unreported(crystal, saved, request, real):
    path = request.getfixturevalue("shared") / "data/structures-wild/1gbt.cif.gz" if real else saved(crystal())
    chain = list(gemmi.read_structure(str(path))[0][0].get_polymer())
    ca = np.array([residue["CA"][0].pos.tolist() for residue in chain])
    buried = np.argsort(-(np.linalg.norm(ca[:, None] - ca, axis=2) < 10).sum(1))[: len(ca) // 3]
    strain = 0
    for k, i in enumerate(np.random.default_rng(0).choice(buried, 30 if real else 8, replace=False)):
        result = mutate(path, f"{chain[i].name}{chain[i].seqid}{['Trp', 'Pro'][k % 2]}")
        assert unreported_overlaps(result) == []
        strain += changes(result)["strain"]
    assert strain > 0


def test_a_bent_side_chain_counts_as_strain(crystal, saved):
    plan = as_given(read_given(saved(crystal())))
    assert review(plan, plan.given.structure.clone()).strain == 0
    structure = plan.given.structure.clone()
    cb, og = (structure[0][0]["141"][0][name][0] for name in ("CB", "OG"))
    og.pos = cb.pos + (og.pos - cb.pos) * (1.7 / cb.pos.dist(og.pos))
    found = review(plan, structure)
    worst = found.distortions[0]
    assert worst == ("SER X 141", ("CB", "OG"), pytest.approx(1.7), pytest.approx(1.417, abs=0.01))
    assert found.strain > 0.27
