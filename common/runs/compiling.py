"""JAX's persistent compilation cache, which saves most of a short command's time."""

import jax

from newsjax.common.log.cache import cache_dir


def cache_compilations() -> None:
    """Under our cache folder, unless the user has set JAX's own.

    Many hosts get none by default: JAX needs them all to see one cache, and ours may be on a local disk.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None and not jax.distributed.is_initialized():
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
