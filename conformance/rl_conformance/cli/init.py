"""Write a starter project or adapter. Nothing is overwritten."""

import argparse
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from rl_conformance import starters
from rl_conformance.core.commands import shell_line
from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line
from rl_conformance.starters import dotnet, python, rust

_NAMED_CLASHES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """One subcommand for each language in `rl_conformance.starters`."""
    languages = parser.add_subparsers(required=True, metavar="LANGUAGE")
    for module in (dotnet, python, rust):
        name = module.__name__.rpartition(".")[2]
        language = languages.add_parser(name, help=module.__doc__, description=module.__doc__)
        language.set_defaults(plan=module.plan)
        module.add_arguments(language)


def run(arguments: argparse.Namespace) -> int:
    """Write the files, all or none, and say what to run next."""
    starter: starters.Starter = arguments.plan(arguments)
    new = _missing(starter.files)
    new |= {path: text for path, text in starter.extras.items() if not os.path.lexists(path)}
    _write_all(new)
    for path in (*starter.files, *starter.extras):
        print(f"{'wrote' if path in new else 'kept '} {one_line(str(path))}")
    print("\nNext:")
    for words in starter.commands:
        print(f"    {shell_line(words)}")
    if starter.advice:
        print(f"\n{starter.advice}")
    return 0


def _missing(files: Mapping[Path, str]) -> dict[Path, str]:
    """The files to write. One that is there already must hold just what we would write."""
    clashes = [str(path) for path, text in files.items() if os.path.lexists(path) and not _holds(path, text)]
    if clashes:
        more = f" and {len(clashes) - _NAMED_CLASHES} more" if len(clashes) > _NAMED_CLASHES else ""
        named = one_line(", ".join(clashes[:_NAMED_CLASHES]))
        raise InputError(
            f"Nothing was written, since it would overwrite {named}{more}.",
            "move what is in the way, or start in another folder.",
        )
    return {path: text for path, text in files.items() if not os.path.lexists(path)}


def _holds(path: Path, text: str) -> bool:
    try:
        # A checkout may have added a BOM or CRLF, but cannot have more than doubled the size.
        comparable = path.is_file() and path.stat().st_size <= 2 * len(text.encode()) + 3
        return comparable and path.read_text(encoding="utf-8-sig") == text
    except (OSError, UnicodeError):
        return False


def _write_all(files: Mapping[Path, str]) -> None:
    with contextlib.ExitStack() as undo:
        for path, text in files.items():
            try:
                for folder in reversed(path.parents):
                    if not folder.is_dir():
                        folder.mkdir()
                        undo.callback(_remove, folder)
                with open(path, "xb") as file:
                    undo.callback(_remove, path)
                    file.write(text.encode())
            except OSError as error:
                reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
                raise InputError(
                    f"Cannot write {one_line(str(error.filename or path))}: {reason}. Nothing was written.",
                    "choose a folder that you can write.",
                ) from None
        undo.pop_all()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
