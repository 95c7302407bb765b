"""Reports from several environments as one."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from rl_conformance.reports.report import Environment, Report


def merge(reports: Mapping[Path, Report]) -> Report:
    """Everything in the reports, marked with its environment. No verdict replaces another."""
    if len(reports) == 1:
        return next(iter(reports.values()))
    environments: list[Environment] = []
    lists: dict[str, tuple[Any, ...]] = {}
    for label, report in zip(_labels(list(reports)), reports.values(), strict=True):
        runs = report.environments or [report.run]
        environments += [replace(run, name=_within(label, run.name)) for run in runs]
        for field, items in asdict(report).items():
            if isinstance(items, tuple) and field != "environments":
                lists[field] = (*lists.get(field, ()), *(_marked(item, label) for item in items))
    merged: dict[str, Any] = {"environments": tuple(environments), **lists}
    return Report(complete=all(report.complete for report in reports.values()), **merged)


def _labels(paths: Sequence[Path]) -> list[str]:
    """What tells the paths apart: "py310" and "py313" for py310/report.json and py313/report.json."""
    tails = [Path(os.path.abspath(path)).parts for path in paths]
    while all(len(tail) > 1 and tail[0] == tails[0][0] for tail in tails):
        tails = [tail[1:] for tail in tails]
    while all(len(tail) > 1 and tail[-1] == tails[0][-1] for tail in tails):
        tails = [tail[:-1] for tail in tails]
    labels = ["/".join(tail) for tail in tails]
    stems = [label.removesuffix(".json") for label in labels]
    return stems if len(set(stems)) == len(stems) else labels


def _marked(item: Any, label: str) -> Any:
    if not hasattr(item, "environment"):
        return item
    return replace(item, environment=_within(label, item.environment))


def _within(label: str, environment: str) -> str:
    return f"{label}/{environment}" if environment else label
