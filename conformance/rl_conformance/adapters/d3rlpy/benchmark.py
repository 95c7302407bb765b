"""The benchmark of d3rlpy. `callback` takes one function, so it times the one list that there is: loggers."""

from typing import Any

from d3rlpy.logging import CombineAdapter

from rl_conformance.adapters.d3rlpy.listener import Logger
from rl_conformance.harness.benchmark import Benchmark, Timed


class _EachStep(Logger):
    def __init__(self, loggers: list[Any]) -> None:
        self._loggers = CombineAdapter(loggers)

    def callback(self, algo: Any, epoch: int, total_step: int) -> None:
        self._loggers.write_metric(epoch, total_step, "loss", 0.0)


class D3RLPyBenchmark(Benchmark):
    """At each step, the callback writes one metric to each logger."""

    def callback(self) -> Logger:
        return Logger()

    def wrap_list(self, children: list[Any]) -> Any:
        return CombineAdapter(children)

    def step(self, callbacks: list[Any]) -> Timed:
        callback = _EachStep(callbacks).callback
        return lambda: callback(None, 1, 1)

    def registered(self, callbacks: list[Any]) -> list[Any]:
        return [_EachStep(callbacks)]
