"""What `rl-conformance init` writes. `dotnet`, `python` and `rust` are one language each.

Such a module has a one-line docstring, `add_arguments(parser)`, and `plan(arguments)`, which gives a
`Starter` and writes nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from rl_conformance.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
_BUILD_OUTPUT = frozenset({"bin", "obj", "target", "__pycache__"})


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


def shipped(folder: str) -> dict[Path, str]:
    """The text files under `reference_impl/FOLDER`, by their path from there, without build output.

    A wheel carries its copy in `starters/_shipped/FOLDER`; an editable install reads the checkout.
    """
    for root in (_PACKAGE / "_shipped" / folder, _PACKAGE.parents[2] / "reference_impl" / folder):
        if root.is_dir():
            paths = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
            return {
                path: (root / path).read_text(encoding="utf-8")
                for path in paths
                if _BUILD_OUTPUT.isdisjoint(path.parts[:-1])
            }
    raise InputError(f"This install lacks the files of {folder}.", "reinstall pytest-rl-conformance.")
