"""Joins this process to a job of many, through JAX's distributed runtime, and leaves it without hanging the others."""

import contextlib
import io
import ipaddress
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import jax

from newsjax.common.errors import LOG, Interrupted, UserError
from newsjax.common.modeling import devices
from newsjax.common.runs.slurm import own_gpus

_HEARTBEAT_SECONDS = 60  # after this long without a sign of one host, JAX ends all the others
_NETWORK_ERRORS = ("Gloo", "NCCL", "coordination service")


@contextlib.contextmanager
def joined(coordinator: str | None, num_processes: int | None, process_id: int | None) -> Iterator[None]:
    """Without a coordinator, JAX asks Slurm or the TPU pod for all three. For commands: it may end the process."""
    _initialize(coordinator, num_processes, process_id)
    host = jax.process_index()
    if not devices.is_writer():
        LOG.setLevel("ERROR")
    try:
        devices.connect()
        with contextlib.redirect_stdout(sys.stdout if devices.is_writer() else io.StringIO()):
            yield
    except Interrupted as stop:  # on every host at once, so they can leave in order
        if devices.is_writer():
            raise
        sys.exit(128 + stop.signal)
    except BaseException as error:
        print(f"Error on process {host}: {_describe(error)}", file=sys.stderr, flush=True)
        # An orderly exit would wait for the other hosts, which are waiting for this one.
        os._exit(1)


def _initialize(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM outside the training loop
    options: dict[str, Any] = {"heartbeat_timeout_seconds": _HEARTBEAT_SECONDS}
    if (gpus := own_gpus(os.environ)) is not None:
        options["local_device_ids"] = gpus
    if coordinator:
        options["cluster_detection_method"] = "deactivate"
        host, _, port = coordinator.rpartition(":")
        if loopback := _loopback(host):
            coordinator = options["coordinator_bind_address"] = f"{'127.0.0.1' if host == 'localhost' else host}:{port}"
            _bind_cpu_collectives(loopback)
    try:
        jax.distributed.initialize(coordinator, num_processes, process_id, **options)
    except ValueError as error:
        raise UserError(
            f"Found no Slurm job or TPU pod to join ({error}) Give --coordinator, --num_processes and --process_id."
        ) from error


def _loopback(host: str) -> str | None:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        return None
    return str(address) if address.is_loopback else None


def _bind_cpu_collectives(address: str) -> None:
    """Gloo listens on whatever the host's name resolves to, and JAX has no public setting for that."""
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    def client() -> Any:
        return xla_bridge.make_cpu_client(
            _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=address)
        )

    xla_bridge.register_backend_factory("cpu", client, priority=0, fail_quietly=False)


def _describe(error: BaseException) -> str:
    if isinstance(error, UserError | OSError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    if any(word in str(error) for word in _NETWORK_ERRORS):
        cause = str(error).splitlines()[0][:200]
        return f"Lost contact with another process, whose log may say why. The same command resumes. ({cause})"
    return "".join(traceback.format_exception(error))
