"""Every atom of a structure as arrays, whatever it belongs to."""

from dataclasses import dataclass

import gemmi
import numpy as np

from hhmodel.chemistry import WATERS
from hhmodel.errors import printable
from hhmodel.formats.bonds import find_bonds
from hhmodel.records import Label

TERMINAL_OXYGENS = ("OXT", "OT2", "OC2", "O2")


@dataclass(frozen=True)
class Atoms:
    """The n atoms of the first model, in file order."""

    xyz: np.ndarray  # (n, 3) Å
    name: np.ndarray  # (n,) str
    element: np.ndarray  # (n,) str, as in "C", "Zn"
    altloc: np.ndarray  # (n,) ASCII; 0 for an atom that has one place
    bfactor: np.ndarray  # (n,)
    serial: np.ndarray  # (n,)
    residue: np.ndarray  # (n,) rising count of places in the chains; alternative residue types share one
    residue_name: np.ndarray  # (n,) str
    chain_id: np.ndarray  # (n,) str
    number: np.ndarray  # (n,)
    insertion: np.ndarray  # (n,) ASCII
    is_water: np.ndarray  # (n,) bool
    is_heavy: np.ndarray  # (n,) bool: not hydrogen, and it has a place

    def label(self, atom: int) -> Label:
        """What the file calls an atom's residue."""
        return Label(str(self.chain_id[atom]), int(self.number[atom]), chr(self.insertion[atom]).strip())

    def residue_of(self, atom: int) -> str:
        """An atom's residue as reports name it: HOH A 301."""
        return printable(f"{self.residue_name[atom]} {self.label(atom)}")

    def describe(self, atom: int) -> str:
        """An atom as reports name it: CYS A 42 SG."""
        return printable(f"{self.residue_of(atom)} {self.name[atom]}")

    def is_same(self, other: "Atoms") -> bool:
        """Whether the two have as many atoms, at the same places."""
        return np.array_equal(self.xyz, other.xyz, equal_nan=True)

    def coexist(self, pairs: np.ndarray) -> np.ndarray:
        """(P,) whether each pair of atoms can be there at once, and is not in two alternative conformations."""
        first, second = self.altloc[pairs].T
        return (first == second) | (first == 0) | (second == 0)

    def bonds(self) -> np.ndarray:
        """(P, 2) covalent and metal bonds between heavy atoms, found from their distances. Waters have none."""
        xyz = np.where((self.is_heavy & ~self.is_water)[:, None], self.xyz, np.nan)
        pairs = find_bonds(xyz, self.element, self.residue, self.is_heavy)
        return pairs[self.coexist(pairs)]


def atoms_of(structure: gemmi.Structure) -> Atoms:
    """The atoms of a structure that has one model."""
    flat = gemmi.FlatStructure(structure)
    name, residue_name, chain_id = (
        (np.asarray(column).view(np.uint8) & 0x7F).astype(np.uint32).view("U8")[:, 0]
        for column in (flat.atom_names, flat.residue_names, flat.chain_ids)
    )
    xyz, number, insertion = np.array(flat.pos), np.array(flat.resnums), np.array(flat.icodes).view(np.uint8)
    opens = (chain_id[1:] != chain_id[:-1]) | (number[1:] != number[:-1]) | (insertion[1:] != insertion[:-1])
    return Atoms(
        xyz=xyz,
        name=name,
        element=np.asarray(flat.element_names).astype("U2"),
        altloc=np.array(flat.altlocs),
        bfactor=np.array(flat.b_iso),
        serial=np.array(flat.serials),
        residue=np.append(0, np.cumsum(opens)),
        residue_name=residue_name,
        chain_id=chain_id,
        number=number,
        insertion=insertion,
        is_water=np.isin(residue_name, list(WATERS)),
        is_heavy=(flat.element_weights > 3) & (np.abs(xyz) < 9000).all(1),
    )
