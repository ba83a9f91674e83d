"""Which hits a user means."""

from collections.abc import Sequence
from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.formats.ids import alphafold_id, split_name, without_range
from hhmodel.options import Options
from hhmodel.records import Hit


def is_named(name: str, wanted: str) -> bool:
    """Whether a user who types `wanted` means this hit: by its name in any case, its entry, or its entry and chain."""
    entry, chain = split_name(name)
    wanted_entry, wanted_chain = split_name(wanted)
    if wanted.lower() in (name.lower(), without_range(name).lower()):
        return True
    if model := alphafold_id(wanted):
        return model == alphafold_id(name)
    if entry is None or entry != wanted_entry or not (wanted[0].isdigit() or wanted.lower().startswith("pdb")):
        return False
    return wanted_chain is None or wanted_chain.lower() == (chain or "").lower()


def wanted_hits(hits: Sequence[Hit], options: Options, source: Path) -> tuple[tuple[Hit, ...], tuple[str, ...]]:
    """The hits that --hits and --exclude leave, and notes for the user."""
    if absent := sorted(set(options.hits) - {hit.number for hit in hits}):
        raise InputError(f"{source}: no alignment has the number {absent[0]}; `hhmodel hits` lists them")
    excluded = {name: {id(hit) for hit in hits if is_named(hit.name, name)} for name in options.exclude}
    unwanted = set().union(*excluded.values())
    kept = tuple(hit for hit in hits if id(hit) not in unwanted and (not options.hits or hit.number in options.hits))
    if hits and not kept:
        raise InputError(f"{source}: --exclude leaves no template")
    return kept, tuple(f"--exclude {name} matches no hit." for name, found in excluded.items() if not found)
