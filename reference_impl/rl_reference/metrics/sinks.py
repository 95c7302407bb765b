"""Where a processor delivers: subclass these and override what you need."""

from collections import deque
from collections.abc import Sequence

from .._arguments import whole_number
from .definitions import Metric, Update
from .events import EventName, Split, Summary


class Store:
    """Keeps the latest values of each metric in each split, for decisions and for the summary.

    Args:
        window: How many values of each to keep.
    """

    def __init__(self, window: int = 100) -> None:
        self.window = whole_number("window", window)
        self._values: dict[tuple[Split, str], deque[float | str]] = {}

    def register(self, metric: Metric) -> None:
        """Make room for a metric. Values from an earlier run stay."""
        for split in metric.splits:
            self._values.setdefault((split, metric.name), deque(maxlen=self.window))

    def update(self, update: Update) -> None:
        """Keep a value."""
        self._series(update.split, update.metric).append(update.value)

    def flush(self) -> None:
        """Write out whatever is held back. The processor calls this when it is flushed or closed."""

    def values(self, split: Split, metric: str) -> Sequence[float | str]:
        """Return the values in the window, oldest first."""
        return tuple(self._series(split, metric))

    def mean(self, split: Split, metric: str) -> float | None:
        """Return the mean of the numbers in the window, or None if it has none."""
        numbers = [value for value in self.values(split, metric) if not isinstance(value, str)]
        return sum(numbers) / len(numbers) if numbers else None

    def summary(self) -> dict[str, float]:
        """Return each mean that there is, under "SPLIT/METRIC"."""
        means = {f"{split}/{name}": self.mean(split, name) for split, name in sorted(self._values)}
        return {key: mean for key, mean in means.items() if mean is not None}

    def _series(self, split: Split, metric: str) -> deque[float | str]:
        if (split, metric) not in self._values:
            known = ", ".join("/".join(key) for key in sorted(self._values)) or "none before a run starts"
            raise LookupError(f"The store has no metric {split}/{metric}. It has: {known}.")
        return self._values[split, metric]


class ProgressLogger:
    """Hears how far a run has come, and nothing of its metrics."""

    def start(self, total: int, label: str) -> None:
        """Training starts, for `total` timesteps."""

    def event(self, name: EventName) -> None:
        """An item of this event has been processed."""

    def progress(self, split: Split, done: int) -> None:
        """Training has made `done` timesteps, or the validation `done` episodes."""

    def open_validation(self, total: int) -> None:
        """A validation of `total` episodes starts."""

    def close_validation(self) -> None:
        """The validation is over."""

    def end(self, summary: Summary | None) -> None:
        """Training is over. Nothing follows, until the start of another run."""


class Renderer(ProgressLogger):
    """Hears of progress and of each update, to show them."""

    def register(self, metric: Metric) -> None:
        """A metric will be updated. This comes before the start."""

    def update(self, update: Update) -> None:
        """A metric has a new value."""
