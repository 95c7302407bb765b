"""A reset that stands in place of a step, and that the framework takes for a transition."""

from collections.abc import Iterator, Sequence

from rl_conformance.profile import Hook
from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import EnvReset, EnvStep, Heard

RESET_AS_STEP = "An env was only reset, in place of a step, and the framework took that for a transition."
AFTER_RESET_AS_STEP = (
    "The likely cause: an env that had ended was only reset, in place of a step, and the framework took that "
    "for a transition (ordering.step-follows-env)."
)


def resets_as_steps(events: Sequence[Event], probe: str) -> Iterator[Heard]:
    """A probe's step hooks since whose last one no env has stepped, but one that had ended was reset."""
    ended: set[int] = set()
    stepped = was_reset = False
    for event in events:
        if isinstance(event, EnvStep) and event.role == "training":
            stepped = True
            if event.done:
                ended.add(event.instance)
        elif isinstance(event, EnvReset) and event.instance in ended:
            ended.remove(event.instance)
            was_reset = True
        elif isinstance(event, Heard) and (event.probe, event.hook) == (probe, Hook.STEP):
            if was_reset and not stepped:
                yield event
            stepped = was_reset = False
