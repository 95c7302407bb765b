"""A renderer for the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from .definitions import Update
from .events import Split, Summary
from .sinks import Renderer


class TerminalRenderer(Renderer):
    """Shows a bar with training's latest values, a line of means for each validation, and the summary.

    Args:
        **options: Passed to `tqdm`, such as `file`.
    """

    def __init__(self, **options: Any) -> None:
        self.options = options
        self._bar: tqdm[Any] | None = None
        self._latest: dict[str, float | str] = {}
        self._validation: dict[str, list[float | str]] = {}

    def start(self, total: int, label: str) -> None:
        """Open the bar."""
        self._latest = {}
        self._bar = tqdm(**{"total": total, "desc": _shown(label), "unit": "step", **self.options})

    def update(self, update: Update) -> None:
        """Note a value, to show it with the next progress."""
        if update.split == "train":
            self._latest[update.metric] = update.value
        else:
            self._validation.setdefault(update.metric, []).append(update.value)

    def progress(self, split: Split, done: int) -> None:
        """Move the bar."""
        if split == "train" and self._bar is not None:
            self._bar.set_postfix_str(_line(self._latest), refresh=False)
            self._bar.update(done - self._bar.n)

    def close_validation(self) -> None:
        """Print the validation's means; of a text, the last."""
        means: dict[str, float | str] = {}
        for name, values in self._validation.items():
            numbers = [value for value in values if not isinstance(value, str)]
            means[name] = sum(numbers) / len(numbers) if numbers else values[-1]
        self._validation = {}
        self._print(f"validation: {_line(means) or 'no values'}")

    def end(self, summary: Summary | None) -> None:
        """Close the bar, and print the summary."""
        if self._bar is not None:
            self._bar.set_postfix_str(_line(self._latest), refresh=False)
            self._bar.close()
            self._bar = None
        if summary:
            names = [_shown(name) for name in summary]
            for name, value in zip(names, summary.values(), strict=True):
                self._print(f"{name:<{max(map(len, names))}}  {_shown(value)}")

    def _print(self, line: str) -> None:
        tqdm.write(line, file=self.options.get("file"))


def _line(values: Mapping[str, float | str]) -> str:
    return ", ".join(f"{_shown(name)}={_shown(value)}" for name, value in values.items())


def _shown(value: float | str) -> str:
    """A number in four digits; text with its escape codes and line breaks spelled out."""
    if not isinstance(value, str):
        return f"{value:.4g}"
    return value if value.isprintable() else repr(value)[1:-1]
