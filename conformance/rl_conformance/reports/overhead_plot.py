"""The cost of a step as an SVG plot: a row for each variant, on a logarithmic scale of time."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from rl_conformance.results.benchmarks import COUNTS, BenchmarkResult, Overhead

_COLOURS = dict(zip(COUNTS, ("faint", "green", "blue", "violet"), strict=True))
_UNITS = ("ps", "ns", "µs", "ms", "s")
_DECADES = range(-12, 3)
_LEFT, _RIGHT, _TOP, _ROW = 250, 870, 44, 24
_LONGEST_LABEL = 32


def plot(labelled: Sequence[tuple[str, Overhead]]) -> str:
    """A dot for each count of callbacks, with a bar over its quartiles. Nothing, if no step was timed."""
    rows = [
        (label, figures)
        for label, overhead in labelled
        if (figures := [f for count in COUNTS if (f := overhead.figure("step", count, "seconds"))])
    ]
    if not rows:
        return ""
    first = math.floor(min(_decade(figure.low) for _, figures in rows for figure in figures))
    last = math.floor(max(_decade(figure.high) for _, figures in rows for figure in figures)) + 1
    scale, bottom = _Scale(first, max(last, first + 1)), _TOP + _ROW * len(rows)
    shapes = [*_legend(), *scale.grid(bottom)]
    for number, (label, figures) in enumerate(rows):
        shapes += _row(label, figures, scale, _TOP + _ROW * number + _ROW // 2)
    return (
        f'<div style="overflow-x: auto"><svg viewBox="0 0 900 {bottom + 26}" role="img" font-size="13" '
        'aria-label="The time of one step for each variant" fill="var(--ink)" '
        f'style="min-width: 640px; max-width: 900px">{"".join(shapes)}</svg></div>'
    )


def _decade(seconds: float) -> float:
    return math.log10(min(max(seconds, 10.0 ** _DECADES[0]), 10.0 ** _DECADES[-2]))


class _Scale:
    def __init__(self, first: int, last: int) -> None:
        self._first, self._last = first, last

    def x(self, decade: float) -> str:
        return f"{_LEFT + (decade - self._first) / (self._last - self._first) * (_RIGHT - _LEFT):.1f}"

    def grid(self, bottom: int) -> Iterator[str]:
        for decade in range(self._first, self._last + 1):
            unit, zeros = divmod(decade - _DECADES[0], 3)
            x = self.x(decade)
            yield f'<path d="M{x} {_TOP}V{bottom}" stroke="var(--line)"/>'
            yield f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{10**zeros} {_UNITS[unit]}</text>'


def _legend() -> Iterator[str]:
    yield f'<text x="{_LEFT - 12}" y="28" text-anchor="end" font-weight="600">One step, with</text>'
    for number, count in enumerate(COUNTS):
        x = _LEFT + 8 + 130 * number
        yield _dot(count, str(x), 24, "")
        noun = "callback" if count == 1 else "callbacks"
        yield f'<text x="{x + 12}" y="28">{count} {noun}</text>'


def _row(label: str, figures: Sequence[BenchmarkResult], scale: _Scale, y: int) -> Iterator[str]:
    shown = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
    yield f'<text x="{_LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(shown)}</text>'
    yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="var(--line)" stroke-dasharray="1 3"/>'
    for figure in reversed(figures):  # the small dots on top
        low, median, high = (scale.x(_decade(value)) for value in (figure.low, figure.median, figure.high))
        yield f'<path d="M{low} {y}H{high}" stroke="var(--{_COLOURS[figure.callbacks]})" stroke-width="2"/>'
        tip = f"<title>{escape(label)}, {figure.callbacks}: {figure.median * 1e9:,.0f} ns</title>"
        yield _dot(figure.callbacks, median, y, tip)


def _dot(count: int, x: str, y: int, tip: str) -> str:
    """Dots differ in size as well as in colour."""
    radius = 3 + 1.3 * COUNTS.index(count)
    return f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="var(--{_COLOURS[count]})">{tip}</circle>'
