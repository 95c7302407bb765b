"""A store that also logs every update to a CSV file, and the reader of that file.

Each row carries its format. In format 2, an apostrophe goes before text that a spreadsheet would take for a
formula or a number. A row that needs none is written in format 1, in which all cells stand as they are.
"""

from __future__ import annotations

import csv
import io
import os
import warnings
from pathlib import Path
from typing import cast

from .definitions import Update
from .events import Split
from .sinks import Store

FORMATS = PLAIN, ESCAPED = ("1", "2")
COLUMNS = ("format", "split", "timestep", "metric", "value")
_ROWS_HELD = 512
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # with their full-width forms


class CsvStore(Store):
    """Appends a row for each update, so a continued run goes on in the same file.

    Rows are written whole, a few hundred at a time and at each flush. Nothing in the file is ever replaced.

    Args:
        path: A new file, or one that a `CsvStore` has written.
        window: As for `Store`.

    Raises:
        ValueError: The file holds something else.
        OSError: It cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str], window: int = 100) -> None:
        super().__init__(window)
        self.path = Path(path).absolute()
        self._rows: list[tuple[object, ...]] = []
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:  # fails now, and not in the middle of a run
            file.seek(0)
            lines = [
                line for line in file.read(4096).decode("utf-8-sig", "replace").splitlines() if line.strip()
            ]
            if not lines:
                self._rows.append(COLUMNS)
            else:
                self._check(lines)
                file.seek(-1, os.SEEK_END)
                if file.read(1) not in b"\r\n":  # an editor's doing, or a crash's
                    file.write(b"\n")
        self.flush()

    def _check(self, lines: list[str]) -> None:
        header, *rows = ([cell.strip(' "').lower() for cell in line.split(",")] for line in lines[:2])
        if tuple(header) != COLUMNS:
            raise ValueError(f"{self.path} is not a metrics log, and was left alone. Choose another path.")
        if rows and rows[0][0] not in FORMATS:
            raise ValueError(f"{self.path} has format {rows[0][0]!r}, not 1 or 2. Choose another path.")

    def update(self, update: Update) -> None:
        """Keep a value, and log it."""
        super().update(update)
        self._rows.append(_row(update))
        if len(self._rows) >= _ROWS_HELD:
            self.flush()

    def flush(self) -> None:
        """Append the rows that are held back. If that fails, they are kept and the file is as it was."""
        if not self._rows:
            return
        text = io.StringIO()
        csv.writer(text).writerows(self._rows)
        data = text.getvalue().encode("utf-8", "backslashreplace")
        with self.path.open("ab", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
        self._rows.clear()


def read_csv(path: str | os.PathLike[str]) -> list[Update]:
    """Return the updates that a `CsvStore` wrote. A row that a crash cut short is left out, with a warning.

    Raises:
        ValueError: The file is not a metrics log, or is one of a later format.
    """
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file)
        rows = (row for row in reader if "".join(row).strip())
        if tuple(cell.strip().lower() for cell in next(rows, ())) != COLUMNS:
            raise ValueError(f"{path} is not a metrics log. Give a file that a CsvStore wrote.")
        updates = []
        for row in rows:
            if row[0] not in FORMATS:
                raise ValueError(
                    f"Line {reader.line_num} of {path} has format {row[0]!r}, not 1 or 2. "
                    "Upgrade pytest-rl-conformance."
                )
            try:
                updates.append(_update(row))
            except ValueError:
                warnings.warn(f"Line {reader.line_num} of {path} is damaged, and was left out.", stacklevel=2)
        return updates


def _row(update: Update) -> tuple[object, ...]:
    cells = (update.metric, update.value)
    if not any(map(_looks_unlike_text, cells)):
        return PLAIN, update.split, update.timestep, *cells
    escaped = (
        f"'{cell}" if _looks_unlike_text(cell) or str(cell).startswith("'") else cell for cell in cells
    )
    return ESCAPED, update.split, update.timestep, *escaped


def _looks_unlike_text(cell: float | str) -> bool:
    if not isinstance(cell, str):
        return False
    return (
        cell.startswith(("\t", "\r", "\n"))
        or cell.lstrip().startswith(_FORMULA_STARTS)
        or _value(cell) != cell
    )


def _update(row: list[str]) -> Update:
    version, split, timestep, metric, value = row
    mark = "'" if version == ESCAPED else ""
    read = value[1:] if mark and value.startswith(mark) else _value(value)
    return Update(cast(Split, split), metric.removeprefix(mark), read, int(timestep))


def _value(cell: str) -> float | str:
    try:
        return float(cell)
    except ValueError:
        return cell
