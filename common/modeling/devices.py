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
    """Maps over axis 0, with collectives inside this host, so hosts may call it unequally often."""
    return jax.pmap(function, AXIS, devices=jax.local_devices(), **options)


def replicate(tree: Any) -> Any:
    devices = jax.local_devices()
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, (AXIS,)), jax.P(AXIS))

    def copies(array: np.ndarray) -> jax.Array:
        parts = [jax.device_put(np.asarray(array)[None], device) for device in devices]
        return jax.make_array_from_single_device_arrays((len(devices), *np.shape(array)), sharding, parts)

    return jax.tree.map(copies, tree)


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
