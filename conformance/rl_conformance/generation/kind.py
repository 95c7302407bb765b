"""What the runner needs to know about one kind of scenario."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rl_conformance.profile import Profile
from rl_conformance.scenario import Scenario
from rl_conformance.trace import EventLog


class Kind(NamedTuple):
    """How the scenarios of one kind come about. Those with an skip reason for the profile are left out.

    Attributes:
        smoke: The simplest scenario. It runs first.
        broken: Why a smoke trace shows that the adapter does not work, as a cause and a fix; None if it does.
        corpus: Fixed scenarios that exercise each of the kind's contracts.
        strategy: A Hypothesis strategy for more. Hypothesis is slow to import, so import it in there.
        generated: How many more at the standard depth.
        crossings: Given the corpus, the fixed scenarios that cross the things which it leaves apart.
    """

    smoke: Callable[[Profile], Scenario]
    broken: Callable[[EventLog], tuple[str, str] | None]
    corpus: Callable[[Profile], Iterable[Scenario]]
    strategy: Callable[[Profile], Any]
    generated: int
    crossings: Callable[[Profile, list[Any]], Iterable[Scenario]] = lambda profile, corpus: ()
