"""Keep compiled code between runs, which saves most of a start."""

import jax
from platformdirs import user_cache_dir

MAX_CACHE_BYTES = 500 << 20


def use_compilation_cache() -> None:
    """A cache that the user has set up for JAX stays as it is."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("lipdyna"))
        jax.config.update("jax_compilation_cache_max_size", MAX_CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
