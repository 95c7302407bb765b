"""`--rl-update-known` in a session."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from rl_conformance.contracts import CONTRACTS, POSITIONS
from rl_conformance.core.serialization import Record
from rl_conformance.known_failures.comparing import KnownFile
from rl_conformance.known_failures.entries import UserEntry
from rl_conformance.known_failures.updating import RunOutcome, update
from rl_conformance.results.verdicts import Result, TargetInfo


class Revision(Record, frozen=True, kw_only=True):
    """What one item has shown about the file. An item without a verdict has one too: it has run."""

    target: str
    variant: str
    contract: str
    new: tuple[UserEntry, ...] = ()
    idle: tuple[UserEntry, ...] = ()


def write_revisions(
    path: Path, revisions: Iterable[Revision], targets: Iterable[TargetInfo], results: Iterable[Result]
) -> list[str]:
    """Update the file, and say what has changed. Raises `InputError`."""
    infos = {info.target: info for info in targets}
    spellings = (KnownFile.read(path, list(infos)) if path.exists() else KnownFile(path)).spellings
    written = {target: spellings.to_write(target) for target in infos}
    outcome = RunOutcome(
        targets={written[target]: info for target, info in infos.items()},
        aliases={alias: written[target] for target in infos for alias in spellings.of(target)},
    )
    broken = {(written.get(result.target), result.variant) for result in results if result.status == "error"}
    ran: dict[tuple[str, str], set[str]] = defaultdict(set)
    # Under xdist they arrive in any order, and the file must not depend on that.
    last = {(r.target, POSITIONS[r.contract], r.variant): r for r in revisions}
    for _, revision in sorted(last.items()):
        who = written[revision.target], revision.variant
        ran[who].add(revision.contract)
        outcome.new += [replace(entry, target=who[0]) for entry in revision.new]
        if who not in broken:
            outcome.idle |= {(entry, revision.variant) for entry in revision.idle}
    outcome.judged = set(ran) - broken
    outcome.whole = {variant for variant in outcome.judged if ran[variant] == CONTRACTS.keys()}
    changes = update(path, outcome)
    return [f"Updated {path}:" if changes else f"{path} is unchanged.", *(f"    {c}" for c in changes)]
