"""Playing a scenario in this process, with a user's callback in the place of one of its nodes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, cast

from msgspec.structs import asdict

from rl_conformance.core.errors import InputError
from rl_conformance.harness.adapter import Adapter
from rl_conformance.harness.drivers.dispatch import play
from rl_conformance.harness.probe import Probe
from rl_conformance.harness.rig import Rig
from rl_conformance.scenario.loop import LoopScenario, Run
from rl_conformance.scenario.nodes import EvaluationNode, EveryNNode, ProbeNode
from rl_conformance.trace import EventLog
from rl_conformance.witness import Witness

Factory = Callable[..., Any]
SUBJECT, CHILD = "yours", "child"
_OFFERS = (CHILD, "eval_env")
_ROOM = 20


def subject(*, stop_at: int | None = None) -> EveryNNode:
    """The node that stands for the user's callback. It is a trigger's, since that has a child and a name."""
    return EveryNNode(name=SUBJECT, child=ProbeNode(name=CHILD, stop_at=stop_at))


def wanted_by(factory: Factory) -> list[str]:
    """Which of our offers a factory takes. Raises `InputError` if it cannot be called with those alone."""
    if not callable(factory):
        raise InputError(
            f"A {type(factory).__name__} is no factory, and each training needs a new callback.",
            "pass the class, or a function such as `lambda: MyCallback(...)`.",
        )
    parameters = inspect.signature(factory).parameters
    wanted = [name for name in _OFFERS if name in parameters]
    try:
        inspect.signature(factory).bind(**dict.fromkeys(wanted))
    except TypeError as error:
        raise InputError(
            f"The factory cannot be called: {error}.",
            f"pass a function that takes no arguments but {' and '.join(_OFFERS)}, as in "
            "`lambda child: MyCallback(child, period=2)`.",
        ) from None
    return wanted


@dataclass
class Played:
    """One scenario's outcome.

    Attributes:
        events: The trace.
        made: What was made for each probe and trigger, by name, the user's callback included.
        error: What training raised.
        continuous: Whether the trainer took envs with continuous actions.
    """

    events: EventLog = ()
    made: dict[str, Any] = field(default_factory=dict)
    error: Exception | None = None
    continuous: bool = False


class _Roomy(LoopScenario, frozen=True, kw_only=True):
    def event_ceiling(self) -> int:
        return _ROOM * super().event_ceiling()  # a user's callback may evaluate at length


def play_with(
    adapter: Adapter,
    scenario: LoopScenario,
    make: Callable[[Rig, Any], Any],
    wrap_env: Callable[[Any], Any],
) -> Played:
    """Play the scenario. `make` gets the rig and the native child, and gives the subject's callback."""
    scenario = _Roomy(**asdict(scenario))
    witness, host = Witness(scenario, adapter.profile), _Host(adapter, make, wrap_env)
    with TemporaryDirectory(prefix="rl-conformance-", ignore_cleanup_errors=True) as scratch:
        play(cast(Adapter, host), scenario, witness, scratch, locate=False)
    if host.unprepared:
        raise host.unprepared
    host.played.events = witness.finish()
    return host.played


class _Host:
    """The adapter, but for the subject's node. It keeps exceptions, of which a trace holds only the text."""

    def __init__(
        self, adapter: Adapter, make: Callable[[Rig, Any], Any], wrap_env: Callable[[Any], Any]
    ) -> None:
        self._adapter, self._make, self._wrap_env = adapter, make, wrap_env
        self.played = Played()
        self.unprepared: Exception | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def wrap(self, probe: Probe) -> Any:
        self.played.made[probe.name] = self._prepare(self._adapter.wrap, probe)
        return self.played.made[probe.name]

    def every_n(self, rig: Rig, node: EveryNNode, child: Any) -> Any:
        if node.name == SUBJECT:
            self.played.made[node.name] = self._prepare(self._make, rig, child)
        else:
            self.played.made[node.name] = self._prepare(self._adapter.every_n, rig, node, child)
        return self.played.made[node.name]

    def evaluation(self, rig: Rig, node: EvaluationNode, on_best: Any, after: Any) -> Any:
        self.played.made[node.name] = self._prepare(self._adapter.evaluation, rig, node, on_best, after)
        return self.played.made[node.name]

    def build(self, rig: Rig, callbacks: list[Any]) -> Any:
        return self._prepare(self._adapter.build, _WrappingRig(rig, self._wrap_env, self.played), callbacks)

    def train(self, trainer: Any, callbacks: list[Any], run: Run) -> None:
        try:
            self._adapter.train(trainer, callbacks, run)
        except Exception as error:
            self.played.error = error
            raise

    def _prepare(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            self.unprepared = error
            raise


class _WrappingRig:
    """The rig, with wrappers around its training envs."""

    def __init__(self, rig: Rig, wrap_env: Callable[[Any], Any], played: Played) -> None:
        self._rig, self._wrap_env, self._played = rig, wrap_env, played

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rig, name)

    def env(self, index: int = 0, *, continuous: bool = False) -> Any:
        self._played.continuous = continuous
        return self._wrap_env(self._rig.env(index, continuous=continuous))

    def env_makers(self, *, continuous: bool = False) -> list[Callable[[], Any]]:
        return [partial(self.env, index, continuous=continuous) for index in range(self._rig.scenario.envs)]
