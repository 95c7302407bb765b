"""A run's results, as the JSON report holds them."""

from pathlib import Path

import msgspec

from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line
from rl_conformance.core.files import read_text
from rl_conformance.core.serialization import Record, json_decoder, to_json
from rl_conformance.results.benchmarks import Overhead
from rl_conformance.results.verdicts import Result, TargetInfo

FORMAT = 1
MAX_BYTES = 64 * 2**20
_MAKE_ONE = "name a file that `pytest --rl-conformance=TARGET --rl-report=FILE.json` wrote."


class Environment(Record, frozen=True, kw_only=True):
    """One of the runs in a merged report, with its own settings."""

    name: str
    depth: str
    seed: int
    strict: bool


class Report(Record, frozen=True, kw_only=True):
    """Everything that a run found.

    Attributes:
        format: The version of this layout.
        depth: The run's `--rl-depth`.
        seed: Its `--rl-seed`.
        strict: Its `--rl-strict`.
        environments: The runs that were merged into this report. Their settings hold, not the three above.
        targets: The targets that started.
        results: The verdicts. A contract that was deselected or not judged has none.
        benchmarks: What `--rl-bench` measured.
    """

    format: int = FORMAT
    depth: str = ""
    seed: int = 0
    strict: bool = False
    environments: tuple[Environment, ...] = ()
    targets: tuple[TargetInfo, ...] = ()
    results: tuple[Result, ...]
    benchmarks: tuple[Overhead, ...] = ()


class _Outline(msgspec.Struct):
    """What the reports of all formats have."""

    format: int
    results: msgspec.Raw


def to_json_text(report: Report) -> str:
    """The JSON report."""
    return msgspec.json.format(to_json(report)).decode() + "\n"


def read(path: Path) -> Report:
    """The report in a JSON file. Raises `InputError` where there is none."""
    text, name = read_text(path, MAX_BYTES), one_line(str(path))
    if not text.strip():
        raise InputError(f"{name} is empty.", _MAKE_ONE)
    try:
        version = msgspec.json.decode(text, type=_Outline).format
    except (msgspec.ValidationError, RecursionError):
        raise InputError(f"{name} is JSON, but no report of rl-conformance.", _MAKE_ONE) from None
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise InputError(f"{name} is cut short.", "copy it again, or run the suite again.") from None
        raise InputError(f"{name} is not a JSON report: {one_line(str(error))}.", _MAKE_ONE) from None
    if version != FORMAT:
        fix = "upgrade pytest-rl-conformance." if version > FORMAT else _MAKE_ONE
        raise InputError(f"{name} has format {version}; this release reads format {FORMAT}.", fix)
    try:
        report: Report = json_decoder(Report).decode(text)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{name} cannot be read: {one_line(str(error))}.",
            f"if a later release wrote it, upgrade pytest-rl-conformance; otherwise {_MAKE_ONE}",
        ) from None
    return report
