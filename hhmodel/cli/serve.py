"""`hhmodel serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hhmodel.cli.build import Database, Networks, Scheduler, SequenceDatabase, Templates
from hhmodel.errors import HHModelError, MissingProgramError
from hhmodel.options import make_options
from hhmodel.server.settings import Limits, Settings

_DEFAULT_WORKERS = 4
_DEFAULT_ON_CLUSTER = 32


def serve(
    templates: Templates = None,
    db: Database = None,
    sequence_db: SequenceDatabase = None,
    networks: Networks = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Where jobs are kept. [default: ~/.local/share/hhmodel]")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Anything but loopback needs a token.")] = Settings.host,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[str | None, Option(envvar="HHMODEL_TOKEN", help="The secret that clients must show.")] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", metavar="N", min=1, help="Jobs at once. [default: cores, up to 4; Dask: 32]")
    ] = None,
    scheduler: Scheduler = None,
    max_upload_mb: Annotated[
        int, Option(metavar="N", min=1, help="As sent; 4 times that unpacked.")
    ] = Limits.upload_mb,
    max_residues: Annotated[int, Option(metavar="N", min=1, help="Of a query.")] = Limits.residues,
    max_queue: Annotated[int, Option(metavar="N", min=1, help="Jobs that may wait.")] = Limits.queue,
    max_seconds: Annotated[int, Option(metavar="N", min=1, help="Run time of a job.")] = Limits.run_seconds,
    keep_days: Annotated[float, Option(metavar="N", min=0, max=36500, help="After a job ends.")] = Limits.keep_days,
) -> None:
    """Serve a web page and an HTTP interface that build models."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart", "molstar_cli"))):
        raise MissingProgramError('the server needs further packages: in the checkout, pip install ".[server]"')
    import socket

    import uvicorn
    from platformdirs import user_data_path

    from hhmodel.server.app import create_app
    from hhmodel.workers import available_cores

    settings = Settings(
        data=data or user_data_path("hhmodel"),
        options=make_options(templates=templates, db=db, sequence_db=sequence_db, networks=networks),
        host=host,
        token=token,
        workers=jobs or (_DEFAULT_ON_CLUSTER if scheduler else min(available_cores(), _DEFAULT_WORKERS)),
        scheduler=scheduler,
        limits=Limits(
            upload_mb=max_upload_mb,
            unpacked_mb=4 * max_upload_mb,
            residues=max_residues,
            queue=max_queue,
            run_seconds=max_seconds,
            keep_days=keep_days,
        ),
    )
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise HHModelError(f"cannot listen on {host}, port {port}: {error.strerror}; try another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    app = create_app(settings)
    address = f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}/"
    typer.echo(f"Serving at {address} with jobs in {settings.data}. Ctrl-C stops it.")
    # An access log would list the job ids, and an id is all that guards a job.
    config = uvicorn.Config(app, access_log=False, log_level="warning", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])
