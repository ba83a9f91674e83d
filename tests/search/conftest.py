import gemmi
import pytest

from hhmodel.data import EXAMPLE
from hhmodel.inputs.sequences import read_sequences


@pytest.fixture(scope="session")
def query():
    return read_sequences(EXAMPLE / "query.fasta")[0].sequence


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HHMODEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def write():
    """Writes a PDB or mmCIF file whose chains are pieces of the example's structures: A=("1a5z", 0, 140)."""

    def write(path, **chains):
        structure, model = gemmi.Structure(), gemmi.Model(1)
        for name, (entry, start, end) in chains.items():
            source = EXAMPLE / "native.pdb.gz" if entry == "native" else EXAMPLE / "templates" / f"{entry}_A.pdb.gz"
            chain = gemmi.Chain(name)
            chain.append_residues(list(gemmi.read_structure(str(source))[0][0])[start:end])
            model.add_chain(chain)
        structure.add_model(model)
        structure.setup_entities()
        path.parent.mkdir(parents=True, exist_ok=True)
        cif = path.suffix == ".cif"
        path.write_text(structure.make_mmcif_document().as_string() if cif else structure.make_pdb_string())
        return path

    return write
