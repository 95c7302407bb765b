"""A framework's real trainer, made tiny, on the witness's envs."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from rl_conformance.core.errors import InputError
from rl_conformance.harness.adapter import Adapter
from rl_conformance.harness.discovery import find
from rl_conformance.harness.rig import Rig
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.testing.plan import PROBE, Plan, scenario_of
from rl_conformance.testing.session import CHILD, SUBJECT, Factory, Played, play_with, subject, wanted_by
from rl_conformance.testing.trace import Trace
from rl_conformance.trace.loop import RunEnd
from rl_conformance.trace.runs import only


class TinyTrainer:
    """Trains with your callback. It keeps nothing from one `run` to the next, so tests can share it.

    Args:
        target: A Python target, as `--rl-conformance` takes it, or an adapter.
        variant: One of the target's variants, such as "DQN". The default is its first.
        wrap_env: Wraps each of the witness's envs, to add the `info` that your callback reads, for one. It
            must leave the observations as they are.

    Attributes:
        profile: What the variant offers.
    """

    def __init__(
        self,
        target: str | Adapter = "reference",
        variant: str | None = None,
        *,
        wrap_env: Callable[[Any], Any] | None = None,
    ) -> None:
        self._adapter = _adapter_of(target, variant)
        self._wrap_env = wrap_env or (lambda env: env)
        self.profile = self._adapter.profile

    def run(self, factory: Factory | None = None, plan: Plan | None = None) -> Trace:
        """Train with the factory's callback and, after it, a recording probe. Exceptions pass.

        Args:
            factory: Makes the callback. With an argument called `child`, it gets a second probe, as a native
                callback; with one called `eval_env`, an env to evaluate in. None leaves the probe alone.
            plan: What to train on, and for how long.
        """
        __tracebackhide__ = True
        scenario = scenario_of(plan or Plan(), self.profile)
        probes = [PROBE]
        if factory is not None:
            probes += [CHILD] * (CHILD in wanted_by(factory))
            scenario = replace(scenario, callbacks=(subject(), *scenario.callbacks))
        played = self._play(scenario, factory)
        if played.error:
            raise played.error
        if only(RunEnd, played.events)[-1].outcome == "halted":
            raise AssertionError(f"Training was still running after {len(played.events)} events.")
        return Trace(played.events, probes, played.made.get(SUBJECT))

    def _play(self, scenario: LoopScenario, factory: Factory | None = None) -> Played:
        def make(rig: Rig, child: Any) -> Any:
            assert factory is not None
            return factory(
                **{
                    name: child if name == CHILD else self._wrapped(rig.evaluation_env(continuous=continuous))
                    for name in wanted
                }
            )

        wanted = wanted_by(factory) if factory else []
        continuous = "eval_env" in wanted and self._continuous
        return play_with(self._adapter, scenario, make, self._wrapped)

    @cached_property
    def _continuous(self) -> bool:
        """Callbacks are made before the trainer, so only a trial shows which actions it takes."""
        limits = self.profile.limits
        trial = Plan(steps=limits.min_budget, rollout=limits.min_rollout)
        return self._play(replace(scenario_of(trial, self.profile), callbacks=())).continuous

    def _wrapped(self, env: Any) -> Any:
        env = self._wrap_env(env)
        if any(origin.framework == "stable_baselines3" for origin in self.profile.origins):
            # It puts this around each plain env, so callbacks rightly count on `info["episode"]`.
            from stable_baselines3.common.monitor import Monitor

            return Monitor(env)
        return env


def _adapter_of(target: str | Adapter, variant: str | None) -> Adapter:
    if isinstance(target, Adapter):
        adapters = {target.profile.name: target}
    elif not isinstance(target, str) or target.startswith("exec:"):
        raise InputError(
            f"{target!r} is no target that can run in this process.",
            'give a name such as "reference" or "stable_baselines3", or an adapter.',
        )
    else:
        # The folder joins sys.path, so name it only where a file is to be found in it.
        adapters = find(target, [os.getcwd()] if ".py" in target.lower() else [])[1]
    loops = {name: adapter for name, adapter in adapters.items() if adapter.profile.hooks}
    if not loops:
        raise InputError("The target has no training loop with hooks.", "choose one that has.")
    if variant is not None and variant not in loops:
        raise InputError(f"The target has no variant {variant!r}.", f"use one of: {', '.join(loops)}.")
    return loops[variant or next(iter(loops))]
