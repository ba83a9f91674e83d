"""Ordinary inputs that are easy to misread: small ones made here, then the real ones in ../shared."""

import bz2
import gzip
import io

import gemmi
import numpy as np
import pytest
from openmm import app

import hhmodel
from hhmodel import pipeline
from hhmodel.chemistry import CA, CB, C, N
from hhmodel.data import EXAMPLE
from hhmodel.errors import HHModelError, InputError
from hhmodel.formats.hhr import parse_searches
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.formats.text import read_text
from hhmodel.inputs import read_candidates
from hhmodel.inputs.results import candidates_from_search
from hhmodel.options import Options

NATIVE = read_chain(EXAMPLE / "native.pdb.gz")
S = NATIVE.sequence[:30]  # MKNNGGARVVVIGAGFVGASYVFALMNQGI
ATOMS = [line for line in read_text(EXAMPLE / "native.pdb.gz").splitlines() if line.startswith("ATOM")]


def chain(name, numbers=range(1, 31), offset=0, shift=0):
    """Lines of the first residues of the example's native."""
    return [
        f"{line[:21]}{name}{int(line[22:26]) + offset:4}{line[26:30]}{float(line[30:38]) + shift:8.3f}{line[38:]}"
        for line in ATOMS
        if int(line[22:26]) in numbers
    ]


def atom(residue, name, place, number, xyz=(0, 0, 0), element=None):
    padded = name if element is not None else f" {name}"
    x, y, z = xyz
    tail = f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00          {name[0] if element is None else element:>2}"
    return f"HETATM 9000 {padded:<4} {residue:>3} {place}{number:4}    {tail}"


def entry(code, row, place=None):
    return f">P1;{code}\n{f'structure:{place}::::' if place else 'sequence:::::::::'}\n{row}*\n"


@pytest.fixture
def read(tmp_path):
    def read(lines, *entries, **options):
        (tmp_path / "t.pdb").write_text("\n".join(lines) + "\n")
        (tmp_path / "x.pir").write_text("".join(entries))
        return read_candidates(tmp_path / "x.pir", Options(**{"templates": (tmp_path,)} | options))

    return read


def build(candidates):
    return pipeline.model_candidates(candidates, Options(), "x")


def origins(candidates):
    return [str(ligand.origin.label) for ligand in candidates.ligands]


@pytest.mark.parametrize(
    ("place", "row", "expected"),
    [
        ("1:B:102:B", f"{S}.", ["B 102"]),
        ("FIRST:B:LAST:B", f"{S}..w", ["B 101", "B 102", "B 201"]),
        ("FIRST:A:LAST:B", f"{S}./{S}.", ["A 101", "B 101"]),
        ("FIRST:A:101:B", f"{S}/{S}..", ["A 101", "B 101"]),
        ("FIRST:A:LAST:B", f"{S}/{S}/./..", ["A 101", "B 101", "B 102"]),
        ("FIRST:A:LAST:A", f"{S}.", ["A 101"]),
        ("FIRST:A:LAST:A", f".{S}.", ["A 0", "A 101"]),
    ],
)
def test_the_range_and_the_chain_say_which_ligand(read, place, row, expected):
    cap = atom("ACE", "C", "A", 0, NATIVE.xyz[0, N] + 0.75)
    groups = [atom("SO4", "S", *label) for label in (("A", 101), ("B", 101), ("B", 102))]
    waters = [atom("HOH", "O", name, 201) for name in "AB"]
    lines = [cap, *chain("A"), *chain("B", shift=60), *groups, *waters]
    candidates = read(lines, entry("t", row, f"t:{place}"), entry("q", row))
    assert origins(candidates) == expected and not candidates.notes
    assert [ligand.polymer for ligand in candidates.ligands] == [label == "A 0" for label in expected]


def test_another_chains_ligand_comes_with_a_note(read):
    lines = [*chain("A"), *chain("B", shift=60), atom("SO4", "S", "A", 101)]
    (note,) = read(lines, entry("t", S + ".", "t:FIRST:B:LAST:B"), entry("q", S + ".")).notes
    assert "SO4 101 of chain A" in note


