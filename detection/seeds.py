"""Look for false alarms: `python detection/seeds.py TARGET...`.

Each target is judged at the standard depth under many seeds, and once at the depth deep. Prints a Markdown
table, and exits with 1 if a verdict depends on the seed, or if anything is violated and not known.
"""

import argparse
import os
import sys
from collections import Counter, defaultdict
from contextlib import closing

from rl_conformance.contracts import CONTRACTS
from rl_conformance.results import Result
from rl_conformance.runner import Judge, NotJudged, Settings
from rl_conformance.targets import Launch, Target

Cell = tuple[str, str]


def verdicts(target: Target, settings: Settings) -> dict[Cell, Result | None]:
    """The result of each variant and contract; None where another result left it unjudged."""
    results = {}
    for profile in target.hello.variants:
        judge = Judge(target, profile, settings)
        for contract in CONTRACTS.values():
            try:
                results[profile.name, contract.id] = judge.verdict(contract)
            except NotJudged:
                results[profile.name, contract.id] = None
    return results


def examine(name: str, seeds: int) -> list[str]:
    """Print the target's row, and return what is wrong."""
    runs = [*(Settings(seed=seed) for seed in range(seeds)), Settings(depth="deep")]
    statuses, unexplained = defaultdict(Counter), {}
    with closing(Target(name, Launch([os.getcwd()]))) as target:
        for settings in runs:
            for cell, result in verdicts(target, settings).items():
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
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    print("| Target | Verdicts | That vary | Unexplained |\n|---|---:|---:|---:|")
    problems = [problem for name in options.targets for problem in examine(name, options.seeds)]
    print("", *problems, sep="\n\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
