import gzip
import re

import gemmi
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hhmodel.chemistry import ATOM_NAMES, CA, HAS_ATOM, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.errors import TemplateError
from hhmodel.formats.structure import read_chain, read_structure

NATIVE = EXAMPLE / "native.pdb.gz"
TEXT = gzip.decompress(NATIVE.read_bytes()).decode()
ATOMS = [line for line in TEXT.splitlines() if line.startswith("ATOM")]


def joined(lines):
    return "\n".join(lines) + "\n"


def as_mmcif(text):
    structure = gemmi.read_pdb_string(text)
    structure.setup_entities()
    return structure.make_mmcif_document().as_string()


def as_chain(name, shift=0.0):
    return [f"{line[:20]}{name:>2}{line[22:30]}{float(line[30:38]) + shift:8.3f}{line[38:]}" for line in ATOMS]


def read(text, folder, chain_id=None):
    (path := folder / "any name").write_bytes(text.encode(errors="surrogateescape"))
    return read_chain(path, chain_id)


def test_every_atom_is_in_its_slot():
    chain = read_chain(NATIVE)
    for i, residue in enumerate(gemmi.read_structure(str(NATIVE))[0][0]):
        names = ATOM_NAMES[residue_types(chain.sequence)[i]]
        assert chain.xyz[i, : len(names)] == pytest.approx(np.array([residue[n][0].pos.tolist() for n in names]))


def with_altlocs():
    for line in ATOMS:
        yield f"{line[:16]}A{line[17:]}"
        yield f"{line[:16]}B{line[17:30]}   0.000{line[38:]}"


