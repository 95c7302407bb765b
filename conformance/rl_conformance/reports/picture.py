"""A failure's timeline as a picture: a lane for each actor, time running down, the offending event marked."""

from html import escape
from itertools import pairwise

from rl_conformance.core.escaping import one_line
from rl_conformance.results.verdicts import Evidence
from rl_conformance.trace.timeline import Row

_BEFORE, _AFTER = 15, 3
_LONGEST = 28
_LETTER = 7.25  # pixels, in the page's 12-pixel monospace font
_ROW, _MARGIN, _GAP = 24, 46, 8


def picture(evidence: Evidence) -> str:
    """An `<svg>` element. Its classes are styled by the page."""
    earlier = [row for row in evidence.timeline if row.number < evidence.marked][-_BEFORE:]
    rows = earlier + [row for row in evidence.timeline if row.number >= evidence.marked][: 1 + _AFTER]
    lanes: dict[str, int] = {}
    width = _MARGIN
    for who in dict.fromkeys(row.who for row in rows):
        room = max(_width(label) for label in (who, *(row.what for row in rows if row.who == who)))
        lanes[who], width = width + room // 2, width + room + _GAP
    height = (len(rows) + 1) * _ROW + _GAP
    places = [(lanes[row.who], (position + 1) * _ROW + _ROW // 2 + 2) for position, row in enumerate(rows)]
    parts = [
        f'<rect class="band" y="{y - _ROW // 2}" width="{width}" height="{_ROW}" rx="4"/>'
        for row, (_, y) in zip(rows, places, strict=True)
        if row.number == evidence.marked
    ]
    for who, x in lanes.items():
        parts.append(f'<path class="lane" d="M{x} {_ROW - 2}V{height}"/>')
        parts.append(f'<text class="who" x="{x}" y="14">{escape(_short(who))}</text>')
    if flow := "".join(f"M{x} {y}V{below}H{to}" for (x, y), (to, below) in pairwise(places)):
        parts.append(f'<path class="flow" d="{flow}"/>')
    parts += (
        _event(row, x, y, marked=row.number == evidence.marked)
        for row, (x, y) in zip(rows, places, strict=True)
    )
    # It may shrink a little to fit; beyond that it scrolls, and stays legible.
    return (
        f'<svg class="timeline" viewBox="0 0 {width} {height}" width="{width}"'
        f' style="min-width:{width * 7 // 10}px" role="img"'
        f' aria-label="Timeline. Event {evidence.marked} breaks the rule.">{"".join(parts)}</svg>'
    )


def _event(row: Row, x: int, y: int, *, marked: bool) -> str:
    kind = "marked" if marked else "deed" if "->" in row.what else "event"
    label, width = _short(row.what), _width(row.what)
    title = "" if label == row.what else f"<title>{escape(one_line(row.what))}</title>"
    number = f"▶ {row.number}" if marked else row.number
    return (
        f'<g class="{kind}">{title}'
        f'<text class="number" x="{_MARGIN - _GAP}" y="{y + 4}">{number}</text>'
        f'<rect x="{x - width // 2}" y="{y - 9}" width="{width}" height="18" rx="9"/>'
        f'<text x="{x}" y="{y + 4}">{escape(label)}</text></g>'
    )


def _short(label: str) -> str:
    shown = one_line(label)
    return shown if len(shown) <= _LONGEST else f"{shown[: _LONGEST - 1]}…"


def _width(label: str) -> int:
    return round(len(_short(label)) * _LETTER) + 2 * _GAP
