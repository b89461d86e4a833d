"""A run's real transitions. Each reaches the disk first, and then the engine."""

from pathlib import Path

import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.limits import MAX_ROWS
from lipdyna.core.transitions import EpisodeTally, Transitions
from lipdyna.storage.transition_log import TransitionLog, transitions_of
from lipdyna.training.engine import Engine

# A large import goes in pieces, so that no second copy of it is made.
PIECE_VALUES = 1 << 20


class Experience:
    def __init__(self, path: Path, engine: Engine) -> None:
        self._engine = engine
        self.log, self.episode = TransitionLog(path, engine.interface), EpisodeTally()
        for records in self.log.chunks():
            for part in np.split(records, np.flatnonzero(np.diff(records["imported"])) + 1):
                if len(part):
                    self._feed(transitions_of(part), bool(part["imported"][0]))
        self.file = self.log.open_for_append(len(engine.replay))

    def require_room(self, rows: int) -> None:
        if len(self._engine.replay) + rows > MAX_ROWS:
            raise InputError(f"a run holds at most {MAX_ROWS:,} transitions")

    def add(self, rows: Transitions, imported: bool) -> None:
        self.require_room(len(rows))
        size = PIECE_VALUES // rows.obs.shape[1]
        for start in range(0, len(rows), size):
            piece = rows[start : start + size]
            self.file.append(self.log.encode(piece, imported))
            self._feed(piece, imported)

    def _feed(self, rows: Transitions, imported: bool) -> None:
        engine = self._engine
        engine.add(engine.interface.to_batch(rows, engine.config.columns), imported)
        self.episode = EpisodeTally() if imported else self.episode.extended(rows)
