"""PDB and mmCIF coordinates as arrays. gemmi parses; everything after that works on whole columns."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import gemmi
import numpy as np

from hhmodel.chemistry import AMINO_ACIDS, ATOM_NAMES, CA, DEOXYNUCLEOTIDES, LETTERS, SLOTS, WATERS, C, N, residue_types
from hhmodel.errors import TemplateError, printable
from hhmodel.formats.coordinates import parse_structure, parsing
from hhmodel.formats.rows import codes, letters
from hhmodel.records import Chain, Label

LINKED = 4.5  # Å between the CA atoms of neighbouring residues, at most
WATER, LIGAND = ord("w"), ord(".")  # as in a PIR alignment

_BONDED = 1.9  # Å between the atoms that link two residues of a polymer, at most
# Force fields and selenium give some atoms other names.
_ATOM_ALIASES = {"O": ("OT1", "OC1", "O1"), "SD": ("SE",), "SG": ("SE",)}


def _slot_table() -> tuple[np.ndarray, np.ndarray]:
    """Sorted atom names as integers, and the (20, names) slot of each in each residue type, or -1."""
    slots = [
        {alias: slot for slot, name in enumerate(names) for alias in (name, *_ATOM_ALIASES.get(name, ()))}
        for names in ATOM_NAMES
    ]
    isoleucine = slots[AMINO_ACIDS.index("I")]
    isoleucine["CD"] = isoleucine["CD1"]
    keys = np.sort(np.array(list(set().union(*slots)), "S8").view(np.uint64))
    return keys, np.array([[known.get(name.decode(), -1) for name in keys.view("S8")] for known in slots])


_ATOM_KEYS, _SLOT_OF = _slot_table()


@dataclass(frozen=True)
class Structure:
    """The first model of a file: its R residues of every kind in file order, n of them amino acids with a CA."""

    chain_id: np.ndarray  # (R,) bytes, the author's
    number: np.ndarray  # (R,) the author's
    insertion: np.ndarray  # (R,) ASCII insertion code, a space if none
    name: np.ndarray  # (R,) bytes
    letter: np.ndarray  # (R,) ASCII amino acid, WATER or LIGAND
    polymer: Chain  # the amino acids of all chains
    rows: np.ndarray  # (n,) where they are among the R
    modified: np.ndarray  # (n,) bool: not one of the twenty, so that sequences may spell it otherwise or omit it
    full_sequences: dict[str, str]  # SEQRES by chain, where the file has it
    hetero: np.ndarray  # heavy atoms of waters and ligands, with fields row, name, element, xyz
    modified_atoms: np.ndarray  # the same for the modified amino acids
    atom_row: np.ndarray  # (atoms,) the residue of each atom in the file
    source: np.ndarray  # (n, 14) which of those atoms is in each slot of `polymer`; -1 if none

    def chain_ids(self) -> list[str]:
        """The chains that hold amino acids."""
        return [name.decode() for name in dict.fromkeys(self.chain_id[self.rows].tolist())]

    def members(self, chain_id: str) -> np.ndarray:
        """Indices into `polymer` of one chain."""
        return np.flatnonzero(self.chain_id[self.rows] == chain_id.encode())

    def part(self, members: np.ndarray) -> Chain:
        """The amino acids at these indices."""
        whole = self.polymer
        if np.array_equal(members, np.arange(len(self.rows))):
            return whole
        sequence = letters(codes(whole.sequence)[members])
        return replace(whole, sequence=sequence, xyz=whole.xyz[members], bfactor=whole.bfactor[members])

    def author_number(self, row: int) -> str:
        """A residue's number with its insertion code."""
        return f"{self.number[row]}{chr(self.insertion[row])}".strip()

    def label(self, row: int) -> Label:
        """What the file calls a residue."""
        return Label(self.chain_id[row].decode(), int(self.number[row]), chr(self.insertion[row]).strip())

    def describe(self, row: int) -> str:
        """A residue as users know it: ARG 91A of chain B."""
        place = f"{self.name[row].decode()} {self.author_number(row)}"
        return printable(place + (f" of chain {chain.decode()}" if (chain := self.chain_id[row]) else ""))

    def atoms(self, row: int) -> np.ndarray:
        """The heavy atoms of a water, ligand or modified amino acid, each at the first of its alternative places."""
        table = self.hetero if self.letter[row] in (LIGAND, WATER) else self.modified_atoms
        atoms = table[bisect_left(table["row"], row) : bisect_right(table["row"], row)]
        return atoms[np.sort(np.unique(atoms["name"], return_index=True)[1])]

    def in_polymer(self, row: int) -> bool:
        """Whether a group that is no amino acid is still part of a chain: a nucleotide, a cap or a chromophore."""
        if self.letter[row] != LIGAND:
            return False
        return self.name[row].decode() in DEOXYNUCLEOTIDES or self.is_linked(row - 1) or self.is_linked(row)

    def is_linked(self, row: int) -> bool:
        """Whether a backbone bond joins this residue to the next one in the file."""
        if not 0 <= row < len(self.letter) - 1 or self.chain_id[row] != self.chain_id[row + 1]:
            return False
        pair = self.letter[row : row + 2]
        if WATER in pair:
            return False
        ends = []
        for each, slot, names in (row, C, (b"O3'", b"O3*")), (row + 1, N, (b"P",)):
            if self.letter[each] == LIGAND:
                atoms = self.atoms(each)
                ends.append(atoms["xyz"][np.isin(atoms["name"], names) | (pair != LIGAND).any()])
            else:
                ends.append(self.polymer.xyz[self.rows == each, slot])
        return bool((np.linalg.norm(ends[0][:, None] - ends[1], axis=2) < _BONDED).any())


