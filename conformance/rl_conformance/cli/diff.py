"""Compare the JSON reports of two releases. The exit code is 1 if something got worse."""

import argparse
import shutil
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The two reports."""
    parser.add_argument("old", type=Path, metavar="OLD.json", help="the report to compare with")
    parser.add_argument("new", type=Path, metavar="NEW.json", help="the report to judge")


def run(arguments: argparse.Namespace) -> int:
    """Print the changes."""
    from rl_conformance.reports.diff import compare
    from rl_conformance.reports.report import read

    difference = compare(read(arguments.old), read(arguments.new), shutil.get_terminal_size().columns)
    print("\n".join(difference.lines))
    return int(difference.regressions > 0)
