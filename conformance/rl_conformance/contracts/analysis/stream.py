"""The case that the contracts about metric events take, and the checks that several of them share."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

from rl_conformance.contracts.base import Case, Check, expect
from rl_conformance.scenario.events import EventsScenario, Numbered, Split, Validation
from rl_conformance.trace.base import Event
from rl_conformance.trace.events import (
    Closed,
    Finished,
    Opened,
    Progressed,
    Sent,
    SinkEvent,
    SinkName,
    Updated,
)

E = TypeVar("E", bound=Event)
S = TypeVar("S", bound=SinkEvent)


class EventsCase(Case):
    """A metric event scenario and its trace."""

    kind = EventsScenario
    scenario: EventsScenario

    @cached_property
    def finished(self) -> Finished | None:
        """The event with which the run returned or raised."""
        return next(iter(self.all(Finished)), None)

    @cached_property
    def sending(self) -> list[Check]:
        """Whether the target says that it sent the scenario's events."""
        due = ["train start"]
        for step, items in self.scenario.plan():
            sent = [f"{item.split} {item.script.event} (item {item.number})" for item in items]
            due += ["valid start", *sent, "valid end"] if isinstance(step, Validation) else sent
        seen = [(event, event.words) for event in self.all(Sent)]
        return list(
            in_order("event sent", seen, [(self.trace[-1], text) for text in (*due, "train end")], "sent")
        )

    @cached_property
    def complete(self) -> bool:
        """Whether the run sent everything and returned. Only `events.completes` judges one that did not."""
        returned = self.finished is not None and self.finished.error is None
        return returned and not any(check.problem for check in self.sending)

    @property
    def holders(self) -> tuple[SinkName, ...]:
        """The sinks that get definitions and updates, in a complete run."""
        return ("store", "renderer") if self.complete else ()

    @property
    def displays(self) -> tuple[SinkName, ...]:
        """The sinks that hear of events and progress, in a complete run."""
        present: tuple[SinkName, ...] = ("renderer", "logger") if self.scenario.logger else ("renderer",)
        return present if self.complete else ()

    @cached_property
    def items(self) -> dict[int, Numbered]:
        """The items by number."""
        return {item.number: item for item in self.scenario.items}

    @cached_property
    def troubled(self) -> bool:
        """Whether an item cannot be read, or a metric fails."""
        return self.metrics_fail or any(item.script.unreadable for item in self.items.values())

    @cached_property
    def metrics_fail(self) -> bool:
        """Whether a metric fails."""
        return any(map(self.failing, self.items.values()))

    def failing(self, item: Numbered) -> list[str]:
        """The metrics that get this item and fail on it."""
        readers = () if item.script.unreadable else self.scenario.readers(item)
        return [metric.name for metric in readers if metric.name in item.script.failing]

    def all(self, kind: type[E]) -> list[E]:
        """The events of one kind."""
        return [event for event in self.trace if isinstance(event, kind)]

    def heard(self, sink: SinkName, kind: type[S]) -> list[S]:
        """The calls of one kind to one sink."""
        return [event for event in self.all(kind) if event.sink == sink]

    def sent(self, item: Numbered) -> Event:
        """The event that sent an item: where a failure points when something is missing."""
        return next((event for event in self.all(Sent) if event.item == item.number), self.trace[-1])

    def source(self, update: Updated) -> Numbered | None:
        """The item that an update's value comes from, even if the number has been rounded or made text."""
        try:
            number = float(
                (update.text or "").removeprefix("item ") if update.number is None else update.number
            )
        except ValueError:
            return None
        return self.items.get(round(number)) if math.isfinite(number) else None

    def progress(self, sink: SinkName) -> tuple[list[Progressed], list[list[Progressed]]]:
        """The progress that a sink heard of in training, and in each validation that it heard open."""
        training: list[Progressed] = []
        validations: list[list[Progressed]] = []
        split: Split = "train"
        for event in self.heard(sink, SinkEvent):
            if isinstance(event, Opened):
                split = "valid"
                validations.append([])
            elif isinstance(event, Closed):
                split = "train"
            elif isinstance(event, Progressed):
                (validations[-1] if validations and (event.split or split) == "valid" else training).append(
                    event
                )
        return training, validations


def in_order(
    what: str, seen: Sequence[tuple[Event, object]], wanted: Sequence[tuple[Event, object]], code: str
) -> Iterator[Check]:
    """Two sequences of values agree. A value that is missing is blamed on the event that called for it."""
    for heard, due in zip_longest(seen, wanted):
        check = expect((heard or due)[0], what, seen=heard and heard[1], wanted=due and due[1], code=code)
        yield check
        if check.problem:
            return


def moves(progress: Sequence[Progressed]) -> list[tuple[Event, object]]:
    """Each change in progress, from 0. Saying the same again is harmless."""
    before = [0, *(event.done for event in progress)]
    return [(event, event.done) for event, last in zip(progress, before, strict=False) if event.done != last]
