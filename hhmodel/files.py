"""Writing that never leaves half a file, and never replaces an input."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from hhmodel.errors import OutputError


def write_atomically(path: Path, text: str | bytes) -> None:
    """Replace the file in one step, making its folder if need be. On any failure the old file stays."""
    write_together({path: text})


def write_together(texts: Mapping[Path, str | bytes]) -> None:
    """As `write_atomically`, for several files: none is replaced until all are on the disk, and then in this order."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            content = text.encode(errors="replace") if isinstance(text, str) else text
            if path.exists() and not path.is_file():  # a pipe or /dev/stdout is written to, not replaced
                path.write_bytes(content)
                continue
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.resolve().with_name(f".{os.urandom(8).hex()}.part")
            drafts[path].write_bytes(content)
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    except OSError as error:
        raise OutputError(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Raise OutputError if a file that is to be written is one that the run reads, under any of its names."""
    if taken := [path for path in outputs if path.is_file()]:
        for source in inputs:
            for path in taken:
                if source and os.path.isfile(source) and path.samefile(source):
                    raise OutputError(f"{path}: this is an input of the run; give -o another name")
