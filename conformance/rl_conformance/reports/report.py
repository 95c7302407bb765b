"""A run's results, as the JSON report holds them."""

import msgspec

from rl_conformance.records import Record, to_json
from rl_conformance.results import Result, TargetInfo

FORMAT = 1


class Report(Record, frozen=True, kw_only=True):
    """Everything that a run found.

    Attributes:
        format: The version of this layout.
        depth: The run's `--rl-depth`.
        seed: Its `--rl-seed`.
        strict: Its `--rl-strict`.
        targets: The targets that started.
        results: The verdicts. A contract that was deselected, or not judged because of another result, has none.
    """

    format: int = FORMAT
    depth: str
    seed: int
    strict: bool
    targets: tuple[TargetInfo, ...]
    results: tuple[Result, ...]


def to_json_text(report: Report) -> str:
    """The JSON report."""
    return msgspec.json.format(to_json(report)).decode() + "\n"
