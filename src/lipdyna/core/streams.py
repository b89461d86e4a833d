"""Random streams addressed by seed, purpose and position.

No generator lives longer than one use, so a resumed run draws what an unbroken one would,
and evaluation or diagnostics cannot shift the draws of training.
"""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    INITIALISATION = 0
    ACTING = 1
    EPISODES = 2
    LEARNING = 3
    EVALUATION = 4
    DIAGNOSTICS = 5
    FITTING = 6

    def generator(self, seed: int, position: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self.value, position])

    def integer(self, seed: int, position: int) -> int:
        return int(self.generator(seed, position).integers(2**31))


def draw_key(rng: np.random.Generator) -> np.ndarray:
    """A JAX random key, made on the host so that it costs no dispatch."""
    return rng.integers(2**32, size=2, dtype=np.uint32)
