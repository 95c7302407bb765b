"""A scenario for a learner: it is built, then called with batches and reset.

Building is step 0, and the steps count on from 1. A policy is known by the step that brought it.
"""

from typing import Annotated, Literal

from msgspec import Meta

from rl_conformance.core.serialization import Record
from rl_conformance.profile import Feature, Profile
from rl_conformance.scenario.base import BaseScenario, plural

Setting = Literal["rate", "discount"]
SETTINGS: tuple[Setting, ...] = ("rate", "discount")
_POLICIES = {
    "none": "no policy",
    "same": "the same policy",
    "new": "a new policy",
    "elsewhere": "a new policy on another device",
}


def setting_value(name: Setting, step: int) -> float:
    """What a step sets a setting to. No two are alike, and each suits a learning rate or a discount."""
    return (step + (901 if name == "discount" else 1)) / 1000


class BaseStep(Record, frozen=True, kw_only=True, tag_field="type"):
    """Something to do with the learner."""


class LearnerCall(BaseStep, frozen=True, kw_only=True, tag="call"):
    """Call the learner with a batch of two agents.

    Attributes:
        agents: Pass a filter of the first so many agents; 0 for no filter.
        feedback: Training returns its `own` feedback, one `item`, a `list` of two, or an `empty` list.
        fails: The stage that raises.
    """

    agents: Annotated[int, Meta(ge=0, le=2)] = 0
    feedback: Literal["own", "item", "list", "empty"] = "own"
    fails: Literal["post_process", "train"] | None = None


class Reset(BaseStep, frozen=True, kw_only=True, tag="reset"):
    """Reset the learner.

    Attributes:
        policy: Pass `none`, the `same` that it holds, a `new` one, or a new one that says that it lives
            `elsewhere`. Nothing can be computed there, so the learner's own stages are left out.
        settings: Pass a mapping with new values for these; no mapping if there is none.
    """

    policy: Literal["none", "same", "new", "elsewhere"] = "none"
    settings: tuple[Setting, ...] = ()


class LearnerScenario(BaseScenario, frozen=True, kw_only=True, tag="learner"):
    """Build a learner with a value for each setting and with `policy` (see `Reset`), then take the steps."""

    policy: Literal["none", "new", "elsewhere"] = "new"
    steps: Annotated[tuple[LearnerCall | Reset, ...], Meta(max_length=32)] = ()

    def describe(self) -> str:
        built = f"build with {_POLICIES[self.policy].replace('new ', '')}"
        return "; ".join([built, *map(_in_words, self.steps)])

    def tags(self) -> frozenset[str]:
        tags = set() if self.policy != "none" else {"late-policy"}
        for step in self.steps:
            if isinstance(step, LearnerCall):
                tags |= {"call", "failure"} if step.fails else {"call"}
            else:
                policy = {"none": "no-policy", "same": "same-policy"}.get(step.policy, "new-policy")
                tags |= {"reset", policy, "settings"} if step.settings else {"reset", policy}
        return frozenset(tags)

    def skip_reason(self, profile: Profile) -> str | None:
        if Feature.LEARNER not in profile.features:
            return f"it needs {Feature.LEARNER}"
        has_policy = self.policy != "none"
        for step in self.steps:
            if isinstance(step, Reset) and step.policy != "same":
                has_policy = has_policy or step.policy != "none"
            elif not has_policy:
                return "it uses a policy before there is one"
        return None


def _in_words(step: LearnerCall | Reset) -> str:
    if isinstance(step, Reset):
        return " and ".join([f"reset with {_POLICIES[step.policy]}", *(f"a new {s}" for s in step.settings)])
    returns = {"own": "", "item": "one item", "list": "a list", "empty": "an empty list"}[step.feedback]
    notes = []
    if step.agents:
        notes.append(f"filter of {plural(step.agents, 'agent')}")
    if returns:
        notes.append(f"train returns {returns}")
    if step.fails:
        notes.append(f"{step.fails} raises")
    return f"call ({', '.join(notes)})" if notes else "call"
