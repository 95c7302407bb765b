"""The messages on the wire. Each is one line of JSON: an envelope around a body."""

from rl_conformance.profile import Profile
from rl_conformance.records import Record
from rl_conformance.scenario import Scenario
from rl_conformance.trace import Notice
from rl_conformance.trace.calls import AnyAnswer, AnyCall

VERSION = 1
MAX_LINE_BYTES = 4_000_000
MAX_SCENARIO_BYTES = 100_000_000
MAX_NESTING = 64


class Control(Record, frozen=True, kw_only=True, tag_field="type"):
    """A message about the conversation itself."""


class Hello(Control, frozen=True, kw_only=True, tag="hello"):
    """The target's first message.

    Attributes:
        name: The framework's name.
        version: Its version.
        variants: A profile for each variant.
        found: How a Python target was found.
    """

    name: str
    version: str = ""
    variants: tuple[Profile, ...]
    found: str = ""


class Play(Control, frozen=True, kw_only=True, tag="play"):
    """The suite asks for one scenario.

    Attributes:
        variant: The name of a profile.
        scenario: What to do.
        scratch: A folder in which the target may make files. The suite removes it.
        locate: Whether calls should carry their `site`.
    """

    variant: str
    scenario: Scenario
    scratch: str
    locate: bool


class Done(Control, frozen=True, kw_only=True, tag="done"):
    """The target has finished the scenario, and waits for the next."""


class Fault(Control, frozen=True, kw_only=True, tag="fault"):
    """The target cannot go on, and says why. That is an error, and no verdict on the framework.

    Attributes:
        cause: What went wrong, as a sentence.
        fix: What to do about it.
        evidence: A few lines to show, such as a stack.
    """

    cause: str
    fix: str = ""
    evidence: str = ""


class FromTarget(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A line from the target.

    Attributes:
        rlc: The protocol version. This key also tells a message from a line of log.
        id: In a call, a number that its answer repeats.
        body: The message.
    """

    rlc: int
    id: int | None = None
    body: Hello | Done | Fault | AnyCall | Notice


class FromSuite(Record, frozen=True, kw_only=True):
    """A line from the suite. When its input ends, the target exits.

    Attributes:
        rlc: The protocol version.
        id: In an answer, the `id` of its call; otherwise null.
        body: The message.
    """

    rlc: int
    id: int | None
    body: Play | AnyAnswer
