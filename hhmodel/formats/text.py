"""The one place that opens users' files."""

import gzip
import os
import zlib
from pathlib import Path

from hhmodel.errors import InputError, TooLargeError

MAX_TEXT_BYTES = 200 * 2**20  # searches, alignments and sequences, unpacked
_QUERY_ENDINGS = (".fasta", ".fa", ".fas", ".faa", ".seq", ".a3m")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    pieces: list[bytes] = []
    size = 0
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            while size <= limit and (piece := stream.read(2**18)):
                pieces.append(piece)
                size += len(piece)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a complete gzip file ({error}); fetch it again, or drop the .gz") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    if size > limit:
        raise TooLargeError(f"{path}: larger than the limit of {limit // 2**20} MB")
    return b"".join(pieces)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file's text, with plain newlines. Bytes that are not UTF-8, as in old descriptions, become U+FFFD."""
    text = read_bytes(path, limit).decode("utf-8-sig", "replace")
    if "\0" in text[:16]:
        raise InputError(f"{path}: not plain text; save it as UTF-8, or add .gz to its name if it is gzipped")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def plain_name(path: Path) -> Path:
    """The path without a final .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def stem(path: Path) -> str:
    """query for query.hhr and query.hhr.gz."""
    return plain_name(path).stem


def query_beside(path: Path) -> Path | None:
    """The sequence file that shares its stem with a search result."""
    beside = (path.with_name(stem(path) + ending + packing) for ending in _QUERY_ENDINGS for packing in ("", ".gz"))
    return next((each for each in beside if each != path and os.path.isfile(each)), None)