def read_chain(path: Path, chain_id: str | None = None) -> Chain:
    """One chain's amino acids: by default the first chain that has any."""
    structure = read_structure(path, chain_id)
    present = structure.chain_ids()
    if chain_id is not None and chain_id not in present:
        raise TemplateError(f"{path.name} has no protein chain {chain_id!r}, only {', '.join(map(repr, present))}")
    return structure.part(structure.members(present[0] if chain_id is None else chain_id))


def read_structure(path: Path, chain_id: str | None = None) -> Structure:
    """Read a file, or only one chain of it if it has a chain of that name. Raises TemplateError."""
    parsed, predicted = parse_structure(path, chain_id)
    with parsing(path):
        structure = tabulate(parsed, predicted)
    if not len(structure.rows):
        where = f" in chain {chain_id}" if parsed[0][0].name == chain_id else ""
        raise TemplateError(f"{path.name} has no amino acids{where}")
    return structure


@cache
def letter_of(name: str) -> str:
    """The amino acid that a residue is or derives from; "w" for water; "." if it is not known as either."""
    if name in LETTERS or name in WATERS:
        return LETTERS.get(name, "w")
    known = gemmi.find_tabulated_residue(name)
    return (known.one_letter_code.upper().strip() or "X") if known and known.is_amino_acid() else "."


