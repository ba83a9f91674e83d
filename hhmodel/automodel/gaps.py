"""The stretches of a model around its alignment's gaps, from which scripts select what is to move."""

import numpy as np

from hhmodel.automodel.addressing import Addressed
from hhmodel.automodel.mirror import Mirror
from hhmodel.records import Problem


class Gaps:
    """AutoModel's methods for that. Each takes the alignment, as in MODELLER, though the model knows it already."""

    _mirror: Mirror
    _problem: Problem

    def loops(
        self,
        aln: object,
        minlength: int,
        maxlength: int,
        insertion_ext: int | None,
        deletion_ext: int,
        include_termini: bool = True,
    ) -> list[Addressed]:
        """Stretches around residues that no template covers, and around deletions that every template has."""
        position, found = self._problem.positions(), []
        for chain in self._mirror.chains:
            residues = [each for each in chain.residues if not each.hetatm]
            part = position[:, [self._mirror.positions[each] for each in residues]]
            paired = (part[:, 1:] >= 0) & (part[:, :-1] >= 0)
            loose = np.zeros(len(residues), bool)
            if insertion_ext is not None:
                for i in np.flatnonzero((part < 0).all(0)):
                    loose[max(i - insertion_ext, 0) : i + insertion_ext + 1] = True
            for i in np.flatnonzero(paired.any(0) & ~(paired & (np.diff(part) == 1)).any(0)):
                loose[max(i + 1 - deletion_ext, 0) : i + 1 + deletion_ext] = True
            for first, end in np.flatnonzero(np.diff(loose, prepend=False, append=False)).reshape(-1, 2):
                if minlength <= end - first <= maxlength and (include_termini or 0 < first < end < len(residues)):
                    found.append(Addressed(residues[first:end]))
        return found

    def get_insertions(
        self, aln: object, minlength: int, maxlength: int, extension: int, include_termini: bool = True
    ) -> list[Addressed]:
        """Only those around residues that no template covers."""
        return self.loops(aln, minlength, maxlength, extension, 0, include_termini)

    def get_deletions(self, aln: object, extension: int, include_termini: bool = True) -> list[Addressed]:
        """Only those around deletions."""
        return self.loops(aln, 1, len(self._mirror.residues), None, extension, include_termini)
