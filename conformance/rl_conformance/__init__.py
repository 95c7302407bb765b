"""Judge the callbacks of a reinforcement-learning framework: the names that an adapter is written with."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rl_conformance.harness.adapter import Adapter as Adapter
    from rl_conformance.harness.adapter import LearnerState as LearnerState
    from rl_conformance.harness.benchmark import Benchmark as Benchmark
    from rl_conformance.harness.drivers.learner import LearnerProbe as LearnerProbe
    from rl_conformance.harness.drivers.metrics import EventsRig as EventsRig
    from rl_conformance.harness.drivers.metrics import MetricProbe as MetricProbe
    from rl_conformance.harness.drivers.metrics import SinkProbe as SinkProbe
    from rl_conformance.harness.drivers.metrics import StreamEvent as StreamEvent
    from rl_conformance.harness.probe import Probe as Probe
    from rl_conformance.harness.rig import Rig as Rig
    from rl_conformance.profile import Cadence as Cadence
    from rl_conformance.profile import Dialect as Dialect
    from rl_conformance.profile import Feature as Feature
    from rl_conformance.profile import Hook as Hook
    from rl_conformance.profile import Limits as Limits
    from rl_conformance.profile import Profile as Profile
    from rl_conformance.profile import Value as Value
    from rl_conformance.scenario.loop import LoopScenario as LoopScenario
    from rl_conformance.scenario.loop import Run as Run
    from rl_conformance.scenario.nodes import CheckpointNode as CheckpointNode
    from rl_conformance.scenario.nodes import EvaluationNode as EvaluationNode
    from rl_conformance.scenario.nodes import EveryNNode as EveryNNode
    from rl_conformance.scenario.nodes import StopperNode as StopperNode

# Every pytest run imports this package for its options, so nothing is loaded until it is asked for.
_HOMES = {
    "Adapter": "harness.adapter",
    "Benchmark": "harness.benchmark",
    "Cadence": "profile",
    "CheckpointNode": "scenario.nodes",
    "Dialect": "profile",
    "EvaluationNode": "scenario.nodes",
    "EventsRig": "harness.drivers.metrics",
    "EveryNNode": "scenario.nodes",
    "Feature": "profile",
    "Hook": "profile",
    "LearnerProbe": "harness.drivers.learner",
    "LearnerState": "harness.adapter",
    "Limits": "profile",
    "LoopScenario": "scenario.loop",
    "MetricProbe": "harness.drivers.metrics",
    "Probe": "harness.probe",
    "Profile": "profile",
    "Rig": "harness.rig",
    "Run": "scenario.loop",
    "SinkProbe": "harness.drivers.metrics",
    "StopperNode": "scenario.nodes",
    "StreamEvent": "harness.drivers.metrics",
    "Value": "profile",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
