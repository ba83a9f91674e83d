import numpy as np

from hhmodel.chemistry import CA
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.training import aligner_fitting
from hhmodel.training.aligner_examples import Examples, Pair, Protein, structural_alignment
from hhmodel.training.families import sequence_partner

CHAINS = {path.name[:4]: read_chain(path) for path in sorted((EXAMPLE / "templates").iterdir())[:4]}
PROTEINS = {name: Protein(c.sequence[:90], c.xyz[:90, CA].astype(float)) for name, c in CHAINS.items()}


def test_structures_mend_a_shifted_stretch_and_find_a_deletion():
    ca, kept = CHAINS["1a5z"].xyz[:150, CA].astype(float), np.r_[:70, 76:150]
    seed = np.r_[:20, 23:70, 76:140], np.r_[:20, 20:67, 70:134]
    i, j = structural_alignment(ca, ca[kept][:, [1, 2, 0]] + 9, *seed)
    assert i.tolist() == kept.tolist() and j.tolist() == list(range(len(kept)))


def test_fitting_lowers_the_loss_and_resumes(language_model, tmp_path, monkeypatch):
    def pair(a, b):
        partner = sequence_partner(PROTEINS[a].sequence, PROTEINS[b].sequence)
        index = structural_alignment(
            PROTEINS[a].ca, PROTEINS[b].ca, np.flatnonzero(partner >= 0), partner[partner >= 0]
        )
        return Pair((a, b), np.array(index), 1.0)

    monkeypatch.setattr(aligner_fitting, "PAIRS", 2)
    a, b, c, d = PROTEINS
    pairs, lines = [pair(a, b), pair(c, d)], []
    # The pair that is reported on is a copy of one that is learned: two pairs teach nothing about others.
    proteins, copy = PROTEINS | {"copy": PROTEINS[a]}, Pair(("copy", b), pairs[0].index, 1.0)
    examples = Examples(proteins, [*pairs, copy], {name: set(proteins) for name in proteins}, {"copy"})
    for steps in 1, 15, 15:
        aligner_fitting.fit(examples, steps, tmp_path, lines.append)
    before, after = (float(line.split("loss ")[1].split()[0]) for line in lines)
    assert 0 < after < before
