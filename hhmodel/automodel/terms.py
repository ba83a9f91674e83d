"""All that a script asks of one AutoModel beyond its templates, as the builder's terms and as the .rsr."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hhmodel.automodel import user_restraints
from hhmodel.automodel.addressing import Residue
from hhmodel.automodel.mirror import Mirror
from hhmodel.automodel.unsupported import refuse, say
from hhmodel.backends.modeller import splines
from hhmodel.backends.modeller.energy import group_energies
from hhmodel.backends.modeller.terms import curve_splines, file_terms, native_terms
from hhmodel.chemistry import CA, CB
from hhmodel.formats.rsr import Restraint, restraints_text
from hhmodel.formats.structure import LINKED
from hhmodel.geometry.superposition import SHORTEST_SCALE, tm_fit
from hhmodel.guide import Guide
from hhmodel.records import Model, Start
from hhmodel.restraints.terms import Restraints

_RISE = 2.6  # Å that a residue of a loose loop spans; a taut strand gives 3.4
_HELD = 0.1  # Å by which a CA of a symmetric copy may give way to its surroundings


class ScriptTerms:
    """Gathers patches and restraints. `bounds` is what the builder is given."""

    def __init__(self, mirror: Mirror, restraints: user_restraints.Restraints) -> None:
        self._mirror, self._restraints = mirror, restraints
        self._disulfides: list[tuple[int, int]] = []
        self._links: list[tuple[Residue, Residue]] = []
        self._records: list[Restraint] = []  # all that the .rsr holds, apart from our own splines
        self._splines: splines.Splines | None = None
        self.bounds = native_terms([], mirror.flat, "")

    def join(self, first: Residue, second: Residue) -> None:
        """Add a disulfide."""
        low, high = sorted(self._mirror.positions[each] for each in (first, second))
        self._disulfides.append((low, high))

    def link(self, *residues: Residue) -> None:
        """Close a chain: a peptide bond from its last amino acid to its first."""
        own = [each for each in residues[0].chain.residues if not each.hetatm]
        if list(residues) != [own[-1], own[0]]:
            refuse("a LINK other than from a chain's last residue to its first")
        self._mirror.drop_oxt(own[-1])
        self._links.append((own[-1], own[0]))

    def from_script(self) -> bool:
        """Take what the hooks have added. True if that is anything."""
        self._records = self._restraints.records + self._link_records()
        self._settle(native_terms(self._records, self._mirror.flat, "special_restraints"))
        return bool(self._records or self._disulfides or self._restraints.symmetry)

    def from_file(self, records: list[Restraint], name: str) -> None:
        """Take a csrfile's records."""
        self._records = records
        terms, unused = file_terms([*records, *self._link_records()], self._mirror.flat, name)
        if unused:
            say(f"{name}: the builder's own stereochemistry and torsions stand for {unused} of its restraints")
        self._settle(terms)

    def _link_records(self) -> list[Restraint]:
        return [record for pair in self._links for record in user_restraints.peptide_bond(*pair)]

    def _settle(self, terms: Restraints) -> None:
        self.bounds = replace(terms, disulfides=(*terms.disulfides, *self._disulfides))

    def room_for_links(self) -> np.ndarray:
        """(L,) bool: the fewest residues at both ends of each linked chain that can span the way between them."""
        free = np.zeros(len(self._mirror.positions), bool)
        for last, first in self._links:
            own = [each for each in first.chain.residues if not each.hetatm]
            ca = self._mirror.xyz[[each.atoms["CA"].index - 1 for each in own]]
            apart = np.linalg.norm(ca - ca[::-1], axis=1)
            count = int(np.argmax(apart <= _RISE * 2 * np.arange(len(ca)) + LINKED))
            start, end = self._mirror.positions[first], self._mirror.positions[last] + 1
            free[start : start + count] = free[end - count : end] = True
        return free

    def symmetrical(self, model: Model, start: Start | None) -> Start | None:
        """A start on which both sides of each Symmetry have one backbone, each in its own place; None if there is none.

        The first side lends its shape, unless only the second has already been given one.
        """
        xyz, settled, position = model.xyz.copy(), np.zeros(len(model.xyz), bool), self._mirror.positions
        is_free = start.movable[:, CA] if start and start.movable is not None else ~settled
        for symmetry in self._restraints.symmetry:
            residues = dict.fromkeys((a.residue, b.residue) for a, b in symmetry.pairs)
            pairs = np.array([(position[a], position[b]) for a, b in residues if a in position and b in position])
            if len(pairs) < 3:
                continue
            source, copy = pairs.T if settled[pairs[:, 0]].sum() >= settled[pairs[:, 1]].sum() else pairs.T[::-1]
            _, rotation, shift = tm_fit(xyz[source, CA], xyz[copy, CA], max(len(copy), SHORTEST_SCALE), True)
            xyz[copy[is_free[copy]], :CB] = xyz[source[is_free[copy]], :CB] @ rotation.T + shift
            xyz[copy[is_free[copy]], CB:] = np.nan
            settled[pairs] = True
        return Start(xyz, start.movable if start else None, hold_ca=_HELD) if settled.any() else None

    def file(self, guide: Guide) -> bytes:
        """The .rsr: our curves, then the script's restraints."""
        self._splines = curve_splines(guide, self._mirror.flat)
        header, own = restraints_text(self._records).encode().split(b"\n", 1)
        return b"".join([header, b"\n", splines.text(self._splines), own])

    def energies(self) -> Counter[int]:
        """kcal/mol of the .rsr on the present coordinates, by group."""
        total: Counter = Counter(group_energies(self._records, self._mirror.xyz))
        total.update(splines.group_energies(self._splines, self._mirror.xyz) if self._splines else {})
        return total
