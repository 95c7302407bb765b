"""Hooks that are due once at certain points of a run, such as the end of each epoch."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from rl_conformance.contracts.base import Check, require
from rl_conformance.profile import Hook
from rl_conformance.trace.loop import Heard, Update, WeightsChanged
from rl_conformance.trace.runs import RunRecord


def fires_once_at(
    run: RunRecord, probe: str, hook: Hook, due: Collection[int], may: Collection[int] = ()
) -> Iterator[Check]:
    """The probe hears the hook once after each of these numbers of moves, and at no others but `may`."""
    heard: dict[int, list[Heard]] = defaultdict(list)
    for event in run.heard(probe, hook):
        heard[run.position(event)].append(event)
    # What is due after the last move before a stop or an exception may or may not have come.
    for position in range(len(run.moves) + 1 if run.clean else run.position(run.judged[-1])):
        calls, most = heard[position], int(position in due or position in may)
        if len(calls) > most:
            yield require(calls[most], False, f"no {hook} here", code="extra", hook=hook)
        elif position in due:
            following = run.moves[position][0] if position < len(run.moves) else run.end
            yield require(following, calls, f"{probe}'s {hook} before this", code=str(hook))


def follows_the_updates(run: RunRecord, probe: str, hook: Hook) -> Iterator[Check]:
    """Nothing more is learned between this closing hook and the next move."""
    for end in run.heard(probe, hook):
        following = next((event.index for event in run.work if event.index > end.index), run.end.index)
        between = run.after(end)[: following - end.index - 1]
        late = [event for event in between if isinstance(event, Update | WeightsChanged)]
        yield require([*late, end][0], not late, f"no update after the {hook}", code="updates-first")
