"""The settings of JAX that lipdyna changes. One that the user has set stays as it is."""

import jax
from platformdirs import user_cache_dir

MAX_CACHE_BYTES = 500 << 20


def configure_jax() -> None:
    # Keeping compiled code between runs saves most of a start.
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("lipdyna"))
        jax.config.update("jax_compilation_cache_max_size", MAX_CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    # A GPU would round the factors of each product to 10 bits, which is not known to leave returns unchanged.
    if jax.config.values["jax_default_matmul_precision"] is None and jax.default_backend() != "cpu":
        jax.config.update("jax_default_matmul_precision", "float32")
