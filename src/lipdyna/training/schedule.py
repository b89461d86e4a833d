"""Which updates are due, and which rows they may see."""

from bisect import bisect_right
from typing import NamedTuple

from lipdyna.training.config import Config


class Clock(NamedTuple):
    """How far learning has come. It is part of the checkpoint."""

    rows: int = 0  # rows of the replay that learning may see
    live_rows: int = 0  # how many of those were not imported
    owed_steps: int = 0  # steps' worth of updates that are due
    learned_steps: int = 0  # steps' worth of updates done
    fitted_rows: int = 0  # rows at the last refit
    refitted_at: int = 0  # learned_steps at the last refit


class Schedule:
    """A live row earns one step's worth of updates, once the warm-up is over.

    A stretch of imported rows is revealed whole, ends the warm-up, and earns at most `log_steps`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._imports: list[range] = []
        self.rows = self.live_rows = 0

    def add(self, rows: int, imported: bool) -> None:
        if imported:
            follows_import = bool(self._imports) and self._imports[-1].stop == self.rows
            start = self._imports.pop().start if follows_import else self.rows
            self._imports.append(range(start, self.rows + rows))
        else:
            self.live_rows += rows
        self.rows += rows

    @property
    def warming_up(self) -> bool:
        return not self._imports and self.rows < max(1, self._config.warmup_steps)

    def chosen_from(self, rows: int) -> int:
        """Among the first `rows`, where the latest stretch that the policy chose begins."""
        ends = (min(stretch.stop, rows) for stretch in self._imports if stretch.start < rows)
        return max(ends, default=self._config.warmup_steps)

    def wind(self, clock: Clock) -> Clock:
        """Reveal rows until a round of updates is due, or none is left."""
        config, (rows, live_rows, owed, *_) = self._config, clock
        while owed < config.update_every and rows < self.rows:
            started = bool(owed or clock.learned_steps)
            earlier_imports = bisect_right(self._imports, rows, key=lambda stretch: stretch.start)
            if earlier_imports and rows in (stretch := self._imports[earlier_imports - 1]):
                rows, earned = stretch.stop, min(stretch.stop - rows, config.log_steps)
            else:
                rows, live_rows = rows + 1, live_rows + 1
                earned = int(started or rows >= config.warmup_steps)
            owed += earned + (config.head_start_steps if earned and not started else 0)
        return clock._replace(rows=rows, live_rows=live_rows, owed_steps=owed)

    def within_rows(self, clock: Clock) -> Clock:
        """A checkpoint's clock, set back if the log has lost its last record since."""
        rows = min(clock.rows, self.rows)
        live_rows = min(clock.live_rows, self.live_rows)
        return clock._replace(rows=rows, live_rows=live_rows, fitted_rows=min(clock.fitted_rows, rows))

    def refit_is_due(self, clock: Clock) -> bool:
        every = self._config.refit_every
        waited, new_rows = clock.learned_steps - clock.refitted_at, clock.rows - clock.fitted_rows
        return not clock.fitted_rows or waited >= every or new_rows >= every

    def after_round(self, clock: Clock, refitted: bool) -> Clock:
        steps = self._config.update_every
        if refitted:
            clock = clock._replace(fitted_rows=clock.rows, refitted_at=clock.learned_steps)
        return clock._replace(owed_steps=clock.owed_steps - steps, learned_steps=clock.learned_steps + steps)
