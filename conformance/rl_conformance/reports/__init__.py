"""Results as text and files."""

from collections.abc import Callable
from pathlib import Path

from rl_conformance.core.errors import InputError
from rl_conformance.core.files import write_text
from rl_conformance.reports.badge import to_badge
from rl_conformance.reports.html import to_html
from rl_conformance.reports.markdown import to_markdown
from rl_conformance.reports.report import Report, to_json_text

_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": to_json_text,
    ".html": to_html,
    ".md": to_markdown,
    ".svg": to_badge,
}


def check_destination(path: Path) -> None:
    """Raise `InputError` unless the path names a file of a known format."""
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(
            f"{path} is no name for a report.", f"name a file that ends with {', '.join(_FORMATS)}."
        )


def write(report: Report, path: Path) -> None:
    """Write the report in the format that the file's ending names."""
    write_text(path, _FORMATS[path.suffix.lower()](report))
