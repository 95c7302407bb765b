"""A Rust project that builds, connects and is red, with the callback and metric logic left to write."""

import argparse
import os
from pathlib import Path

from rl_conformance.starters import Starter, command_line, shipped

_CLIENT, _PORT = "client", "port"
_MANIFEST = Path("Cargo.toml")
_WORKSPACE = f'[workspace]\nmembers = ["{_CLIENT}", "{_PORT}"]\nresolver = "2"\n'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The folder to write in."""
    parser.add_argument("folder", type=Path, metavar="DIR", help=f"gets the crates {_PORT} and {_CLIENT}")


def plan(arguments: argparse.Namespace) -> Starter:
    """The example with the starter's files in place of its solutions, and a copy of the client beside it."""
    folder: Path = arguments.folder
    port = shipped("rust/example") | shipped("rust/starter")
    port[_MANIFEST] = port[_MANIFEST].replace('name = "example"', f'name = "{_PORT}"')
    files = {folder / _MANIFEST: _WORKSPACE, folder / ".gitignore": "/target/\n"}
    for crate, texts in ((_PORT, port), (_CLIENT, shipped("rust/client"))):
        files |= {folder / crate / path: text for path, text in texts.items()}
    manifest = str(folder / _MANIFEST)
    if manifest.startswith(("-", "~")):  # it would be taken for an option, or for the home folder
        manifest = os.path.join(os.curdir, manifest)
    run = command_line(["cargo", "run", "--quiet", "--manifest-path", manifest])
    return Starter(
        files=files,
        commands=[
            ["cargo", "build", "--manifest-path", manifest],
            ["pytest", f"--rl-conformance=exec:{run}", "--rl-depth=quick", "-x"],
        ],
        advice=(
            "The first build fetches serde and serde_json. pytest rebuilds the project each time, and stops\n"
            "at the first contract to work on. Each family of contracts has a file with TODOs; start with\n"
            f"{folder / _PORT / 'src' / 'ordering.rs'}. The guide is docs/porting-rust.md."
        ),
    )
