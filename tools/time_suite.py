"""Time the suite in cold starts: `python tools/time_suite.py [--rounds N] [--deep] [--port COMMAND]`.

A cold start is a new process that imports Stable-Baselines3 and trains one tiny PPO. The commands take turns,
and each time is divided by a cold start just before it, so that a change in the machine's speed cancels.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import Depth, pool
from rl_conformance.reports.report import Report, read

COLD_START = (
    "from stable_baselines3 import PPO; "
    "PPO('MlpPolicy', 'CartPole-v1', n_steps=4, batch_size=4, n_epochs=1, device='cpu').learn(4)"
)


class Timing(NamedTuple):
    """One process: its wall time, and the largest resident set among it and its children."""

    seconds: float
    megabytes: float


def timed(arguments: list[str], folder: str) -> Timing:
    """Run Python with these arguments, which must succeed."""
    start = time.perf_counter()
    env = os.environ | {"OMP_NUM_THREADS": "1", "TMPDIR": folder}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(arguments)}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1024)


def runs(port: str | None, *, deep: bool) -> dict[str, list[str]]:
    """The arguments of pytest for each row."""
    sb3, contrib = "--rl-conformance=stable_baselines3", "--rl-conformance=sb3_contrib"
    standard = {
        "`stable_baselines3`": [sb3],
        "its PPO alone": [sb3, "rl-conformance::stable_baselines3::PPO"],
        "`reference`": ["--rl-conformance=reference"],
        **({"the port": [f"--rl-conformance=exec:{port}"]} if port else {}),
    }
    return {
        **standard,
        **{f"{name}, quick": [*arguments, "--rl-depth=quick"] for name, arguments in standard.items()},
        **({"`stable_baselines3`, deep": [sb3, "--rl-depth=deep"]} if deep else {}),
        "`sb3_contrib`": [contrib],
        "`sb3_contrib`, `-n 2`": [contrib, "-n", "2"],
    }


def loop_scenarios(report: Report) -> int:
    """How many the judged variants were given, together."""
    judged = {result.variant for result in report.results}
    profiles = (profile for profile in report.targets[0].variants if profile.name in judged)
    depth = cast(Depth, report.depth)
    return sum(len(pool(KIND, profile, depth, report.seed)) for profile in profiles)


def main() -> None:
    """Print a Markdown table of medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--deep", action="store_true", help="add a run at the depth deep")
    parser.add_argument("--port", metavar="COMMAND", help="add a port; give absolute paths")
    options = parser.parse_args()
    rows = runs(options.port, deep=options.deep)
    starts = []
    timings: dict[str, list[tuple[float, ...]]] = {name: [] for name in rows}
    cases: dict[str, int] = {}
    with TemporaryDirectory() as folder:
        for _ in range(options.rounds):
            for name, arguments in rows.items():
                starts.append(timed(["-c", COLD_START], folder).seconds)
                timing = timed(["-m", "pytest", "--rl-report=report.json", *arguments], folder)
                timings[name].append((timing.seconds / starts[-1], *timing))
                cases[name] = cases.get(name) or loop_scenarios(read(Path(folder, "report.json")))
    print(f"One cold start: {statistics.median(starts):.2f} s\n")
    print("| Run | Loop scenarios | Cold starts | Seconds | Peak MB |\n|---|---:|---:|---:|---:|")
    for name, rounds in timings.items():
        ratio, seconds, megabytes = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {cases[name]} | {ratio:.2f} | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
