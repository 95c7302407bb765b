"""The summary at the end of a run: a table for each target, and its findings with like ones together."""

import textwrap
from collections.abc import Iterator, Sequence

from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.escaping import one_line
from rl_conformance.reports.report import Report
from rl_conformance.reports.sections import Cause, Section, counts, message_lines, sections
from rl_conformance.reports.sections import heading as heading
from rl_conformance.results.verdicts import STATUSES, Result

_INDENT = " " * 8
_NAMED = 6
_NARROWEST = 40


def summary(report: Report, width: int, *, in_full: bool) -> Iterator[str]:
    """The lines to print. `in_full` adds the timeline and replay line of what did not fail the run."""
    for section in sections(report):
        if not section.variants:
            yield from (f"{section.title}: could not be started", "")
            continue
        where = f" in {one_line(section.run.name)}" if section.run.name else ""
        yield from (heading(section.info) + where if section.info else section.title, "")
        yield from _table(section, width)
        findings = section.findings()
        for finding in findings:
            label = "note" if finding.first.status == "passed" else finding.first.status
            # pytest has already printed in full what failed the run.
            if in_full and finding.first.evidence and not section.fails(finding.first):
                yield from _in_full(label, finding, width)
            else:
                yield from _briefly(label, finding, len(section.variants), width)
        failed = {
            result.contract for result in section.results if result.status == "failed" and result.evidence
        }
        if first := next((contract for contract in CONTRACTS.values() if contract.id in failed), None):
            yield from wrapped(f"Next to work on: {first.id}. {first.rule}", width)
        yield from [""] * bool(findings)


def wrapped(text: str, width: int, label: str = "") -> list[str]:
    """A paragraph, beside a label in the margin if there is one. Ids and names are not broken."""
    return textwrap.wrap(
        text,
        max(width, _NARROWEST),
        initial_indent=label and f"{label:<{len(_INDENT) - 1}} ",
        subsequent_indent=label and _INDENT,
        break_on_hyphens=False,
        break_long_words=False,
    )


def listed(names: Sequence[str]) -> str:
    """The names, or the first few of many."""
    if len(names) <= _NAMED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED} more"


def _table(section: Section, width: int) -> Iterator[str]:
    families = section.families()
    first = _padded(["", *map(one_line, families)])
    columns = [
        _padded([one_line(variant), *(_cell(results, variant) for results in families.values())])
        for variant in section.variants
    ]
    while columns:  # as many side by side as fit
        shown = [first, columns.pop(0)]
        while columns and sum(len(column[0]) for column in (*shown, columns[0])) <= width + 2:
            shown.append(columns.pop(0))
        yield from ("".join(cells).rstrip() for cells in zip(*shown, strict=True))
        yield ""
    used = counts(section.results)
    yield from ("  ".join(f"{status[0]} = {status}" for status in STATUSES if status in used), "")


def _cell(results: Sequence[Result], variant: str) -> str:
    counted = counts(result for result in results if result.variant == variant)
    return " ".join(f"{count}{status[0]}" for status, count in counted.items()) or "-"


def _padded(cells: list[str]) -> list[str]:
    width = max(map(len, cells)) + 2
    return [cell.ljust(width) for cell in cells]


def _briefly(label: str, finding: Cause, of: int, width: int) -> Iterator[str]:
    first = finding.first
    variants = (
        f"all {of} variants" if len(finding.variants) == of > _NAMED // 2 else ", ".join(finding.variants)
    )
    # An error belongs to the variant, not to the contract that happened to meet it.
    subject = variants if first.status == "error" else f"{listed(finding.contracts)}  {variants}"
    yield from wrapped(subject, width, label)
    details = [finding.remark]
    if first.evidence:
        details = [first.reason or first.evidence.problem, f"Smallest case: {first.evidence.case}."]
    for detail in details:
        yield from wrapped(one_line(detail), width, " ")


def _in_full(label: str, finding: Cause, width: int) -> Iterator[str]:
    for contract in dict.fromkeys(result.contract for result in finding.results):
        alike = Cause([result for result in finding.results if result.contract == contract])
        yield from wrapped(f"{one_line(contract)}  {', '.join(alike.variants)}", width, label)
        yield from (f"{_INDENT}{line}".rstrip() for line in message_lines(alike.first)[1:])
