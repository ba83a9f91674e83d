import gzip
import itertools
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hhmodel.automodel import script_files, unsupported
from hhmodel.automodel.running import run_script
from hhmodel.backends.modeller.topology import ATOM_ORDER
from hhmodel.chemistry import ATOM_NAMES, RESIDUE_NAMES, residue_types
from hhmodel.data import EXAMPLE
from hhmodel.errors import MissingProgramError
from hhmodel.formats.rsr import Restraint, restraints_text
from hhmodel.formats.structure import read_chain

sys.path.insert(0, str(Path(__file__).parent))  # for small_jobs.py

RUNS = ("t0967-single", "ns3-single", "t1001-multi", "cd40-multi", "gabarap-twochain", "p53-zinc-dimer")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HHMODEL_BACKEND", raising=False)
    for state in (unsupported.SAID, script_files.READ, script_files.WRITTEN):
        state.clear()


def describe(folder):
    """The files of a run, and its entries: the last is the target."""
    rsr, ini, alignment = (next(folder.glob(pattern)) for pattern in ("*.rsr*", "*.ini*", "*.[ap][li][ir]*"))
    with (gzip.open if alignment.suffix == ".gz" else open)(alignment, "rt") as lines:
        *knowns, sequence = (line[4:].strip() for line in lines if line.startswith(">P1;"))
    return SimpleNamespace(folder=folder, rsr=rsr, ini=ini, alignment=alignment, knowns=knowns, sequence=sequence)


@pytest.fixture(params=RUNS)
def real_run(shared, request):
    return describe(shared / "data/modeller-runs" / request.param)


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Files in MODELLER's formats for the first 60 residues of an example template, modelled on itself."""
    folder = tmp_path_factory.mktemp("small run")
    source = EXAMPLE / "templates/1a5z_A.pdb.gz"
    (folder / source.name).write_bytes(source.read_bytes())
    chain = read_chain(source)
    sequence = chain.sequence[:60]
    atoms = [
        (i, name, chain.xyz[i, ATOM_NAMES[kind].index(name)], RESIDUE_NAMES[kind])
        for i, kind in enumerate(residue_types(sequence))
        for name in ATOM_ORDER[kind]
    ]
    (folder / "part.ini").write_text(
        "".join(
            f"ATOM  {n:5}  {name:<3} {residue} A{i + 1:4}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00           {name[0]}\n"
            for n, (i, name, (x, y, z), residue) in enumerate(atoms, 1)
        )
    )
    (folder / "part.ali").write_text(
        f">P1;1a5z_A\nstructureX:1a5z_A:FIRST:A:+60:A::::\n{sequence}*\n>P1;part\nsequence:::::::::\n{sequence}*\n"
    )
    records = [Restraint(3, 1, 1, 1, (1, 2), (1.46, 0.03))]
    kinds = {9: ("CA", "CA", 10), 10: ("N", "O", 6), 23: ("CB", "O", 5), 26: ("CB", "CB", 6)}
    for group, (first, second, cutoff) in kinds.items():
        ends = ([(n, atom) for n, atom in enumerate(atoms, 1) if atom[1] == name] for name in (first, second))
        for (m, a), (n, b) in itertools.product(*ends):
            if b[0] - a[0] >= 2 and (d := np.linalg.norm(a[2] - b[2])) < cutoff:
                records.append(Restraint(3, 1, 1, group, (m, n), (d, 0.5)))
    (folder / "part.rsr").write_text(restraints_text(records))
    return describe(folder)


@pytest.fixture
def fresh_import(monkeypatch):
    """`hhmodel.automodel` chooses its route when it is imported."""
    import hhmodel

    def forget():
        for name in ("modeller", "modeller.automodel", "hhmodel.automodel"):
            sys.modules.pop(name, None)

    if package := sys.modules.get("hhmodel.automodel"):
        monkeypatch.setitem(sys.modules, "hhmodel.automodel", package)
        monkeypatch.setattr(hhmodel, "automodel", package)
    forget()
    yield
    forget()


@pytest.fixture
def standin(fresh_import, monkeypatch):
    """A `modeller` that replays the run given to `standin.replay`."""
    monkeypatch.syspath_prepend(Path(__file__).parent / "standin")
    import modeller.automodel

    return modeller


@pytest.fixture
def run():
    """Runs a script's text as `hhmodel run` does, and returns its variables."""

    def run_text(text, *arguments, name="script.py"):
        Path(name).write_text(textwrap.dedent(text))
        return run_script(Path(name), arguments)

    return run_text


@pytest.fixture
def no_language_model(monkeypatch):
    from hhmodel.search import aligner

    def absent(query, template):
        raise MissingProgramError("cannot fetch the language model")

    monkeypatch.setattr(aligner, "pair_posteriors", absent)


@pytest.fixture(params=["language_model", "no_language_model"])
def either_aligner(request):
    request.getfixturevalue(request.param)


@pytest.fixture
def no_modeller(fresh_import):
    sys.modules["modeller"] = None
