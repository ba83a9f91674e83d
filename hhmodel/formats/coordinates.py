"""Parsing PDB and mmCIF files with gemmi, sparing it what is not needed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gemmi

from hhmodel.errors import InputError, TemplateError, printable
from hhmodel.formats.elements import with_elements
from hhmodel.formats.text import read_bytes

MAX_STRUCTURE_BYTES = 500 * 2**20  # unpacked

_MMCIF = re.compile(rb"(?:\s|#[^\n]*\n)*data_", re.IGNORECASE)
_RESOLUTION_TAGS = ("_refine.ls_d_res_high", "_em_3d_reconstruction.resolution", "_reflns.d_resolution_high")
_ATOM_TAGS = re.compile(rb"(?:\n_atom_site\.\S+[ \r]*)+")
_LOOP_END = re.compile(rb"\n(?:#|_|loop_|data_)")
_FIRST_ATOM = re.compile(rb"^(?:ATOM  |HETATM).*", re.MULTILINE)
_END = re.compile(rb"\nEND(?!\S)[^\n]*")
_NOT_A_CHARGE = re.compile(rb"(\n(?:ATOM  |HETATM).{72})(?!\d[+-]|  |\r).+")
_PREDICTOR = re.compile(rb"^TITLE.{0,80}(?:ALPHAFOLD|ESMFOLD).{0,80}PREDICTION", re.MULTILINE)


def parse_structure(path: Path, chain_id: str | None = None, whole: bool = False) -> tuple[gemmi.Structure, bool]:
    """The first model, with the file's own names and order, and whether the header says that it is a prediction.

    If the file has a chain of the given name, the others are left out. With `whole`, every model and the
    atoms' charges are kept. Raises TemplateError.
    """
    try:
        content = read_bytes(path, MAX_STRUCTURE_BYTES).removeprefix(b"\xef\xbb\xbf")
    except InputError as error:
        raise TemplateError(str(error).replace(str(path), path.name)) from None
    if (place := content.find(b"\x1b")) >= 0 and content[place + 1 : place + 2] == b"[":  # gemmi would skip such lines
        line = content.count(b"\n", 0, place) + 1
        raise TemplateError(f"{path.name}, line {line}: holds a terminal's colour codes; save it without them")
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    if not content.isascii():  # text that was copied from a web page has no-break spaces
        content = content.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    with parsing(path):
        is_mmcif = _MMCIF.match(content, 0, 2**16)
        parsed, predicted = _parse_mmcif(content, chain_id) if is_mmcif else _parse_pdb(content, whole)
        if not len(parsed) or not parsed[0].count_atom_sites():
            raise TemplateError(f"{path.name} has no atoms; is it a PDB or mmCIF file?")
        del parsed[len(parsed) if whole else 1 :]
        names = [chain.name for chain in parsed[0]]
    if chain_id in names:
        for index in reversed(range(len(names))):
            if names[index] != chain_id:
                del parsed[0][index]
    return parsed, predicted


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn gemmi's complaints about a file into a TemplateError."""
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise TemplateError(f"{path.name} is not valid PDB or mmCIF: {printable(str(error)[:120])}") from None


def _parse_mmcif(content: bytes, chain_id: str | None) -> tuple[gemmi.Structure, bool]:
    block = gemmi.cif.read_string(_only_chain(content, chain_id.encode()) if chain_id else content)[0]
    parsed = gemmi.make_structure_from_block(block)
    stated = (gemmi.cif.as_number(value) for tag in _RESOLUTION_TAGS for value in block.find_values(tag))
    parsed.resolution = next((value for value in stated if value > 0), 0.0)
    return parsed, bool(block.find_values("_ma_qa_metric_local.metric_value"))


def _only_chain(content: bytes, chain_id: bytes) -> bytes:
    """An mmCIF file without the other chains' atoms, which are 99 % of a ribosome; or all of it, if in doubt."""
    header = _ATOM_TAGS.match(content, max(content.find(b"\n_atom_site."), 0))
    tags = header[0].split() if header else []
    if not header or b"_atom_site.auth_asym_id" not in tags:
        return content
    following = len(tags) - 1 - tags.index(b"_atom_site.auth_asym_id")
    end = found.start() if (found := _LOOP_END.search(content, header.end())) else len(content)
    # The pattern starts with the name because a literal start is found many times faster.
    name = re.escape(chain_id)
    row_end = re.compile(rb"%s(?<= %s)(?: ++\S++){%d}[ \r]*+(?=\n|\Z)" % (name, name, following))
    rows = [
        content[content.rfind(b"\n", 0, found.start()) : found.end()]
        for found in row_end.finditer(content, header.end(), end)
    ]
    if not rows or any(len(row.split()) != len(tags) for row in rows):
        return content
    return b"".join([content[: header.end()], *rows, content[end:]])


def _parse_pdb(content: bytes, whole: bool) -> tuple[gemmi.Structure, bool]:
    content = content if whole else content.partition(b"\nENDMDL")[0]
    atom = _FIRST_ATOM.search(content)
    # An END may stand between chains that were joined with cat, or between the frames of a trajectory.
    first, *rest = _END.split(content)
    if atom and not any(again[0][12:27] == atom[0][12:27] for again in map(_FIRST_ATOM.search, rest) if again):
        first = b"\nTER".join([first, *rest])
    # Until 1996 every line ended in the entry's id and a line number, where other fields are now.
    if atom and atom[0][76:80].strip().isdigit():
        first = re.sub(rb"(?m)^(.{72}).+", rb"\1", first)
    first = with_elements(first, atom[0]) if atom else first
    first = _NOT_A_CHARGE.sub(rb"\1", b"\n" + first)[1:] if whole else first
    parsed = gemmi.read_pdb_string(first, max_line_length=80 if whole else 78, split_chain_on_ter=True)
    return parsed, _PREDICTOR.search(content, 0, 2000) is not None
