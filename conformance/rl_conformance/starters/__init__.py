"""What `rl-conformance init` writes. `dotnet`, `python` and `rust` are one language each.

Such a module has a one-line docstring, `add_arguments(parser)`, and `plan(arguments)`, which gives a
`Starter` and writes nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

_PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Starter:
    """A project to write.

    Attributes:
        files: Each file's text, by its path from the working folder.
        commands: What to run next from the working folder, each as its words.
        advice: A few lines to print after the commands.
        extras: More files. Where the user has one of that name already, it stays and is no error.
    """

    files: Mapping[Path, str]
    commands: Sequence[Sequence[str]]
    advice: str = ""
    extras: Mapping[Path, str] = field(default_factory=dict)


class _Template(Template):
    delimiter = "@"  # a workflow has its own use for `$`


def filled(name: str, **values: str) -> str:
    """A file of `templates/`, with a value for each `@{NAME}`."""
    return _Template((_PACKAGE / "templates" / f"{name}.txt").read_text("utf-8")).safe_substitute(values)
