"""A structure that is to be edited: all of its file, and the chains of amino acids in it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.chemistry import CA, LETTERS, C, N
from hhmodel.editing.atoms import TERMINAL_OXYGENS, Atoms, atoms_of
from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.coordinates import parse_structure, parsing
from hhmodel.formats.structure import LINKED, Structure, tabulate
from hhmodel.records import Label

_LONGEST_PEPTIDE = 2.0  # Å from C to N; where one residue is missing, they are 2.7 Å apart at least


@dataclass(frozen=True)
class Strand:
    """One protein molecule. Files may give several the same chain name, or none."""

    chain_id: str
    part: int  # index of its chain in the gemmi model
    subchain: str
    members: range  # its amino acids in Structure.polymer
    full_sequence: tuple[str, ...]  # residue names by SEQRES or the entity; empty if the file has none
    places: tuple[int, ...]  # of each member in that sequence, as an mmCIF file states them; or empty


@dataclass(frozen=True, eq=False)
class Given:
    """A file as it was read. Nothing changes it: each result is made from a copy."""

    path: Path
    structure: gemmi.Structure  # its first model. Serial numbers count the atoms from 1.
    whole: gemmi.Structure  # the same, or a copy that has all its models
    table: Structure
    atoms: Atoms
    strands: tuple[Strand, ...]
    conect: np.ndarray  # (P, 2) atoms that its CONECT records join; a double bond comes twice
    joined: np.ndarray  # (n,) bool: the backbone goes on from each amino acid to the next

    def name(self, member: int) -> str:
        """An amino acid's residue name."""
        return self.table.name[self.table.rows[member]].decode()

    def label(self, member: int) -> Label:
        """An amino acid's chain, number and insertion code."""
        return self.table.label(self.table.rows[member])

    def is_standard(self, member: int) -> bool:
        """Whether the builder knows all of an amino acid's atoms."""
        return self.name(member) in LETTERS or self.name(member) == "MSE"

    def ends_in_oxt(self, member: int) -> bool:
        """Whether an amino acid has the second oxygen of a chain's end."""
        return bool(self._with_oxt[self.table.rows[member]])

    @cached_property
    def _with_oxt(self) -> np.ndarray:
        return _rows_with_oxt(self.table, self.atoms)

    @cached_property
    def links(self) -> np.ndarray:
        """(P, 2) atoms of the bonds between residues, but for the peptide bonds along a chain of amino acids."""
        pairs = self.atoms.bonds()
        rows, names = self.table.atom_row[pairs], self.atoms.name[pairs]
        peptide = np.isin(rows, self.table.rows).all(1) & (np.diff(rows)[:, 0] == 1) & (names == ["C", "N"]).all(1)
        return pairs[(rows[:, 0] != rows[:, 1]) & ~peptide]

    @cached_property
    def linked(self) -> np.ndarray:
        """(n, 14) bool atoms of amino acids that have such a bond."""
        return np.isin(self.table.source, self.links)


