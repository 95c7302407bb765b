"""`--rl-update-known` in a session."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rl_conformance.contracts import CONTRACTS, POSITIONS
from rl_conformance.core.serialization import Record
from rl_conformance.known_failures.entries import UserEntry
from rl_conformance.known_failures.updating import RunOutcome, update
from rl_conformance.results.verdicts import Result, TargetInfo


class Revision(Record, frozen=True, kw_only=True):
    """What one item has shown about the file. An item without a verdict has one too: it has run."""

    target: str
    variant: str
    contract: str
    new: UserEntry | None = None
    idle: tuple[UserEntry, ...] = ()


def write_revisions(
    path: Path, revisions: Iterable[Revision], targets: Iterable[TargetInfo], results: Iterable[Result]
) -> list[str]:
    """Update the file, and say what has changed. Raises `InputError`."""
    outcome = RunOutcome(targets={info.target: info for info in targets})
    broken = {(result.target, result.variant) for result in results if result.status == "error"}
    ran: dict[tuple[str, str], set[str]] = defaultdict(set)
    # Under xdist they arrive in any order, and the file must not depend on that.
    for revision in sorted(revisions, key=lambda r: (r.target, POSITIONS[r.contract], r.variant)):
        ran[revision.target, revision.variant].add(revision.contract)
        outcome.new += [revision.new] if revision.new else []
        if (revision.target, revision.variant) not in broken:
            outcome.idle |= {(entry, revision.variant) for entry in revision.idle}
    outcome.judged = set(ran) - broken
    outcome.whole = {variant for variant in outcome.judged if ran[variant] == CONTRACTS.keys()}
    changes = update(path, outcome)
    return [f"Updated {path}:" if changes else f"{path} is unchanged.", *(f"    {c}" for c in changes)]
