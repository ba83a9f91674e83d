import gzip
import random
import textwrap
from pathlib import Path

import pytest
from Bio.SeqUtils import seq3

from hhmodel.chemistry import AMINO_ACIDS
from hhmodel.data import EXAMPLE
from hhmodel.errors import InputError
from hhmodel.inputs.sequences import parse_proteins, read_sequences

SEQUENCE = read_sequences(EXAMPLE / "query.fasta")[0].sequence
DNA = "ATGAAAGCGTTTCTGGTTAACCCGGATCGTACCGGCATT" * 3


def wrapped(sequence, width=60):
    return "\n".join(textwrap.wrap(sequence, width))


def blocks(sequence):
    return [" ".join(textwrap.wrap(line, 10)) for line in textwrap.wrap(sequence, 60)]


def numbered(sequence):
    return "\n".join(f"{60 * k + 1:9} {line}" for k, line in enumerate(blocks(sequence.lower())))


READ = {
    "bare": SEQUENCE,
    "wrapped": wrapped(SEQUENCE) + "*\n",
    "double spaced": wrapped(SEQUENCE, 73).replace("\n", "\n\n"),
    "uneven, below a name": f">x\n{SEQUENCE[:7]}\n{SEQUENCE[7:200]}\n\n{SEQUENCE[200:]}",
    "numbered": numbered(SEQUENCE) + "\n//\n",
    "below rulers": "\n".join(f"        10         20\n{line}" for line in blocks(SEQUENCE)),
    "spaced letters": " ".join(SEQUENCE),
    "the end of GenBank": f"ORIGIN      \n{numbered(SEQUENCE)}\n//\n",
    "GenBank": f"LOCUS       NP_1  316 aa\nDEFINITION  an enzyme (x).\nORIGIN\n{numbered(SEQUENCE)}\n//\n\n",
    "UniProt": "ID   LDH_GEOSE  Reviewed;\nSQ   SEQUENCE   316 AA;\n     " + "\n     ".join(blocks(SEQUENCE)) + "\n//",
    "three letters": seq3(SEQUENCE),
    "three letters, hyphens": ">x\n" + wrapped("-".join(map(seq3, SEQUENCE))),
    "three letters, spaces": wrapped(" ".join(map(seq3, SEQUENCE)).upper()),
}
REFUSED = [
    ("Please build a model of my favourite enzyme and send it to me", "looks like words"),
    (">x\nmake the best stable lactate fermenter", "line 2.*looks like words"),
    ("insulin", "looks like words"),
    ("Acetylcholinesterase", "looks like words"),
    ("couldyoubuildamodelofourproteinforus", "no protein"),
    *((name, "accession") for name in ("P00344", "p00344", "NP_000509.1", "1LDN", "1ldn_A", "LDH_GEOSE", ">x\nQ9Y6K9")),
    ("A0A023GPI8\nsp|P00344|LDH_GEOSE", "accession"),
    (DNA, "nucleotide"),
    (">x\n" + DNA.replace("T", "U").lower(), "nucleotide"),
    (DNA.replace("CG", "RY").replace("TTT", "NNK"), "nucleotide"),
    (f"LOCUS       NM_1\nORIGIN\n{numbered(DNA)}\n//", "NM_1: this is a nucleotide"),
    (gzip.decompress((EXAMPLE / "native.pdb.gz").read_bytes()).decode(), "a structure"),
    ("data_x\nloop_\n_atom_site.id\n1\n", "a structure"),
    (f"{SEQUENCE}\n{SEQUENCE[:200]}", "several sequences"),
    (f"{SEQUENCE[:63]}\n{SEQUENCE[100:150]}", "several sequences"),
    (f"{wrapped(SEQUENCE)}\n\n{wrapped(SEQUENCE)}", "several sequences"),
    (f"{numbered(SEQUENCE[:120])}\n{numbered(SEQUENCE)}", "several sequences"),
    (f">x\n{SEQUENCE}*\n{SEQUENCE}", "line 2: the sequence ends"),
    *((f"{title}\n{wrapped(SEQUENCE)}", "line 1.*title") for title in ("LDH", "my enzyme, chain A", "Lactate")),
    (">x\n" + "X" * 40, "unknown"),
]


@pytest.mark.parametrize("form", READ)
def test_a_pasted_sequence_is_read_rightly(form):
    assert [record.sequence for record in parse_proteins(READ[form], Path("q"))] == [SEQUENCE]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_no_protein_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_proteins(text, Path("q"))


def test_no_protein_is_refused():
    rng = random.Random(0)
    unusual = ["GAGAGS" * 9, "GPP" * 10, "A" * 30, "MCTGCNACUG" + SEQUENCE[:30]]  # silk, collagen, a selenoprotein
    for sequence in unusual + ["".join(rng.choices(AMINO_ACIDS, k=rng.randint(20, 400))) for _ in range(200)]:
        for text in sequence, wrapped(sequence.lower(), rng.choice([50, 60, 70, 80])), numbered(sequence):
            assert parse_proteins(text, Path("q"))[0].sequence == sequence
