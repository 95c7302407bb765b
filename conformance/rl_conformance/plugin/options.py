"""The command-line options."""

import pytest


def add_options(parser: pytest.Parser) -> None:
    """Declare them."""
    add = parser.getgroup("rl-conformance", "judging the callbacks of an RL framework").addoption
    add(
        "--rl-conformance",
        action="append",
        default=[],
        metavar="TARGET",
        help="the framework to judge (repeatable): an import name, path/to/adapter.py, module:attr, "
        "exec:COMMAND or reference",
    )
    add(
        "--rl-depth",
        choices=("quick", "standard", "deep"),
        help="quick runs the fixed scenarios; standard (the default) adds generated ones; deep runs ten times as many",
    )
    add("--rl-seed", type=int, metavar="N", help="the seed of the generated scenarios (default: 0)")
    add("--rl-strict", action="store_true", help="also fail on advice and on bundled known failures")
    add("--rl-timeout", type=float, metavar="SECONDS", help="the time for one scenario (default: 30)")
    add("--rl-in-process", action="store_true", help="run a Python target inside pytest, for debuggers")
    add("--rl-replay", metavar="CASE", help="run only this scenario: a failure's token, or a JSON file")
    add("--rl-report", action="append", default=[], metavar="FILE", help="write a report (repeatable): .json")


def is_requested(config: pytest.Config) -> bool:
    """Whether a target is named."""
    return bool(config.getoption("rl_conformance"))
