"""Everything that knows about devices and hosts. A replicated array has one copy a local device on axis 0."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

AXIS = "devices"


def on_all_devices(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Maps over axis 0, with collectives across every host."""
    return jax.pmap(function, AXIS, **options)


def on_local_devices(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Maps over axis 0, with collectives inside this host, so hosts may call it unequally often. Options are jit's.

    Not `jax.pmap`, whose cache keeps a function for ever, with its compiled code and all that it refers to.
    """

    def on_one(*arguments: Any) -> Any:
        result = function(*jax.tree.map(lambda array: array[0], arguments))
        return jax.tree.map(lambda array: jax.numpy.expand_dims(array, 0), result)

    sharding = _over_local_devices()
    mapped = jax.shard_map(on_one, mesh=sharding.mesh, in_specs=jax.P(AXIS), out_specs=jax.P(AXIS), check_vma=False)
    compiled = jax.jit(mapped, in_shardings=sharding, out_shardings=sharding, **options)
    if jax.process_count() == 1:
        return compiled
    # In a job of many processes, jit refuses to split a NumPy array itself.
    return lambda *arguments: compiled(*jax.device_put(arguments, sharding))


def replicate(tree: Any) -> Any:
    devices, sharding = jax.local_devices(), _over_local_devices()

    def copies(array: np.ndarray) -> jax.Array:
        parts = [jax.device_put(np.asarray(array)[None], device) for device in devices]
        return jax.make_array_from_single_device_arrays((len(devices), *np.shape(array)), sharding, parts)

    return jax.tree.map(copies, tree)


def zeros(rows: int, like: jax.Array) -> jax.Array:
    """Replicated, as `like` is, but with this many rows."""
    return replicate(np.zeros((rows, *like.shape[2:]), like.dtype))


def first_copy(tree: Any) -> Any:
    """A replicated tree as NumPy arrays. On a CPU they are views: drop them before the tree is donated."""
    return jax.tree.map(lambda array: np.asarray(array.addressable_data(0))[0, ...], tree)


def own_devices() -> range:
    """This host's places along AXIS."""
    count = jax.local_device_count()
    return range(jax.process_index() * count, (jax.process_index() + 1) * count)


def from_every_host(array: np.ndarray) -> np.ndarray:
    """[hosts, ...]. Every host must call it at the same point."""
    return multihost_utils.process_allgather(array) if jax.process_count() > 1 else array[None]


def wait_for_hosts() -> None:
    from_every_host(np.zeros(1))


def connect() -> None:
    """Opens the links between hosts while all are at one point. Opened later, they would time out on a slow host."""
    wait_for_hosts()
    on_all_devices(lambda one: jax.lax.psum(one, AXIS))(np.ones(jax.local_device_count())).block_until_ready()


def is_writer() -> bool:
    """Whether this is the one host that writes the workdir."""
    return jax.process_index() == 0


def in_words() -> str:
    """Such as `8 devices (NVIDIA H100) in 2 processes`."""
    count, processes = jax.device_count(), jax.process_count()
    kinds = ", ".join(sorted({device.device_kind for device in jax.devices()}))
    words = f"1 device ({kinds})" if count == 1 else f"{count} devices ({kinds})"
    return words if processes == 1 else f"{words} in {processes} processes"


def _over_local_devices() -> jax.NamedSharding:
    return jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(), (AXIS,)), jax.P(AXIS))
