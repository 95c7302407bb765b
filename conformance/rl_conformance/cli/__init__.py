"""The `rl-conformance` command. Each module of this package is one subcommand."""

import argparse
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence

from rl_conformance.cli import diff, doctor, explain, init, list, report, script
from rl_conformance.core.errors import SuiteError
from rl_conformance.core.escaping import harmless_lines

USAGE_ERROR = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. Its module has `add_arguments(parser)`, and `run(arguments)` for the exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console's code page may lack a variant's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="rl-conformance",
        description="Tools around `pytest --rl-conformance=TARGET`, which runs the suite.",
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("pytest-rl-conformance")
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (diff, doctor, explain, init, list, report, script):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        code = int(arguments.run(arguments))
        sys.stdout.flush()
        return code
    except SuiteError as error:
        print(harmless_lines(f"error: {error}"), file=sys.stderr)
        return USAGE_ERROR
    except BrokenPipeError:  # as in `rl-conformance list | head`; Python's last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
