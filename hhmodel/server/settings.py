"""What an operator decides, and the limits on what clients may send."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

from hhmodel.errors import InputError
from hhmodel.options import Options

MEGABYTE = 2**20
SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Limits:
    upload_mb: int = 100  # one request, as sent
    unpacked_mb: int = 400  # all its files, after decompression
    template_files: int = 200
    residues: int = 5000
    models: int = 20
    mutants: int = 100
    queue: int = 1000  # jobs that wait
    run_seconds: int = 1800
    keep_days: float = 14  # after a job ends


@dataclass(frozen=True)
class Settings:
    data: Path  # jobs are kept here
    options: Options = field(default_factory=Options)  # template folders, databases and networks, for every job
    host: str = "127.0.0.1"
    token: str | None = None
    workers: int = 1
    scheduler: str | None = None
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        remedy = "set HHMODEL_TOKEN, for instance to the output of `openssl rand -hex 16`"
        if self.token is None and not is_loopback(self.host):
            raise InputError(f"listening on {self.host!r} lets other machines in, and needs a token: {remedy}")
        if self.token is not None and not (len(self.token) >= SHORTEST_TOKEN and self.token.isascii()):
            raise InputError(f"a token has at least {SHORTEST_TOKEN} ASCII characters: {remedy}")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