def test_the_named_chain_is_kept_unless_it_is_absent_or_another_protein(read):
    lines = [*chain("A"), *chain("B", range(9, 31), shift=60), *chain("C", range(40, 70))]
    for named, taken in "BB", "CA", "ZA":
        candidates = read(lines, entry("t", S, f"t:FIRST:{named}:LAST:{named}"), entry("q", S))
        assert candidates.load(candidates.hits[0]).chain_id == taken
        assert any(f"taken from chain {taken}" in note for note in candidates.notes) == (named != taken)


def test_a_range_that_is_a_little_off(read):
    candidates = read(chain("A", offset=2), entry("t", S, "t:1:A:30:A"), entry("q", S))
    assert candidates.load(candidates.hits[0]).position.tolist() == list(range(30)) and not candidates.notes


def test_joined_files_repeated_codes_and_short_rows(read):
    one, two, target = entry("one", S, "t::::"), entry("two", S[:-3], "t::::"), entry("q", S)
    candidates = read(chain("A"), one.strip(), "\ufeff" + two, target.strip(), entry("one", "MKN", "t::::"), target)
    assert [(hit.name, len(hit.query_index)) for hit in candidates.hits] == [("one", 30), ("two", 27)]
    assert [note[:30] for note in candidates.notes] == [
        "Several entries are called one",
        "Several entries are called q; ",
        "two has 27 of 30 columns, and ",
    ]
    with pytest.raises(InputError, match="q is aligned twice"):
        read(chain("A"), one, target, two, entry("q", "-" + S))


def test_a_missing_file_is_not_replaced_in_silence(read, tmp_path):
    (tmp_path / "1abc.ent").write_text("\n".join(chain("A")))
    for code, file, told in ("x", "1abc", 0), ("x", "1abc.pdb", 1), ("x", "edited/1abc.ent", 1), ("t", "mine", 1):
        notes = read(chain("A"), entry(code, S, f"{file}::::"), entry("q", S)).notes
        assert [note.startswith(f"{file} was not found") for note in notes] == [True] * told


def test_only_a_local_alignment_may_name_any_path(read, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    (tmp_path / "far.pdb.bz2").write_bytes(bz2.compress("\n".join(chain("A")).encode()))
    for name in "../far.pdb", f"{tmp_path}/far.pdb.bz2":
        entries = entry("x", S, f"{name}::::"), entry("q", S)
        assert not read([], *entries, templates=(inner,)).notes
        with pytest.raises(InputError, match="no file"):
            read([], *entries, templates=(inner,), confined=True)


@pytest.mark.parametrize(
    ("pack", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: text.encode("utf-16-be"), "UTF-16"),
        (lambda text: gzip.compress(text.encode()), "gzip"),
        (lambda text: bz2.compress(text.encode()), "bzip2"),
    ],
)
def test_the_cause_is_named_if_a_file_is_not_plain_text(tmp_path, pack, cause):
    (path := tmp_path / "t.pdb").write_bytes(pack("\n".join(chain("A"))))
    for reader in read_text, read_structure:
        with pytest.raises(HHModelError, match=cause):
            reader(path)


def test_elements_without_their_column(tmp_path):
    compounds = {
        "NAX": {"AC5*": "C", "AO5*": "O", "NO3*": "O", "NP  ": "P", "NN1 ": "N", " O3 ": "O", "HO2*": None},
        "HEM": {" NA ": "N", " CAA": "C", "FE  ": "Fe"},
        "UNL": {"C1  ": "C", "NA  ": "N", "OP1 ": "O", "CL1 ": "Cl"},
        "CA": {"CA  ": "Ca"},
        "SOD": {" SOD": "Na"},
    }
    lines = [line[:66] for line in chain("A")]
    for number, (residue, atoms) in enumerate(compounds.items(), 100):
        for k, (name, element) in enumerate(atoms.items()):
            lines.append(atom(residue, name, "A", number, (1.4 * k + 0.5 * (element in ("Fe", "Cl")), 0, 0), ""))
    for tail in "", "1ABC 123":
        (path := tmp_path / "old.pdb").write_text("\n".join(f"{line[:72]:<72}{tail}" for line in lines))
        found = [element.decode() for element in read_structure(path).hetero["element"]]
        assert found == [element for atoms in compounds.values() for element in atoms.values() if element]


