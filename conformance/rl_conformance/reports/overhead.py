"""What callbacks cost, as tables for the terminal, Markdown and HTML."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from rl_conformance.core.escaping import one_line
from rl_conformance.reports.overhead_plot import plot
from rl_conformance.results.benchmarks import (
    COUNTS,
    DISPATCH,
    MEMORY_STEPS,
    USUAL_COUNT,
    BenchmarkResult,
    Overhead,
)

_HEADING = "Hook overhead"
_SPREAD = "Medians over the rounds, +/- half the interquartile range."
_WORKLOADS = {
    "step": "Per-step hook, with counters and locals",
    "nested": "The same, in nested lists",
    "idle": "The same, not overridden",
    "loss": "Merging a loss term from each",
}


class Table(NamedTuple):
    """Plain text. A row of one cell heads the rows after it."""

    caption: str
    header: list[str]
    rows: list[list[str]]


def title(overhead: Overhead) -> str:
    """The framework and the variant."""
    return one_line(f"{overhead.name} {overhead.variant}")


def terminal_lines(overheads: Sequence[Overhead]) -> Iterator[str]:
    """The tables in aligned columns."""
    for caption, header, rows in _tables(overheads):
        widths = [max(map(len, column)) for column in zip(header, *(r for r in rows if r[1:]), strict=True)]
        yield caption
        for first, *cells in (header, *rows):
            aligned = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=False))
            yield "  ".join(("", first.ljust(widths[0]), *aligned)) if cells else f"{first}:"
        yield ""
    if overheads:
        yield _SPREAD


def markdown_parts(overheads: Sequence[Overhead], text: Callable[[str], str]) -> Iterator[str]:
    """A section with the tables. `text` escapes a cell."""
    if overheads:
        yield f"### {_HEADING}"
        yield text(_about(overheads)).replace("+/-", "±")
    for caption, header, rows in _tables(overheads):
        lines = [header, ["---", *["---:"] * len(header[1:])]]
        for first, *cells in rows:
            lines.append([text(first), *cells] if cells else [f"**{first}**", *[""] * len(header[1:])])
        yield caption
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines).replace("+/-", "± ")


def html_parts(overheads: Sequence[Overhead]) -> Iterator[str]:
    """A section with the plot and the tables."""
    if not overheads:
        return
    yield f'<section id="overhead"><h2>{_HEADING}</h2><p class="faint">{_html(_about(overheads))}</p>'
    yield plot(list(zip(_labels(overheads), overheads, strict=True)))
    right = 'style="text-align: right; white-space: nowrap"'
    for caption, header, rows in _tables(overheads):
        names = "".join(f'<th scope="col" {right}>{name}</th>' for name in header[1:])
        yield f'<p>{caption}</p><div style="overflow-x: auto"><table><tr><td></td>{names}</tr>'
        for first, *cells in rows:
            if cells:
                numbers = "".join(f"<td {right}>{_html(cell)}</td>" for cell in cells)
                yield f'<tr><td style="min-width: 14em">{escape(first)}</td>{numbers}</tr>'
            else:
                yield f'<tr><th colspan="{len(header)}">{first}</th></tr>'
        yield "</table></div>"
    yield "</section>"


def _html(words: str) -> str:
    return escape(words).replace("+/-", "±")


def _about(overheads: Sequence[Overhead]) -> str:
    machines = dict.fromkeys(one_line(overhead.machine) for overhead in overheads)
    versions = dict.fromkeys(one_line(f"{o.name} {o.version}".strip()) for o in overheads)
    return f"Measured on {'; '.join(machines)}, with {', '.join(versions)}. {_SPREAD}"


def _labels(overheads: Sequence[Overhead]) -> list[str]:
    """Titles, with the run and the target where two would be alike."""
    counts = Counter(map(title, overheads))
    return [
        title(o) + (one_line(f" ({f'{o.environment} {o.target}'.strip()})") if counts[title(o)] > 1 else "")
        for o in overheads
    ]


def _tables(overheads: Sequence[Overhead]) -> list[Table]:
    labelled, most = list(zip(_labels(overheads), overheads, strict=True)), max(COUNTS)
    dispatch = Table(
        "Nanoseconds for one step, by the number of callbacks:",
        ["", "0 (fixed)", *map(str, COUNTS[1:]), "Each", f"x bare at {most}"],
        [],
    )
    for workload in DISPATCH:
        rows = [
            [
                label,
                *(_cell(overhead.figure(workload, count, "seconds"), 1e9) for count in COUNTS),
                _cell(overhead.figure(workload, most, "seconds_each"), 1e9, most_decimals=1),
                _cell(overhead.figure(workload, most, "ratio")),
            ]
            for label, overhead in labelled
            if any(figure.workload == workload for figure in overhead.figures)
        ]
        dispatch.rows.extend([[_WORKLOADS[workload]], *rows] if rows else [])
    training = Table(
        f"With {USUAL_COUNT} callbacks:",
        ["", "CartPole step, us", "Hook's share, %", f"Bytes kept after {MEMORY_STEPS:,} steps"],
        [
            [
                label,
                _cell(overhead.figure("training", USUAL_COUNT, "seconds"), 1e6),
                _cell(overhead.figure("training", USUAL_COUNT, "share"), 100, most_decimals=4),
                _cell(overhead.figure("memory", USUAL_COUNT, "bytes"), most_decimals=0),
            ]
            for label, overhead in labelled
            if any(figure.workload in ("training", "memory") for figure in overhead.figures)
        ],
    )
    return [table for table in (dispatch, training) if table.rows]


def _cell(figure: BenchmarkResult | None, scale: float = 1, most_decimals: int = 2) -> str:
    """The median with three digits that count, and its spread with as many decimals."""
    if figure is None:
        return "-"
    median, spread = figure.median * scale, (figure.high - figure.low) / 2 * scale
    decimals = min(max(0, 2 - math.floor(math.log10(abs(median) or 1))), most_decimals)
    return f"{round(median, decimals) + 0.0:,.{decimals}f} +/-{spread:,.{decimals}f}"
