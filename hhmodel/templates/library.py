"""Finding a template's coordinate file: in the user's folders, or else at the wwPDB or AlphaFold DB."""

import os
import re
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from hhmodel.errors import InputError, TemplateError
from hhmodel.formats.ids import alphafold_id, division, extended_id, split_name, without_range
from hhmodel.formats.structure import read_structure
from hhmodel.formats.text import PACKINGS
from hhmodel.options import Options
from hhmodel.templates.download import Downloader

_KINDS = (".cif", ".pdb", ".ent", ".atm", ".mmcif")
_ENDINGS = tuple(kind + packing for kind in _KINDS for packing in (*PACKINGS, ""))
_ENDING = re.compile(f"(?:{'|'.join(map(re.escape, _ENDINGS))})$", re.IGNORECASE)
_ALPHAFOLD_VERSIONS = range(9, 0, -1)
_CLOCK_TICK = 2 * 10**9  # ns; the coarsest time stamps of any file system
_LARGE_FOLDER = 2**20  # bytes of a folder's own entry: some 25,000 files


def is_structure_name(name: str) -> bool:
    """Whether a file's name has the ending of a coordinate file, packed or not."""
    return _ENDING.search(name) is not None


class Library:
    """Template files by name. It keeps the last `keep` structures that it read (None: all), so share it to save time.

    Names come from files that anyone may have written, so none of them leads out of the folders unless `home` is given.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        download: bool | None = None,
        keep: int | None = 64,
        home: Path | None = None,
        files: Sequence[Path] = (),
    ) -> None:
        """By default the archives are asked only if there are no folders.

        With `home`, the folder of the user's own alignment, a name may be any path. A relative one starts from the
        folders, from `home` or from the working directory. Single `files` come before all folders.
        """
        for folder in folders:
            if not os.path.isdir(folder):
                raise InputError(f"{folder}: not a folder; --templates takes a folder of PDB or mmCIF files")
        self.folders = tuple(map(str, folders))
        self.home = home
        self.files = {path.name.lower(): path for path in reversed(files)}
        self.downloader = Downloader() if (not folders if download is None else download) else None
        self.read = lru_cache(keep)(read_structure)

    def find(self, *names: str) -> Path:
        """The file for the first of these hit names, codes or file names that has one. Raises TemplateError."""
        for name in names:
            if path := self.find_local(name):
                return path
        for stem in (_ENDING.sub("", _parts(name)[-1]) for name in names):
            entry, model = split_name(stem)[0], alphafold_id(stem)
            if self.downloader and entry:
                return self.downloader.fetch(entry)
            if self.downloader and model:
                return self.downloader.fetch_prediction(model)
            if entry or model:
                raise TemplateError(f"no coordinate file for {entry or model} in the template folder")
        unknown = "its name is not a PDB, SCOP, ECOD, CATH or AlphaFold DB id"
        if self.downloader:
            raise TemplateError(f"{unknown}; give its coordinates with --templates")
        raise TemplateError(f"{unknown}, and no file in the template folder has it")

    def find_local(self, name: str) -> Path | None:
        """The file that a name spells out, or else the first folder's for its chain, domain or entry; or None."""
        files, below = _guesses(name)
        if path := next(filter(None, (self.files.get(file.lower()) for file in files if self.files)), None):
            return path
        spelt_out = len(_parts(name, confined=False)) > 1 or is_structure_name(name)
        if spelt_out and (path := self.find_named(name)):
            return path
        for root in self.folders:
            if path := _search([f"{root}/{part}" for part in below], files):
                return path
        return None

    def find_named(self, name: str) -> Path | None:
        """The very file that a name spells out, but for its letter case, its packing and an ending that it lacks."""
        *inner, base = _parts(name, confined=self.home is None)
        plain = re.sub(f"(?:{'|'.join(map(re.escape, PACKINGS))})$", "", base, flags=re.IGNORECASE)
        files = [base, *(plain + ending for ending in ((*PACKINGS, "") if is_structure_name(base) else _ENDINGS))]
        if not inner and (path := next(filter(None, (self.files.get(file.lower()) for file in files)), None)):
            return path
        roots = [*self.folders, str(self.home), os.curdir] if inner and self.home else self.folders
        for root in roots:
            if path := _search([os.path.join(root, os.path.expanduser("/".join([*inner, ""])))], files):
                return path
        return None


