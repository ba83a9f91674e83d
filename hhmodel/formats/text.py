"""The one place that opens users' files."""

import bz2
import gzip
import os
import zlib
from collections.abc import Callable
from pathlib import Path

from hhmodel.errors import InputError, TooLargeError

MAX_TEXT_BYTES = 200 * 2**20  # searches, alignments and sequences, unpacked
PACKINGS: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open}
_QUERY_ENDINGS = (".fasta", ".fa", ".fas", ".faa", ".seq", ".a3m")
# How files start that are not plain text, and what to say of them
_SIGNS = {
    (b"\x1f\x8b",): "is gzipped; unpack it, or add .gz to its name",
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): "is packed with bzip2; unpack it, or add .bz2 to its name",
    (b"PK\3\4", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x1f\x9d"): "is packed with zip, xz, zstd or compress; unpack it",
    (b"\xff\xfe", b"\xfe\xff"): "is in UTF-16; save it as UTF-8",
}


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """A text file's content, unpacked if its name ends in .gz or .bz2. Raises InputError, with the cause."""
    pieces: list[bytes] = []
    size, ending = 0, path.suffix.lower()
    try:
        with PACKINGS.get(ending, open)(path, "rb") as stream:
            while size <= limit and (piece := stream.read(2**18)):
                pieces.append(piece)
                size += len(piece)
    except (OSError, EOFError, zlib.error) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"{path}: cannot be read ({cause})") from None
        fault = f"not a complete {'gzip' if ending == '.gz' else 'bzip2'} file ({error})"
        raise InputError(f"{path}: {fault}; fetch it again, or drop the {ending}") from None
    if size > limit:
        raise TooLargeError(f"{path}: larger than the limit of {limit // 2**20} MB")
    content = b"".join(pieces)
    for signs, cause in _SIGNS.items():
        if content.startswith(signs):
            raise InputError(f"{path}: {cause}")
    if b"\0" in content[:16]:
        raise InputError(f"{path}: not plain text, perhaps UTF-16; save it as UTF-8")
    return content


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file's text, with plain newlines. Bytes that are not UTF-8, as in old descriptions, become U+FFFD."""
    text = read_bytes(path, limit).decode("utf-8-sig", "replace")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain_name(path: Path) -> Path:
    """The path without a final .gz or .bz2."""
    return path.with_suffix("") if path.suffix.lower() in PACKINGS else path


def stem(path: Path) -> str:
    """query for query.hhr and query.hhr.gz."""
    return plain_name(path).stem


def query_beside(path: Path) -> Path | None:
    """The sequence file that shares its stem with a search result."""
    endings = (ending + packing for ending in _QUERY_ENDINGS for packing in ("", *PACKINGS))
    beside = (path.with_name(stem(path) + ending) for ending in endings)
    return next((each for each in beside if each != path and os.path.isfile(each)), None)
