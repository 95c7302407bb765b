"""Write a failure as a script for a bug report, where its framework supports that."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from rl_conformance.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The report, the failure in it, and where to write."""
    parser.add_argument("report", type=Path, metavar="REPORT.json", help="written by --rl-report")
    parser.add_argument(
        "failure",
        metavar="FAILURE",
        help="CONTRACT, VARIANT::CONTRACT or a whole node id; the first match counts",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a new file; without one, print it")


def run(arguments: argparse.Namespace) -> int:
    """Exit with 1 if the script, when it was run, did not show the failure or could not play its case."""
    from rl_conformance.cli._repro import bug_report, select
    from rl_conformance.core.files import write_text
    from rl_conformance.reports.report import read

    if arguments.output and arguments.output.exists():
        raise InputError(f"{arguments.output} exists.", "remove it, or choose another name.")
    script = bug_report(select(read(arguments.report), arguments.failure), Path.cwd())
    if arguments.output:
        write_text(arguments.output, script.text)
    else:
        print(script.text, end="")
    print(script.outcome, file=sys.stderr)
    return int(script.missed)
