"""The reference's event processor with one fault each, and in legal forms."""

from dataclasses import replace

from rl_conformance import Dialect, Feature, Profile
from rl_conformance.adapters.reference.streams import ReferenceEvents
from rl_reference.metrics import End, EventProcessor, Failure, QueuedProcessor, Start

FAULTS = {}


class Offered(ReferenceEvents):
    def __init__(self, processor_class=EventProcessor):
        self.processor_class = processor_class
        queued = issubclass(processor_class, QueuedProcessor)
        delivery = getattr(processor_class, "declared", "queued" if queued else "synchronous")
        features = frozenset({Feature.EVENTS})
        self.profile = Profile(name="events", features=features, dialect=Dialect(delivery=delivery))


def trips(*contracts):
    def register(cls):
        FAULTS[cls] = set(contracts)
        return cls

    return register


@trips("completes")
class NeedsALogger(EventProcessor):
    def end(self, event):
        self.displays[0].end(event.summary)
        self.displays[1].end(event.summary)


@trips("definitions-first")
class RegistersOnFirstUse(EventProcessor):
    def register_metrics(self):
        pass

    def measure(self, split, metric, data):
        self.store.register(metric)
        self.renderer.register(metric)
        return super().measure(split, metric, data)


@trips("definitions-first")
class RegistersOnlyTrainingMetrics(EventProcessor):
    def register_metrics(self):
        for metric in self.metrics:
            self.store.register(metric)
            if "train" in metric.splits:
                self.renderer.register(metric)


@trips("start-end")
class DropsTheLabel(EventProcessor):
    def start(self, event):
        super().start(Start(event.total))


@trips("start-end")
class DropsTheSummary(EventProcessor):
    def end(self, event):
        super().end(End())


@trips("start-end")
class NoEndAfterAStop(EventProcessor):
    def end(self, event):
        if not self.interrupted.is_set():
            super().end(event)


@trips("splits-apart")
class StoresAllAsTraining(EventProcessor):
    def publish(self, update):
        self.store.update(update._replace(split="train"))
        self.renderer.update(update)


@trips("splits-apart")
class MeasuresInBothSplits(EventProcessor):
    def metrics_for(self, split, item):
        return [metric for metric in self.metrics if metric.event == item.event]


@trips("fan-out")
class RendersTwice(EventProcessor):
    def publish(self, update):
        super().publish(update)
        self.renderer.update(update)


@trips("fan-out")
class RoundsNumbers(EventProcessor):
    def publish(self, update):
        super().publish(
            update if isinstance(update.value, str) else update._replace(value=round(update.value, 3))
        )


@trips("fan-out")
class RendersNumbersAsText(EventProcessor):
    def publish(self, update):
        self.store.update(update)
        self.renderer.update(update._replace(value=str(update.value)))


@trips("fan-out")
class NamesOnlyToTheRenderer(EventProcessor):
    def announce(self, item):
        self.renderer.event(item.event)


@trips("progress")
class ValidationMovesOnSteps(EventProcessor):
    def report_progress(self, split, item):
        if item.event == "env_step":
            for display in self.displays:
                display.progress(split, item.progress)


@trips("progress", "validation-bracketed")
class ProgressLags(EventProcessor):
    def report_progress(self, split, item):
        super().report_progress(split, replace(item, progress=max(0, item.progress - 1)))


@trips("validation-bracketed")
class NeverClosesValidation(EventProcessor):
    def bracket_validation(self, event):
        if isinstance(event, Start):
            super().bracket_validation(event)


@trips("validation-bracketed")
class ValidationRewindsTraining(EventProcessor):
    def bracket_validation(self, event):
        super().bracket_validation(event)
        if isinstance(event, End):
            self.renderer.progress("train", 0)


@trips("metric-failure")
class HidesFailingMetrics(EventProcessor):
    def __init__(self, metrics, on_failure, **sinks):
        super().__init__(metrics, on_failure=lambda failure: failure.metric or on_failure(failure), **sinks)


@trips("metric-failure")
class LetsAMetricRaise(EventProcessor):
    def measure(self, split, metric, data):
        return metric.measure(data)


@trips("sync-failure")
class BlamesTraining(EventProcessor):
    def __init__(self, metrics, on_failure, **sinks):
        def report(failure):
            on_failure(failure if failure.metric else Failure("train", None, failure.error))

        super().__init__(metrics, on_failure=report, **sinks)


@trips("sync-failure")
class AnnouncesBeforeReading(EventProcessor):
    def process_item(self, split, item):
        super().announce(item)
        super().process_item(split, item)

    def announce(self, item):
        pass


@trips("flushed")
class FlushDoesNotWait(QueuedProcessor):
    def flush(self):
        pass


@trips("flushed")
class CloseDoesNotWait(QueuedProcessor):
    def close(self):
        self.end_thread(wait=False)


@trips("synchronous")
class HidesItsQueue(QueuedProcessor):
    declared = "synchronous"


class OtherOrder(EventProcessor):
    """Legal: definitions after the start, metrics in reverse, and progress repeated on each event."""

    def process(self, split, event):
        if split == "train" and isinstance(event, Start):
            self.start(event)
            self.register_metrics()
        else:
            super().process(split, event)

    def metrics_for(self, split, item):
        return super().metrics_for(split, item)[::-1]

    def report_progress(self, split, item):
        for display in self.displays:
            display.progress(None, item.progress)


class ReportsAtTheEnd(QueuedProcessor):
    """Legal: a queue of one, and failures that are gathered until the run closes."""

    def __init__(self, metrics, on_failure, **sinks):
        self.gathered, self.report = [], on_failure
        super().__init__(metrics, capacity=1, on_failure=self.gathered.append, **sinks)

    def close(self):
        super().close()
        for failure in self.gathered:
            self.report(failure)
