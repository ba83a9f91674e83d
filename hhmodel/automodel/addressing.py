"""Chains, residues and atoms as scripts name them: 'A', '9:A' and 'CA:9:A'."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from hhmodel.automodel.unsupported import Strict, refuse
from hhmodel.chemistry import ATOM_NAMES, CA, CHI_COUNT, CHI_PATH, SLOTS, C, N, residue_types
from hhmodel.errors import InputError
from hhmodel.formats.residues import terminal_oxygen
from hhmodel.geometry.angles import dihedrals
from hhmodel.records import Label

_NUMBER = re.compile(r"(-?\d{1,9})([A-Za-z]?)")
_SLOT_OF = [{name: slot for slot, name in enumerate(names)} for names in ATOM_NAMES]


class AddressError(InputError, KeyError):
    """No such chain, residue or atom. A KeyError, as in MODELLER."""

    __str__ = InputError.__str__


class Addressed(Strict, list):
    """A list that is also indexed by address."""

    def __init__(self, items: Iterable = (), kind: str = "residue") -> None:
        super().__init__(items)
        self._known_as = f"{kind}s"

    def _find(self, key: str) -> Any:
        return self[0].lookup(self, *(part.strip() for part in key.split(":", 2))) if self else None

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Addressed(super().__getitem__(key), self._known_as[:-1])
        if not isinstance(key, str):
            return super().__getitem__(key)
        if (found := self._find(key)) is None:
            span = f"; they run from {self[0]} to {self[-1]}" if self else ""
            raise AddressError(f"{key!r} is not among the {self._known_as}{span}")
        return found

    def __contains__(self, key: Any) -> bool:
        return self._find(key) is not None if isinstance(key, str) else super().__contains__(key)

    @property
    def atoms(self) -> "Addressed":
        """Of a range of residues."""
        return Addressed((atom for residue in self for atom in residue.atoms), "atom")


class Chain(Strict):
    """A run of residues under one name, which a script may change."""

    def __init__(self, topology: "Topology", name: str) -> None:
        self.topology, self.name, self.residues = topology, name, Addressed()

    atoms = property(lambda self: self.residues.atoms)
    seq = property(lambda self: self.topology.owner)

    def lookup(self, chains: Addressed, name: str, *rest: str) -> "Chain | None":
        """A lone chain also answers to a blank name, as in scripts for releases before 10.0."""
        same = (chain for chain in chains if chain.name.strip() == name or (not name and len(chains) == 1))
        return None if rest else next(same, None)

    def __repr__(self) -> str:
        return repr(self.name)


def _torsion(name: str, path: Callable[[int], Sequence[tuple[int, int]] | None]) -> property:
    """A residue's dihedral over four (residue offset, slot): None if absent, else its `value` in degrees and atoms."""

    def measure(self: "Residue") -> Any:
        topology, steps = self.chain.topology, None if self.hetatm else path(int(residue_types(self.code)[0]))
        atoms = []
        for offset, slot in steps or ():
            place = self.index - 1 + offset
            other = topology.residues[place] if 0 <= place < len(topology.residues) else None
            if other and other.chain is self.chain and not other.hetatm:
                wanted = ATOM_NAMES[residue_types(other.code)[0]][slot]
                atoms += [atom for atom in other.atoms if atom.name == wanted]
        if len(atoms) < 4:
            return None
        angle = dihedrals(topology.xyz, np.array([[atom.index - 1 for atom in atoms]]))[0]
        return SimpleNamespace(value=float(np.degrees(angle)), atoms=atoms)

    return property(measure, doc=name)


def _chi(n: int) -> property:
    return _torsion(
        f"χ{n}", lambda kind: [(0, s) for s in CHI_PATH[kind, n - 1 : n + 3]] if CHI_COUNT[kind] >= n else None
    )


