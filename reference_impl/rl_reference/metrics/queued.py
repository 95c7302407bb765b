"""A processor that works on a thread of its own, so that slow sinks do not hold up training."""

from __future__ import annotations

import queue
import threading
from collections.abc import Iterable
from typing import Any

from .._arguments import whole_number
from .definitions import DEFAULT_METRICS, Metric
from .events import Event, Split
from .processor import EventProcessor


class QueuedProcessor(EventProcessor):
    """An `EventProcessor` behind a queue. Send, flush and close from one thread.

    Items, metrics, sinks and `on_failure` run on the processor's thread, which lives from the first event
    until `close`. A sink's exception is raised by the next `send`, `flush` or `close`.

    Args:
        metrics: What to measure.
        capacity: The events that may wait. With more, `send` waits too: none is dropped.
        **sinks: As for `EventProcessor`.
    """

    def __init__(
        self, metrics: Iterable[Metric] = DEFAULT_METRICS, *, capacity: int = 4096, **sinks: Any
    ) -> None:
        super().__init__(metrics, **sinks)
        self.queue: queue.Queue[tuple[Split, Event] | None] = queue.Queue(whole_number("capacity", capacity))
        self._thread: threading.Thread | None = None
        self._errors: list[BaseException] = []

    def deliver(self, split: Split, event: Event) -> None:
        """Queue the event."""
        if self._thread is None:
            # A daemon, so that a run that is killed before `close` does not keep the process alive.
            self._thread = threading.Thread(target=self._work, name="rl_reference.metrics", daemon=True)
            self._thread.start()
        self.queue.put((split, event))
        self._raise_pending()

    def flush(self) -> None:
        """Wait until the queue is empty, then flush the store."""
        if threading.current_thread() is self._thread:
            raise RuntimeError("A sink or a metric called flush() or close(), which would wait for itself.")
        self.queue.join()
        super().flush()
        self._raise_pending()

    def close(self) -> None:
        """Flush, and end the thread."""
        try:
            self.flush()
        finally:
            if self._thread not in (None, threading.current_thread()):
                self.end_thread(wait=True)

    def end_thread(self, *, wait: bool) -> None:
        """Have the thread end once it has worked off the queue."""
        thread, self._thread = self._thread, None
        if thread is not None:
            self.queue.put(None)
            if wait:
                thread.join()

    def _work(self) -> None:
        while (entry := self.queue.get()) is not None:
            try:
                self.process(*entry)
            except BaseException as error:  # even a sink's SystemExit: a dead thread would hang the sender
                if not self._errors:
                    self._errors.append(error)
            finally:
                self.queue.task_done()
        self.queue.task_done()

    def _raise_pending(self) -> None:
        if self._errors:
            raise self._errors.pop()