SAME = {
    "crlf and bom": lambda: "\ufeff" + TEXT.replace("\n", "\r\n"),
    "latin-1 title": lambda: "TITLE     2 \udcc5\nAUTHOR    J.S\udcd6DING\n" + TEXT,
    "mmcif with accents": lambda: as_mmcif(TEXT) + "_struct.title '2 \udcc5'\n_audit_author.name 'Söding, J.'\n",
    "cr": lambda: TEXT.replace("\n", "\r"),
    "mmcif": lambda: as_mmcif(TEXT),
    "mmcif with crlf and bom": lambda: "\ufeff# saved\r\n" + as_mmcif(TEXT).replace("\n", "\r\n"),
    "id in columns 73-80": lambda: joined(f"{line[:72]}1LDN{n:4}" for n, line in enumerate(ATOMS)),
    "short lines, blank chain": lambda: joined(line[:54] for line in as_chain("")),
    "numbers backwards": lambda: joined(f"{line[:22]}{100 - int(line[22:26]):4}{line[26:]}" for line in ATOMS),
    "insertion codes": lambda: joined(
        f"{line[:22]}{int(line[22:26]) // 3:4}{' AB'[int(line[22:26]) % 3]}{line[27:]}" for line in ATOMS
    ),
    "altlocs": lambda: joined(with_altlocs()),
    "selenomethionine": lambda: re.sub(r"ATOM  (.{11})MET", r"HETATM\1MSE", TEXT.replace(" SD  MET", "SE   MET")),
    "force field": lambda: TEXT.replace("HIS", "HSD").replace("CYS", "CYX").replace("CD1 ILE", "CD  ILE"),
    "nmr": lambda: joined(["MODEL        1", *ATOMS, "ENDMDL", "MODEL        2", *as_chain("A", 5), "ENDMDL"]),
    "trajectory": lambda: joined([*ATOMS, "END", *as_chain("A", 5), "END"]),
    "stray TER": lambda: re.sub(r"(?m)^(ATOM.{9}N   GLY)", r"TER\n\1", TEXT),
    "free amino acid and calcium": lambda: (
        joined([*ATOMS, *(f"HETATM{line[6:22]} 900{line[26:]}" for line in as_chain("A", 80)[:8])])
        + "HETATM 9999 CA    CA A 901       0.000   0.000   0.000\n"
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_of_one_chain(form, tmp_path):
    chain, clean = read(SAME[form](), tmp_path), read_chain(NATIVE)
    assert chain.sequence == clean.sequence
    np.testing.assert_array_equal(chain.xyz, clean.xyz)
    assert not chain.predicted


@pytest.mark.parametrize("convert", [str, as_mmcif])
@pytest.mark.parametrize(("name", "shift"), [("A", 0), ("a", 10), ("Aa", 20), ("1", 30)])
def test_one_chain_of_several(convert, name, shift, tmp_path):
    text = convert(joined([*ATOMS, *as_chain("a", 10), *as_chain("Aa", 20), *as_chain("1", 30)]))
    np.testing.assert_allclose(
        read(text, tmp_path, name).xyz, read_chain(NATIVE).xyz + np.array([shift, 0, 0]), 0, 1e-3
    )
    with pytest.raises(TemplateError, match="no protein chain 'Z'"):
        read(text, tmp_path, "Z")


def test_files_joined_with_cat(tmp_path):
    assert len(read(joined([*ATOMS, "END   ", *as_chain("B"), "END"]), tmp_path, "B").sequence) == 316


@pytest.mark.parametrize("text", ["", "<html>Not found</html>", "data_x\nloop_\n_a.b\n'", ATOMS[0], ATOMS[0][:30]])
def test_unusable_files_say_so(text, tmp_path):
    with pytest.raises(TemplateError, match=r"^any name (has no|is not valid)"):
        read(text, tmp_path)


# Residues, missing heavy atoms, resolution, predicted
WILD = {
    "1a8o.pdb": (70, 0, 1.7, False),
    "1gbt.cif": (223, 0, 2.0, False),
    "1gdr.ent": (105, 709, 3.5, False),
    "1k6p.cif": (99, 6, 2.2, False),
    "1o1z.pdb": (226, 23, 1.6, False),
    "1orc.pdb": (64, 4, 1.54, False),
    "1out.cif": (142, 0, 2.3, False),
    "2ofg.cif": (106, 0, np.nan, False),
    "3jqh.cif": (23, 0, 2.201, False),
    "6wqa.cif": (391, 111, np.nan, False),
    "6ydw-chain-Bj.cif": (217, 0, 4.2, False),
    "AF-A0A024L8A3-F1-model_v4.cif": (21, 0, np.nan, True),
    "amber-lysozyme.pdb": (162, 0, np.nan, False),
    "charmm-names.pdb": (384, 0, np.nan, False),
    "colabfold-unrelaxed.pdb": (130, 0, np.nan, True),
    "d1nz0a_.pdb": (109, 31, np.nan, False),
}


@pytest.mark.parametrize("name", WILD)
def test_awkward_real_files(shared, name):
    chain = read_chain(shared / "data" / "structures-wild" / f"{name}.gz")
    missing = np.count_nonzero(HAS_ATOM[residue_types(chain.sequence)] & np.isnan(chain.xyz[..., 0]))
    assert (len(chain.sequence), missing, chain.resolution, chain.predicted) == pytest.approx(WILD[name], nan_ok=True)
    assert "X" not in chain.sequence
    assert np.median(np.linalg.norm(np.diff(chain.xyz[:, CA], axis=0), axis=1)) == pytest.approx(3.8, abs=0.1)


@pytest.mark.parametrize("convert", [str, as_mmcif])
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4000), st.integers(0, 9), st.text("AH 09-.n'_\né\0", max_size=9)), max_size=4))
def test_any_edit_gives_a_chain_or_a_clear_error(tmp_path_factory, convert, edits):
    text = convert(joined(ATOMS[:40]))
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    (path := tmp_path_factory.getbasetemp() / "edited").write_bytes(text.encode())
    try:
        structure = read_structure(path, "A")
    except TemplateError as error:
        assert "\n" not in str(error)
        return
    assert structure.chain_ids() and structure.label(0)
    assert structure.polymer.sequence.isalpha() and np.isfinite(structure.polymer.xyz[:, CA]).all()


def test_a_line_in_colour_codes_is_refused_rather_than_skipped(tmp_path):
    lines = gzip.decompress((EXAMPLE / "native.pdb.gz").read_bytes()).splitlines()
    lines[40] = b"\x1b[31m" + lines[40] + b"\x1b[0m"
    (tmp_path / "red.pdb").write_bytes(b"\n".join(lines))
    with pytest.raises(TemplateError, match="line 41: holds a terminal's colour codes"):
        read_chain(tmp_path / "red.pdb")
