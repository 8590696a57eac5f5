"""Starts a service, and runs it until it is told to stop."""

import contextlib
import gc
import importlib.util
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from newsjax.common.errors import LOG, UserError
from newsjax.common.runs.overwriting import guard_output, places_of
from newsjax.common.runs.run import Run
from newsjax.common.serving.guard import TOKEN, check_address
from newsjax.common.serving.journal_writer import writing_journal
from newsjax.common.serving.live_run import LiveRun
from newsjax.common.serving.service import Service
from newsjax.common.storage import Location, is_remote

_KEEP_ALIVE = 75  # seconds: longer than proxies keep an idle connection, so that it is they who close it


def serve(workdir: Location, journal: Location, host: str, port: int, step: str | int, data: Location | None) -> None:
    """See `newsjax.serve`."""
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise UserError("Serving needs FastAPI. In the newsjax checkout, run `pip install '.[serve]'`.")
    import uvicorn

    from newsjax.common.serving.app import make_app

    token = os.environ.get(TOKEN, "")
    check_address(host, token)
    with _bound(host, port) as listener, open_service(workdir, journal, step, data) as service:
        config = uvicorn.Config(
            make_app(service, token), log_level="warning", lifespan="off", timeout_keep_alive=_KEEP_ALIVE
        )
        gc.freeze()  # or each full collection would stall the service over the modules' objects
        listener.listen(config.backlog)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        LOG.info("Serving %s. Try it at %s/docs", service.live.name, url)
        print(json.dumps({"url": url, "model": service.live.name, **service.live.run.describe()}), flush=True)
        uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def open_service(
    workdir: Location, journal: Location, step: str | int = "best", data: Location | None = None
) -> Iterator[Service]:
    if is_remote(journal):
        raise UserError(f"The journal must be on a disk, and {journal} is not.")
    folder = Path(journal).expanduser().absolute()

    def opened(journal: Location) -> Run:
        """A link is followed now, so that it can be pointed at the next run while this one answers."""
        return Run(
            workdir if is_remote(workdir) else os.path.realpath(os.path.expanduser(workdir)), step, data, journal
        )

    first = opened("")
    guard_output(folder / "events_0.jsonl", places_of(first.config, first.workdir, first.data))
    with writing_journal(folder) as writers:
        yield Service(lambda: LiveRun(opened(folder)), folder, writers)


def _bound(host: str, port: int) -> socket.socket:
    """It refuses connections until it listens, which is once the run is warm."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Give another --host or --port.") from None
    return listener
