"""Chains, residues and atoms as scripts name them ('9:A', 'CA:9:A'), and selections of atoms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hhmodel.automodel.unsupported import Strict, refuse
from hhmodel.backends.modeller.topology import ATOM_ORDER, ligand_starts
from hhmodel.chemistry import ATOM_NAMES, RESIDUE_NAMES, SLOTS, residue_types
from hhmodel.errors import InputError
from hhmodel.formats.model import chain_residues
from hhmodel.records import Ligand, Model, Query

_MAIN_CHAIN = ("N", "CA", "C", "O", "OXT")


class AddressError(InputError, KeyError):
    """No such chain, residue or atom. A KeyError, as in MODELLER."""

    __str__ = InputError.__str__


class Addressed(Strict, list):
    """A list that is also indexed by address."""

    def __init__(self, items: Iterable = (), kind: str = "residue") -> None:
        super().__init__(items)
        self._known_as = f"{kind}s"

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        found = self[0].lookup(self, *(part.strip() for part in key.split(":", 2))) if self else None
        if found is None:
            span = f"; they run from {self[0]} to {self[-1]}" if self else ""
            raise AddressError(f"{key!r} is not among the {self._known_as}{span}")
        return found


class _Part(Strict):
    """Only labels can be changed: anything else would never reach the model."""

    _label = ""

    def __setattr__(self, name: str, value: Any) -> None:
        if name != self._label and (name in vars(self) or name not in self.__dataclass_fields__):
            refuse(f"setting {type(self).__name__}.{name}")
        vars(self)[name] = value


@dataclass(eq=False, repr=False)
class Chain(_Part):
    _label = "name"

    topology: "Topology"
    name: str
    residues: Addressed = field(default_factory=Addressed)

    @property
    def atoms(self) -> Addressed:
        return Addressed((atom for residue in self.residues for atom in residue.atoms), "atom")

    def lookup(self, chains: Addressed, name: str, *rest: str) -> "Chain | None":
        return next((chain for chain in chains if chain.name == name and not rest), None)

    def __repr__(self) -> str:
        return repr(self.name)


@dataclass(eq=False, repr=False)
class Residue(_Part):
    _label = "num"

    chain: Chain
    index: int  # from 1
    num: str
    name: str
    code: str
    place: int  # in the query, or among the ligands if hetatm
    hetatm: bool
    atoms: Addressed = field(default_factory=lambda: Addressed(kind="atom"))

    @property
    def pdb_name(self) -> str:
        return self.name

    def lookup(self, residues: Addressed, number: str, chain: str = "", *rest: str) -> "Residue | None":
        """The chain may be left out where there is only one, as in scripts for releases before 10.0."""
        anywhere = not chain and residues[0].chain is residues[-1].chain
        same = (each for each in residues if str(each.num) == number and (anywhere or each.chain.name == chain))
        return None if rest else next(same, None)

    def __repr__(self) -> str:
        return f"'{self.num}:{self.chain.name}'"


@dataclass(eq=False, repr=False)
class Atom(_Part):
    residue: Residue
    index: int  # from 1, as restraint files count
    name: str

    x = property(lambda self: self._coordinate(0))
    y = property(lambda self: self._coordinate(1))
    z = property(lambda self: self._coordinate(2))

    def _coordinate(self, axis: int) -> float:
        return float(self.residue.chain.topology.xyz[self.index - 1, axis])

    def lookup(self, atoms: Addressed, name: str, *place: str) -> "Atom | None":
        """'CA' within one residue; 'CA:9:A' anywhere."""
        residues = self.residue.chain.topology.residues
        first, last = self.residue.index, atoms[-1].residue.index
        if place:
            residue = self.residue.lookup(Addressed(residues[first - 1 : last]), *place)
        else:
            residue = self.residue if first == last else None
        return next((atom for atom in residue.atoms if atom.name == name.upper()), None) if residue else None

    def __repr__(self) -> str:
        return f"'{self.name}:{self.residue.num}:{self.residue.chain.name}'"


class Topology:
    """A query's atoms in MODELLER's order, under labels that a script may change."""

    def __init__(self, query: Query, ligands: Sequence[Ligand]) -> None:
        self.chains = Addressed((Chain(self, name) for name in query.chain_ids), "chain")
        self.residues, self.atoms = Addressed(), Addressed(kind="atom")
        self.model: Model | None = None  # the latest coordinates
        self._xyz: tuple[Model | None, np.ndarray] = None, np.zeros((0, 3))
        types, starts = residue_types(query.sequence).tolist(), ligand_starts(query, ligands)
        flat = []
        for index, chain in enumerate(self.chains):
            members = np.flatnonzero(query.chain == index).tolist()
            for i in members:
                names, is_last = ATOM_ORDER[types[i]], i == members[-1]
                labels = str(query.numbers[i]), RESIDUE_NAMES[types[i]], query.sequence[i]
                self._add(Residue(chain, len(self.residues) + 1, *labels, i, False), (*names, *["OXT"] * is_last))
                flat += [SLOTS * i + ATOM_NAMES[types[i]].index(name) for name in names] + [-1] * is_last
            for k, ligand in enumerate(ligands):
                if ligand.chain == index:
                    labels = str(ligand.number), ligand.name, "."
                    self._add(Residue(chain, len(self.residues) + 1, *labels, k, True), ligand.atom_names)
                    flat += range(starts[k], starts[k + 1])
        self.flat = np.array(flat)  # our index of each atom; -1 for OXT

    def _add(self, residue: Residue, names: Sequence[str]) -> None:
        residue.atoms.extend(Atom(residue, len(self.atoms) + k, name) for k, name in enumerate(names, 1))
        self.atoms += residue.atoms
        self.residues.append(residue)
        residue.chain.residues.append(residue)

    @property
    def xyz(self) -> np.ndarray:
        """(atoms, 3) Å of the latest model."""
        model = self.model
        if model is None:
            raise InputError("atoms have no coordinates yet in special_patches; read them in special_restraints")
        if self._xyz[0] is not model:
            xyz = model.flat_xyz()[self.flat]
            ends = [end for chain in range(len(self.chains)) for end in chain_residues(model, chain)[0][-1:]]
            xyz[self.flat < 0] = [end.xyz[len(end.atom_names) - 1] for end in ends]
            self._xyz = model, xyz
        return self._xyz[1]

    def labelled(self, model: Model) -> Model:
        """The model under the script's chain names and residue numbers."""
        numbers, ligands = model.query.numbers.copy(), list(model.ligands)
        for residue in self.residues:
            if not str(residue.num).lstrip("-").isdecimal() or int(residue.num) < -999:
                raise InputError(f"residue {residue}: a number must be whole and above -1000, with no insertion code")
            if residue.hetatm:
                ligands[residue.place] = replace(ligands[residue.place], number=int(residue.num))
            else:
                numbers[residue.place] = int(residue.num)
        names = tuple(chain.name for chain in self.chains)
        if wrong := [name for name in names if len(name) > 2 or not (name.isascii() and name.isprintable())]:
            raise InputError(f"chain {wrong[0]!r}: a chain's name has at most two characters")
        return replace(model, query=replace(model.query, numbers=numbers, chain_ids=names), ligands=tuple(ligands))


