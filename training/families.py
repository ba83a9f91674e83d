"""Training examples from families of structures: aligned by the user, or here by TM-align.

A structural alignment is free of the errors that the background component is there to describe, so networks fitted to
it would trust every real alignment far too much. Each pair's alignment is therefore given errors first.
"""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices

from hhmodel.chemistry import AMINO_ACIDS, CA, RESIDUE_NAMES, residue_types
from hhmodel.errors import InputError, MissingProgramError
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import codes, hit_from_rows, is_upper, merge_rows
from hhmodel.formats.structure import read_chain
from hhmodel.formats.text import plain_name
from hhmodel.inputs.alignment import candidates_from_entries, read_entries
from hhmodel.options import Options
from hhmodel.records import Chain, Query, Template
from hhmodel.restraints.runtime import thread_count
from hhmodel.templates.library import Library
from hhmodel.training.examples import MIN_LENGTH, Example, Track, files_in, native_atoms, skipping, untracked

ALIGNMENTS = (".ali", ".pir", ".fasta", ".fa", ".fas", ".afa", ".aln")
STRUCTURES = (".pdb", ".cif", ".ent", ".atm", ".mmcif")
MAX_RELATIVES = 12  # templates of one member; keeps the work linear in the size of a family
VERSIONS = 3  # examples of each member, each with errors of its own
LONGEST_FOR_TM_ALIGN = 5000  # residues


@dataclass(frozen=True)
class Member:
    query: Query
    itself: Template  # its own structure, on its own sequence


# For members a and b, the residue of b that is aligned with each residue of a, or -1
Partners = dict[tuple[int, int], np.ndarray]


def examples_from_alignments(
    folder: Path, structures: Sequence[Path], on_skip: Callable[[str], None] = print, track: Track = untracked
) -> list[Example]:
    """Examples for every structure in every PIR or aligned FASTA file. Each file is one family."""
    library, rng = Library([*structures, folder]), np.random.default_rng(0)
    examples = []
    for path in track(files_in(folder, ALIGNMENTS), "Reading alignments"):
        with skipping(path, on_skip):
            entries = [entry for entry in read_entries(path, library) if entry.is_structure]
            if len({len(entry.row) for entry in entries}) > 1:
                raise InputError("its rows differ in length, so it is not an alignment")
            members, rows = [], []
            for entry in entries:
                with skipping(path, on_skip):
                    members.append(_member(entry, path, library))
                    rows.append(entry.row)
            partners = {(a, b): _partner(rows[a], rows[b]) for a, b in _pairs(len(members))}
            examples += _examples(members, partners, plain_name(path).stem, rng)
    return examples


def _member(entry: Entry, path: Path, library: Library) -> Member:
    own = [replace(entry, code=f"{entry.code}:query", is_structure=False), entry]
    candidates = candidates_from_entries(own, path, Options(), library)
    return _checked(replace(candidates.query, name=entry.code), candidates.load(candidates.hits[0]))


def _checked(query: Query, itself: Template) -> Member:
    if np.count_nonzero(itself.position >= 0) < MIN_LENGTH:
        raise InputError(f"{query.name} has fewer than {MIN_LENGTH} residues")
    return Member(query, itself)


def examples_from_families(
    folder: Path, on_skip: Callable[[str], None] = print, track: Track = untracked
) -> list[Example]:
    """Examples for the first protein chain of each coordinate file in each subfolder. A subfolder is one family."""
    if not (program := shutil.which("TMalign")):
        raise MissingProgramError("--families needs TMalign on the PATH: apt-get install tm-align")
    families = sorted(path for path in folder.glob("[!.]*") if path.is_dir())
    if not families:
        raise InputError(f"{folder}: --families takes a folder with one subfolder of structures for each family")
    rng, examples = np.random.default_rng(0), []
    for family in track(families, "Aligning families"):
        with skipping(family, on_skip):
            members = []
            for path in files_in(family, STRUCTURES):
                with skipping(path, on_skip):
                    members.append(_file_member(path))
            examples += _examples(members, _tm_align(program, members), family.name, rng)
    return examples


def _file_member(path: Path) -> Member:
    chain, name = read_chain(path), plain_name(path).stem
    index = np.arange(len(chain.sequence))
    if len(index) > LONGEST_FOR_TM_ALIGN:
        raise InputError(f"{len(index)} residues are beyond TM-align's limit of {LONGEST_FOR_TM_ALIGN}")
    hit = hit_from_rows(0, name, chain.sequence, chain.sequence)
    return _checked(Query(name, chain.sequence, index * 0, index + 1), Template(hit, chain, index, path, ""))


