"""Writing that never leaves half a file, and a place for compiled code."""

import os
from pathlib import Path

from hhmodel.errors import OutputError


def write_atomically(path: Path, text: str | bytes) -> None:
    """Replace the file in one step, making its folder if need be. On any failure the old file stays."""
    content = text.encode(errors="replace") if isinstance(text, str) else text
    try:
        if path.exists() and not path.is_file():  # a pipe or /dev/stdout is written to, not replaced
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error


def ensure_kernel_cache() -> None:
    """Numba keeps compiled code in the install or else in the user's cache. A container may let it write to neither."""
    home = os.path.expanduser("~")
    places = (os.path.dirname(__file__), os.environ.get("XDG_CACHE_HOME", home))
    if os.environ.get("NUMBA_CACHE_DIR") or any(os.access(place, os.W_OK) for place in places):
        return
    import tempfile

    folder = Path(tempfile.gettempdir(), f"hhmodel-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # What lies there is run, so a folder that someone else made under this name is not used.
    is_ours = folder.lstat().st_uid == os.getuid()
    os.environ["NUMBA_CACHE_DIR"] = str(folder) if is_ours else tempfile.mkdtemp(prefix="hhmodel-kernels-")
