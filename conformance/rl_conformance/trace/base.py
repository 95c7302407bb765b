"""What all events have in common."""

from rl_conformance.core.serialization import Record


class Event(Record, frozen=True, kw_only=True, tag_field="type", omit_defaults=True):
    """Something that the witness recorded.

    Attributes:
        index: Its position in the trace. The witness sets it; a target leaves it out.
        site: The framework's file and line that caused it, where the suite asked for that.
    """

    index: int = -1
    site: str | None = None

    def columns(self) -> tuple[str, str]:
        """Who acted and what happened, for a timeline."""
        raise NotImplementedError