def library_of(options: Options, beside: Path | None = None) -> Library:
    """The templates that the options give. With no folders, they lie `beside` an alignment or are downloaded."""
    folders = options.templates or ([beside] if beside else [])
    files = [path for path, _ in options.template_files]
    return Library(folders, not options.templates, home=None if options.confined else beside, files=files)


def _guesses(name: str) -> tuple[list[str], list[str]]:
    """File names and subfolders to try. A file for the chain or domain itself comes before the whole entry's."""
    base = _parts(name)[-1]
    stem = _ENDING.sub("", base)
    entry, chain = split_name(stem)
    stems, below = [re.sub(r"[^\w.-]", "_", name), stem], [""]
    if entry:
        extended = extended_id(entry)
        stems += [stem.partition("_")[2]] if stem.startswith(("SCOP_", "CATH_")) else []
        stems += [f"{entry}_{chain}", f"{entry}{chain}", f"{extended}_{chain}"] if chain else []
        stems += [entry, f"pdb{entry}", extended]
        below += [division(entry), division(entry).upper(), f"{division(entry)}/{extended}/structures"]
    elif model := alphafold_id(stem):
        stems += [model, *(f"{model}-model_v{version}" for version in _ALPHAFOLD_VERSIONS)]
    files = [base, *(base + packing for packing in PACKINGS)] if "." in base else []
    files += [each + ending for each in dict.fromkeys(stems) for ending in _ENDINGS]
    return [*files, base], list(dict.fromkeys(below))


def _search(folders: Iterable[str], files: list[str]) -> Path | None:
    """The first of these files; failing that, the first in another letter case."""
    states = {folder: os.stat(folder) for folder in folders if os.path.isdir(folder)}
    settled = {folder: time.time_ns() - state.st_mtime_ns > _CLOCK_TICK for folder, state in states.items()}
    for folder, state in states.items():
        # A listing spares asking for each name. Asking spares a listing of what may be 200,000 files.
        listed = settled[folder] and state.st_size < _LARGE_FOLDER and os.access(folder, os.R_OK)
        listing = _listing(folder, state.st_mtime_ns, True) if listed else None
        for file in files:
            if (listing is None or file.lower() in listing) and os.path.isfile(path := f"{folder}/{file}"):
                return Path(path)
    for folder, state in states.items():
        listing = _listing(folder, state.st_mtime_ns, settled[folder])
        for file in files:
            if (spelt := listing.get(file.lower())) and os.path.isfile(path := f"{folder}/{spelt}"):
                return Path(path)
    return None


def _parts(name: str, confined: bool = True) -> list[str]:
    """A name as a path. If confined, it can only lead down: one that is absolute or climbs keeps just its last part."""
    parts = re.split(r"[/\\]", without_range(name).replace("\0", "?"))
    if not confined:
        return parts
    if os.name == "nt":
        parts = [part.replace(":", "_") for part in parts]
    return parts[-1:] if {"", ".."} & set(parts) or parts[0].startswith("~") else parts


@lru_cache(64)
def _listing(folder: str, changed: int, settled: bool) -> dict[str, str]:
    """A folder's names by their lower-case form.

    `changed` keeps the cache from outliving the folder's content. Two changes within one tick of the clock leave the
    same time stamp, so a folder is listed once more when it has `settled`.
    """
    try:
        return {name.lower(): name for name in os.listdir(folder)}
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror})") from None