class Residue(Strict):
    """An amino acid (`code` is its letter), a ligand ('.') or a water ('w'). A script may change its `num`."""

    def __init__(self, chain: Chain, index: int, num: str, name: str, code: str, hetatm: bool) -> None:
        self.chain, self.index, self.num = chain, index, num  # the index counts from 1; num has the insertion code
        self.name, self.code, self.hetatm = name, code, hetatm
        self.atoms = Addressed(kind="atom")

    pdb_name = property(lambda self: self.name)
    intnum = property(lambda self: self.label.number)
    inscode = property(lambda self: self.label.insertion)
    phi = _torsion("φ", lambda kind: [(-1, C), (0, N), (0, CA), (0, C)])
    psi = _torsion("ψ", lambda kind: [(0, N), (0, CA), (0, C), (1, N)])
    omega = _torsion("ω", lambda kind: [(0, CA), (0, C), (1, N), (1, CA)])
    chi1, chi2, chi3, chi4 = map(_chi, range(1, 5))

    @property
    def label(self) -> Label:
        """What a file is to call it."""
        found, chain = _NUMBER.fullmatch(str(self.num).strip()), self.chain.name.strip()
        if not found or int(found[1]) < -999:
            raise InputError(
                f"residue {self}: a number must be whole and above -1000, with at most one letter after it"
            )
        if len(chain) > 2 or not (chain.isascii() and chain.isprintable()):
            raise InputError(f"chain {chain!r}: a chain's name has at most two characters")
        return Label(chain, int(found[1]), found[2])

    def lookup(self, residues: Addressed, number: str, chain: str = "", *rest: str) -> "Residue | None":
        """The chain may be left out where there is only one, as before release 10.0. One without a name is also A."""
        lone = residues[0].chain
        anywhere = lone is residues[-1].chain and chain in ("", lone.name.strip() or "A")
        same = (each for each in residues if str(each.num) == number and (anywhere or each.chain.name.strip() == chain))
        return None if rest else next(same, None)

    def __repr__(self) -> str:
        return f"'{self.num}:{self.chain.name}'"


def _column(table: str, *axis: int) -> property:
    """One of an atom's numbers, which the topology keeps in an array."""

    def get(self: "Atom") -> float:
        return float(getattr(self.residue.chain.topology, table)[self.index - 1, *axis])

    def put(self: "Atom", value: float) -> None:
        getattr(self.residue.chain.topology, table)[self.index - 1, *axis] = value

    return property(get, put)


class Atom(Strict):
    """One atom. A script may change its coordinates, `biso` and `occ`."""

    def __init__(self, residue: Residue, index: int, name: str, element: str) -> None:
        self.residue, self.index, self.name, self.element = residue, index, name, element  # the index counts from 1

    x, y, z, biso, occ = _column("xyz", 0), _column("xyz", 1), _column("xyz", 2), _column("biso"), _column("occ")

    def select_sphere(self, radius: float) -> Any:
        """The Selection of all atoms within `radius` Å."""
        return self.residue.chain.seq.point(self.x, self.y, self.z).select_sphere(radius)

    def lookup(self, atoms: Addressed, name: str, *place: str) -> "Atom | None":
        """'CA' within one residue; 'CA:9:A' anywhere."""
        first, last = self.residue.index, atoms[-1].residue.index
        if place:
            residue = self.residue.lookup(self.residue.chain.topology.residues[first - 1 : last], *place)
        else:
            residue = self.residue if first == last else None
        return next((atom for atom in residue.atoms if atom.name == name.upper()), None) if residue else None

    def __repr__(self) -> str:
        return f"'{self.name}:{self.residue.num}:{self.residue.chain.name}'"