def tabulate(parsed: gemmi.Structure, predicted: bool = False) -> Structure:
    """The arrays of a parsed structure that has one model. `predicted` says that its B column holds pLDDT."""
    atoms = gemmi.FlatStructure(parsed)
    chain, residue_name, atom_name = (
        _words(np.asarray(column)) for column in (atoms.chain_ids, atoms.residue_names, atoms.atom_names)
    )
    number, insertion, xyz = atoms.resnums, atoms.icodes, atoms.pos
    same_place = (chain[1:] == chain[:-1]) & (number[1:] == number[:-1]) & (insertion[1:] == insertion[:-1])
    opens = np.append(True, ~same_place | (residue_name[1:] != residue_name[:-1]))
    # A second residue type at one position is an alternative to the first.
    rival = np.append(False, same_place) & (atoms.altlocs != 0)
    kept = (~rival[opens])[np.cumsum(opens) - 1]
    opens &= kept
    first, row = np.flatnonzero(opens), np.cumsum(opens) - 1
    kept &= np.abs(xyz) @ np.ones(3) < 29_000  # not NaN, nor 9999.999 for an atom that was never placed

    parents = {residue.res_id.name: residue.parent_comp_id for residue in parsed.mod_residues}

    @cache
    def letter_here(name: str) -> str:
        return LETTERS.get(name) or LETTERS.get(parents.get(name, "")) or letter_of(name)

    distinct, which = np.unique(residue_name[first], return_inverse=True)
    names = [name.decode() for name in distinct.view("S8").tolist()]
    letter = codes("".join(map(letter_here, names)))[which]
    standard = np.array([name in LETTERS for name in names])[which]

    key = np.minimum(np.searchsorted(_ATOM_KEYS, atom_name), len(_ATOM_KEYS) - 1)
    slot = _SLOT_OF[residue_types(letters(letter))[row], key]
    placed = np.flatnonzero(kept & (_ATOM_KEYS[key] == atom_name) & (slot >= 0))[::-1]  # so the first altloc wins
    source = np.full((len(first), SLOTS), -1)
    source[row[placed], slot[placed]] = placed
    coordinates = np.append(xyz.astype(np.float32), np.full((1, 3), np.nan, np.float32), axis=0)

    plain = standard & (atoms.het_flags[first] != ord("H"))
    rows = _amino_acids(letter, plain, coordinates[source[:, :3]])
    letter[rows[letter[rows] == LIGAND]] = ord("X")
    loose = ~plain & (letter != WATER)
    loose[rows] = False
    letter[loose] = LIGAND

    bfactor = np.nan_to_num(atoms.b_iso[source[rows, CA]])
    resolution = parsed.resolution if parsed.resolution > 0 else np.nan
    measured = "_exptl.method" in parsed.info and "THEORETICAL" not in parsed.info["_exptl.method"]
    if np.isnan(resolution) and not measured:
        predicted = predicted or _looks_like_plddt(bfactor, atoms.b_iso[source[rows, C]])
    if predicted and bfactor.max(initial=0) <= 1:
        bfactor *= 100

    def heavy_atoms(wanted: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(kept & wanted[row] & (atoms.elements > 1))
        columns = [row[chosen], atom_name[chosen].view("S8"), np.asarray(atoms.element_names)[chosen], xyz[chosen]]
        return np.rec.fromarrays(columns, dtype=[("row", int), ("name", "S8"), ("element", "S2"), ("xyz", float, 3)])

    hetero = (letter == LIGAND) | (letter == WATER)
    full_sequences: dict[str, str] = {}
    for part in parsed[0]:
        entity = parsed.get_entity_of(part.get_polymer()) or parsed.get_entity(part.name)
        if part.name not in full_sequences and entity and (residues := entity.full_sequence):
            sequence = "".join([letter_here(name.partition(",")[0]) for name in residues])
            full_sequences[part.name] = sequence.replace(".", "X").replace("w", "X")
    return Structure(
        chain_id=chain[first].view("S8"),
        number=number[first],
        insertion=insertion[first].view(np.uint8),
        name=residue_name[first].view("S8"),
        letter=letter,
        polymer=Chain(letters(letter[rows]), coordinates[source[rows]], bfactor, resolution, predicted),
        rows=rows,
        modified=~standard[rows],
        full_sequences=full_sequences,
        hetero=heavy_atoms(hetero),
        modified_atoms=heavy_atoms(~hetero & ~standard),
        atom_row=row,
        source=source[rows],
    )


def _words(column: np.ndarray) -> np.ndarray:
    """Eight-byte names as integers, which compare and sort much faster. Bytes beyond ASCII are folded into it."""
    return np.ascontiguousarray(column).view(np.uint64)[:, 0] & np.uint64(0x7F7F7F7F7F7F7F7F)


def _amino_acids(letter: np.ndarray, plain: np.ndarray, backbone: np.ndarray) -> np.ndarray:
    """Rows of the residues of protein chains. A hetero group is one only if it is linked: free glutamate is not."""
    has = ~np.isnan(backbone[:, :, 0])
    rows = np.flatnonzero(has[:, CA] & (letter != WATER) & ((letter != LIGAND) | (has[:, N] & has[:, C])))
    linked = np.linalg.norm(np.diff(backbone[rows, CA], axis=0), axis=1) < LINKED
    return rows[plain[rows] | np.append(linked, False)[: len(rows)] | np.append(False, linked)[: len(rows)]]


def _looks_like_plddt(of_ca: np.ndarray, of_c: np.ndarray) -> bool:
    """Predictors that write no header still give themselves away: one value a residue, mostly high, at most 100."""
    return bool(len(of_ca) and (of_ca == of_c).all() and of_ca.min() < of_ca.max() <= 100 and np.median(of_ca) > 40)
