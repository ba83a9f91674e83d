"""From a sequence, a sequence alignment or a profile to an .hhr, with HH-suite."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from hhmodel.errors import HHModelError, InputError, MissingProgramError
from hhmodel.formats.fasta import Record, is_annotation, parse_fasta
from hhmodel.formats.hhr_writing import row_label
from hhmodel.formats.text import read_text, stem
from hhmodel.inputs.kinds import kind_of
from hhmodel.inputs.sequences import parse_proteins
from hhmodel.options import Options

MAX_SEARCH_RESIDUES = 20_000  # HH-suite's own
_HITS = "100"  # as many as the networks saw in training
_ITERATIONS = "3"  # of HHblits, as on the HHpred server
_NEUTRAL = "hhmodel_query_"  # HH-suite takes a sequence called aa_seq, ss_1 or x_consensus for an annotation
_PROFILE = re.compile(r"\s*HHsearch \d[^\n]*\n.*?^SEQ\n(.*?)^#", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class SearchInput:
    """What HH-suite is given."""

    name: str
    sequence: str
    text: str
    flags: tuple[str, ...] = ()  # how HH-suite is to read it


def check_installation(options: Options) -> None:
    """Name a missing program or database, with how to get it."""
    for program, flag, prefix in (("hhblits", "--sequence-db", options.sequence_db), ("hhsearch", "--db", options.db)):
        if prefix is None:
            continue
        if not shutil.which(program):
            remedy = "`apt install hhsuite`, or `conda install -c conda-forge -c bioconda hhsuite`"
            raise MissingProgramError(f"{program} is not on the PATH; install HH-suite 3: {remedy}")
        if not Path(f"{prefix}_cs219.ffindex").is_file():
            folder = prefix if prefix.is_dir() else prefix.parent
            near = sorted(str(path).removesuffix("_cs219.ffindex") for path in folder.glob("*_cs219.ffindex"))
            remedy = f"did you mean {near[0]}?" if near else "github.com/soedinglab/hh-suite lists pdb70 and UniRef30"
            raise MissingProgramError(f"{flag}: no HH-suite database, for there is no {prefix}_cs219.ffindex; {remedy}")


def parse_search_input(text: str, path: Path) -> SearchInput:
    """One sequence, aligned FASTA or A3M with the query first, or an .hhm."""
    profile = _PROFILE.match(text)
    if kind_of(text, path) == "profile" and not (profile and text.rstrip("\0\n ").endswith("//")):
        raise InputError(f"{path}: this .hhm profile is cut short")
    records = parse_fasta(profile[1], path) if profile else parse_proteins(text, path)
    name, sequence = records[0].name or "_".join(stem(path).split()), records[0].sequence
    if "/" in records[0].row:
        raise InputError(f"{path}: a search takes one chain; model a complex from a PIR alignment")
    if not 0 < len(sequence) <= MAX_SEARCH_RESIDUES:
        raise InputError(f"{path}: the query has {len(sequence)} residues; a search takes 1 to {MAX_SEARCH_RESIDUES}")
    text = re.sub(
        r"(?m)^[ \t]*>[ \t]*(\S*).*", lambda line: f">{line[1] if is_annotation(line[1]) else _NEUTRAL}", text
    )
    if profile:
        return SearchInput(name, sequence, text.lstrip())
    if text.count(">") < 2 or (len(records) == 1 and ">ss_pred" not in text):
        return SearchInput(name, sequence, f">{_NEUTRAL}\n{sequence}\n")
    return SearchInput(name, sequence, text.lstrip().rstrip("\0\n") + "\n", _alignment_flags(records, path))


def search(path: Path, options: Options, folder: Path, threads: int = 1) -> tuple[Path, Path]:
    """Search options.db, working in `folder`. Returns the result and the query's sequence, both files in it."""
    check_installation(options)
    given = parse_search_input(read_text(path), path)
    source, result, query = folder / "input", folder / "search.hhr", folder / "search.fasta"
    source.write_text(given.text, encoding="utf-8")
    query.write_text(f">{given.name}\n{given.sequence}\n", encoding="utf-8")
    flags = given.flags
    if options.sequence_db and kind_of(given.text, path) != "profile":
        homologs = folder / "homologs.a3m"
        outputs = ("-oa3m", homologs, "-o", folder / "homologs.hhr")
        _run("hhblits", threads, "-i", source, *flags, "-d", options.sequence_db, "-n", _ITERATIONS, *outputs)
        source, flags = homologs, ()
    _run("hhsearch", threads, "-i", source, *flags, "-d", options.db, "-o", result, "-Z", _HITS, "-B", _HITS)
    text = read_text(result).replace(f"\nQ {_NEUTRAL}", f"\nQ {row_label(given.name)}")
    result.write_text(f"Query         {given.name}\n" + text.partition("\n")[2], encoding="utf-8")
    return result, query


def _alignment_flags(records: list[Record], path: Path) -> tuple[str, ...]:
    if len({len(record.row) for record in records}) == 1:
        return ("-M", "first")
    if len({len(re.sub(r"[a-z.]", "", record.row)) for record in records}) == 1:
        return ("-M", "a3m")
    raise InputError(f"{path}: its {len(records)} sequences are not aligned; give each query a file of its own")


def _run(program: str, threads: int, *arguments: object) -> None:
    command = [program, *map(str, arguments), "-cpu", str(threads), "-v", "1"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        complaints = [line.partition("ERROR:")[2].strip() for line in done.stderr.splitlines() if "ERROR:" in line]
        raise HHModelError(f"{program} failed with status {done.returncode}: {' '.join(complaints)[-300:]}")
