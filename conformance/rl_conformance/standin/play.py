"""Playing a scenario of any kind."""

import traceback
from contextlib import closing

from rl_conformance.errors import SuiteError, TargetError
from rl_conformance.scenario import Scenario
from rl_conformance.scenario.learner import LearnerScenario
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.standin.adapter import Adapter
from rl_conformance.standin.events import EventsPlayer
from rl_conformance.standin.learner import LearnerPlayer
from rl_conformance.standin.link import Link
from rl_conformance.standin.loop import LoopPlayer
from rl_conformance.standin.notices import Notices
from rl_conformance.standin.sites import Locator
from rl_conformance.text import block


def play(adapter: Adapter, scenario: Scenario, link: Link, scratch: str, *, locate: bool) -> None:
    """Make the scenario's calls through the adapter. With `locate`, events name the framework's line."""
    try:
        if isinstance(scenario, LoopScenario):
            LoopPlayer(adapter, scenario, link, scratch, locate).play()
            return
        with closing(Notices(link, Locator(adapter) if locate else None)) as notices:
            if isinstance(scenario, LearnerScenario):
                LearnerPlayer(adapter, scenario, notices).play()
            else:
                EventsPlayer(adapter, scenario, notices).play()
    except SuiteError:
        raise
    except Exception as error:
        evidence = block("".join(traceback.format_exception(error, limit=-3)[1:]))
        raise TargetError("The adapter raised outside a run.", "correct it there.", evidence) from None
