"""`hhmodel index`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from hhmodel.errors import printable


def index(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder of PDB and mmCIF files, with its subfolders.")
    ],
) -> None:
    """Prepare a large folder of structures for searching. It resumes, and later adds only what has changed."""
    from rich.console import Console
    from rich.progress import track

    from hhmodel.search.index import index_folder

    def shown(items: Iterable, label: str, total: int) -> Iterable:
        return track(items, f"{label} {total} files", total, console=Console(stderr=True))

    done = index_folder(folder.expanduser().absolute(), shown)
    for reason in done.left_out:
        typer.echo(printable(f"Left out: {reason}."), err=True)
    typer.echo(
        printable(f"{done.chains} chains of {done.files} files, {done.added} of them new, are indexed in {done.path}")
    )
