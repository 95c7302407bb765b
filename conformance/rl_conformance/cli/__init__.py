"""The `rl-conformance` command. Each module of this package is one subcommand."""

import argparse
import importlib.metadata
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from rl_conformance.core.errors import SuiteError

USAGE_ERROR = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. Its module has `add_arguments(parser)`, and `run(arguments)` for the exit code."""
    parser = argparse.ArgumentParser(
        prog="rl-conformance",
        description="Tools around `pytest --rl-conformance=TARGET`, which runs the suite.",
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("pytest-rl-conformance")
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = import_module(f"{__name__}.{found.name}")
            command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        code = int(arguments.run(arguments))
        sys.stdout.flush()
        return code
    except SuiteError as error:
        print(f"error: {error}", file=sys.stderr)
        return USAGE_ERROR
    except BrokenPipeError:  # as in `rl-conformance list | head`; Python's last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
