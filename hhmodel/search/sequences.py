"""Search plain sequences with HMMER's jackhmmer. It needs no language model, and finds fewer remote relatives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hhmodel.formats.rows import codes, is_letter

# HMMER's three filters let these shares of unrelated sequences through. A small database can afford more of them.
_FILTERS = {"F1": (0.02, 2000), "F2": (1e-3, 800), "F3": (1e-5, 400)}  # least share, and the number wanted


class SequenceHit(NamedTuple):
    index: int  # type: ignore[assignment]  # among the sequences
    evalue: float
    query_index: np.ndarray  # (A,) rising positions of the pairs of its best domain
    template_index: np.ndarray


def search_sequences(
    query: str, sequences: Sequence[str], iterations: int = 3, max_evalue: float = 10.0, lax: bool = True
) -> list[SequenceHit]:
    """The upper-case sequences that are like the query, best first. Each iteration makes a profile of the sure ones.

    Without `lax`, HMMER's own filters hold, which is several times quicker and enough for clear relatives.
    """
    from pyhmmer import easel, plan7

    if not sequences:
        return []
    alphabet = easel.Alphabet.amino()

    def digital(name: object, sequence: str) -> Any:
        return easel.TextSequence(name=str(name), sequence=sequence).digitize(alphabet)

    block: Any = easel.DigitalSequenceBlock(alphabet, [digital(*each) for each in enumerate(sequences)])
    filters = {name: min(max(least, lax * wanted / len(block)), 1.0) for name, (least, wanted) in _FILTERS.items()}
    pipeline = plan7.Pipeline(alphabet, E=max_evalue, domE=max_evalue, incE=1e-3, incdomE=1e-3, **filters)  # type: ignore[arg-type]
    for result in pipeline.iterate_seq(digital("query", query), block):
        if result.converged or result.iteration >= iterations:
            break
    found = []
    for hit in result.hits.reported:
        alignment = hit.best_domain.alignment
        own, other = is_letter(codes(alignment.hmm_sequence)), is_letter(codes(alignment.target_sequence))
        pairs = (
            (first - 2 + np.cumsum(side))[own & other]
            for first, side in ((alignment.hmm_from, own), (alignment.target_from, other))
        )
        found.append(SequenceHit(int(hit.name), hit.evalue, *pairs))
    return found
