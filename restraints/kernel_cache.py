"""Where compiled code is kept: outside the install, and under a name that changes with the sources.

Numba itself looks only at the file that defines a kernel, so after an upgrade it would go on running the old code of
every helper and constant that comes from another file.
"""

import hashlib
import os
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

_IMPORT = re.compile(rb"^from (hhmodel[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def folder_for(module: str) -> str:
    """The folder for one module's kernels. Its name is a digest of all the sources that they can draw on."""
    sources = hashlib.sha256()
    for name in sorted(_imported_by(module, set())):
        sources.update(_source(name)[0])
    return str(_root() / sources.hexdigest()[:16])


def _imported_by(module: str, found: set[str]) -> set[str]:
    """The module, and all of ours that it imports, however indirectly."""
    found.add(module)
    for other in _source(module)[1]:
        if other not in found and other in sys.modules:
            _imported_by(other, found)
    return found


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A digest of the module's text, and what it imports: any imported name may be a module too."""
    text = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = [
        b".".join([package, *name]).decode()
        for package, names in _IMPORT.findall(text)
        for name in [[], *([word] for word in re.findall(rb"\w+", names))]
    ]
    return hashlib.sha256(text).digest(), imported


@cache
def _root() -> Path:
    """NUMBA_CACHE_DIR or the user's cache; in a container that may write to neither, a private temporary folder."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("hhmodel") / "kernels")
    if os.access(next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each)), os.W_OK):
        return folder
    folder = Path(tempfile.gettempdir(), f"hhmodel-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # What lies there is run, so a folder that someone else made under this name is not used.
    return folder if folder.lstat().st_uid == os.getuid() else Path(tempfile.mkdtemp(prefix="hhmodel-kernels-"))
