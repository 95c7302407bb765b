"""A trace as lines of text."""

from collections.abc import Sequence

from rl_conformance.core.escaping import one_line
from rl_conformance.core.serialization import Record
from rl_conformance.trace.base import Event


class Row(Record, frozen=True, kw_only=True):
    """One event of a timeline. Rows are numbered from 1."""

    number: int
    who: str
    what: str


def rows(events: Sequence[Event]) -> tuple[Row, ...]:
    """A row for each event."""
    described = ((event.index + 1, *event.columns()) for event in events)
    return tuple(Row(number=number, who=who, what=what) for number, who, what in described)


def lines(shown: Sequence[Row], marked: int | None = None, remark: str = "") -> list[str]:
    """The rows in columns, with an arrow and a remark at the row numbered `marked`."""
    width = max((len(one_line(row.who)) for row in shown), default=0)
    result = []
    for row in shown:
        text = f"{row.number:>3}  {one_line(row.who):<{width}}  {one_line(row.what)}"
        result.append(f"  > {text}    {one_line(remark)}".rstrip() if row.number == marked else f"    {text}")
    return result
