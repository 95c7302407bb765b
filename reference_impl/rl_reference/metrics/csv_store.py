"""A store that also logs every update to a CSV file."""

from __future__ import annotations

import csv
import io
import os
from pathlib import Path

from .definitions import Update
from .sinks import Store

FORMAT = 1
COLUMNS = ("format", "split", "timestep", "metric", "value")
_ROWS_HELD = 512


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
        if rows and rows[0][0] != str(FORMAT):
            raise ValueError(f"{self.path} has format {rows[0][0]!r}, not {FORMAT}. Choose another path.")

    def update(self, update: Update) -> None:
        """Keep a value, and log it."""
        super().update(update)
        self._rows.append((FORMAT, update.split, update.timestep, update.metric, update.value))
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
