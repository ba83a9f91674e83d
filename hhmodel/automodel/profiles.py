"""MODELLER's SequenceDB and Profile: a search of a file of sequences, and the table of its hits."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.automodel import alignment_files, script_files
from hhmodel.automodel.environment import log
from hhmodel.automodel.sequences import Sequence
from hhmodel.automodel.unsupported import Strict, accept
from hhmodel.errors import InputError
from hhmodel.formats.pir import Entry, pir_text
from hhmodel.formats.rows import codes, is_upper, letters
from hhmodel.formats.text import read_text

_BINARY_HEADER = "hhmodel sequence database, format 1"  # then a code, S or X, and a sequence on each line
_NOT_RESIDUES = str.maketrans("", "", "-/.w")
_TUNING = """matrix_offset rr_file gap_penalties_1d check_profile gaps_in_target score_statistics output_score_file
    output_scores pssm_weights_type pssm_file write_pssm window_size"""


class SequenceDB(Strict):
    """Sequences to search, each with its code and whether it has a structure."""

    def __init__(self, env: Any, **keywords: Any) -> None:
        self.env, self.entries = env, list[Entry]()
        if keywords:
            self.read(**keywords)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Sequence:
        return Sequence(self.env, self.entries[index])

    def read(
        self,
        chains_list: str = "ALL",
        seq_database_file: str | os.PathLike = "",
        seq_database_format: str = "PIR",
        clean_sequences: bool = True,
        minmax_db_seq_len: tuple[int, int] = (0, 999_999),
    ) -> None:
        """Read PIR, FASTA or our BINARY. `chains_list` is ALL, or a file of the codes to keep."""
        path = script_files.source(seq_database_file)
        if seq_database_format.upper() == "BINARY":
            entries = _from_binary(path)
        else:
            entries = alignment_files.read(path, seq_database_format)
        wanted = None if chains_list.upper() == "ALL" else set(read_text(script_files.source(chains_list)).split())
        shortest, longest = minmax_db_seq_len
        plain = (Entry(each.code, each.row.translate(_NOT_RESIDUES), each.is_structure) for each in entries)
        self.entries = [e for e in plain if shortest <= len(e.row) <= longest and (wanted is None or e.code in wanted)]

    def write(
        self,
        chains_list: str = "ALL",
        seq_database_file: str | os.PathLike = "",
        seq_database_format: str = "PIR",
        **others: Any,
    ) -> None:
        """Write PIR, FASTA or our BINARY, and the codes to `chains_list` unless that is ALL."""
        accept("SequenceDB.write", others, "window_size")
        if seq_database_format.upper() == "BINARY":
            lines = (f"{entry.code} {'SX'[entry.is_structure]} {entry.row}" for entry in self.entries)
            script_files.write(seq_database_file, "\n".join([_BINARY_HEADER, *lines, ""]))
        elif seq_database_format.upper() == "FASTA":
            script_files.write(seq_database_file, "".join(f">{entry.code}\n{entry.row}\n" for entry in self.entries))
        else:
            script_files.write(seq_database_file, pir_text(self.entries))
        if chains_list.upper() != "ALL":
            script_files.write(chains_list, "".join(f"{entry.code}\n" for entry in self.entries))

    def convert(self, outfile: str | os.PathLike, **keywords: Any) -> None:
        """Read, and write as BINARY."""
        self.read(**keywords)
        self.write("ALL", outfile, "BINARY")


def _from_binary(path: Path) -> list[Entry]:
    with path.open("rb") as file:
        header = file.readline(100)
    if header.rstrip() != _BINARY_HEADER.encode() and path.suffix != ".gz":
        raise InputError(f"{path}: not this hhmodel's BINARY, and MODELLER's cannot be read; read the PIR file instead")
    rows = (line.split(" ") for line in read_text(path).splitlines()[1:])
    return [Entry(row[0], row[2], row[1] == "X") for row in rows if len(row) == 3]


@dataclass
class ProfileRow:
    """A sequence of a profile. Its fields stand in the order of the table's columns."""

    code: str
    prottyp: str  # X with a structure, S without
    iter: int  # 0 for the sequences that the search began with, else 1
    length: int
    ends: list[int]  # its first and last aligned residue in the query, then in itself, from 1
    neqv: int  # aligned residues
    fid: float  # percentage of those that are identical
    evalue: float
    row: str  # over the columns in which the first sequence has an amino acid


