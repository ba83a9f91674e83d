"""What a sequence brings to an alignment as the query, and what a chain brings as the template."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, CA
from hhmodel.errors import TooLargeError
from hhmodel.formats.rows import codes, letters
from hhmodel.records import Chain
from hhmodel.restraints.runtime import run_network
from hhmodel.search import language_model
from hhmodel.search.shape import FEATURES, shape_features

FOLDER = language_model.GRAPH.parent  # of the aligner's network
MAX_RESIDUES = 10_000  # on either side; two such chains take 2 GB to align
TYPES = len(AMINO_ACIDS) + 1  # the last is any other letter
CONSENSUS = AMINO_ACIDS + AMINO_ACIDS.lower() + "~"  # as HH-suite marks a profile's columns: conserved, less so, not
SS_STATES = "HEChec"  # predicted secondary structure, sure and less sure
STEP = np.float32(1 / 20)  # of a packed number. Each column has a mean square of 1, so a byte reaches far enough.
_TYPE_OF_BYTE = np.array([AMINO_ACIDS.find(chr(byte)) % TYPES for byte in range(256)])
_GAP_WEIGHTS = 1 / (1 + np.exp(-float(STEP) * np.arange(256).astype(np.int8)))  # of each packed logit


@dataclass(frozen=True)
class Side:
    """The n residues of a query or a template. A pair's score, in nats, is the dot product of its two vectors."""

    sequence: str
    vectors: np.ndarray  # (n, columns) float32; the first columns matter most
    gaps: np.ndarray  # (4, n) float64 weights, as `paths` takes them
    consensus: str  # what HH-suite would be expected to show for a profile of the family
    ss_pred: str = ""  # of a query

    def cut(self, part: slice) -> "Side":
        return Side(self.sequence[part], self.vectors[part], self.gaps[:, part].copy(), self.consensus[part])


def types_of(sequence: str) -> np.ndarray:
    return _TYPE_OF_BYTE[codes(sequence)]


@lru_cache(16)
def encode_query(sequence: str) -> Side:
    found = _outputs(sequence, None)
    consensus, ss_pred = _most_likely(found["consensus"], CONSENSUS), _most_likely(found["ss_pred"], SS_STATES)
    return Side(
        sequence, found["query"], _gap_weights(_packed(found["query_gaps"])), letters(consensus), letters(ss_pred)
    )


def encode_template(template: Chain | str) -> Side:
    """A bare sequence will do, though a structure aligns better."""
    return unpack(template if isinstance(template, str) else template.sequence, pack(template))


def pack(template: Chain | str) -> np.ndarray:
    """(n, columns + 5) int8, as an index stores it: each residue's vector, its gap logits and its consensus letter."""
    found = _outputs(template, None) if isinstance(template, str) else _outputs(template.sequence, template.xyz[:, CA])
    consensus = _most_likely(found["consensus"], CONSENSUS).view(np.int8)
    return np.column_stack([_packed(found["template"]), _packed(found["template_gaps"]), consensus])


def unpack(sequence: str, packed: np.ndarray) -> Side:
    return Side(sequence, packed[:, :-5] * STEP, _gap_weights(packed[:, -5:-1]), letters(packed[:, -1]))


@lru_cache(64)  # a folder's neighbours often have one sequence, and a multiple alignment asks for every pair
def _embedding(sequence: str) -> np.ndarray:
    return language_model.embed(sequence)


def _outputs(sequence: str, ca: np.ndarray | None) -> dict[str, np.ndarray]:
    if len(sequence) > MAX_RESIDUES:
        raise TooLargeError(f"{len(sequence)} residues are beyond the aligner's limit of {MAX_RESIDUES}; give a part")
    shape = np.zeros((len(sequence), FEATURES), np.float32) if ca is None else shape_features(ca)
    return run_network(FOLDER, "aligner", embeddings=_embedding(sequence), types=types_of(sequence), shape=shape)


def _packed(values: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(values / STEP), -127, 127).astype(np.int8)


def _gap_weights(packed: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(_GAP_WEIGHTS[packed.T])


def _most_likely(logits: np.ndarray, alphabet: str) -> np.ndarray:
    return codes(alphabet)[logits.argmax(1)]
