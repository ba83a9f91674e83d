"""Writing that never leaves half a file."""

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
