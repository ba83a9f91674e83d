"""Make data/example from the lactate dehydrogenases in Debian's theseus-examples, with HH-suite.

python -m hhmodel.training.example /usr/share/doc/theseus/examples/ldh
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hhmodel.data import EXAMPLE
from hhmodel.formats.coordinates import parse_structure
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.formats.structure import read_chain
from hhmodel.inputs.sequences import read_sequences

QUERY = "1ldn_A"
TEMPLATES = ("1ez4_A", "1a5z_A", "1lld_A", "6ldh_A", "1i0z_A", "1guz_A")
SUBFAMILY = 0.4  # least identity to a chain of the sequences in its profile, so that the profiles differ


def profile_alignment(name: str, rows: dict[str, np.ndarray]) -> str:
    """Aligned FASTA of a chain and its nearer relatives, in the columns where the chain has a residue."""
    columns = is_upper(rows[name])
    relatives = [other for other, row in rows.items() if np.mean((row == rows[name])[columns]) >= SUBFAMILY]
    return "".join(f">{other}\n{letters(rows[other][columns])}\n" for other in dict.fromkeys([name, *relatives]))


def native_text(path: Path) -> str:
    """The chain's amino acids, numbered as a model of it is."""
    structure, _ = parse_structure(path)
    structure.setup_entities()
    structure.remove_ligands_and_waters()
    structure.remove_empty_chains()
    for number, residue in enumerate(structure[0][0], 1):
        residue.seqid.num, residue.seqid.icode = number, " "
    return structure.make_minimal_pdb()


def main(family: Path) -> None:
    rows = {each.name.removesuffix(".pdb"): codes(each.row.upper()) for each in read_sequences(family / "ldh.a2m.gz")}
    (EXAMPLE / "templates").mkdir(parents=True, exist_ok=True)
    for name in TEMPLATES:
        (EXAMPLE / "templates" / f"{name}.pdb.gz").write_bytes((family / f"{name}.pdb.gz").read_bytes())
    native = family / f"{QUERY}.pdb.gz"
    (EXAMPLE / "native.pdb.gz").write_bytes(gzip.compress(native_text(native).encode(), mtime=0))
    (EXAMPLE / "query.fasta").write_text(f">{QUERY} L-lactate dehydrogenase\n{read_chain(native).sequence}\n")

    with TemporaryDirectory() as folder:
        for name in (QUERY, *TEMPLATES):
            Path(folder, f"{name}.fas").write_text(profile_alignment(name, rows))
            subprocess.run(["hhmake", "-i", f"{name}.fas", "-M", "first", "-v", "0"], cwd=folder, check=True)
        templates = [word for name in TEMPLATES for word in ("-t", f"{name}.hhm")]
        command = ["hhalign", "-i", f"{QUERY}.hhm", *templates, "-o", "query.hhr", "-alt", "1", "-v", "0"]
        subprocess.run(command, cwd=folder, check=True)
        result = Path(folder, "query.hhr").read_text()
    (EXAMPLE / "query.hhr").write_text(re.sub(r"(?m)^(Command +)\S+", r"\1hhalign", result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