class ProfileTable(Strict):
    """A sequence with those that are aligned to it."""

    _known_as = "Profile"

    def __init__(self, env: Any, aln: Any = None, **keywords: Any) -> None:
        self.env, self.rows, self._iterations = env, list[ProfileRow](), 0
        entries = aln.pir_entries() if aln is not None else []
        for entry in entries:
            row = codes(entry.row)[is_upper(codes(entries[0].row))]
            text, length = (
                letters(np.where(is_upper(row), row, np.uint8(ord("-")))),
                len(entry.row.translate(_NOT_RESIDUES)),
            )
            self.rows.append(
                ProfileRow(entry.code, "SX"[entry.is_structure], 0, length, [1, len(text), 0, 0], 0, 0, 0, text)
            )
        if keywords:
            self.read(**keywords)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> ProfileRow:
        return self.rows[index]

    def __iter__(self) -> Iterator[ProfileRow]:
        return iter(self.rows)

    def build(self, sdb: SequenceDB, n_prof_iterations: int = 3, max_aln_evalue: float = 0.1, **tuning: Any) -> None:
        """Search with the first sequence, and add the hits, the best first."""
        from hhmodel.search.sequences import search_sequences

        accept("Profile.build", tuning, _TUNING)
        if not self.rows:
            raise InputError("the profile has no sequence to search with")
        self.rows, self._iterations = [each for each in self.rows if not each.iter], n_prof_iterations
        query = codes(self.rows[0].row)
        hits = search_sequences(
            self.rows[0].row, [entry.row for entry in sdb.entries], n_prof_iterations, max_aln_evalue
        )
        for hit in hits:
            entry, row = sdb.entries[hit.index], np.full(len(query), ord("-"), np.uint8)
            row[hit.query_index] = codes(entry.row)[hit.template_index]
            ends = [int(index[end]) + 1 for index in (hit.query_index, hit.template_index) for end in (0, -1)]
            identity, kind = 100 * float(np.mean((row == query)[hit.query_index])), "SX"[entry.is_structure]
            scores = len(hit.query_index), identity, hit.evalue
            self.rows.append(ProfileRow(entry.code, kind, 1, len(entry.row), ends, *scores, letters(row)))
        log.result(f"Profile.build: {len(hits)} of {len(sdb)} sequences have an E-value of at most {max_aln_evalue:g}")

    def write(self, file: Any, profile_format: str = "TEXT") -> None:
        """Six lines of header, then a line for each sequence. BINARY is written as text too, and read back alike."""
        lines = [
            f"# Number of sequences: {len(self.rows):6}",
            f"# Length of profile  : {len(self.rows[0].row) if self.rows else 0:6}",
            f"# N_PROF_ITERATIONS  : {self._iterations:6}",
            "# Searched by hhmodel with HMMER, so the E-values are not MODELLER's.",
            "# Columns: number, code, X for a structure, iteration, length, first and last residue in the query,",
            "# first and last in the hit, aligned residues, % identity, E-value, aligned row",
        ]
        for number, each in enumerate(self.rows, 1):
            counts = "".join(f" {count:5}" for count in (each.iter, each.length, *each.ends, each.neqv))
            scores = f"{each.fid:4.0f}. {each.evalue:10.2E}"
            lines.append(f"{number:5} {each.code:<40} {each.prottyp}{counts} {scores} {each.row}")
        script_files.write(file, "\n".join([*lines, ""]))

    def read(self, file: str | os.PathLike, profile_format: str = "TEXT") -> None:
        """Read such a table, ours or MODELLER's."""
        path, self.rows = script_files.source(file), []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if line.strip() and not line.startswith("#"):
                try:
                    _, code, kind, turn, length, *ends, pairs, identity, evalue, row = line.split()
                    scores = int(pairs), float(identity), float(evalue)
                    own = [int(ends[k]) for k in range(4)]
                    self.rows.append(ProfileRow(code, kind, int(turn), int(length), own, *scores, row))
                except (ValueError, IndexError):
                    raise InputError(f"{path}, line {number}: not a line of a profile, which has 13 columns") from None

    def pir_entries(self) -> list[Entry]:
        """The sequences as the rows of an alignment. Residues that a hit has between two columns are left out."""
        return [
            Entry(each.code, each.row, each.prottyp == "X", each.code, str(each.ends[2]), "", str(each.ends[3]))
            for each in self.rows
        ]
