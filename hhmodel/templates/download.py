"""Entries from the wwPDB and AlphaFold DB, kept in the user's cache."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from hhmodel import __version__
from hhmodel.errors import HHModelError, OutputError, TemplateError
from hhmodel.files import write_atomically
from hhmodel.formats.ids import division, extended_id, split_name

ARCHIVE = "https://files.wwpdb.org/download"  # it finds files by name, so it outlasts the archive's layout
ALPHAFOLD = "https://alphafold.ebi.ac.uk"
TIMEOUT = 30  # seconds of silence
ATTEMPTS, FIRST_PAUSE, LONGEST_PAUSE = 5, 0.5, 60  # pauses, in seconds, double; a server may ask for longer ones
MAX_DOWNLOAD_BYTES = 200 * 2**20
_MOST_SUCCESSORS = 10  # in a row; it stops a cycle

_BY_NAME = "{id}.cif.gz"
_DIVIDED = "{division}/{id}.cif.gz"
_BY_ENTRY = "{division}/{extended}/structures/{extended}.cif.gz"  # the layout from July 2027 on
_REMOVED = "holdings/all_removed_entries.json.gz"
_SEQUENCES = "derived_data/pdb_seqres.txt.gz"


class DownloadError(HHModelError):
    """An archive is out of reach. It is no TemplateError, for going on without the hit would give a worse model."""


class _Damaged(Exception):
    """A body that is cut short, or not what was asked for, such as a proxy's login page."""


class Downloader:
    """HHMODEL_PDB_URL and HHMODEL_AFDB_URL name mirrors, and HHMODEL_CACHE another folder.

    Its methods raise TemplateError for an entry that the archive does not have, and DownloadError if it cannot tell.
    """

    def __init__(self) -> None:
        from platformdirs import user_cache_path

        self.address = os.environ.get("HHMODEL_PDB_URL", ARCHIVE).rstrip("/")
        self.alphafold = os.environ.get("HHMODEL_AFDB_URL", ALPHAFOLD).rstrip("/")
        self.folder = Path(os.environ.get("HHMODEL_CACHE") or user_cache_path("hhmodel")) / "mmCIF"
        known = {"download": [_BY_NAME], "mmCIF": [_DIVIDED], "entries": [_BY_ENTRY]}
        self.layouts = known.get(self.address.rpartition("/")[2], [_DIVIDED, _BY_ENTRY, _BY_NAME])

    def fetch(self, entry: str) -> Path:
        """The cached file of a lower-case wwPDB id or, if the archive has withdrawn it, that of its successor."""
        asked = entry
        for _ in range(_MOST_SUCCESSORS):
            path = self.folder / division(entry) / f"{entry}.cif.gz"
            pointer = path.with_name(f"{entry}.successor")
            if os.path.isfile(path):
                return path
            if not os.path.isfile(pointer):
                if content := _first(self._addresses(entry)):
                    return self._store(path, content)
                if entry not in self._successors:
                    break
                self._store(pointer, self._successors[entry].encode())
            entry = pointer.read_text()
        raise TemplateError(f"the wwPDB has no entry {asked}")

    def fetch_prediction(self, model: str) -> Path:
        """The cached file of an AlphaFold DB id such as AF-P12345-F1. The database serves only its latest version."""
        path = self.folder / f"{model}.cif.gz"
        if os.path.isfile(path):
            return path
        accession = found[1] if (found := re.fullmatch(r"AF-(.+)-F\d+", model)) else model
        listing = _get(f"{self.alphafold}/api/prediction/{accession}") or b""
        files = re.findall(rf"{model}-model_v\d+\.cif", listing.decode(errors="replace"))
        if content := _first(f"{self.alphafold}/files/{file}" for file in files[:1]):
            return self._store(path, gzip.compress(content, 3))
        raise TemplateError(f"AlphaFold DB has no model {model}")

    def sequence_list(self) -> Path:
        """The cached, gzipped FASTA file of every chain in the wwPDB."""
        path = self.folder.with_name("pdb_seqres.txt.gz")
        if os.path.isfile(path):
            return path
        if content := self._archive_file(_SEQUENCES):
            return self._store(path, content)
        raise DownloadError(f"{self.address} has no {_SEQUENCES}; give a folder with --templates")

    def _archive_file(self, place: str) -> bytes | None:
        """A file that lies beside the archive's data folder."""
        if self.layouts == [_BY_NAME]:
            roots = [f"{self.address.rpartition('/')[0]}/pub/{tree}" for tree in ("pdb", "wwpdb/pdb")]
        else:
            roots = [self.address.rpartition("/data/")[0] or self.address]
        return _first(f"{root}/{place}" for root in roots)

    def _addresses(self, entry: str) -> list[str]:
        """Where a mirror may have an entry. The divided layout keeps obsolete ones in a tree of their own."""
        fields = {"id": entry, "extended": extended_id(entry), "division": division(entry)}
        roots = dict.fromkeys([self.address, self.address.replace("/divided/", "/obsolete/")])
        return [f"{root}/{layout.format(**fields)}" for root in roots for layout in self.layouts]

    @cached_property
    def _successors(self) -> dict[str, str]:
        """The entry that replaces each obsolete one, by the archive's inventory."""
        content = self._archive_file(_REMOVED)
        successors = {}
        for old, facts in json.loads(gzip.decompress(content)).items() if content else ():
            new = facts.get("superseded_by") or [""]
            if successor := split_name(new if isinstance(new, str) else new[-1])[0]:
                successors[split_name(old)[0] or old] = successor
        return successors

    def _store(self, path: Path, content: bytes) -> Path:
        try:
            write_atomically(path, content)
        except OutputError as error:
            raise DownloadError(f"{error}; name another folder in HHMODEL_CACHE") from None
        return path


