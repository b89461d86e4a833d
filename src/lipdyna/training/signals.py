"""Let Ctrl-C and SIGTERM wait for the step in flight, so that it is stored."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_stop() -> Iterator[Callable[[], None]]:
    """Yields a function that raises once a signal has come. A second signal raises at once."""
    received: list[int] = []

    def raise_if_asked() -> None:
        if received:
            raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])

    def note(number: int, _: object) -> None:
        raise_if_asked()
        received.append(number)

    # Only the main thread may set handlers, and a handler that the caller set stays in charge.
    defaults = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in defaults if on_main_thread and signal.getsignal(number) == defaults[number]]
    for number in taken:
        signal.signal(number, note)
    try:
        yield raise_if_asked
        raise_if_asked()
    finally:
        for number in taken:
            signal.signal(number, defaults[number])  # type: ignore[arg-type]
