"""Real transitions, packed for sampling.

They stay on the host and compiled code sees only batches, so no shape depends on how many there are.
"""

import numpy as np

from lipdyna.core.transitions import Batch, pack, packed_width, unpack


class Replay:
    def __init__(self, obs_size: int, action_size: int) -> None:
        self.obs_size = obs_size
        self.origin = np.zeros(obs_size)
        self._first_terminal = np.inf
        self._rows = np.empty((1024, packed_width(obs_size, action_size)), np.float32)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, rows: Batch) -> None:
        """Append float64 rows. Centring before the cast keeps a small signal on a large offset."""
        if not self._size:
            self.origin = rows.obs[0].copy()
        if rows.terminated.any():
            self._first_terminal = min(self._first_terminal, self._size + rows.terminated.argmax())
        end = self._size + len(rows.reward)
        if end > len(self._rows):
            grown = np.empty((2 * end, self._rows.shape[1]), np.float32)
            grown[: self._size] = self._rows[: self._size]
            self._rows = grown
        centred = rows._replace(obs=rows.obs - self.origin, next_obs=rows.next_obs - self.origin)
        self._rows[self._size : end] = pack(centred)
        self._size = end

    def has_terminal(self, rows: int) -> bool:
        """Whether any of the first `rows` ends in a terminal state."""
        return self._first_terminal < rows

    def __getitem__(self, rows: slice | np.ndarray) -> Batch:
        return unpack(self._rows[: self._size][rows], self.obs_size)
