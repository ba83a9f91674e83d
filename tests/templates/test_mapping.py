from dataclasses import replace

import gemmi
import numpy as np
import pytest

from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.errors import TemplateError
from hhmodel.formats.rows import hit_from_rows
from hhmodel.formats.structure import read_chain, read_structure
from hhmodel.inputs import read_candidates
from hhmodel.options import Options
from hhmodel.templates.library import Library
from hhmodel.templates.mapping import load_template, locate, map_hit

NATIVE = EXAMPLE / "native.pdb.gz"
WHOLE = read_chain(NATIVE)


def hit_for(sequence, start=0, name="1ldn_A"):
    return replace(hit_from_rows(1, name, sequence, sequence), template_start=start)


def save(folder, observed, seqres, chain_id="A"):
    """The example's native with only some residues, numbered without gaps so that numbers are no help."""
    structure = gemmi.read_structure(str(NATIVE))
    structure.setup_entities()
    chain = structure[0][0]
    structure.entities[0].full_sequence = [residue.name for residue in chain] if seqres else []
    for i in np.flatnonzero(~observed)[::-1]:
        del chain[int(i)]
    for number, residue in enumerate(chain):
        residue.seqid.num = number
    chain.name = chain_id
    structure.write_pdb(str(folder / "1ldn.pdb"))
    return Library([folder])


@pytest.mark.parametrize("seqres", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_unobserved_residues(seed, seqres, tmp_path):
    random = np.random.default_rng(seed)
    observed = np.ones(316, bool)
    for start in (0, 60, 120, 180, 240, 305):
        observed[start + random.integers(10) * (start > 0) :][: random.integers(2, 25)] = False
    start, end = random.integers(0, 55), random.integers(280, 317)
    template = load_template(hit_for(WHOLE.sequence[start:end], start), end - start, save(tmp_path, observed, seqres))
    assert (template.position >= 0).tolist() == observed[start:end].tolist()
    found = template.chain.xyz[template.position[template.position >= 0], CA]
    np.testing.assert_array_equal(found, WHOLE.xyz[start:end][observed[start:end], CA])


def test_mutations_a_tag_and_an_inserted_domain():
    sequence = "HHHHHH" + WHOLE.sequence[:40] + "WX" + WHOLE.sequence[42:100] + WHOLE.sequence[200:]
    index = locate(sequence, WHOLE, np.zeros(316, bool))
    assert index.tolist() == [-1] * 6 + [*range(100), *range(200, 316)]


def test_modified_residues_that_the_sequence_omits():
    modified = np.isin(np.arange(316), [303, 304, 307, 310, 311, 314])
    kept = np.flatnonzero(~modified)
    assert locate("".join(WHOLE.sequence[i] for i in kept), WHOLE, modified).tolist() == kept.tolist()


@pytest.mark.parametrize("piece", [WHOLE.sequence[10:40], WHOLE.sequence[10:20] + "W" + WHOLE.sequence[21:40]])
def test_the_right_one_of_identical_repeats(piece):
    repeats = replace(WHOLE, sequence=WHOLE.sequence[:79] * 4)
    assert [locate(piece, repeats, np.zeros(316, bool), start)[0] for start in (12, 165)] == [10, 168]


@pytest.mark.parametrize("chain_id", ["", "a", "X"])
def test_a_renamed_chain_is_found_by_its_sequence(chain_id, tmp_path):
    template = load_template(hit_for(WHOLE.sequence), 316, save(tmp_path, np.ones(316, bool), False, chain_id))
    assert (template.chain_id, template.position.tolist()) == (chain_id, list(range(316)))


def test_another_protein_and_an_unobserved_domain_are_refused(tmp_path):
    library = save(tmp_path, np.arange(316) > 100, True)
    relative = read_chain(EXAMPLE / "templates" / "1ez4_A.pdb.gz").sequence
    for sequence, cause in (WHOLE.sequence[20:90], "no coordinates"), (relative, "not among"):
        with pytest.raises(TemplateError, match=cause):
            load_template(hit_for(sequence), len(sequence), library)


def test_seqres_maps_as_the_archive_says(shared):
    """mmCIF files state each residue's place in SEQRES, which the mapping does not read."""
    data = shared / "data"
    paths = [*data.glob("hhr-wild/case-weak-hits/*.cif.gz"), *data.glob("structures-wild/[12]*.cif.gz")]
    for path in [*paths, data / "structures-wild" / "6ydw-chain-Bj.cif.gz"]:
        model = gemmi.read_structure(str(path))[0]
        for chain_id in read_structure(path).chain_ids():
            structure = read_structure(path, chain_id)
            full = structure.full_sequences[chain_id]
            position = map_hit(hit_for(full), len(full), structure, path).position
            stated = {residue.label_seq - 1 for residue in model[chain_id].get_polymer() if residue.get_ca()}
            assert np.flatnonzero(position >= 0).tolist() == sorted(stated), (path.name, chain_id)


def test_a_real_search_with_repeats(shared):
    folder = shared / "data" / "hhr-wild" / "case-wga"
    candidates = read_candidates(folder / "query.hhr.gz", Options(templates=(folder,), exclude=("2uvo",)))
    assert len(candidates.query.sequence) == 171
    present = [hit for hit in candidates.hits if (folder / f"{hit.name[:4].lower()}.pdb.gz").exists()]
    assert len(present) > 30
    for hit in present:
        template = candidates.load(hit)
        pairs = zip(template.position[hit.query_index], hit.template_index, strict=True)
        letters = [(template.chain.sequence[i], hit.template_sequence[j]) for i, j in pairs if i >= 0]
        assert len(letters) >= len(hit.query_index) - 2
        assert all(listed in (found, "X") for found, listed in letters)
