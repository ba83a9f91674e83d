"""A query and its ligands as a script's atoms, and the script's changes carried back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.automodel.addressing import Residue, Topology
from hhmodel.backends.modeller.topology import ATOM_ORDER, SLOTS_IN_ORDER, ligand_starts
from hhmodel.chemistry import SLOTS, WATERS, residue_types
from hhmodel.formats.residues import NAME_OF, terminal_oxygen
from hhmodel.records import Ligand, Model, Query


class Mirror(Topology):
    """The atoms in the order of our files, which is MODELLER's, under labels that a script may change."""

    def __init__(self, query: Query, ligands: Sequence[Ligand]) -> None:
        super().__init__()
        self.positions: dict[Residue, int] = {}  # of the amino acids, in the query
        self._groups: dict[int, Residue] = {}  # of each ligand, and of the rest of each modified amino acid
        self._named = [list(dict.fromkeys(query.chain_ids)).index(name) for name in query.chain_ids]
        types, starts = residue_types(query.sequence).tolist(), ligand_starts(query, ligands)
        rests = {ligand.residue: k for k, ligand in enumerate(ligands)}
        flat: list[int] = []
        for name in dict.fromkeys(query.chain_ids):
            self.add_chain(name)
            order = _in_file_order(query, ligands, name)
            last = next((each for each in reversed(order) if each[0] >= 0 or ligands[each[1]].polymer), None)
            for i, k in order:
                atoms = [(atom, atom[0]) for atom in ATOM_ORDER[types[i]]] if i >= 0 else []
                flat += [SLOTS * i + slot for slot in SLOTS_IN_ORDER[types[i]][: len(atoms)]]
                if (group := k if i < 0 else rests.get(i)) is not None:
                    atoms += zip(ligands[group].atom_names, ligands[group].elements, strict=True)
                    flat += range(starts[group], starts[group + 1])
                if i >= 0 and (i, k) == last:
                    atoms.append(("OXT", "O"))
                    flat.append(-1)
                _, number, insertion = query.label(i) if i >= 0 else (name, ligands[k].number, ligands[k].insertion)
                kind = NAME_OF.get(query.sequence[i], "UNK") if group is None else ligands[group].name
                code = query.sequence[i] if i >= 0 else "w" if kind in WATERS else "."
                residue = self.add_residue(f"{number}{insertion}", kind, code, atoms)
                self.positions.update({residue: i} if i >= 0 else {})
                self._groups.update({} if group is None else {group: residue})
        self.flat = np.array(flat)  # our index of each atom; -1 for OXT

    def drop_oxt(self, residue: Residue) -> None:
        """For the last residue of a chain that closes on itself."""
        if (atom := residue.atoms[-1]).name == "OXT":
            del residue.atoms[-1], self.atoms[atom.index - 1]
            self.flat = np.delete(self.flat, atom.index - 1)
            for each in self.atoms[atom.index - 1 :]:
                each.index -= 1
            for name in {"xyz", "biso", "occ"} & set(vars(self)):
                setattr(self, name, np.delete(getattr(self, name), atom.index - 1, axis=0))

    def xyz_of(self, model: Model) -> np.ndarray:
        """(atoms, 3) a built model's coordinates."""
        xyz = model.flat_xyz()[self.flat]
        for place in np.flatnonzero(self.flat < 0):
            xyz[place] = terminal_oxygen(model.xyz[self.positions[self.atoms[place].residue]])
        return xyz

    def biso_of(self, model: Model) -> np.ndarray:
        """(atoms,) a built model's confidence; 0 for ligands."""
        assert model.confidence is not None
        residue = np.where(self.flat >= 0, self.flat, np.roll(self.flat, 1)) // SLOTS
        return np.append(model.confidence, 0.0).take(residue, mode="clip")

    def take(self, model: Model) -> None:
        """Show a built model."""
        self.xyz, self.biso, self.occ = self.xyz_of(model), self.biso_of(model), np.ones(len(self.flat))

    def moved(self, model: Model) -> Model:
        """The model with the coordinates that the script has now."""
        xyz = model.flat_xyz()
        xyz[self.flat[self.flat >= 0]] = self.xyz[self.flat >= 0]
        protein, *parts = np.split(xyz, ligand_starts(model.query, model.ligands)[:-1]) if model.ligands else [xyz]
        ligands = tuple(replace(ligand, xyz=part) for ligand, part in zip(model.ligands, parts, strict=True))
        return replace(model, xyz=protein.reshape(-1, SLOTS, 3), ligands=ligands)

    def labelled(self, model: Model) -> Model:
        """The model under the script's chain names and residue numbers."""
        labels = [residue.label for residue in sorted(self.positions, key=self.positions.__getitem__)]
        insertions = "".join(label.insertion or " " for label in labels)
        query = replace(
            model.query,
            numbers=np.array([label.number for label in labels]),
            chain_ids=tuple(self.chains[k].name.strip() for k in self._named),
            insertions=insertions if insertions.strip() else "",
        )
        ligands = (
            replace(ligand, number=self._groups[k].label.number, insertion=self._groups[k].label.insertion)
            for k, ligand in enumerate(model.ligands)
        )
        return replace(model, query=query, ligands=tuple(ligands))


def _in_file_order(query: Query, ligands: Sequence[Ligand], name: str) -> list[tuple[int, int]]:
    """What has this chain name, as (position, -1) or (-1, ligand): the polymer with its caps, then all else."""
    polymer, others = [], []
    for chain in (index for index, each in enumerate(query.chain_ids) if each == name):
        members = np.flatnonzero(query.chain == chain).tolist()
        own = [k for k, ligand in enumerate(ligands) if ligand.chain == chain and ligand.residue < 0]
        linked = [k for k in own if ligands[k].polymer]
        caps = [k for k in linked if members and ligands[k].number < query.numbers[members[0]]]
        polymer += [*((-1, k) for k in caps), *((i, -1) for i in members), *((-1, k) for k in linked[len(caps) :])]
        others += [(-1, k) for k in own if not ligands[k].polymer]
    return polymer + others
