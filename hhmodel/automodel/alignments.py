"""MODELLER's Alignment: entries that a script gathers, aligns, compares and writes."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from hhmodel.automodel import aligning, alignment_files, fitting, script_files, trees
from hhmodel.automodel.addressing import AddressError
from hhmodel.automodel.environment import log, several
from hhmodel.automodel.profiles import ProfileTable
from hhmodel.automodel.sequences import Position, Sequence, SequenceMismatchError, row_of
from hhmodel.automodel.unsupported import Names, Strict, accept, refuse, say
from hhmodel.errors import InputError
from hhmodel.formats.pir import Entry

# Keywords that tune MODELLER's dynamic programming, or name files about it. Our aligners have learned their own.
_TUNING = """overhang max_gap_length local_alignment matrix_offset matrix_offset_3d off_diagonal gap_penalties_1d
    gap_penalties_2d gap_penalties_3d rr_file surftyp fit fix_offsets n_subopt subopt_offset break_break_bonus
    input_weights_file output_weights_file weigh_sequences smooth_prof_weight read_profile input_profile_file
    output_profile_file write_profile gap_function similarity_flag substitution comparison_type normalize_pp_scores
    gap_gap_score gap_residue_score improve_alignment no_ter nsegm auto_overhang overhang_factor overhang_auto_limit
    ext_tree_file fit_on_first fit_atoms fit_pdbnam residue_type2 output io"""
_STRUCTURAL = slice(1, 5)  # of salign's feature_weights: distance, accessibility, secondary structure, conformation


class Profile(ProfileTable):
    """A sequence with those that are aligned to it, or that a search has found for it."""

    def to_alignment(self) -> "Alignment":
        """The Alignment of the sequences."""
        aln = Alignment(self.env)
        aln.append_profile(self)
        return aln


class Alignment(Strict):
    """A list of entries, which is also indexed by their codes."""

    _known_as = "Alignment"

    def __init__(self, env: Any, file: Any = None, **keywords: Any) -> None:
        self.env, self.io, self.comments = env, keywords.pop("io", None) or env.io, list[str]()
        self._entries: list[Sequence] = []
        self._by_structure: list[bytes] = []  # the columns that the last structural alignment left
        if file is not None:
            self.append(file, **keywords)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Sequence]:
        return iter(list(self._entries))

    def __contains__(self, code: str) -> bool:
        return code in self.keys()

    def __getitem__(self, key: Any) -> Any:
        return self._entries[_place(self.keys(), key, "the alignment") if isinstance(key, str) else key]

    def __delitem__(self, key: Any) -> None:
        del self._entries[_place(self.keys(), key, "the alignment") if isinstance(key, str) else key]

    def keys(self) -> list[str]:
        """The entries' codes."""
        return [entry.code for entry in self._entries]

    @property
    def width(self) -> int:
        """The number of columns."""
        return max((int(entry.columns[-1]) + 1 for entry in self._entries if len(entry)), default=0)

    @property
    def positions(self) -> list[Position]:
        """The columns."""
        return [Position(column) for column in range(self.width)]

    def pir_entries(self) -> list[Entry]:
        """What a PIR file of it would hold."""
        return [each.entry(row) for each, row in zip(self._entries, alignment_files.rows(self._entries), strict=True)]

    # Gathering

    def clear(self) -> None:
        """Remove all entries."""
        self._entries = []

    def append(
        self,
        file: str | os.PathLike,
        align_codes: str | Iterable[str] = "all",
        atom_files: str | Iterable[str] | None = None,
        remove_gaps: bool = True,
        alignment_format: str = "PIR",
        io: Any = None,
        allow_alternates: bool = False,
    ) -> None:
        """Add a file's entries: all, or those with these codes in this order."""
        self.io = io or self.io
        path = script_files.source(file)
        entries, wanted = alignment_files.read(path, alignment_format), several(align_codes)
        if [code.lower() for code in wanted] != ["all"]:
            entries = [entries[_place([entry.code for entry in entries], code, path)] for code in wanted]
        for k, name in enumerate(several(atom_files)[: len(entries)]):
            entries[k] = replace(entries[k], file=os.fspath(name))
        self.extend(entries, remove_gaps)

    def extend(self, entries: Iterable[Entry], remove_gaps: bool = True) -> None:
        """Add entries that are aligned with each other."""
        added = [Sequence(self, entry) for entry in entries]
        if remove_gaps:
            aligning.close_up(added)
        self._entries += added

    def read(self, file: str | os.PathLike, **keywords: Any) -> None:
        """As `append`, in place of the present entries."""
        self.clear()
        self.append(file, **keywords)

    def read_one(
        self, file: script_files.File, remove_gaps: bool = True, alignment_format: str = "PIR", **others: Any
    ) -> bool:
        """Hold only the next entry of an open file. False when there is none left."""
        accept("read_one", others, "io allow_alternates")
        if file.unread is None:
            file.unread = alignment_files.read(script_files.source(file), alignment_format)[::-1]
        self.clear()
        self.extend([file.unread.pop()] if file.unread else [], remove_gaps)
        return bool(self._entries)

    def append_model(self, mdl: Any, align_codes: str, atom_files: str | os.PathLike = "") -> None:
        """Add a model's residues, with a copy of its coordinates."""
        structure = mdl.topology().copy()
        if not structure.residues:
            raise InputError(f"the model for {align_codes} has no residues")
        first, last = structure.residues[0], structure.residues[-1]
        place = first.num, first.chain.name, f"+{len(structure.residues)}", last.chain.name
        file = os.fspath(atom_files) or mdl.read_from or align_codes
        entry = Entry(align_codes, row_of(structure), True, file, *place, kind="structureX")
        self._entries.append(Sequence(self, replace(entry, resolution=f"{mdl.resolution:.2f}"), structure))

    def append_sequence(self, sequence: str, blank_single_chain: bool = False) -> None:
        """Add one-letter codes, with any gaps, as an entry whose code the script may then set."""
        self.extend([Entry("alnsequence", "".join(sequence.split()).removesuffix("*"))], remove_gaps=False)

    def append_profile(self, prf: Profile) -> None:
        """Add a profile's sequences."""
        self.extend(prf.pir_entries())

    def to_profile(self) -> Profile:
        """A profile of these entries, to search with."""
        return Profile(self.env, aln=self)

    def edit(
        self, overhang: int, edit_align_codes: Any, base_align_codes: Any, min_base_entries: int, **others: Any
    ) -> None:
        """Cut the ends of some entries down to `overhang` residues beyond the part that enough of the others cover."""
        accept("edit", others, "io")
        edited = self._named(edit_align_codes, {"all": self._entries, "last": self._entries[-1:]})
        rest = [entry for entry in self._entries if entry not in edited]
        base = self._named(base_align_codes, {"all": self._entries, "rest": rest})
        covered = np.flatnonzero(np.bincount(np.concatenate([entry.columns for entry in base])) >= min_base_entries)
        for entry in edited if len(covered) else ():
            first, end = np.searchsorted(entry.columns, [covered[0], covered[-1] + 1])
            entry.keep(max(first - overhang, 0), min(end + overhang, len(entry)))
        aligning.close_up(self._entries)

    def _named(self, align_codes: Any, words: dict[str, list[Sequence]]) -> list[Sequence]:
        wanted = several(align_codes)
        return words[wanted[0].lower()] if wanted[0].lower() in words else [self[code] for code in wanted]

    def write(
        self,
        file: Any,
        alignment_format: str = "PIR",
        alignment_features: str = "INDICES CONSERVATION",
        **others: Any,
    ) -> None:
        """Write PIR, PAP or FASTA to a name or an open file."""
        accept("Alignment.write", others, "align_block align_alignment")
        script_files.write(file, alignment_files.text(self._entries, alignment_format, alignment_features))

    # Aligning

    def align2d(self, align_block: int = 0, **tuning: Any) -> None:
        """Align the last entry, or all after the first `align_block`, to those before, whose alignment stays."""
        accept("align2d", tuning, _TUNING)
        self._join(align_block, aligning.by_sequence)

    def align(self, align_block: int = 0, align_what: str = "BLOCK", **tuning: Any) -> None:
        """As `align2d`."""
        accept("align", tuning, _TUNING)
        self._join(align_block, aligning.by_sequence, align_what)

    def malign(self, **tuning: Any) -> None:
        """Align all entries anew, by sequence."""
        accept("malign", tuning, _TUNING + " align_block")
        aligning.join_all(self._entries, aligning.by_sequence)

    def malign3d(
        self,
        fit: bool = True,
        write_fit: bool = False,
        write_whole_pdb: bool = True,
        current_directory: bool = True,
        edit_file_ext: tuple[str, str] = (".pdb", "_fit.pdb"),
        **tuning: Any,
    ) -> None:
        """Align all entries anew by structure, unless `fit` is off, and superpose them."""
        accept("malign3d", tuning, _TUNING)
        if fit:
            self._align_structures()
        fitting.fit_entries(self._entries)
        if write_fit:
            fitting.write_fitted(self._entries, write_whole_pdb, current_directory, edit_file_ext[1])

    align3d = malign3d

    def salign(
        self,
        alignment_type: str = "PROGRESSIVE",
        feature_weights: Iterable[float] = (1, 0, 0, 0, 0, 0),
        align_block: int = 0,
        align_what: str = "BLOCK",
        rms_cutoff: float = 3.5,
        fit: bool = True,
        write_fit: bool = False,
        write_whole_pdb: bool = True,
        current_directory: bool = True,
        edit_file_ext: tuple[str, str] = (".pdb", "_fit.pdb"),
        dendrogram_file: str | os.PathLike = "",
        output: str = "",
        **tuning: Any,
    ) -> Names:
        """Align by structure if a structural feature has weight, else by sequence; with no weight at all, only report.

        PAIRWISE aligns two blocks, as `align2d` does. The other types align all entries anew.
        """
        accept("salign", tuning, _TUNING)
        weights = [*feature_weights, *[0] * 6][:6]
        if weights[5]:
            refuse("salign with a weight on the sixth feature, a matrix of the script's own")
        structural, score = any(weights[_STRUCTURAL]), 0.0
        if any(weights) and alignment_type.upper() == "PAIRWISE":
            score = self._join(align_block, aligning.by_structure if structural else aligning.by_sequence, align_what)
        elif any(weights):
            score = self._align_structures() if structural else aligning.join_all(self._entries, aligning.by_sequence)
        if fit and (structural or write_fit):
            fitting.fit_entries(self._entries)
        if write_fit:
            fitting.write_fitted(self._entries, write_whole_pdb, current_directory, edit_file_ext[1])
        if dendrogram_file and alignment_type.upper() == "TREE":
            script_files.write(dendrogram_file, trees.tree_text(self.keys(), 1 - self._identities() / 100))
        if "ALIGNMENT" in output.upper():
            log.result(alignment_files.text(self._entries, "PAP"))
        result = {"aln_score": score}
        if structural or ("QUALITY" in output.upper() and all(entry.is_structure for entry in self._entries)):
            table, result["qscorepct"] = fitting.rms_table(self._entries, rms_cutoff)
            if "QUALITY" in output.upper():
                log.result(f"{table}\nQUALITY_SCORE (percentage) : {result['qscorepct']:.4f}")
        return Names("salign()", **result)

    def _join(self, block: int, affinity: aligning.Affinity, what: str = "BLOCK") -> float:
        block = block or len(self) - 1
        if not 0 < block < len(self):
            raise InputError(f"aligning takes two blocks, but the first would have {block} of the {len(self)} entries")
        first, second = self._entries[:block], self._entries[block:]
        if what.upper() == "LAST":
            first, second = self._entries[:-1], self._entries[-1:]
        return aligning.join(first, second, affinity)

    def _align_structures(self) -> float:
        """Scripts ask three times over with other weights, which would give the same again."""
        if self._by_structure != [entry.columns.tobytes() for entry in self._entries]:
            self._score = aligning.join_all(self._entries, aligning.by_structure)
            self._by_structure = [entry.columns.tobytes() for entry in self._entries]
        return self._score

    # Comparing

    def check(self, io: Any = None) -> None:
        """Raise an error if a structure's file is absent, or has another amino acid than its entry."""
        for entry in (each for each in self._entries if each.is_structure):
            for k, (letter, residue) in enumerate(zip(entry.letters, entry.observed, strict=True), 1):
                if residue and residue.code != letter and "X" not in (letter, residue.code):
                    raise SequenceMismatchError(
                        f"residue {k} of {entry.code} is {letter}, but {residue} is {residue.name}"
                    )
            if absent := entry.observed.count(None):
                say(f"{absent} residues of {entry.code} have no coordinates")

    check_structure_structure = check_sequence_structure = lambda self, *arguments, **keywords: self.check()

    def describe(self, io: Any = None) -> None:
        """Print a line about each entry."""
        for each in self._entries:
            log.result(f"{each.code}: {each.prottyp}, {len(each)} residues in {len(each.edges) - 1} chains")

    def compare_structures(self, fit: bool = True, rms_cutoffs: Any = (3.5,), **others: Any) -> None:
        """Print the RMSD of each two structures over their aligned CA atoms."""
        accept(
            "compare_structures",
            others,
            "compare_mode fit_atoms matrix_file output asgl_output refine_local varatom edat io",
        )
        print(fitting.rms_table([entry for entry in self._entries if entry.is_structure], rms_cutoffs[0], fit)[0])

    def id_table(self, matrix_file: str | os.PathLike) -> None:
        """Print the entries' identities, and write 100 less each percentage for `env.dendrogram`."""
        names = [each.code + f" @{each.resolution:.1f}" * (each.resolution > 0) for each in self._entries]
        percent = self._identities()
        table = np.tril(percent.round().astype(int), -1) + np.diag([len(entry) for entry in self._entries])
        for (i, first), (k, second) in combinations(enumerate(self._entries), 2):
            table[i, k] = first.get_num_equiv(second)
        legend = "Upper triangle: identical residues. Lower triangle: as % of the shorter sequence. Diagonal: residues."
        print(fitting.square_text("Sequence identity comparison (ID_TABLE)", legend, names, table))
        script_files.write(matrix_file, trees.matrix_text(names, 100 - percent))

    def _identities(self) -> np.ndarray:
        return np.array([[first.get_sequence_identity(second) for second in self._entries] for first in self._entries])


def iterative_structural_align(aln: Alignment) -> None:
    """`modeller.salign`'s search for the best structural alignment."""
    aln.malign3d()


def _place(codes: list[str], code: str, where: str | Path) -> int:
    """The first entry with this code, in its own case or else in any."""
    for fold in (str.strip, lambda text: text.strip().lower()):
        if fold(code) in (folded := [fold(each) for each in codes]):
            return folded.index(fold(code))
    raise AddressError(f"{where}: no entry is called {code}; it has {', '.join(codes[:10])}")