def search(*hits):
    text = "Query q\nMatch_columns 30\n\n"
    for number, (name, row) in enumerate(hits, 1):
        text += f"No {number}\n>{name}\nProbab=99.00  E-value=1e-20  Score=99.00  Aligned_cols=1\n\n"
        text += f"Q q 1 {S} 30 (30)\nT t 1 {row} 30 (30)\n\n" if row else ""
    return text + "Done!\n"


def test_hits_without_rows_are_skipped_and_partial_matches_noted(read, tmp_path):
    (tmp_path / "1abc.pdb").write_text("\n".join(chain("A", range(1, 16))))
    hits = ("hollow", ""), ("t", S[:9] + "W" + S[10:]), ("1abc_B", S), ("last", "")
    candidates = read(chain("A"), search(*hits), hits=(2, 3))
    problem = pipeline.choose(candidates, Options())
    assert [(each.number, each.name) for each in problem.skipped] == [(1, "hollow"), (4, "last")]
    assert sorted(problem.notes) == [
        "1abc_B is taken from chain A of 1abc.pdb, for chain B does not hold it.",
        "Only 15 of the 30 aligned residues of 1abc_B are in 1abc.pdb.",
        "t.pdb differs from t at 1 of its 30 aligned residues.",
    ]


def written(result, kind):
    structure = gemmi.read_structure_string(result.text(kind))
    structure.setup_entities()
    return structure


def openmm_bonds(result, kind):
    topology = {"pdb": app.PDBFile, "cif": app.PDBxFile}[kind](io.StringIO(result.text(kind))).topology
    return {frozenset(f"{end.residue.name} {end.name}" for end in bond) for bond in topology.bonds()}


@pytest.mark.parametrize("letter", ".S")
def test_a_modified_residue_is_bonded_into_its_chain(read, letter):
    lines = [f"HETATM{line[6:17]}SEP{line[20:]}" if int(line[22:26]) == 20 else line for line in chain("A")]
    cb, og = NATIVE.xyz[19, CB : CB + 2]
    last = max(k for k, line in enumerate(lines) if "SEP" in line)
    lines.insert(last + 1, atom("SEP", "P", "A", 20, og + 1.1 * (og - cb)))
    result = build(read(lines, entry("t", S[:19] + letter + S[20:], "t::::"), entry("q", f"{S[:19]}.{S[20:]}")))
    for kind in "pdb", "cif":
        structure = written(result, kind)
        before, residue, after = list(structure[0][0].get_polymer())[18:21]
        assert (residue.name, residue.seqid.num, structure.entities[0].full_sequence[19]) == ("SEP", 20, "SEP")
        assert [each.name for each in residue] == ["N", "CA", "C", "O", "CB", "OG", "P"]
        assert before["C"][0].pos.dist(residue["N"][0].pos) == pytest.approx(1.33, abs=0.03)
        assert after["N"][0].pos.dist(residue["C"][0].pos) == pytest.approx(1.33, abs=0.03)
        bonds = [("ALA C", "SEP N"), ("SEP C", "TYR N"), ("SEP CB", "SEP OG"), ("SEP OG", "SEP P")]
        assert set(map(frozenset, bonds)) <= openmm_bonds(result, kind)


def test_a_group_inside_a_chain_is_not_jumped_over(read):
    inside = [atom("CRO", f"C{k}", "A", 20, xyz) for k, xyz in enumerate(NATIVE.xyz[19, [N, CA, C]])]
    row = f"{S[:19]}.{S[20:]}"
    result = build(
        read([*chain("A", range(20)), *inside, *chain("A", range(21, 31))], entry("t", row, "t::::"), entry("q", row))
    )
    for kind in "pdb", "cif":
        (whole,) = written(result, kind)[0]
        assert [each.seqid.num for each in whole.get_polymer()] == list(range(1, 31))
        assert whole[18]["C"][0].pos.dist(whole[19]["C0"][0].pos) == pytest.approx(1.33, abs=0.1)
        assert sum(each.name == "OXT" for residue in whole for each in residue) == 1


