"""Train the aligner, and write it into data/aligner.

    python -m hhmodel.training.aligner SEARCHES STRUCTURES WORK [--hits FOLDER]

WORK keeps the embeddings and the state of training, so a run that is stopped goes on from there.
"""

import argparse
import pickle
from pathlib import Path

import torch
from torch import Tensor

from hhmodel.files import write_atomically
from hhmodel.search import encoding
from hhmodel.search.index import index_folder
from hhmodel.search.shape import shape_features
from hhmodel.training.aligner_calibration import calibrate, write_held_out_searches
from hhmodel.training.aligner_examples import Examples, cached_embedding, embeddings_from, read_examples
from hhmodel.training.aligner_fitting import fit
from hhmodel.training.aligner_network import AlignerNetwork, Outputs
from hhmodel.training.export import save_network

PER_QUERY, HELD_OUT, STEPS = 6, 600, 1700


class _Exported(torch.nn.Module):
    """One chain at a time, with the columns turned so that the first ones carry most of a score."""

    def __init__(self, network: AlignerNetwork, sample: list[dict[str, Tensor]]) -> None:
        super().__init__()
        self.network = network
        with torch.no_grad():
            outputs = [self._outputs(**each) for each in sample]
            own, other = (torch.cat([each[side] for each in outputs]).double() for side in (0, 2))
            values, axes = torch.linalg.eigh(other.T @ other / len(other))
            root = (values + 0.05 * values.median()).sqrt()  # so that a rare letter's column stays within a byte
            own = own @ axes * root
            turn = torch.linalg.eigh(own.T @ own)[1].flip(1)
        # The product of the two is the identity, so every score stays what it was.
        self.query, self.template = (torch.nn.Parameter((each @ turn).float()) for each in (axes * root, axes / root))

    def _outputs(self, embeddings: Tensor, types: Tensor, shape: Tensor) -> Outputs:
        return self.network(self.network.standardised(embeddings), types, shape, torch.ones(1))

    def forward(self, embeddings: Tensor, types: Tensor, shape: Tensor) -> tuple[Tensor, ...]:
        found = self._outputs(embeddings, types, shape)
        return tuple(found._replace(query=found.query @ self.query, template=found.template @ self.template))


def export(network: AlignerNetwork, examples: Examples, cache: Path, folder: Path) -> None:
    """Write the network as `search/encoding.py` runs it."""
    sample = [
        {
            "embeddings": torch.from_numpy(cached_embedding(protein.sequence, cache)).float(),
            "types": torch.from_numpy(encoding.types_of(protein.sequence)),
            "shape": torch.from_numpy(shape_features(protein.ca)),
        }
        for protein in list(examples.proteins.values())[:: 1 + len(examples.proteins) // 300]
    ]
    axes = {name: {0: "residues"} for name in sample[0]}
    save_network(_Exported(network, sample), sample[0], axes, Outputs._fields, folder, "aligner")
    (folder / "aligner.safetensors").unlink()  # it is never trained further, so the graph is all that need ship


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "searches", "structures", "work":
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument(
        "--hits", type=Path, help="write the held-out queries' searches here, to train other networks on"
    )
    given = parser.parse_args()
    kept, cache = given.work / "examples.pickle", given.work / "embeddings"
    if not kept.exists():
        write_atomically(kept, pickle.dumps(read_examples(given.searches, given.structures, PER_QUERY, HELD_OUT)))
    examples = pickle.loads(kept.read_bytes())
    export(fit(examples, given.steps, given.work), examples, cache, encoding.FOLDER)
    with embeddings_from(cache):
        index_folder(given.structures)
        calibrate(examples, given.structures)
        if given.hits:
            write_held_out_searches(examples, given.structures, given.hits)


if __name__ == "__main__":
    main()
