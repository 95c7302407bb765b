"""Merge JSON reports from several environments, and write them in any format."""

import argparse
import os
import shutil
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The reports to read, and the files to write."""
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT.json", help="written by --rl-report")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a .json, .html, .md or .svg file to write (repeatable); without one, print the summary",
    )


def run(arguments: argparse.Namespace) -> int:
    """Exit with 0 whatever the verdicts are: the runs themselves are the gate."""
    from rl_conformance import reports
    from rl_conformance.reports.merge import merge
    from rl_conformance.reports.report import read
    from rl_conformance.reports.sections import verdict
    from rl_conformance.reports.summary import summary

    for path in arguments.output:
        reports.check_destination(path)
    each_once = {os.path.realpath(path): path for path in arguments.reports}.values()
    report = merge({path: read(path) for path in each_once})
    for path in arguments.output:
        reports.write(report, path)
    if not arguments.output:
        for line in summary(report, shutil.get_terminal_size().columns, in_full=False):
            print(line)
    print(verdict(report)[1])
    return 0
