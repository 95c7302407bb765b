"""A violation in about ten lines."""

from collections.abc import Sequence

from rl_conformance.contracts.base import Contract
from rl_conformance.core.escaping import harmless, one_line
from rl_conformance.results.verdicts import Evidence
from rl_conformance.trace import timeline

_EVENTS_SHOWN = 4


def explain(contract: Contract, subject: str, evidence: Evidence, remarks: Sequence[str]) -> str:
    """The rule, the smallest case, the events up to the offending one, where to look and how to replay."""
    shown = [row for row in evidence.timeline if row.number <= evidence.marked][-_EVENTS_SHOWN:]
    site = f" ({one_line(evidence.site)})" if evidence.site else ""
    return "\n".join(
        [
            f"{contract.id} ({contract.level})   {subject}",
            contract.rule,
            f"Smallest case: {one_line(evidence.case)}.",
            "",
            *timeline.lines(shown, evidence.marked, evidence.problem),
            "",
            *map(one_line, remarks),
            f"Look at: {contract.look_at}{site}.",
            f"Replay:  {harmless(evidence.replay)}",
        ]
    )
