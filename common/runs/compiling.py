"""JAX's persistent compilation cache, which saves most of a short command's time."""

import jax

from common.log.cache import cache_dir


def cache_compilations() -> None:
    """Under our cache folder, unless the user has set JAX's own."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
