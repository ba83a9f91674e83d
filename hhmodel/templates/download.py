"""Entries from the wwPDB archive, kept in the user's cache."""

import os
from pathlib import Path

from hhmodel.errors import TemplateError

ARCHIVE = "https://files.wwpdb.org/pub/pdb/data/structures/divided/mmCIF"
TIMEOUT = 30  # seconds of silence
MAX_DOWNLOAD_BYTES = 200 * 2**20


class Downloader:
    """HHMODEL_PDB_URL names another mirror, and HHMODEL_CACHE another folder."""

    def __init__(self) -> None:
        from platformdirs import user_cache_path

        self.address = os.environ.get("HHMODEL_PDB_URL", ARCHIVE).rstrip("/")
        self.folder = Path(os.environ.get("HHMODEL_CACHE") or user_cache_path("hhmodel")) / "mmCIF"
        self.failure = ""  # once the archive is out of reach, further hits do not wait for it again

    def fetch(self, entry: str) -> Path:
        """The cached file of a lower-case entry id, downloaded if need be. Raises TemplateError."""
        place = f"{entry[1:3]}/{entry}.cif.gz"
        path = self.folder / place
        if not os.path.isfile(path):
            self._store(path, self._request(place, entry))
        return path

    def _request(self, place: str, entry: str) -> bytes:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import urlopen

        if self.failure:
            raise TemplateError(self.failure)
        try:
            with urlopen(f"{self.address}/{place}", timeout=TIMEOUT) as response:
                content = response.read(MAX_DOWNLOAD_BYTES)
                complete = not response.read(1) and not getattr(response, "length", 0)
        except HTTPError as error:
            error.close()
            raise TemplateError(f"the wwPDB did not deliver {entry} (HTTP {error.code}); it may be obsolete") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            self.failure = f"cannot download from {self.address} ({cause}); give a folder with --templates"
            raise TemplateError(self.failure) from None
        if not complete or not content.startswith(b"\x1f\x8b"):  # a proxy's login page must not stay in the cache
            raise TemplateError(f"the download of {entry} is not a complete gzip file")
        return content

    def _store(self, path: Path, content: bytes) -> None:
        from tempfile import TemporaryDirectory

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as scratch:
                (draft := Path(scratch, path.name)).write_bytes(content)
                draft.replace(path)
        except OSError as error:
            raise TemplateError(f"cannot write to {self.folder} ({error.strerror}); set HHMODEL_CACHE") from None