def _atoms_in(thing: Any) -> Iterator[Atom]:
    if isinstance(thing, Atom):
        yield thing
    elif isinstance(thing, Iterable) and not isinstance(thing, str):
        for part in thing:
            yield from _atoms_in(part)
    elif hasattr(thing, "atoms"):
        yield from thing.atoms
    else:
        raise InputError(f"a Selection takes atoms, residues, chains or a model, not {thing!r}")


class Selection(Strict):
    """A set of atoms, made from atoms, residues, ranges, chains, a model or other selections."""

    def __init__(self, *things: Any) -> None:
        self._atoms = set(_atoms_in(things))

    def add(self, thing: Any) -> None:
        self._atoms.update(_atoms_in(thing))

    def __iter__(self) -> Iterator[Atom]:
        return iter(sorted(self._atoms, key=lambda atom: atom.index))

    def __len__(self) -> int:
        return len(self._atoms)

    def __contains__(self, atom: Atom) -> bool:
        return atom in self._atoms

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(self._atoms | other._atoms)

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(self._atoms & other._atoms)

    def __sub__(self, other: "Selection") -> "Selection":
        return Selection(self._atoms - other._atoms)

    def by_residue(self) -> "Selection":
        return Selection({atom.residue for atom in self._atoms})

    def only_atom_types(self, atom_types: str) -> "Selection":
        return Selection(atom for atom in self._atoms if atom.name in atom_types.upper().split())

    def only_std_residues(self) -> "Selection":
        return Selection(atom for atom in self._atoms if not atom.residue.hetatm)

    def only_het_residues(self) -> "Selection":
        return self - self.only_std_residues()

    def only_mainchain(self) -> "Selection":
        return self.only_std_residues().only_atom_types(" ".join(_MAIN_CHAIN))

    def only_sidechain(self) -> "Selection":
        return self.only_std_residues() - self.only_mainchain()

    def select_sphere(self, radius: float) -> "Selection":
        """All atoms of the model within `radius` Å of one of these."""
        from scipy.spatial import KDTree

        if not self._atoms:
            return Selection()
        topology = next(iter(self._atoms)).residue.chain.topology
        distance, _ = KDTree(topology.xyz[[atom.index - 1 for atom in self._atoms]]).query(topology.xyz)
        return Selection(atom for atom, near in zip(topology.atoms, distance <= radius, strict=True) if near)
