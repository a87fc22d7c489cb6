"""Deferring SIGINT and SIGTERM to the end of a step."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class InterruptFlag:
    def __init__(self) -> None:
        self.is_set = False

    @contextmanager
    def catch_signals(self) -> Iterator[None]:
        """Within the block, SIGINT and SIGTERM set the flag instead of terminating the process."""
        signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        handlers = {number: signal.signal(number, lambda *_: setattr(self, "is_set", True)) for number in signals}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
