"""What a bug-report script checks, for each contract whose rule fits in a line of Stable-Baselines3 code.

The code may use the script's `log` (this run's events, as strings), `envs`, `model`, `start` (the timesteps
that this run goes on from), `weights()`, `kept`, and each callback by its name. It measures as it runs, so a
script that fails today passes once the defect is fixed.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rl_conformance.profile import Hook, Profile, Value
from rl_conformance.scenario.loop import LoopScenario, Run
from rl_conformance.scenario.nodes import EveryNNode, Place, ProbeNode, walk

STOP, RAISE, CAUGHT = "stop request", "exception", "exception caught"
_MADE = 'log.count("env step")'


class InHook(NamedTuple):
    """A line for each callback's hook."""

    hook: Hook
    code: str


class AfterRun(NamedTuple):
    """A line that follows a call of `learn`; one that the callback's exception ends, only if `always`."""

    run: int
    code: str
    always: bool = False


class Plot:
    """A scenario and a profile, in the terms that the checks need."""

    def __init__(self, scenario: LoopScenario, profile: Profile) -> None:
        self.scenario, self.profile = scenario, profile
        places = {p.node.name: p for p in walk(scenario.callbacks) if isinstance(p.node, ProbeNode)}
        self.listeners = [name for name, place in places.items() if not place.trigger]
        self.children: dict[str, Place] = {name: place for name, place in places.items() if place.trigger}
        self.stops = any(probe.stop_at for probe in scenario.probes)

    def runs(self) -> Iterator[tuple[int, Run]]:
        """Each run with its index."""
        return enumerate(self.scenario.runs)

    def after_each(self, code: str, *, always: bool = False) -> Iterator[AfterRun]:
        """The line, after each run."""
        return (AfterRun(index, code, always) for index, _ in self.runs())

    def unless_stopped(self, code: str) -> str:
        """The line, for a run that no callback stops."""
        return f'if "{STOP}" not in log:\n    {code}' if self.stops else code

    def offered(self, hook: Hook, checks: dict[Value, str]) -> Iterator[InHook]:
        """The checks of those values that the profile offers in the hook."""
        return (InHook(hook, code) for value, code in checks.items() if self.profile.offers(hook, value))


Lines = Iterator[InHook | AfterRun]
CHECKS: dict[str, Callable[[Plot], Lines]] = {}


def _for(contracts: str) -> Callable[[Callable[[Plot], Lines]], None]:
    return lambda lines: CHECKS.update(dict.fromkeys(contracts.split(), lines))


def _check(what: str, saw: str, wanted: object) -> str:
    return f'check("{what}", saw={saw}, wanted={wanted})'


def _after_stop(what: str, event: str, wanted: int) -> str:
    return f'if "{STOP}" in log:\n    ' + _check(what, f'log[log.index("{STOP}") :].count("{event}")', wanted)


def _calls(name: str, hook: str, wanted: object) -> str:
    return _check(f"{name}'s on_{hook} calls", f'log.count("{name} {hook}")', wanted)


_TIMESTEPS = _check("num_timesteps", "self.num_timesteps", f"start + {_MADE}")
_CALLS = _check("n_calls", "self.n_calls", 'self.heard["step"]')
_STEP_VALUES: dict[Value, str] = {
    "observations": _check(
        "locals: new_obs", 'self.locals.get("new_obs")', "[env.observe() for env in envs]"
    ),
    "rewards": _check("locals: rewards", 'self.locals.get("rewards")', "[env.steps for env in envs]"),
    "dones": _check("locals: dones", 'self.locals.get("dones")', "[env.position == 0 for env in envs]"),
}


@_for("ordering.completes")
def _no_exception(plot: Plot) -> Lines:
    yield from ()  # the framework's own traceback says it best


@_for("abort.stops abort.any-vote-wins abort.from-any-depth abort.false-values triggers.child-stops")
def _stops(plot: Plot) -> Lines:
    yield from plot.after_each(_after_stop("env steps after the stop request", "env step", 0))


@_for("abort.no-update-after")
def _no_update(plot: Plot) -> Lines:
    yield InHook(Hook.STEP, f'if "{STOP}" not in log:\n    kept["weights"] = weights()')
    check = _check("the sum of the weights, since the stop request", "weights()", 'kept["weights"]')
    yield from plot.after_each(f'if "{STOP}" in log:\n    {check}')


@_for("abort.rollout-end")
def _rollout_end(plot: Plot) -> Lines:
    wanted = int(plot.profile.dialect.rollout_end_after_stop == "fires")
    for name in plot.listeners:
        what = f"{name}'s on_rollout_end calls after the stop request"
        yield from plot.after_each(_after_stop(what, f"{name} rollout_end", wanted))


