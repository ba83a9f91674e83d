"""One entry of a script's alignment: its residues, their columns, and the coordinates behind them."""

import os
import re
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.automodel import coordinates, script_files
from hhmodel.automodel.addressing import Addressed, Residue, Topology
from hhmodel.automodel.unsupported import Names, Strict
from hhmodel.chemistry import AMINO_ACIDS, CA, RESIDUE_NAMES
from hhmodel.errors import InputError
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.records import Chain
from hhmodel.templates.mapping import MIN_IDENTITY, locate, mismatches

_NAMES = dict(zip(AMINO_ACIDS, RESIDUE_NAMES, strict=True)) | {".": "BLK", "w": "HOH"}


class SequenceMismatchError(InputError):
    """An entry's sequence is not that of its structure."""


class AlignedResidue(Strict):
    """A residue of an entry. What only coordinates can tell, such as `num` and `atoms`, is looked up in them."""

    def __init__(self, seq: "Sequence", place: int) -> None:
        self.seq, self.index, self.code = seq, place + 1, seq.letters[place]
        self.name = self.pdb_name = _NAMES.get(self.code, "UNK")
        self.hetatm = self.code in ".w"

    def __getattr__(self, name: str) -> Any:
        known = not name.startswith("_") and self.seq.is_structure and self.seq.observed[self.index - 1]
        return getattr(known, name) if known else str(self.index) if name == "num" else super().__getattr__(name)

    def get_leading_gaps(self) -> int:
        """How many gaps stand just before it."""
        columns, k = self.seq.columns, self.index - 1
        return int(columns[k] - (columns[k - 1] + 1 if k else 0))

    def get_trailing_gaps(self) -> int:
        """How many gaps stand just after it."""
        columns = np.append(self.seq.columns, self.seq.aln.width)
        return int(columns[self.index] - columns[self.index - 1] - 1)

    def add_leading_gaps(self, ngap: int = 1) -> None:
        """Push it, and all that follow, to the right."""
        if -ngap > self.get_leading_gaps():
            raise InputError(f"residue {self.index} of {self.seq.code} has not {-ngap} gaps before it")
        self.seq.columns[self.index - 1 :] += ngap

    def remove_leading_gaps(self, ngap: int = 1) -> None:
        """Pull it, and all that follow, to the left."""
        self.add_leading_gaps(-ngap)

    def get_position(self) -> "Position":
        """Its column."""
        return Position(int(self.seq.columns[self.index - 1]))

    def get_aligned_residue(self, seq: "Sequence") -> "AlignedResidue | None":
        """The other entry's residue in its column."""
        return self.get_position().get_residue(seq)

    def lookup(self, residues: Addressed, number: str, chain: str = "") -> "AlignedResidue | None":
        """By its structure's labels, or else by its count from 1."""
        same = (each for each in residues if each.num == number)
        return next((each for each in same if not (chain and self.seq.is_structure) or each.chain.name == chain), None)

    def __repr__(self) -> str:
        return f"'{self.num}:' ({self.name})"


class Position(Strict):
    """A column of an alignment."""

    def __init__(self, column: int) -> None:
        self.column, self.num = column, column + 1

    def get_residue(self, seq: "Sequence") -> AlignedResidue | None:
        """The entry's residue here; None for a gap."""
        place = int(np.searchsorted(seq.columns, self.column))
        return seq.residues[place] if place < len(seq) and seq.columns[place] == self.column else None


