"""A C# project that builds, connects and is red, with the callback logic left to write."""

import argparse
import os
from pathlib import Path

from rl_conformance.starters import Starter, command_line, shipped

_CLIENT, _PORT = "RlConformance.Client", "Port"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The folder to write in."""
    parser.add_argument("folder", type=Path, metavar="DIR", help=f"gets the projects {_PORT} and {_CLIENT}")


def plan(arguments: argparse.Namespace) -> Starter:
    """The starter, and a copy of the client library beside it."""
    folder: Path = arguments.folder
    files: dict[Path, str] = {}
    for project in (_PORT, _CLIENT):
        files |= {folder / project / path: text for path, text in shipped(f"dotnet/{project}").items()}
        files[folder / project / ".gitignore"] = "bin/\nobj/\n"
    port = str(folder / _PORT)
    if port.startswith(("-", "@")):  # dotnet would take it for an option, or for a file of options
        port = os.path.join(os.curdir, port)
    run = command_line(["dotnet", "run", "--project", port, "--disable-build-servers"])
    return Starter(
        files=files,
        commands=[
            ["dotnet", "build", port, "--disable-build-servers"],
            ["pytest", f"--rl-conformance=exec:{run}", "--rl-depth=quick", "-x"],
        ],
        advice=(
            "This needs the .NET SDK 8 or later. pytest rebuilds the project each time, and stops at\n"
            "the first contract to work on. Each family of contracts has a file with TODOs; start with\n"
            f"{folder / _PORT / 'Callbacks' / 'Ordering.cs'}. The tutorial is docs/porting-dotnet.md."
        ),
    )