class Topology:
    """The chains, residues and n atoms of a script's model. Absent coordinates are NaN."""

    def __init__(self) -> None:
        self.chains, self.residues, self.atoms = Addressed(kind="chain"), Addressed(), Addressed(kind="atom")
        self.owner: Any = None  # the Model that a script knows it by
        self.make_xyz: Callable[[], np.ndarray] | None = None  # these two are called only if a script asks
        self.make_biso: Callable[[], np.ndarray] | None = None
        self.resolution, self.predicted = -1.0, False  # Å, or -1; whether the B column is a predictor's pLDDT
        self.shaken: Any = 0.0  # (n, 3) Å that `randomize_xyz` has added since the last optimisation

    def add_chain(self, name: str) -> None:
        """Open a chain, which the next residues join."""
        self.chains.append(Chain(self, name))

    def add_residue(self, num: str, name: str, code: str, atoms: Iterable[tuple[str, str]]) -> Residue:
        """Add a residue with these (name, element) atoms to the last chain."""
        residue = Residue(self.chains[-1], len(self.residues) + 1, num, name, code, code in ".w")
        residue.atoms += (Atom(residue, k, *atom) for k, atom in enumerate(atoms, len(self.atoms) + 1))
        self.atoms += residue.atoms
        self.residues.append(residue)
        residue.chain.residues.append(residue)
        return residue

    @cached_property
    def xyz(self) -> np.ndarray:
        """(n, 3) Å"""
        return self.make_xyz() if self.make_xyz else np.full((len(self.atoms), 3), np.nan)

    @cached_property
    def biso(self) -> np.ndarray:
        """(n,) the B column"""
        return self.make_biso() if self.make_biso else np.zeros(len(self.atoms))

    @cached_property
    def occ(self) -> np.ndarray:
        """(n,) occupancies"""
        return np.ones(len(self.atoms))

    def set_numbers(self, rows: Sequence[Sequence[float]]) -> None:
        """Give each atom its x, y, z, B and occupancy."""
        table = np.array(rows, float).reshape(-1, 5)
        self.xyz, self.biso, self.occ = table[:, :3].copy(), table[:, 3].copy(), table[:, 4].copy()

    def copy(self) -> "Topology":
        """The same atoms, which later changes to these do not reach."""
        copy = Topology()
        for chain in self.chains:
            copy.add_chain(chain.name)
            for each in chain.residues:
                copy.add_residue(each.num, each.name, each.code, [(atom.name, atom.element) for atom in each.atoms])
        copy.xyz, copy.biso, copy.occ = self.xyz.copy(), self.biso.copy(), self.occ.copy()
        copy.resolution, copy.predicted = self.resolution, self.predicted
        return copy

    def place_oxt(self, atoms: np.ndarray) -> None:
        """Let those of these atoms that are an OXT follow their residue."""
        for atom in (self.atoms[k] for k in atoms.tolist()):
            if atom.name == "OXT" and not atom.residue.hetatm:
                backbone = [atom.residue.atoms[name].index - 1 for name in ATOM_NAMES[0][:4]]
                self.xyz[atom.index - 1] = terminal_oxygen(self.xyz[backbone])

    def amino_acids(self) -> list[Residue]:
        """The L residues that are neither ligands nor waters."""
        return [residue for residue in self.residues if not residue.hetatm]

    def slots(self) -> tuple[str, np.ndarray]:
        """The amino acids' letters, and (L, 14) the index among the atoms of each of their slots, or -1."""
        residues = self.amino_acids()
        sequence = "".join(residue.code for residue in residues)
        index = np.full((len(residues), SLOTS + 1), -1)
        for row, residue, kind in zip(index, residues, residue_types(sequence).tolist(), strict=True):
            row[[_SLOT_OF[kind].get(atom.name, SLOTS) for atom in residue.atoms]] = [a.index - 1 for a in residue.atoms]
        return sequence, index[:, :SLOTS]

    def at(self, index: np.ndarray) -> np.ndarray:
        """The coordinates of these atoms; NaN for -1."""
        return np.append(self.xyz, np.full((1, 3), np.nan), axis=0)[index]

    def move(self, rotation: np.ndarray, shift: np.ndarray, atoms: Any = slice(None)) -> None:
        """Turn, then shift, all atoms or those at these indices."""
        self.xyz[atoms] = self.xyz[atoms] @ np.transpose(rotation) + shift


def need_coordinates(xyz: np.ndarray, call: str) -> np.ndarray:
    """The coordinates, unless some are absent."""
    if np.isnan(xyz).any():
        refuse(f"{call} on atoms that have no coordinates")
    return xyz
