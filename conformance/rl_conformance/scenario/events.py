"""A scenario for a metric event processor: metrics, and a sequence of events to send.

The target sends the start, then each step, then the end, and waits for its processor to finish. Items are
numbered from 1 in the order of sending, over both splits. Given item n, a numeric metric gives the number
n + 1/64, and any other the text "item n".
"""

from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from rl_conformance.core.serialization import Record
from rl_conformance.profile import Feature, Profile, StreamPart
from rl_conformance.scenario.base import BaseScenario

Split = Literal["train", "valid"]
ItemEvent = Literal["train_step", "env_step", "episode_end"]
Total = Annotated[int, Meta(ge=0, le=100_000)]

FRACTION = 1 / 64  # exact in float32, and lost on a trip through rounded text
SLOW_SECONDS = 0.005
MOVES_PROGRESS: dict[Split, ItemEvent] = {"train": "env_step", "valid": "episode_end"}


class Metric(Record, frozen=True, kw_only=True):
    """A metric that is updated by each item of one `event`, in one split or in both."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    event: ItemEvent = "env_step"
    split: Literal["train", "valid", "both"] = "both"
    numeric: bool = True

    def value(self, item: int) -> float | str:
        """What it gives for the item with this number."""
        return item + FRACTION if self.numeric else f"item {item}"


class BaseStep(Record, frozen=True, kw_only=True, tag_field="type"):
    """Something to do between the start and the end."""


class Item(BaseStep, frozen=True, kw_only=True, tag="item"):
    """Send an event that carries an item.

    Attributes:
        event: Which event. Validation has no train_step.
        unreadable: Reading (synchronising) the item fails.
        failing: The names of the metrics that fail on it.
    """

    event: ItemEvent = "env_step"
    unreadable: bool = False
    failing: tuple[str, ...] = ()


class Validation(BaseStep, frozen=True, kw_only=True, tag="validation"):
    """Send validation's start, with `total` episodes, then these items in that split, then its end."""

    total: Total = 0
    items: Annotated[tuple[Item, ...], Meta(max_length=32)] = ()


class Flush(BaseStep, frozen=True, kw_only=True, tag="flush"):
    """Do what the framework does before it decides on stored metrics, as for early stopping."""


class Numbered(NamedTuple):
    """An item as it is sent.

    Attributes:
        number: Its place among all items, from 1.
        split: Its split.
        script: What the scenario says of it.
        progress: The progress that it carries: training's readable env steps so far, or this validation's
            readable episode ends so far, itself included.
    """

    number: int
    split: Split
    script: Item
    progress: int


