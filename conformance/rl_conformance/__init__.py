"""Judge the callbacks of a reinforcement-learning framework: the names that an adapter is written with."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    from rl_conformance.standin.adapter import Adapter as Adapter
    from rl_conformance.standin.adapter import LearnerState as LearnerState
    from rl_conformance.standin.benchmark import Benchmark as Benchmark
    from rl_conformance.standin.events import EventsRig as EventsRig
    from rl_conformance.standin.events import MetricProbe as MetricProbe
    from rl_conformance.standin.events import SinkProbe as SinkProbe
    from rl_conformance.standin.events import StreamEvent as StreamEvent
    from rl_conformance.standin.learner import LearnerProbe as LearnerProbe
    from rl_conformance.standin.probe import Probe as Probe
    from rl_conformance.standin.rig import Rig as Rig

# Every pytest run imports this package for its options, so nothing is loaded until it is asked for.
_HOMES = {
    "Adapter": "standin.adapter",
    "Benchmark": "standin.benchmark",
    "Cadence": "profile",
    "CheckpointNode": "scenario.nodes",
    "Dialect": "profile",
    "EvaluationNode": "scenario.nodes",
    "EventsRig": "standin.events",
    "EveryNNode": "scenario.nodes",
    "Feature": "profile",
    "Hook": "profile",
    "LearnerProbe": "standin.learner",
    "LearnerState": "standin.adapter",
    "Limits": "profile",
    "LoopScenario": "scenario.loop",
    "MetricProbe": "standin.events",
    "Probe": "standin.probe",
    "Profile": "profile",
    "Rig": "standin.rig",
    "Run": "scenario.loop",
    "SinkProbe": "standin.events",
    "StopperNode": "scenario.nodes",
    "StreamEvent": "standin.events",
    "Value": "profile",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
