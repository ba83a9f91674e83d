"""MODELLER's Model: a structure that a script reads, relabels, completes, mutates, scores and writes."""

import os
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hhmodel.automodel import coordinates, fitting, rebuilding, scores, script_files
from hhmodel.automodel.addressing import Addressed, Atom, Residue, Topology
from hhmodel.automodel.environment import DEFAULT_RAND_SEED, several
from hhmodel.automodel.selections import Selection, within
from hhmodel.automodel.sequences import Sequence as Entry
from hhmodel.automodel.unsupported import Strict, accept, no_effect, refuse, say_once
from hhmodel.automodel.user_restraints import Restraints
from hhmodel.errors import InputError

# As MODELLER's published runs show, digits follow Z.
CHAIN_NAMES = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz"


class Point(Strict):
    """A place in a model's frame."""

    def __init__(self, topology: Topology, x: float, y: float, z: float) -> None:
        self._topology, self.x, self.y, self.z = topology, float(x), float(y), float(z)

    def select_sphere(self, radius: float) -> Selection:
        """All atoms within `radius` Å."""
        return within(self._topology, np.array([[self.x, self.y, self.z]]), radius)


class Model(Strict):
    """Chains, residues and atoms with their coordinates. Keywords are those of `read`."""

    remark = ""  # lines to put at the top of a PDB file
    read_from = ""  # the name by which its file was found

    def __init__(self, env: Any, file: str | os.PathLike | None = None, **keywords: Any) -> None:
        self.env, self._relaxed = env, tuple[bytes, ...]()
        self.random = np.random.default_rng(self._seed(1))
        self._show(Topology())
        if file is not None:
            self.read(file, **keywords)

    def _show(self, topology: Topology) -> None:
        self._topology, topology.owner, self.restraints = topology, self, Restraints()

    def _seed(self, number: int) -> int:
        return ((getattr(self.env, "rand_seed", DEFAULT_RAND_SEED) - DEFAULT_RAND_SEED) * 10_000 + number - 1) % 2**30

    def topology(self) -> Topology:
        """What it holds now."""
        return self._topology

    chains = property(lambda self: self.topology().chains)
    residues = property(lambda self: self.topology().residues)
    atoms = property(lambda self: self.topology().atoms)
    resolution = property(lambda self: self._topology.resolution)

    def __repr__(self) -> str:
        held = self._topology
        return f"Model containing {len(held.chains)} chains, {len(held.residues)} residues, and {len(held.atoms)} atoms"

    # Files

    def read(
        self,
        file: str | os.PathLike,
        model_format: str = "PDB_ANY",
        model_segment: Sequence[str] | None = None,
        io: Any = None,
        keep_disulfides: bool = False,
    ) -> None:
        """Read a PDB or mmCIF file, by name or code, whichever of the two formats the script names."""
        io = io or self.env.io
        self._show(coordinates.read(script_files.atom_file(io, file), io, model_segment or coordinates.WHOLE_FILE))
        self.read_from = os.fspath(file)

    def write(self, file: Any, model_format: str = "PDB", no_ter: bool = False, extra_data: str = "") -> None:
        """Write PDB or MMCIF to a name or an open file."""
        remarks = [*self.remark.splitlines(), *extra_data.splitlines()]
        script_files.write(file, coordinates.text(self.atoms, model_format, no_ter, remarks))

    # Parts and labels

    def residue_range(self, start: str | int | Residue, end: str | int | Residue) -> Addressed:
        """Both ends are included."""
        return _range(self.residues, start, end)

    def atom_range(self, start: str | int | Atom, end: str | int | Atom) -> Addressed:
        """Both ends are included."""
        return _range(self.atoms, start, end)

    def point(self, x: float, y: float, z: float) -> Point:
        """A place from which to select a sphere."""
        return Point(self.topology(), x, y, z)

    def rename_segments(self, segment_ids: str | Sequence[str], renumber_residues: int | Sequence[int] = ()) -> None:
        """Name the chains in order, and number each from the given residue on."""
        for chain, name in zip(self.chains, several(segment_ids), strict=False):
            chain.name = name.strip()
        for chain, first in zip(self.chains, several(renumber_residues), strict=False):
            for number, residue in enumerate(chain.residues, int(first)):
                residue.num = str(number)

    def res_num_from(self, mdl: "Model", aln: Any) -> None:
        """Take the residue numbers and chain names of the other model's aligned residues."""
        for source, own in reversed(fitting.paired_residues(aln, mdl.topology(), self.topology())):
            own.num, own.chain.name = source.num, source.chain.name

    def _number_afresh(self) -> None:
        """As MODELLER labels every topology that it generates: chains from A, and residues from 1 throughout."""
        for chain, name in zip(self.chains, CHAIN_NAMES, strict=False):
            chain.name = name
        for residue in self.residues:
            residue.num = str(residue.index)

    # Building

    def clear_topology(self) -> None:
        """Remove all residues."""
        self._show(Topology())

    def generate_topology(self, alnseq: Entry, patch_default: bool | None = None, **others: Any) -> None:
        """Add an entry's residues. They have atoms once `transfer_xyz` and `build` have been called."""
        accept("generate_topology", others, "io blank_single_chain")
        for start, end in pairwise(alnseq.edges):
            self._topology.add_chain("")
            for each in alnseq.residues[start:end]:
                self._topology.add_residue("", each.name, each.code, [])
        self._number_afresh()

    def transfer_xyz(self, aln: Any, **others: Any) -> None:
        """Copy each residue's atoms from the first structure that is aligned with it. This model is the last entry."""
        accept("transfer_xyz", others, "cluster_cut cluster_method io")
        *templates, own = aln
        if own.letters != "".join(residue.code for residue in self.residues):
            raise InputError(
                f"transfer_xyz: the last entry, {own.code}, is not this model; call generate_topology on it"
            )
        pairs = [
            (self.residues[i], source)
            for entry in reversed(templates)
            for i, k in zip(*own.paired_with(entry), strict=True)
            if entry.is_structure and (source := entry.observed[k])
        ]
        self._show(rebuilding.threaded(self._topology, pairs))

    def build(self, build_method: str = "INTERNAL_COORDINATES", initialize_xyz: bool = False) -> None:
        """Build the atoms that have no coordinates. The others stay."""
        if initialize_xyz:
            refuse("build(initialize_xyz=True), which makes a chain from no coordinates at all,")
        self._show(rebuilding.completed(self.topology(), self.read_from or "the model", self._seed(1)))

    def relax(self, atoms: np.ndarray) -> None:
        """What every optimiser does here. A script's next call finds the atoms relaxed, and returns at once."""
        say_once("every optimiser is hhmodel's packing and minimisation of the selected atoms; no dynamics is run")

        if self.restraints.symmetry:
            refuse("restraints.symmetry outside AutoModel")

        def state() -> tuple[bytes, ...]:
            return atoms.tobytes(), self.topology().xyz.tobytes(), repr(self.restraints.records).encode()

        if state() != self._relaxed:
            name, seed = self.read_from or "the model", int(self.random.integers(2**30))
            rebuilding.relax(self.topology(), atoms, self.restraints.records, name, seed)
            self._relaxed = state()

    def patch(self, residue_type: str, residues: Sequence[Residue]) -> None:
        """Only DISU. The builder itself joins the cysteines that are close enough in a given structure."""
        if residue_type.upper() != "DISU":
            refuse(f"patch(residue_type={residue_type!r})")
        if len(residues) != 2 or len(set(residues)) != 2 or any(each.name != "CYS" for each in residues):
            raise InputError(f"a disulfide joins two cysteines, not {', '.join(f'{r.name} {r}' for r in residues)}")
        self._join(*residues)

    def _join(self, first: Residue, second: Residue) -> None:
        no_effect("patch('DISU') on a Model")

    def patch_ss(self) -> None:
        """The builder joins the cysteines that are close enough, whether or not it is asked to."""

    def reorder_atoms(self) -> None:
        """Atoms are found by name here, so their order does not matter."""
        no_effect("reorder_atoms()")

    # Scores

    def assess_normalized_dope(self) -> float:
        """DOPE as a z-score among crystal structures; lower is better."""
        return scores.reported("Normalized DOPE z score", scores.normalized(self.topology()))


def _range(items: Addressed, start: Any, end: Any) -> Addressed:
    first, last = (each if isinstance(each, Residue | Atom) else items[each] for each in (start, end))
    if last.index < first.index:
        raise InputError(f"a range cannot end at {last}, which comes before {first}")
    return items[first.index - 1 : last.index]


def complete_pdb(
    env: Any,
    filename: str | os.PathLike,
    special_patches: Callable[[Model], None] | None = None,
    transfer_res_num: bool = False,
    model_segment: Sequence[str] | None = None,
    patch_default: bool = True,
    blank_single_chain: bool = False,
) -> Model:
    """Read a structure and build its missing atoms. It is numbered from 1 unless `transfer_res_num` is set."""
    model = Model(env, filename, model_segment=model_segment)
    model.build()
    if not transfer_res_num:
        model._number_afresh()
        if blank_single_chain and len(model.chains) == 1:
            model.chains[0].name = ""
    if special_patches:
        special_patches(model)
    return model