def _first(addresses: Iterable[str]) -> bytes | None:
    return next(filter(None, map(_get, addresses)), None)


def _get(address: str) -> bytes | None:
    """The whole body, or None if the server says that there is no such file."""
    from http.client import HTTPException

    import tenacity

    def pause(state: Any) -> float:
        asked = getattr(state.outcome.exception(), "headers", {}).get("Retry-After", "")
        return min(max(doubling(state), int(asked) if asked.isdecimal() else 0), LONGEST_PAUSE)

    def may_pass(error: BaseException) -> bool:
        status = getattr(error, "code", 500)
        return isinstance(error, passing) and (status >= 500 or status in (408, 429))

    passing, doubling = (OSError, HTTPException, _Damaged), tenacity.wait_exponential(FIRST_PAUSE)
    attempts = tenacity.stop_after_attempt(ATTEMPTS)
    retrying = tenacity.Retrying(stop=attempts, wait=pause, retry=tenacity.retry_if_exception(may_pass), reraise=True)
    try:
        return retrying(_get_once, address)
    except (*passing, ValueError) as error:
        cause = f"HTTP {error.code}" if hasattr(error, "code") else getattr(error, "reason", error)
        raise DownloadError(
            f"cannot download {address} ({cause}); try again later, or give a folder with --templates"
        ) from None


def _get_once(address: str) -> bytes | None:
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    try:
        with urlopen(Request(address, headers={"User-Agent": f"hhmodel/{__version__}"}), timeout=TIMEOUT) as response:
            content = response.read(MAX_DOWNLOAD_BYTES + 1)
            missing = getattr(response, "length", 0)
    except HTTPError as error:
        error.close()
        if error.code in (404, 410):
            return None
        raise
    if len(content) > MAX_DOWNLOAD_BYTES:
        raise TemplateError(f"its file is larger than the limit of {MAX_DOWNLOAD_BYTES // 2**20} MB")
    if missing or not _is_whole(content, address):
        raise _Damaged("the answer is cut short, or not the file")
    return content


def _is_whole(content: bytes, address: str) -> bool:
    """A server need not state a length, so the content must show that it is complete."""
    try:
        if address.endswith(".gz"):
            return bool(gzip.decompress(content))
        if address.endswith(".cif"):  # AlphaFold DB closes each category, and so the file, with a '#' line
            return content.startswith(b"data_") and b"_atom_site." in content and content.rstrip().endswith(b"#")
        json.loads(content)
    except (OSError, EOFError, zlib.error, ValueError):
        return False
    return True
