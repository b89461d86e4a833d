"""Where the time of learning goes."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

PHASES = ("model_s", "policy_s", "diagnostics_s")


class Stopwatch:
    """Seconds so far in each phase. They live in the metrics, never in a checkpoint, which must repeat."""

    def __init__(self) -> None:
        self._seconds = dict.fromkeys(PHASES, 0.0)

    def carry_on_from(self, row: Mapping[str, Any]) -> None:
        self._seconds = {phase: row.get(phase, 0.0) for phase in PHASES}

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[phase] += time.perf_counter() - start

    def totals(self) -> dict[str, float]:
        return {phase: round(seconds, 3) for phase, seconds in self._seconds.items()}