class EventsScenario(BaseScenario, frozen=True, kw_only=True, tag="events"):
    """What to send to a processor that feeds a store, a renderer and perhaps a progress logger.

    Attributes:
        metrics: What the processor computes.
        steps: What to do between the start and the end.
        total: The env steps that the start announces.
        label: The start's label.
        summary: The end's summary, if it has one.
        logger: Whether there is a progress logger.
        stopped: Raise the framework's stop flag, if the processor knows of one, before sending the end.
        slow: The store waits 5 ms before it takes each update, so that a queue falls behind.
    """

    metrics: Annotated[tuple[Metric, ...], Meta(max_length=16)] = ()
    steps: Annotated[tuple[Item | Validation | Flush, ...], Meta(max_length=32)] = ()
    total: Total = 0
    label: Annotated[str, Meta(max_length=100)] = "run"
    summary: Annotated[str, Meta(max_length=100)] | None = None
    logger: bool = False
    stopped: bool = False
    slow: bool = False

    def plan(self) -> Iterator[tuple[Item | Validation | Flush, list[Numbered]]]:
        """Each step, with the items that it sends."""
        number = trained = 0
        for step in self.steps:
            items: list[Numbered] = []
            if isinstance(step, Item):
                trained += step.event == "env_step" and not step.unreadable
                items.append(Numbered(number + 1, "train", step, trained))
            elif isinstance(step, Validation):
                episodes = 0
                for offset, item in enumerate(step.items, 1):
                    episodes += item.event == "episode_end" and not item.unreadable
                    items.append(Numbered(number + offset, "valid", item, episodes))
            number += len(items)
            yield step, items

    @property
    def items(self) -> list[Numbered]:
        """All items, in the order of sending."""
        return [item for _, items in self.plan() for item in items]

    def readers(self, item: Numbered) -> list[Metric]:
        """The metrics that an item is for."""
        return [m for m in self.metrics if m.event == item.script.event and m.split in (item.split, "both")]

    def describe(self) -> str:
        metrics = ", ".join(map(_metric_in_words, self.metrics))
        flags = {"a progress logger": self.logger, "a slow store": self.slow}
        steps = [f"start({self.total})", *map(_step_in_words, self.steps)]
        if self.stopped:
            steps.append("stop")
        steps.append("end" if self.summary is None else "end(summary)")
        setting = [f"metrics {metrics}" if metrics else "no metrics", *(k for k, on in flags.items() if on)]
        return "; ".join([*setting, ", ".join(steps)])

    def tags(self) -> frozenset[str]:
        scripts = [item.script for item in self.items]
        tags = {
            "validation": any(isinstance(step, Validation) for step in self.steps),
            "flush": any(isinstance(step, Flush) for step in self.steps),
            "unreadable": any(script.unreadable for script in scripts),
            "failure": any(script.failing for script in scripts),
            "logger": self.logger,
            "stop": self.stopped,
        }
        return frozenset(name for name, present in tags.items() if present)

    def parts(self) -> set[StreamPart]:
        """What it uses of the things that a processor may lack."""
        scripts = [item.script for item in self.items]
        used: dict[StreamPart, bool] = {
            "logger": self.logger,
            "summary": self.summary is not None,
            "split_metrics": any(m.event != "train_step" and m.split != "both" for m in self.metrics),
            "failing_metrics": any(script.failing for script in scripts),
            "unreadable_items": any(script.unreadable for script in scripts),
            "unreadable_episodes": any(s.unreadable and s.event == "episode_end" for s in scripts),
        }
        return {part for part, in_use in used.items() if in_use}

    def event_ceiling(self) -> int:
        return 500 + (len(self.steps) + len(self.items)) * (30 + 8 * len(self.metrics))

    def skip_reason(self, profile: Profile) -> str | None:
        if Feature.EVENTS not in profile.features:
            return f"it needs {Feature.EVENTS}"
        if lacking := self.parts() & profile.limits.stream_lacks:
            return f"it needs {min(lacking)}, which the limit stream_lacks names"
        if len({metric.name for metric in self.metrics}) < len(self.metrics):
            return "two metrics have one name"
        if any(metric.event == "train_step" and metric.split != "train" for metric in self.metrics):
            return "a metric of train steps is not for training alone"
        for step, items in self.plan():
            total = step.total if isinstance(step, Validation) else self.total
            if any(item.progress > total for item in items):
                return "progress passes its total"
            if any(item.split == "valid" and item.script.event == "train_step" for item in items):
                return "a validation has a train step"
        return None


def _metric_in_words(metric: Metric) -> str:
    notes: list[str] = [metric.event]
    if metric.split != "both":
        notes.append(metric.split)
    if not metric.numeric:
        notes.append("text")
    return f"{metric.name} ({', '.join(notes)})"


def _step_in_words(step: Item | Validation | Flush) -> str:
    if isinstance(step, Flush):
        return "flush"
    if isinstance(step, Validation):
        return f"validation({step.total})[{', '.join(map(_step_in_words, step.items))}]"
    trouble = "unreadable" if step.unreadable else " and ".join(f"{name} fails" for name in step.failing)
    return f"{step.event} ({trouble})" if trouble else step.event
