"""Finding a template's coordinate file: in the user's folders, or else at the wwPDB."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.ids import split_name
from hhmodel.formats.structure import read_structure
from hhmodel.templates.download import Downloader

_ENDINGS = tuple(kind + packing for kind in (".cif", ".pdb", ".ent", ".atm", ".mmcif") for packing in (".gz", ""))
_ENDING = re.compile(r"\.(cif|pdb|ent|atm|mmcif)(\.gz)?$", re.IGNORECASE)


class Library:
    """Template files by name. It keeps the last `keep` structures that it read (None: all), so share it to save time.

    Names come from files that anyone may have written, so none of them leads out of the folders.
    """

    def __init__(self, folders: Sequence[Path], download: bool | None = None, keep: int | None = 64) -> None:
        """By default the wwPDB is asked only if there are no folders."""
        for folder in folders:
            if not os.path.isdir(folder):
                raise InputError(f"{folder}: not a folder; --templates takes a folder of PDB or mmCIF files")
        self.folders = tuple(map(str, folders))
        self.downloader = Downloader() if (not folders if download is None else download) else None
        self.read = lru_cache(keep)(read_structure)

    def find(self, *names: str) -> Path:
        """The file for the first of these hit names, codes or file names that has one. Raises TemplateError."""
        for name in names:
            if path := self.find_local(name):
                return path
        entries = [entry for name in names if (entry := split_name(_ENDING.sub("", _parts(name)[-1]))[0])]
        if entries and self.downloader:
            return self.downloader.fetch(entries[0])
        if entries:
            raise TemplateError(f"no coordinate file for {entries[0]} in the template folder")
        if self.downloader:
            raise TemplateError("its name is not a PDB, SCOP or ECOD id; give its coordinates with --templates")
        raise TemplateError("its name is not a PDB, SCOP or ECOD id, and no file in the template folder has it")

    def find_local(self, name: str) -> Path | None:
        # Asking for the likely names spares a listing of what may be 200,000 files.
        for folder, file in self._places(name):
            if os.access(path := f"{folder}/{file}", os.F_OK) and os.path.isfile(path):
                return Path(path)
        listings: dict[str, dict[str, str]] = {}
        for folder, file in self._places(name):
            if folder not in listings:
                listings[folder] = _listing(folder, os.stat(folder).st_mtime_ns)
            if (spelt := listings[folder].get(file.lower())) and os.path.isfile(path := f"{folder}/{spelt}"):
                return Path(path)
        return None

    def _places(self, name: str) -> Iterator[tuple[str, str]]:
        """Folders and file names to try: a file for the chain or domain itself comes before the whole entry's."""
        *inner, base = _parts(name)
        stem = _ENDING.sub("", base)
        entry, chain = split_name(stem)
        stems = [stem, re.sub(r"[^\w.-]", "_", name)]
        if entry:
            stems += [f"{entry}_{chain}", f"{entry}{chain}"] if chain else []
            stems += [entry, f"pdb{entry}", f"pdb_0000{entry}"]
        files = [base, f"{base}.gz"] if "." in base else []
        files += [each + ending for each in dict.fromkeys(stems) for ending in _ENDINGS]
        below = ["/".join(inner)] if inner else []
        below += ["", *([entry[1:3], entry[1:3].upper()] if entry else [])]
        for root in self.folders:
            for folder in dict.fromkeys(f"{root}/{part}" for part in below):
                if os.path.isdir(folder):
                    yield from ((folder, file) for file in files)
        yield from ((root, base) for root in self.folders)


def _parts(name: str) -> list[str]:
    """A name as a path that can only lead down: one that is absolute or climbs keeps just its last part."""
    parts = re.split(r"[/\\]", name.replace("\0", "?"))
    if os.name == "nt":
        parts = [part.replace(":", "_") for part in parts]
    return parts[-1:] if {"", ".."} & set(parts) else parts


@lru_cache(64)
def _listing(folder: str, changed: int) -> dict[str, str]:
    """A folder's names by their lower-case form. `changed` keeps the cache from outliving the folder's content."""
    try:
        return {name.lower(): name for name in os.listdir(folder)}
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror})") from None
