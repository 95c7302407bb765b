"""Look for false alarms: `python detection/seeds.py TARGET...`.

Each target is judged at the standard depth under several seeds. Prints a Markdown table,
and exits with 1 if a verdict depends on the seed, or if anything is violated and not known.
"""

import argparse
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.counts import Traces
from rl_conformance.engine.judge import Judge, NotJudged, Settings
from rl_conformance.engine.target import Launch, Target
from rl_conformance.results.verdicts import Result

Cell = tuple[str, str]


def verdicts(target: Target, runs: list[Settings]) -> Iterator[tuple[Cell, Result | None]]:
    """Each run's result for each variant and contract; None where another result left it unjudged."""
    for profile in target.hello.variants:
        traces = Traces(target, profile)  # the fixed scenarios are the same under each seed
        for settings in runs:
            judge = Judge(target, profile, settings)
            judge.schedule.traces = traces
            for contract in CONTRACTS.values():
                try:
                    yield (profile.name, contract.id), judge.verdict(contract)
                except NotJudged:
                    yield (profile.name, contract.id), None


def examine(name: str, seeds: int, deep: bool) -> list[str]:
    """Print the target's row, and return what is wrong."""
    runs = [Settings(seed=seed) for seed in range(seeds)]
    if deep:
        runs.append(Settings(depth="deep"))
    statuses: dict[Cell, Counter[str]] = defaultdict(Counter)
    unexplained: dict[Cell, str] = {}
    with closing(Target(name, Launch([os.getcwd()]))) as target:
        for cell, result in verdicts(target, runs):
            statuses[cell][result.status if result else "not judged"] += 1
            if result and result.status in ("failed", "advice", "error"):
                unexplained.setdefault(cell, result.message)
        version = target.hello.version
    unstable = [f"{name} {' '.join(cell)}: {dict(seen)}" for cell, seen in statuses.items() if len(seen) > 1]
    judged = sum(set(seen) != {"unsupported"} for seen in statuses.values())
    print(f"| `{name}` {version} | {judged} | {len(unstable)} | {len(unexplained)} |", flush=True)
    return [*unstable, *unexplained.values()]


def main() -> int:
    """Examine each target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", metavar="TARGET")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--deep", action="store_true", help="also judge once at the depth deep")
    options = parser.parse_args()
    print("| Target | Verdicts | That vary | Unexplained |\n|---|---:|---:|---:|")
    problems = [problem for name in options.targets for problem in examine(name, options.seeds, options.deep)]
    print("", *problems, sep="\n\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