class Sequence(Strict):
    """An entry with n residues. Its attributes without a comment are the fields of its PIR header."""

    def __init__(self, aln: Any, entry: Entry, structure: Topology | None = None) -> None:
        self.aln, self.code, self.atom_file, self.name, self.source = (
            aln,
            entry.code,
            entry.file,
            entry.description,
            entry.source,
        )
        self.prottyp = entry.kind or ("structure" if entry.is_structure else "sequence")
        self.range = [f"{entry.first}:{entry.first_chain}", f"{entry.last}:{entry.last_chain}"]
        self.resolution, self.rfactor = _number(entry.resolution), _number(entry.r_factor)
        self.motion = np.eye(3), np.zeros(3)  # that superposition has given its structure so far
        self.fitted_file = ""  # where `write_fit` has put it, which its header then names
        if structure:
            self.structure = structure
        self.set_row(entry.row or (row_of(self.structure) if self.is_structure else ""))

    def set_row(self, text: str) -> None:
        """Take the residues and their columns from a gapped row."""
        row = codes(text)
        present = (row != ord("-")) & (row != ord("/"))
        self.letters = letters(row[present])  # n amino acids, '.' and 'w'
        self.columns = np.flatnonzero(present)  # (n,) rising
        after_break = np.cumsum(present)[row == ord("/")].tolist()
        self.edges = sorted({0, *after_break, len(self.letters)})  # chain k has the residues edges[k]:edges[k + 1]
        for name in ("residues", "observed", "traces", "words"):
            vars(self).pop(name, None)

    def keep(self, start: int, end: int) -> None:
        """Drop the residues outside this range."""
        if (start, end) == (0, len(self)):
            return
        kept = [each for each in self.observed[start:end] if each] if self.is_structure else []
        row = np.full(2 * self.aln.width + 1, ord("-"), np.uint8)  # with room for a break before each column
        row[2 * self.columns[start:end] + 1] = codes(self.letters[start:end])
        row[[2 * self.columns[edge] for edge in self.edges if start < edge < end]] = ord("/")
        self.set_row(letters(row))
        self.columns //= 2
        if kept:
            self.range = [f"{each.num}:{each.chain.name}" for each in (kept[0], kept[-1])]

    def entry(self, row: str) -> Entry:
        """For a PIR file."""
        (first, first_chain), (last, last_chain) = (f"{end}:".split(":")[:2] for end in self.range)
        fields = (
            self.is_structure,
            self.fitted_file or os.fspath(self.atom_file),
            first,
            first_chain,
            last,
            last_chain,
            self.name,
        )
        about = self.prottyp, self.source, f"{self.resolution:5.2f}", f"{self.rfactor:5.2f}"
        return Entry(self.code, row, *fields, *about)

    @property
    def is_structure(self) -> bool:
        """Whether it claims to have coordinates."""
        return self.prottyp.lower().startswith("structure")

    def __len__(self) -> int:
        return len(self.letters)

    def __repr__(self) -> str:
        return f"Sequence of {len(self)} residues"

    @cached_property
    def residues(self) -> Addressed:
        """Without the gaps."""
        return Addressed(AlignedResidue(self, place) for place in range(len(self)))

    @property
    def chains(self) -> Addressed:
        """Those of its structure, or else the pieces between its '/'."""
        if self.is_structure:
            return self.structure.chains
        return Addressed(
            (Names("chain", residues=self.residues[a:b], name="") for a, b in pairwise(self.edges)), "chain"
        )

    atoms = property(lambda self: self.structure.atoms)

    @cached_property
    def words(self) -> set[str]:
        """Its stretches of three letters."""
        return {self.letters[k : k + 3] for k in range(len(self) - 2)}

    def paired_with(self, other: "Sequence") -> tuple[np.ndarray, np.ndarray]:
        """The places, in this entry and in the other, of the residues that share a column."""
        return np.intersect1d(self.columns, other.columns, assume_unique=True, return_indices=True)[1:]

    def get_num_equiv(self, seq: "Sequence") -> int:
        """How many identical residues the two have in the same columns."""
        own, other = self.paired_with(seq)
        return int(np.count_nonzero(codes(self.letters)[own] == codes(seq.letters)[other]))

    def get_sequence_identity(self, seq: "Sequence") -> float:
        """Those as a percentage of the shorter one's length."""
        return 100 * self.get_num_equiv(seq) / max(min(len(self), len(seq)), 1)

    # Coordinates

    @cached_property
    def path(self) -> Path:
        """Its coordinate file."""
        return script_files.atom_file(self.aln.io, *filter(None, (self.atom_file, self.code)))

    @cached_property
    def structure(self) -> Topology:
        """The residues of its range, or of the whole file if the range is of other residues."""
        own = vars(self).get("letters", "")
        io = Names("io", **vars(self.aln.io) | {"hetatm": self.aln.io.hetatm or "." in own})
        try:
            part = coordinates.read(self.path, io, self.range)
            if not own or _located(own, part)[1] >= MIN_IDENTITY:
                return part
        except InputError:
            if not own:
                raise
        return coordinates.read(self.path, io)

    @cached_property
    def observed(self) -> list[Residue | None]:
        """Each residue's counterpart in the structure."""
        found, agreement = _located(self.letters, self.structure)
        if agreement < MIN_IDENTITY:
            raise SequenceMismatchError(
                f"the sequence of {self.code} ({self.letters[:12]}...) is not that of its structure"
            )
        return found

    @cached_property
    def traces(self) -> list[tuple[np.ndarray, Chain]]:
        """For each chain, the places of its amino acids that have a CA, and their coordinates as they were read."""
        chain, rows = coordinates.chain_of(self.structure)
        row_of_residue: dict[Residue | None, int] = {residue: k for k, residue in enumerate(rows)}
        traces = []
        for start, end in pairwise(self.edges):
            places = [k for k in range(start, end) if self.observed[k] in row_of_residue]
            members = [row_of_residue[self.observed[k]] for k in places]
            sequence = "".join(chain.sequence[k] for k in members)
            part = Chain(sequence, chain.xyz[members], chain.bfactor[members], chain.resolution, chain.predicted)
            traces.append((np.array(places, np.int64), part))
        return traces

    def ca(self) -> np.ndarray:
        """(n, 3) Å as superposed so far; NaN where there is no CA."""
        xyz = np.full((len(self), 3), np.nan)
        for places, chain in self.traces:
            xyz[places] = chain.xyz[:, CA]
        return xyz @ self.motion[0].T + self.motion[1]

    def superposed(self, whole_file: bool = False) -> Topology:
        """A copy of its structure, or of all that its file holds, in its present place."""
        copy = coordinates.read(self.path, self.aln.io) if whole_file else self.structure.copy()
        copy.move(*self.motion)
        return copy

    def write(self, file: str | os.PathLike, model_format: str = "PDB", no_ter: bool = False) -> None:
        """Write its structure in its present place."""
        script_files.write(file, coordinates.text(self.superposed().atoms, model_format, no_ter))


