"""A digest inside a file, by which a later run knows that we wrote it and that nobody has changed it since."""

import hashlib
import re

BLANK_SEAL = "hhmodel-seal:" + 16 * "0"
_SEAL = re.compile(rb"hhmodel-seal:([0-9a-f]{16})")


def sealed(content: bytes) -> bytes:
    """The content with its seal, blank or not, brought up to date."""
    blank = _SEAL.sub(BLANK_SEAL.encode(), content)
    return _SEAL.sub(b"hhmodel-seal:" + hashlib.sha256(blank).hexdigest()[:16].encode(), content)


def has_seal(content: bytes) -> bool:
    return _SEAL.search(content) is not None


def is_intact(content: bytes) -> bool:
    return has_seal(content) and sealed(content) == content


def sealed_search(hhr: str) -> bytes:
    """An .hhr with a seal at the end of its Command line, where no reader minds it."""
    return sealed(re.sub(r"(?m)^Command .*", rf"\g<0> # {BLANK_SEAL}", hhr, count=1).encode(errors="replace"))
