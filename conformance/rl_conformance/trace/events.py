"""The events of a metric event scenario. The target sends them all, as they stand here.

Its own thread sends `stream_sent` before each call to the processor, `stream_flushed` after a flush, and
last `stream_finished`. The `sink_` messages come from its sinks, on whichever thread calls them.
"""

from typing import Literal

from rl_conformance.core.serialization import Real
from rl_conformance.scenario.events import ItemEvent, Split
from rl_conformance.trace.base import Event

SinkName = Literal["store", "renderer", "logger"]


class Sent(Event, frozen=True, kw_only=True, tag="stream_sent"):
    """An event is about to be handed to the processor. `item` is its item's number, if it carries one."""

    split: Split
    event: Literal["start", "train_step", "env_step", "episode_end", "end"]
    item: int | None = None

    @property
    def words(self) -> str:
        """Such as "train env_step (item 1)"."""
        return f"{self.split} {self.event}{'' if self.item is None else f' (item {self.item})'}"

    def columns(self) -> tuple[str, str]:
        return "run", f"sends {self.words}"


class Flushed(Event, frozen=True, kw_only=True, tag="stream_flushed"):
    """A flush has returned."""

    def columns(self) -> tuple[str, str]:
        return "run", "flush returned"


class Finished(Event, frozen=True, kw_only=True, tag="stream_finished"):
    """The run has returned; or `error` has ended it, which is none of the scenario's failures.

    Attributes:
        error: That exception's type and message.
        by_adapter: Whether the adapter's own code raised it, where the suite asked for sites.
    """

    error: str | None = None
    by_adapter: bool = False

    def columns(self) -> tuple[str, str]:
        return "run", "returned" if self.error is None else f"raised {self.error}"


class FailureReported(Event, frozen=True, kw_only=True, tag="stream_failure"):
    """The processor reported that `metric` failed or, without one, that an item could not be read."""

    split: Split | None = None
    metric: str | None = None

    def columns(self) -> tuple[str, str]:
        what = "an unreadable item" if self.metric is None else f"a failure of {self.metric}"
        return "run", f"is told of {what}{f' in {self.split}' if self.split else ''}"


class SinkEvent(Event, frozen=True, kw_only=True):
    """The processor called a sink."""

    sink: SinkName


class Registered(SinkEvent, frozen=True, kw_only=True, tag="sink_register"):
    """The store or the renderer got a metric's definition."""

    metric: str

    def columns(self) -> tuple[str, str]:
        return self.sink, f"register {self.metric}"


class Started(SinkEvent, frozen=True, kw_only=True, tag="sink_start"):
    """The renderer or the logger heard the start."""

    total: int | None = None
    label: str | None = None

    def columns(self) -> tuple[str, str]:
        return self.sink, f"start {self.label}, total {self.total}"


class Updated(SinkEvent, frozen=True, kw_only=True, tag="sink_update"):
    """The store or the renderer got one metric's update: its `number` if it has one, else its `text`."""

    split: Split
    metric: str
    number: Real | None = None
    text: str | None = None

    def columns(self) -> tuple[str, str]:
        value = self.text if self.number is None else f"{self.number:g}"
        return self.sink, f"{self.split} {self.metric} = {value}"


class Named(SinkEvent, frozen=True, kw_only=True, tag="sink_event"):
    """The renderer or the logger heard the name of an event that carried an item."""

    event: ItemEvent

    def columns(self) -> tuple[str, str]:
        return self.sink, f"event {self.event}"


class Progressed(SinkEvent, frozen=True, kw_only=True, tag="sink_progress"):
    """The renderer or the logger heard of progress: in `split`, or without one in the split that is open."""

    done: int
    split: Split | None = None

    def columns(self) -> tuple[str, str]:
        return self.sink, f"{f'{self.split} ' if self.split else ''}progress {self.done}"


class Opened(SinkEvent, frozen=True, kw_only=True, tag="sink_open"):
    """The renderer or the logger heard that a validation of `total` episodes begins."""

    total: int | None = None

    def columns(self) -> tuple[str, str]:
        return self.sink, f"validation opens, total {self.total}"


class Closed(SinkEvent, frozen=True, kw_only=True, tag="sink_close"):
    """The renderer or the logger heard that the validation is over."""

    def columns(self) -> tuple[str, str]:
        return self.sink, "validation closes"


class Ended(SinkEvent, frozen=True, kw_only=True, tag="sink_end"):
    """The renderer or the logger heard the end. Only the renderer need get the summary."""

    summary: str | None = None

    def columns(self) -> tuple[str, str]:
        return self.sink, "end" if self.summary is None else f"end, summary {self.summary}"


EventsNotice = (
    Sent
    | Flushed
    | Finished
    | FailureReported
    | Registered
    | Started
    | Updated
    | Named
    | Progressed
    | Opened
    | Closed
    | Ended
)
