"""The processor: it reads each item, measures it, and delivers to the sinks, on the caller's thread."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .definitions import DEFAULT_METRICS, Metric, Update
from .events import SPLITS, End, Event, EventName, Item, Split, Start
from .sinks import ProgressLogger, Renderer, Store

MOVES_PROGRESS: dict[Split, EventName] = {"train": "env_step", "valid": "episode_end"}


class Failure(NamedTuple):
    """A metric raised; or, if `metric` is None, reading an item did."""

    split: Split
    metric: str | None
    error: Exception


class EventProcessor:
    """Turns events into metric updates and progress.

    A metric or an item that fails is reported and the run goes on. A sink's exception reaches the caller.

    Args:
        metrics: What to measure.
        store: Keeps the updates. The default keeps them in memory.
        renderer: Shows them.
        logger: Hears of progress.
        on_failure: Is told of each failure. The default logs the first of each metric and split.

    Attributes:
        interrupted: The stop flag. Set it from any thread, and `MetricsCallback` stops the run.
    """

    def __init__(
        self,
        metrics: Iterable[Metric] = DEFAULT_METRICS,
        *,
        store: Store | None = None,
        renderer: Renderer | None = None,
        logger: ProgressLogger | None = None,
        on_failure: Callable[[Failure], object] | None = None,
    ) -> None:
        self.metrics = tuple(metrics)
        names = [metric.name for metric in self.metrics]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two metrics are called {twice[0]!r}. Give each a name of its own.")
        self.store = Store() if store is None else store
        self.renderer = Renderer() if renderer is None else renderer
        self.displays = (self.renderer,) if logger is None else (self.renderer, logger)
        self.on_failure = on_failure or self._log_failure
        self.interrupted = threading.Event()
        self._logged: set[tuple[Split, str | None]] = set()

    def send(self, split: Split, event: Event) -> None:
        """Take one event."""
        if split not in SPLITS:
            raise ValueError(f"split must be one of {SPLITS}, not {split!r}.")
        if not isinstance(event, Event):
            raise TypeError(f"Expected a Start, an Item or an End, not {event!r}.")
        self.deliver(split, event)

    def flush(self) -> None:
        """Return once the store has every event that was sent. Call it before deciding on the store."""
        self.store.flush()

    def close(self) -> None:
        """Flush, and release what the run held. The processor can then take another run."""
        self.flush()

    def deliver(self, split: Split, event: Event) -> None:
        """Have the event processed: here, at once."""
        self.process(split, event)

    def process(self, split: Split, event: Event) -> None:
        """Do all that one event calls for."""
        if isinstance(event, Item):
            self.process_item(split, event)
        elif split == "valid":
            self.bracket_validation(event)
        elif isinstance(event, Start):
            self.register_metrics()
            self.start(event)
        else:
            self.end(event)

    def register_metrics(self) -> None:
        """Give the store and the renderer each definition."""
        for metric in self.metrics:
            self.store.register(metric)
            self.renderer.register(metric)

    def start(self, event: Start) -> None:
        """Announce training."""
        for display in self.displays:
            display.start(event.total, event.label)

    def bracket_validation(self, event: Start | End) -> None:
        """Open or close a validation."""
        for display in self.displays:
            if isinstance(event, Start):
                display.open_validation(event.total)
            else:
                display.close_validation()

    def end(self, event: End) -> None:
        """Announce that training is over."""
        for display in self.displays:
            display.end(event.summary)

    def process_item(self, split: Split, item: Item) -> None:
        """Read an item, publish its updates, and move progress. One that cannot be read goes no further."""
        try:
            data = item.read()
        except Exception as error:
            self.on_failure(Failure(split, None, error))
            return
        for metric in self.metrics_for(split, item):
            if (value := self.measure(split, metric, data)) is not None:
                self.publish(Update(split, metric.name, value, item.timestep))
        self.report_progress(split, item)
        self.announce(item)

    def metrics_for(self, split: Split, item: Item) -> list[Metric]:
        """Return the metrics that take this item."""
        return [metric for metric in self.metrics if metric.event == item.event and split in metric.splits]

    def measure(self, split: Split, metric: Metric, data: Any) -> float | str | None:
        """Return a metric's value; None if it has none, or fails."""
        try:
            value = metric.measure(data)
            return None if value is None else float(value) if metric.numeric else str(value)
        except Exception as error:
            self.on_failure(Failure(split, metric.name, error))
            return None

    def publish(self, update: Update) -> None:
        """Hand an update to the store and the renderer."""
        self.store.update(update)
        self.renderer.update(update)

    def report_progress(self, split: Split, item: Item) -> None:
        """Move the split's progress, if the item is of the kind that its total counts."""
        if item.event == MOVES_PROGRESS[split]:
            for display in self.displays:
                display.progress(split, item.progress)

    def announce(self, item: Item) -> None:
        """Tell the event's name."""
        for display in self.displays:
            display.event(item.event)

    def _log_failure(self, failure: Failure) -> None:
        # A broken metric fails at every step, and one traceback says it all.
        if (key := (failure.split, failure.metric)) not in self._logged:
            self._logged.add(key)
            logging.getLogger("rl_reference").error(
                "%s failed in the %s split. The run goes on, and repeats are not logged.",
                "Reading an item" if failure.metric is None else f"The metric {failure.metric!r}",
                failure.split,
                exc_info=failure.error,
            )
