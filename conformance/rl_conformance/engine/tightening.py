"""Finding the claims of a dialect that are looser than the traces, and so would let a bug through."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.counts import Traces
from rl_conformance.profile import Dialect, Profile
from rl_conformance.scenario import Scenario

Change = dict[str, Any]
# For each choice that can be too loose, the contracts that would fail under a tighter value.
TELLING = {
    "budget": ("counting.budget",),
    "rounds_to": ("counting.budget",),
    "stop_latency": ("abort.stops", "abort.any-vote-wins", "abort.no-update-after"),
    "rollouts": ("ordering.rollouts-bracketed",),
    "learns": ("ordering.update-follows-rollout",),
    "lag": ("ordering.step-follows-env", "counting.step-per-env-step", "ordering.rollouts-bracketed"),
    "truncated_reward": ("locals.fresh-at-step", "locals.fresh-at-rollout-end"),
    "evaluation_actions": ("evaluation.mode",),
    "delivery": ("events.flushed", "events.synchronous"),
}
_TIGHTER: dict[str, dict[str, tuple[str, ...]]] = {
    "budget": {"rounds_up": ("exact",), "rounds_down": ("exact",)},
    "rounds_to": {"epochs": ("rollouts",)},
    "stop_latency": {
        "end_of_rollout": ("at_once",),
        "end_of_iteration": ("at_once", "end_of_rollout"),
        "end_of_epoch": ("at_once", "end_of_rollout", "end_of_iteration"),
        "bounded": ("at_once",),
    },
    "rollouts": {"variable": ("fixed",)},
    "learns": {"within_rollout": ("after_rollout",)},
    "truncated_reward": {
        "bootstrapped": ("as_given", "bootstrapped_after_step"),
        "bootstrapped_after_step": ("as_given",),
    },
    "evaluation_actions": {"sampled": ("deterministic",)},
    "delivery": {"queued": ("synchronous",)},
}


def tighter(traces: Traces, profile: Profile, choice: str, scenarios: Sequence[Scenario]) -> Change | None:
    """The tightest other value of a choice under which its contracts hold in all these scenarios."""
    for change in _candidates(profile.dialect, choice):
        other = replace(profile, dialect=replace(profile.dialect, **change))
        if _holds(traces, other, TELLING[choice], scenarios):
            return change
    return None


def bears_on(contract_id: str) -> bool:
    """Whether a contract can tell a loose claim from a tight one."""
    return any(contract_id in telling for telling in TELLING.values())


def notes(traces: Traces, contract_id: str, scenarios: Sequence[Scenario]) -> Iterator[str]:
    """A sentence for each loose choice that this contract is the first to bear on."""
    profile = traces.profile
    for choice, telling in TELLING.items():
        first = next((name for name in telling if not CONTRACTS[name].lacking(profile)), None)
        if first == contract_id and (change := tighter(traces, profile, choice, scenarios)):
            declared, shown = (
                _spelled(values) for values in ({choice: getattr(profile.dialect, choice)}, change)
            )
            yield (
                f"The dialect declares {declared}, but each scenario also keeps to {shown}. "
                "Declare that, so that a change which breaks it fails."
            )


def _candidates(dialect: Dialect, choice: str) -> Iterator[Change]:
    if dialect.hook_delivery == "queued" and choice in ("lag", "stop_latency"):
        return  # how far the loop gets ahead of its hooks is a matter of chance
    if choice == "lag":
        yield from ({"lag": lag} for lag in range(dialect.lag))
        return
    declared = getattr(dialect, choice)
    for value in _TIGHTER[choice].get(declared, ()):
        yield {choice: value, "stop_steps": 0} if declared == "bounded" else {choice: value}
    if declared == "bounded":
        yield from ({"stop_steps": steps} for steps in range(dialect.stop_steps))


def _holds(traces: Traces, profile: Profile, telling: Sequence[str], scenarios: Sequence[Scenario]) -> bool:
    contracts = [CONTRACTS[name] for name in telling if not CONTRACTS[name].lacking(profile)]
    checked = False
    for scenario in scenarios:
        for contract in contracts:
            if isinstance(scenario, contract.case.kind):
                for check in contract.checks(
                    contract.case(profile, scenario, traces.play(scenario), traces.play)
                ):
                    if check.problem is not None:
                        return False
                    checked |= not check.unseen
    return checked


def _spelled(change: Change) -> str:
    return ", ".join(
        f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}" for name, value in change.items()
    )