def _tm_align(program: str, members: Sequence[Member]) -> Partners:
    """TM-align reads a plain CA trace of each member, so that it sees the same residues as we do."""

    def align(a: int, b: int) -> Partners:
        done = subprocess.run([program, f"{a}.pdb", f"{b}.pdb"], cwd=folder, capture_output=True, text=True)
        if not (rows := re.search(r"denotes.*\n([A-Z-]+)\n.*\n([A-Z-]+)\n", done.stdout)):
            raise InputError(f"TM-align could not align {members[a].query.name} and {members[b].query.name}")
        return {(a, b): _partner(rows[1], rows[2]), (b, a): _partner(rows[2], rows[1])}

    with TemporaryDirectory(prefix="hhmodel-") as folder, ThreadPoolExecutor(thread_count()) as pool:
        for number, member in enumerate(members):
            Path(folder, f"{number}.pdb").write_text(_trace_text(member.itself.chain))
        found = pool.map(lambda pair: align(*pair), [(a, b) for a, b in _pairs(len(members)) if a < b])
        return {pair: partner for both in found for pair, partner in both.items()}


def _trace_text(chain: Chain) -> str:
    ca = chain.xyz[:, CA] - chain.xyz[:, CA].mean(axis=0)
    return "".join(
        f"ATOM  {i:5d}  CA  {RESIDUE_NAMES[kind]} A{i:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
        for i, (kind, (x, y, z)) in enumerate(zip(residue_types(chain.sequence), ca, strict=True), 1)
    )


def _pairs(count: int) -> list[tuple[int, int]]:
    """Each member with the others, or in a large family with its MAX_RELATIVES neighbours in a ring."""
    if count < 2:
        raise InputError("a family needs at least two members with coordinates")
    steps = range(-MAX_RELATIVES // 2, MAX_RELATIVES // 2 + 1)
    return sorted({(a, (a + step) % count) for a in range(count) for step in steps if step % count})


def _partner(row: str, other_row: str) -> np.ndarray:
    own, other = is_upper(codes(row)), is_upper(codes(other_row))
    return np.where(other, np.cumsum(other) - 1, -1)[own]


def _examples(members: Sequence[Member], partners: Partners, family: str, rng: np.random.Generator) -> list[Example]:
    versions: list[list[list[Template]]] = [[[] for _ in range(VERSIONS)] for _ in members]
    for (a, b), structural in sorted(partners.items(), key=lambda item: item[0]):
        sequential = sequence_partner(members[a].query.sequence, members[b].query.sequence)
        for templates in versions[a]:
            template = _template(members[a], members[b], b + 1, with_errors(structural, sequential, rng.random(), rng))
            templates += [template] if np.count_nonzero(template.position >= 0) >= MIN_LENGTH / 2 else []
    examples = []
    for member, own in zip(members, versions, strict=True):
        native = native_atoms(member.query, member.itself)
        for templates in filter(None, own):
            templates.sort(key=lambda template: -template.hit.similarity * len(template.hit.query_index))
            examples.append(Example(member.query, tuple(templates), native, tuple(t.hit for t in templates), family))
    return examples


def _template(member: Member, relative: Member, number: int, partner: np.ndarray) -> Template:
    rows = merge_rows(member.query.sequence, [(relative.query.sequence, partner)])
    position = np.where(partner >= 0, relative.itself.position[partner], -1)
    return replace(relative.itself, hit=hit_from_rows(number, relative.query.name, *rows), position=position)


@cache
def _aligner() -> PairwiseAligner:
    matrix = substitution_matrices.load("BLOSUM62")
    return PairwiseAligner(substitution_matrix=matrix, open_gap_score=-11, extend_gap_score=-1, end_gap_score=-0.3)


def sequence_partner(sequence: str, other: str) -> np.ndarray:
    """The residue of `other` that an alignment by sequence alone pairs with each residue, or -1."""
    plain = ("".join(AMINO_ACIDS[kind] for kind in residue_types(each)) for each in (sequence, other))
    return _partner(*_aligner().align(*plain)[0])


def with_errors(structural: np.ndarray, sequential: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """The structural alignment, with this share of the stretches where they differ taken from the sequential one.

    The errors then lie where a search makes its own: beside gaps, at the ends and where little is conserved.
    """
    stretch = np.cumsum((structural == sequential) & (structural >= 0))
    return np.where((rng.random(stretch[-1] + 1) < share)[stretch], sequential, structural)
