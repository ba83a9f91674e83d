"""The templates chosen from a search, as an alignment that MODELLER can read with their coordinate files."""

import re
from collections.abc import Sequence

import numpy as np

from hhmodel.chemistry import RESIDUE_NAMES
from hhmodel.formats.pir import Entry
from hhmodel.formats.rows import letters, merge_rows
from hhmodel.records import Query, Template
from hhmodel.templates.library import Library

# What MODELLER reads as amino acids while env.io.hetatm is off
_READ_BY_MODELLER = np.array([*RESIDUE_NAMES, "MSE", "UNK", "HSD", "HSE", "HSP", "HID", "HIE", "HIP", "CYX"], "S8")


def alignment_entries(query: Query, templates: Sequence[Template], library: Library) -> list[Entry]:
    """The templates' entries, then the target's. A template lists every residue in its range that has an atom."""
    taken: set[str] = set()
    target = _unique_code(query.name, taken)
    parts, ranges = [], []
    for template in templates:
        structure = library.read(template.path, template.chain_id)
        in_chain = structure.chain_id == template.chain_id.encode()
        listed = np.flatnonzero(in_chain & np.isin(structure.name, _READ_BY_MODELLER))
        row = structure.rows[structure.members(template.chain_id)][template.position]
        usable = (template.position >= 0) & np.isin(row, listed)
        if usable.any():
            parts.append((letters(structure.letter[listed]), np.where(usable, np.searchsorted(listed, row), -1)))
            first, last = (structure.author_number(end) for end in row[usable][[0, -1]])
            ranges.append((template, first, last))
    query_row, *rows = merge_rows(query.sequence, parts)
    entries = [
        Entry(_unique_code(each.hit.name, taken), row, True, each.file, first, each.chain_id, last, each.chain_id)
        for row, (each, first, last) in zip(rows, ranges, strict=True)
    ]
    return [*entries, Entry(target, query_row, file=target)]


def _unique_code(name: str, taken: set[str]) -> str:
    """MODELLER makes file names from codes, and one template may be hit several times."""
    code = plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    count = 1
    while code in taken:
        count += 1
        code = f"{plain}_{count}"
    taken.add(code)
    return code
