"""What benchmarks found, as data."""

from typing import Annotated, Literal

from msgspec import Meta

from rl_conformance.core.serialization import Record
from rl_conformance.profile import Count, Positive
from rl_conformance.protocol.messages import Workload

Quantity = Literal["seconds", "ratio", "seconds_each", "share", "bytes"]
Amount = Annotated[float, Meta(ge=-1e30, le=1e30)]
COUNTS = (0, 1, 10, 100)
USUAL_COUNT = 10
DISPATCH: tuple[Workload, ...] = ("step", "nested", "idle", "loss")
TRAINING_STEPS = 128
MEMORY_STEPS = 100_000


class BenchmarkResult(Record, frozen=True, kw_only=True):
    """One quantity, with its spread over the rounds.

    Attributes:
        workload: What was run.
        callbacks: With how many callbacks.
        quantity: The `seconds` of a step; their `ratio` to those of a bare loop; the `seconds_each`
            callback adds to a step without any; the step hook's `share` of training, from 0 to 1; or the
            `bytes` kept.
        median: Over the rounds.
        low: The first quartile.
        high: The third quartile.
        rounds: How many there were.
    """

    workload: Workload
    callbacks: Count
    quantity: Quantity
    median: Amount
    low: Amount
    high: Amount
    rounds: Positive


class Overhead(Record, frozen=True, kw_only=True):
    """What callbacks cost in one variant.

    Attributes:
        target: As it was given to `--rl-conformance`.
        name: The framework's name.
        version: Its version.
        variant: The variant's name.
        machine: Where it was measured.
        figures: Those of each benchmark that ran.
        environment: In a merged report, the run that it comes from.
    """

    target: str
    name: str
    version: str
    variant: str
    machine: str
    figures: tuple[BenchmarkResult, ...]
    environment: str = ""

    def figure(self, workload: Workload, callbacks: int, quantity: Quantity) -> BenchmarkResult | None:
        """That figure, if it was measured."""
        wanted = (workload, callbacks, quantity)
        return next((f for f in self.figures if (f.workload, f.callbacks, f.quantity) == wanted), None)
