"""The summary at the end of a run: a table for each target, and its findings with like variants together."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rl_conformance.contracts import CONTRACTS
from rl_conformance.reports.report import Report
from rl_conformance.results import STATUSES, Result, Status, TargetInfo
from rl_conformance.text import one_line

_FINDINGS: tuple[Status, ...] = ("error", "failed", "advice", "known")
_LEGEND = "  ".join(f"{status[0]} = {status}" for status in STATUSES)


def heading(info: TargetInfo) -> str:
    """Such as "mypkg 1.4.0 (found through its file)"."""
    name = f"{info.name} {info.version}".strip()
    return one_line(f"{name} (found through {info.found or info.target})")


def summary(report: Report, width: int, *, in_full: bool) -> Iterator[str]:
    """The lines to print. `in_full` adds the timeline and replay line of advice and known failures."""
    infos = {info.target: info for info in report.targets}
    for target in dict.fromkeys(result.target for result in report.results):
        results = [result for result in report.results if result.target == target]
        if target not in infos:
            yield from (f"{one_line(target)}: could not be started", "")
            continue
        yield from (heading(infos[target]), "")
        yield from _table(results, width)
        for status in _FINDINGS:
            for alike in findings(result for result in results if result.status == status):
                yield from _finding(
                    alike, width, in_full=in_full and not alike[0].fails(strict=report.strict)
                )
        for result in results:
            if result.status == "passed" and result.message:
                yield one_line(f"note    {result.contract}  {result.variant}: {result.message}")
        if failed := [result.contract for result in results if result.status == "failed"]:
            first = next(contract for contract in CONTRACTS.values() if contract.id in failed)
            yield from textwrap.wrap(f"Next to work on: {first.id}. {first.rule}", width)
        yield ""


def findings(results: Iterable[Result]) -> list[list[Result]]:
    """The results, with those of one contract together that have the same cause or the same smallest case."""
    groups = defaultdict(list)
    for result in results:
        case = result.evidence and (result.evidence.case, result.evidence.problem)
        groups[result.contract, result.reason or case or result.message.partition("\n")[2]].append(result)
    return list(groups.values())


def _table(results: Sequence[Result], width: int) -> Iterator[str]:
    counts: dict[str, dict[str, Counter[Status]]] = defaultdict(lambda: defaultdict(Counter))
    for result in results:
        counts[result.variant][result.contract.partition(".")[0]][result.status] += 1
    families = list(dict.fromkeys(family for by_family in counts.values() for family in by_family))
    first = _padded(["", *families])
    columns = [
        _padded([one_line(variant), *(_cell(by_family[family]) for family in families)])
        for variant, by_family in counts.items()
    ]
    while columns:  # as many side by side as fit
        shown = [first, columns.pop(0)]
        while columns and sum(len(column[0]) for column in (*shown, columns[0])) <= width:
            shown.append(columns.pop(0))
        yield from ("".join(cells).rstrip() for cells in zip(*shown, strict=True))
        yield ""
    yield from (_LEGEND, "")


def _cell(counts: Counter[Status]) -> str:
    return " ".join(f"{counts[status]}{status[0]}" for status in STATUSES if counts[status]) or "-"


def _padded(cells: list[str]) -> list[str]:
    width = max(map(len, cells)) + 2
    return [cell.ljust(width) for cell in cells]


def _finding(alike: Sequence[Result], width: int, *, in_full: bool) -> Iterator[str]:
    first = alike[0]
    variants = ", ".join(one_line(result.variant) for result in alike)
    # An error belongs to the variant, not to the contract that happened to meet it.
    yield f"{first.status:<8}{variants if first.status == 'error' else f'{first.contract}  {variants}'}"
    if in_full:
        yield from (f"        {line}".rstrip() for line in first.message.splitlines()[1:])
        return
    if first.evidence:
        details = [first.reason, f"Smallest case: {first.evidence.case}. {first.evidence.problem}"]
    else:
        details = first.message.splitlines()[1:2]
    for detail in filter(None, details):
        yield from textwrap.wrap(
            one_line(detail), max(width, 40), initial_indent=" " * 8, subsequent_indent=" " * 8
        )