def row_of(topology: Topology) -> str:
    """A model's residues as a row, with '/' between its chains."""
    return "/".join("".join(residue.code for residue in chain.residues) for chain in topology.chains)


def counterparts(entry: Sequence, topology: Topology) -> list[Residue | None] | None:
    """Each of an entry's residues in a model; None if the entry is of another sequence."""
    found, agreement = _located(entry.letters, topology)
    return found if agreement >= MIN_IDENTITY else None


def _located(text: str, topology: Topology) -> tuple[list[Residue | None], float]:
    """The residue that each letter stands for, and the share of the amino acids that are found unchanged."""
    if text == "".join(residue.code for residue in topology.residues):
        return list(topology.residues), 1.0
    found: list[Residue | None] = [None] * len(text)
    places = np.flatnonzero(is_upper(codes(text)))
    (chain, rows), sequence = coordinates.chain_of(topology), letters(codes(text)[places])
    if not (rows and sequence):
        return found, 0.0
    index = locate(sequence, chain, np.zeros(len(rows), bool))
    pairs = [(k, rows[i]) for k, i in zip(places.tolist(), index.tolist(), strict=True) if i >= 0]
    for symbol in ".w":
        groups = (residue for residue in topology.residues if residue.code == symbol)
        pairs += zip((k for k, letter in enumerate(text) if letter == symbol), groups, strict=False)
    for place, residue in pairs:
        found[place] = residue
    return found, (np.count_nonzero(index >= 0) - len(mismatches(sequence, chain, index))) / min(len(index), len(rows))


def _number(text: str) -> float:
    """A resolution or an R factor; -1 if unknown."""
    return float(text) if re.fullmatch(r"-?\d+\.?\d*", text.strip()) else -1.0