@_for("abort.only-when-asked abort.not-sticky counting.budget")
def _budget(plot: Plot) -> Lines:
    batch = plot.scenario.envs * plot.scenario.rollout
    for index, run in plot.runs():
        whole_rollouts = -(-run.budget // batch) * batch
        wanted = whole_rollouts if plot.profile.dialect.rollouts == "fixed" else f"max({_MADE}, {run.budget})"
        yield AfterRun(index, plot.unless_stopped(_check("env steps in this run", _MADE, wanted)))


@_for("abort.resume-is-current")
def _resume(plot: Plot) -> Lines:
    what = "the observation [env, step, episode] that the policy acts on"
    yield InHook(Hook.ROLLOUT_START, _check(what, "self.model._last_obs", "[env.observe() for env in envs]"))


@_for("abort.exception-propagates")
def _propagates(plot: Plot) -> Lines:
    check = _check("exceptions that reached the caller", f'log.count("{CAUGHT}")', f'log.count("{RAISE}")')
    yield from plot.after_each(check, always=True)


@_for("abort.cleanup-after-exception")
def _cleanup(plot: Plot) -> Lines:
    for name in plot.listeners:
        yield from plot.after_each(_calls(name, "training_end", 1), always=True)


@_for("ordering.start-end-once abort.end-still-fires")
def _start_and_end(plot: Plot) -> Lines:
    for name in plot.listeners:
        yield from plot.after_each(_calls(name, "training_start", 1))
        yield from plot.after_each(_calls(name, "training_end", 1))


@_for("ordering.rollouts-bracketed")
def _brackets(plot: Plot) -> Lines:
    for name in plot.listeners:
        check = _calls(name, "rollout_end", f'log.count("{name} rollout_start")')
        yield from plot.after_each(plot.unless_stopped(check))


@_for("ordering.step-follows-env ordering.same-for-all counting.step-per-env-step abort.siblings-hear-it")
def _one_hook_a_step(plot: Plot) -> Lines:
    for name in plot.listeners:
        yield from plot.after_each(_calls(name, "step", f"{_MADE} // len(envs)"))


@_for("counting.calls")
def _call_count(plot: Plot) -> Lines:
    yield InHook(Hook.STEP, _CALLS)


@_for("counting.timesteps counting.continue counting.restart")
def _timesteps(plot: Plot) -> Lines:
    yield InHook(Hook.STEP, _TIMESTEPS)


@_for("counting.fresh-at-every-hook")
def _timesteps_everywhere(plot: Plot) -> Lines:
    for hook in plot.profile.hooks:
        yield from plot.offered(hook, {"timesteps": _TIMESTEPS})


@_for("locals.fresh-at-step locals.one-transition locals.env-aligned locals.reach-children")
def _step_values(plot: Plot) -> Lines:
    yield from plot.offered(Hook.STEP, _STEP_VALUES)


@_for("locals.fresh-at-rollout-end")
def _rollout_values(plot: Plot) -> Lines:
    key = "num_collected_steps" if plot.profile.offers(Hook.ROLLOUT_END, "memory") else "n_steps"
    steps = _check(f"locals: {key}", f'self.locals.get("{key}")', plot.scenario.rollout)
    yield from plot.offered(
        Hook.ROLLOUT_END, {"rollout_steps": steps, "observations": _STEP_VALUES["observations"]}
    )


@_for("locals.no-previous-run")
def _no_previous_run(plot: Plot) -> Lines:
    check = _check("locals before the first step: rewards", 'self.locals.get("rewards")', None)
    yield InHook(Hook.ROLLOUT_START, f'if "env step" not in log:\n    {check}')


@_for("locals.progress-is-current")
def _iteration(plot: Plot) -> Lines:
    wanted = f"({_MADE} - 1) // {plot.scenario.envs * plot.scenario.rollout}"
    yield InHook(Hook.STEP, _check("locals: iteration", 'self.locals.get("iteration")', wanted))


@_for("triggers.cadence triggers.cadence-across-runs")
def _cadence(plot: Plot) -> Lines:
    for name, place in plot.children.items():
        if isinstance(place.trigger, EveryNNode):
            every = -(-place.trigger.period // plot.scenario.envs) * plot.scenario.envs
            yield from plot.after_each(_calls(name, "step", f"(start % {every} + {_MADE}) // {every}"))


@_for("triggers.child-lifecycle")
def _child_starts(plot: Plot) -> Lines:
    saw = 'log.count(f"{self.name} training_start")'
    yield InHook(Hook.STEP, _check("on_training_start calls before on_step", saw, 1))


@_for("triggers.child-ends")
def _child_ends(plot: Plot) -> Lines:
    for name in plot.children:
        yield from plot.after_each(_calls(name, "training_end", 1))


@_for("triggers.child-sees")
def _child_sees(plot: Plot) -> Lines:
    yield from plot.offered(Hook.STEP, {**_STEP_VALUES, "timesteps": _TIMESTEPS, "calls": _CALLS})


@_for("triggers.parent triggers.nested-parent")
def _parents(plot: Plot) -> Lines:
    for name, place in plot.children.items():
        assert place.trigger is not None
        yield from plot.after_each(_check(f"{name}'s parent", f"{name}.parent", place.trigger.name))


@_for("triggers.own-event")
def _own_event(plot: Plot) -> Lines:
    for name, place in plot.children.items():
        if place.slot == "after":
            yield from plot.after_each(_calls(name, "step", 'log.count("evaluation")'))


@_for("evaluation.cadence")
def _evaluations(plot: Plot) -> Lines:
    if node := plot.scenario.evaluation:
        wanted = f"{_MADE} // {plot.scenario.envs * node.period}"
        yield AfterRun(0, _check("evaluations", 'log.count("evaluation")', wanted))