def read_given(path: Path) -> Given:
    """A PDB or mmCIF file. The last one is kept, so that a list of mutants reads it once. Raises InputError."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    return _read(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(1)
def _read(path: Path, stamp: tuple[int, ...]) -> Given:
    try:
        structure, predicted = parse_structure(path, whole=True)
        with parsing(path):
            return given_of(structure, path, predicted)
    except TemplateError as error:
        raise InputError(str(error)) from None


def given_of(structure: gemmi.Structure, path: Path, predicted: bool = False) -> Given:
    """A structure in memory, which is left as it is. `path` stands for it in messages."""
    whole, structure = structure.clone(), structure.clone()
    del structure[1:]
    structure.remove_empty_chains()
    _join_parts(structure[0])
    table, atoms = tabulate(structure, predicted), atoms_of(structure)
    if not len(table.rows):
        raise InputError(f"{path}: has no amino acids")
    conect = _conect(structure, atoms)
    structure.clear_conect()
    structure.assign_serial_numbers()

    xyz = table.polymer.xyz
    peptide, step = (np.linalg.norm(xyz[1:, b] - xyz[:-1, a], axis=1) for a, b in ((C, N), (CA, CA)))
    joined = np.append(np.where(np.isnan(peptide), step < LINKED, peptide < _LONGEST_PEPTIDE), False)
    strands = _find_strands(structure, table, joined, _rows_with_oxt(table, atoms)[table.rows])
    joined[[strand.members[-1] for strand in strands]] = False
    return Given(path, structure, whole if len(whole) > 1 else structure, table, atoms, strands, conect, joined)


def _rows_with_oxt(table: Structure, atoms: Atoms) -> np.ndarray:
    return np.bincount(table.atom_row, np.isin(atoms.name, TERMINAL_OXYGENS)) > 0


def _join_parts(model: gemmi.Model) -> None:
    """Some programs write TER at each gap. The chain goes on if its name stays and its numbers rise."""
    for index in range(len(model) - 1, 0, -1):
        before, after = model[index - 1], model[index]
        last, first = before[-1], after[0]
        is_protein = last.name in LETTERS and first.name in LETTERS and "H" not in (last.het_flag, first.het_flag)
        goes_on = before.name == after.name and last.segment == first.segment and last.seqid < first.seqid
        if is_protein and goes_on and last.subchain == first.subchain and (before.name or "OXT" not in last):
            before.append_residues(list(after))
            del model[index]


def _conect(structure: gemmi.Structure, atoms: Atoms) -> np.ndarray:
    index = {serial: atom for atom, serial in enumerate(atoms.serial.tolist())} if structure.conect_map else {}
    pairs = [(a, b) for a, others in structure.conect_map.items() for b in others if a in index and b in index]
    stated = set(pairs)
    return np.array([(index[a], index[b]) for a, b in pairs if a < b or (b, a) not in stated], np.int64).reshape(-1, 2)


def _find_strands(
    structure: gemmi.Structure, table: Structure, joined: np.ndarray, has_oxt: np.ndarray
) -> tuple[Strand, ...]:
    """Part the amino acids into molecules, and give each a subchain and an entity, as mmCIF has them."""
    everything = [(part, residue) for part, chain in enumerate(structure[0]) for residue in chain]
    firsts = np.cumsum([0, *(len(residue) for _, residue in everything)])
    index = np.searchsorted(firsts, table.source[:, CA], "right") - 1
    residues = [everything[i] for i in index.tolist()]
    molecule = [(part, residue.subchain, residue.segment) for part, residue in residues]
    listed = [table.full_sequences.get(structure[0][part].name) for part, _ in residues]
    ends = [
        i + 1
        for i in range(len(residues) - 1)
        if molecule[i] != molecule[i + 1] or (has_oxt[i] and not joined[i] and not listed[i])
    ]
    spans = [range(start, end) for start, end in pairwise([0, *ends, len(residues)])]
    for span in spans:
        for _, residue in everything[index[span[0]] : index[span[-1]] + 1]:
            residue.entity_type = gemmi.EntityType.Polymer
    structure.setup_entities()

    strands: list[Strand] = []
    for span in spans:
        part, first = residues[span[0]]
        entity = next((each for each in structure.entities if first.subchain in each.subchains), None)
        if entity is None and (entity := structure.get_entity(structure[0][part].name)):  # a chain without a name
            entity.name, entity.subchains = entity.name or "1", [*entity.subchains, first.subchain]
        names = tuple(name.partition(",")[0] for name in entity.full_sequence) if entity else ()
        if any(strand.subchain == first.subchain for strand in strands):
            subchain = f"{first.subchain}{len(strands)}"
            for _, residue in everything[index[span[0]] : index[span[-1]] + 1]:
                residue.subchain = subchain
            if entity:
                entity.subchains = [*entity.subchains, subchain]
        stated = [residues[i][1].label_seq for i in span]
        places = () if None in stated else tuple(place - 1 for place in stated)
        strands.append(Strand(structure[0][part].name, part, first.subchain, span, names, places))
    return tuple(strands)
