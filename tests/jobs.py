"""Small training runs, in this process and as real ones on loopback."""

import contextlib
import os
import socket
from pathlib import Path

import jax
import numpy as np

import newsjax
from benchmarks import kills
from newsjax.common.runs.workdir import Workdir
from newsjax.common.training import checkpoints
from tests import tiny

QUICK = "baselines/lr"  # the model that compiles fastest


def train(site, workdir, name=QUICK, init_from=None, **changes):
    return newsjax.train(tiny.config(name, site, **changes), workdir, init_from)


def steps(workdir):
    return checkpoints.saved_steps(Workdir(workdir).checkpoints)


def weights(workdir, step):
    return checkpoints.read_weights(Workdir(workdir).checkpoints, step)


def assert_close(ours, theirs, tolerance):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=tolerance), ours, theirs)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@contextlib.contextmanager
def running(*processes):
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def on_cpus(count):
    cache = os.path.join(os.environ["NEWSJAX_CACHE"], "compiled")
    direct = {key: value for key, value in os.environ.items() if "_proxy" not in key.lower()}
    return direct | {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(count),
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


def hosts(flags, workdirs, devices=1):
    """One process for each workdir, joined on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        job = [f"--coordinator=localhost:{free.getsockname()[1]}", f"--num_processes={len(workdirs)}"]
    return running(
        *(
            kills.start([*flags, *job, f"--process_id={number}"], workdir, env=on_cpus(devices))
            for number, workdir in enumerate(workdirs)
        )
    )


def finish(process, code=0):
    """Standard output and standard error."""
    output, errors = process.communicate(timeout=200)
    assert process.returncode == code, errors
    assert "Traceback" not in errors
    return output, errors


def addresses(process):
    """The local address of each IP socket of a process, on Linux."""
    own = set()
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(os.readlink(descriptor))
    found = []
    for table in Path(f"/proc/{process.pid}/net").glob("[tu][cd]p*"):
        for cells in map(str.split, table.read_text().splitlines()[1:]):
            if f"socket:[{cells[9]}]" in own:
                found.append(socket.inet_ntoa(bytes.fromhex(cells[1].partition(":")[0][-8:])[::-1]))
    return found