def test_nucleotides_are_written_as_polymers_and_long_codes_get_stand_ins(read, tmp_path):
    x, y, z = NATIVE.xyz[:30, CA].max(0) + 3
    names = {"P": 0, "C1'": 1.8, "O3'": 3.2}
    strands = [
        atom(base, name, place, k + 1, (x + 4.8 * k + step, y + 5 * (place == "R"), z))
        for place, bases in (("D", ["DA", "DT", "DG"]), ("R", ["U", "PSU"]))
        for k, base in enumerate(bases)
        for name, step in names.items()
    ]
    compounds = [atom(code, "C1", "A", 101 + k, (x, y, z + 5 + 5 * k)) for k, code in enumerate(["LIG", "XXX"])]
    structure = gemmi.read_pdb_string("\n".join([*chain("A"), *compounds, *strands]))
    structure.rename_residues("XXX", "A1AA6")
    structure.setup_entities()
    structure.make_mmcif_document().write_file(str(tmp_path / "c.cif"))
    result = build(read([], entry("t", S + "../.....", "c:FIRST:A:LAST:R"), entry("q", S + "../.....")))
    for kind, code in ("pdb", "INH"), ("cif", "A1AA6"):
        protein, dna, rna = written(result, kind)[0]
        assert [each.name for each in protein[30:]] == ["LIG", code]
        assert [(each.name, each.het_flag) for each in rna.get_polymer()] == [("U", "A"), ("PSU", "H")]
        assert dna.get_polymer().check_polymer_type() == gemmi.PolymerType.Dna
    assert result.text().count("A1AA6 is called INH") == 1


@pytest.fixture(scope="module")
def fault(shared):
    def run(name):
        path = shared / "data" / "faults" / name
        return hhmodel.build(path, templates=path.parent)

    return run


def test_real_haem_is_its_own_chains_and_openmm_sees_its_bonds(fault):
    result = fault("wrong-ligand/b.pir")
    for kind in "pdb", "cif":
        (link,) = written(result, kind).connections
        assert (link.partner1.atom_name, link.partner2.atom_name) == ("NE2", "FE")
        assert (link.type, link.reported_distance) == (gemmi.ConnectionType.MetalC, pytest.approx(2.1, abs=0.15))
        # Its 43 heavy atoms make eight rings.
        assert sum(all(end.startswith("HEM") for end in bond) for bond in openmm_bonds(result, kind)) == 50


def test_real_old_ligands_and_dna(fault):
    for ligand in fault("no-element-column/dimer.ali").model.ligands:
        assert dict(zip(*np.unique(ligand.elements, return_counts=True), strict=True)) == dict(C=21, N=7, O=15, P=2)
    result = fault("dna/dna.pir")
    for kind in "pdb", "cif":
        polymers = [each.get_polymer() for each in written(result, kind)[0]]
        assert [(len(each), each.check_polymer_type().name) for each in polymers[:3]] == [
            (n, "Dna") for n in (16, 11, 5)
        ]


def test_old_line_ends_and_no_break_spaces_in_coordinates(tmp_path):
    text = "\n".join(chain("A"))
    mmcif = gemmi.read_pdb_string(text).make_mmcif_document().as_string()
    for odd in mmcif.replace("\n", "\r"), text.replace(" ", "\N{NO-BREAK SPACE}"):
        (path := tmp_path / "odd").write_bytes(odd.encode())
        np.testing.assert_array_equal(read_chain(path).xyz, NATIVE.xyz[:30])


def test_only_a_chain_of_a_complex_may_have_no_hits(tmp_path):
    (empty,) = parse_searches(search(), tmp_path / "x.hhr")
    candidates = candidates_from_search(empty, S, Options(templates=(tmp_path,), complex=True))
    assert (candidates.query.sequence, candidates.hits) == (S, ())
    with pytest.raises(InputError, match="no alignments"):
        candidates_from_search(empty, S, Options(templates=(tmp_path,)))
