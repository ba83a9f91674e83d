"""Sets of atoms, and what scripts do to them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hhmodel.automodel import coordinates, fitting, rebuilding, scores, script_files
from hhmodel.automodel.addressing import Atom, Topology, need_coordinates
from hhmodel.automodel.unsupported import Names, Strict, accept, no_effect, refuse
from hhmodel.errors import InputError

_MAIN_CHAIN = "N CA C O OXT"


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


def _combining(operation: Callable[[set, set], set]) -> Callable[["Selection", Any], "Selection"]:
    return lambda self, other: Selection(operation(self._atoms, set(_atoms_in(other))))


class Selection(Strict):
    """A set of atoms, made from atoms, residues, ranges, chains, a model or other selections."""

    def __init__(self, *things: Any) -> None:
        self._atoms = set(_atoms_in(things))

    # As a set

    def add(self, thing: Any) -> None:
        """Take in more atoms."""
        self._atoms.update(_atoms_in(thing))

    def discard(self, thing: Any) -> None:
        """Leave these atoms out."""
        self._atoms.difference_update(_atoms_in(thing))

    update, remove, difference_update = add, discard, discard
    union = __or__ = _combining(set.union)
    intersection = __and__ = _combining(set.intersection)
    difference = __sub__ = _combining(set.difference)
    symmetric_difference = __xor__ = _combining(set.symmetric_difference)

    def copy(self) -> "Selection":
        """A Selection of the same atoms."""
        return Selection(self._atoms)

    def __iter__(self) -> Iterator[Atom]:
        return iter(sorted(self._atoms, key=lambda atom: atom.index))

    def __len__(self) -> int:
        return len(self._atoms)

    def __contains__(self, atom: Atom) -> bool:
        return atom in self._atoms

    def __repr__(self) -> str:
        return f"Selection of {len(self)} atoms"

    def topology(self) -> Topology:
        """That of the atoms' model."""
        if not self._atoms:
            raise InputError("the Selection has no atoms")
        return next(iter(self._atoms)).residue.chain.topology

    def indices(self) -> np.ndarray:
        """The atoms' rising places in their model, from 0."""
        return np.sort(np.array([atom.index - 1 for atom in self._atoms], np.int64))

    def get_model(self) -> Any:
        """The model that the atoms belong to, or None if there are none."""
        return self.topology().owner if self._atoms else None

    # Other selections

    def _where(self, test: Callable[[Atom], bool]) -> "Selection":
        return Selection(filter(test, self._atoms))

    def by_residue(self) -> "Selection":
        """The whole of each residue that has an atom here."""
        return self.extend_by_residue(0)

    def extend_by_residue(self, extension: int = 0) -> "Selection":
        """As `by_residue`, and so many residues to either side within their chain."""
        return Selection(
            other
            for each in {atom.residue for atom in self._atoms}
            for other in each.chain.topology.residues[max(each.index - 1 - extension, 0) : each.index + extension]
            if other.chain is each.chain
        )

    def only_atom_types(self, atom_types: str) -> "Selection":
        """Those with one of these names, as in 'CA CB'."""
        names = atom_types.upper().split()
        return self._where(lambda atom: atom.name in names)

    def only_residue_types(self, residue_types: str) -> "Selection":
        """Those in one of these residues, as in 'ALA GLY'."""
        names = residue_types.upper().split()
        return self._where(lambda atom: atom.residue.name in names)

    def only_std_residues(self) -> "Selection":
        """Those of amino acids."""
        return self._where(lambda atom: not atom.residue.hetatm)

    def only_het_residues(self) -> "Selection":
        """Those of ligands and waters."""
        return self._where(lambda atom: atom.residue.hetatm)

    def only_water_residues(self) -> "Selection":
        """Those of waters."""
        return self._where(lambda atom: atom.residue.code == "w")

    def only_no_topology(self) -> "Selection":
        """Those of ligands."""
        return self._where(lambda atom: atom.residue.code == ".")

    def only_defined(self) -> "Selection":
        """Those with coordinates."""
        return self._where(lambda atom: not np.isnan(atom.x))

    def only_mainchain(self) -> "Selection":
        """N, CA, C, O and OXT of amino acids."""
        return self.only_std_residues().only_atom_types(_MAIN_CHAIN)

    def only_sidechain(self) -> "Selection":
        """The other atoms of amino acids."""
        return self.only_std_residues() - self.only_mainchain()

    def select_sphere(self, radius: float) -> "Selection":
        """All atoms of the model within `radius` Å of one of these."""
        return within(self.topology(), self._xyz("select_sphere"), radius) if self._atoms else Selection()

    # Coordinates

    def _xyz(self, call: str) -> np.ndarray:
        return need_coordinates(self.topology().xyz[self.indices()], call)

    @property
    def mass_center(self) -> Any:
        """The atoms' mean position."""
        return self.topology().owner.point(*self._xyz("mass_center").mean(0))

    def translate(self, vector: Sequence[float]) -> None:
        """Shift the atoms."""
        self.topology().move(np.eye(3), np.asarray(vector, float), self.indices())

    def transform(self, matrix: Sequence[Sequence[float]]) -> None:
        """Multiply the atoms' coordinates by a 3 x 3 matrix."""
        self.topology().move(np.reshape(matrix, (3, 3)), np.zeros(3), self.indices())

    def rotate_origin(self, axis: Sequence[float], angle: float) -> None:
        """Turn the atoms by `angle` degrees about an axis through the origin."""
        from scipy.spatial.transform import Rotation

        self.transform(Rotation.from_rotvec(np.radians(angle) * np.divide(axis, np.linalg.norm(axis))).as_matrix())

    def rotate_mass_center(self, axis: Sequence[float], angle: float) -> None:
        """As `rotate_origin`, about the atoms' centre."""
        centre = self._xyz("rotate_mass_center").mean(0)
        self.translate(-centre)
        self.rotate_origin(axis, angle)
        self.translate(centre)

    def superpose(self, mdl2: Any, aln: Any, fit: bool = True, rms_cutoff: float = 3.5, **others: Any) -> Any:
        """Move `mdl2` onto these atoms, by the alignment of this model and that one, and say how well it fits."""
        accept("superpose", others, "refine_local superpose_refine swap_atoms_in_res")
        return fitting.superpose(self.topology(), self.indices(), mdl2.topology(), aln, fit, rms_cutoff)

    def write(self, file: str | os.PathLike, model_format: str = "PDB", no_ter: bool = False) -> None:
        """Write only these atoms."""
        script_files.write(file, coordinates.text(self, model_format, no_ter))

    # Rebuilding

    def mutate(self, residue_type: str) -> None:
        """Give the residues another type, and take their side chains away. The model's `build` makes the new ones."""
        rebuilding.mutate({atom.residue for atom in self._atoms}, residue_type)

    def unbuild(self) -> None:
        """Take the atoms' coordinates away."""
        self.topology().xyz[self.indices()] = np.nan

    def randomize_xyz(self, deviation: float) -> None:
        """Shift each coordinate at random by up to `deviation` Å."""
        rebuilding.shake(self.topology(), self.indices(), deviation)

    def energy(self, **settings: Any) -> tuple[Names, Names]:
        """MODELLER prints its force field's terms here. The call is accepted, and any use of its values fails."""
        if "PROFILE" in settings.get("output", "").upper():
            refuse("a profile from Selection.energy")
        no_effect("Selection.energy()")
        return Names("the value of Selection.energy()"), Names("the terms of Selection.energy()")

    # Scores

    def assess_dope(self, **settings: Any) -> float:
        """DOPE; lower is better. See `scores.score` for the profile."""
        return scores.reported("DOPE score", scores.score(self.topology(), self.indices(), False, **settings))

    def assess_dopehr(self, **settings: Any) -> float:
        """DOPE with bins of 0.125 Å."""
        return scores.reported("DOPE-HR score", scores.score(self.topology(), self.indices(), True, **settings))

    def assess(self, assessor: Any, **settings: Any) -> None:
        """This takes MODELLER's SOAP scorers, and so fails by name."""
        refuse(f"Selection.assess({assessor})")

    def get_dope_profile(self) -> scores.Profile:
        """Each residue's DOPE."""
        return scores.profile(self.topology(), self.indices())


def within(topology: Topology, points: np.ndarray, radius: float) -> Selection:
    """The atoms within `radius` Å of one of the (n, 3) points."""
    from scipy.spatial import KDTree

    placed = np.flatnonzero(~np.isnan(topology.xyz[:, 0]))
    return Selection(topology.atoms[k] for k in placed[KDTree(points).query(topology.xyz[placed])[0] <= radius])
