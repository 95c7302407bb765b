"""Time the suite in cold starts: `python tools/time_suite.py [--rounds N] [--port COMMAND] [ROW ...]`.

A cold start is a new process that imports Stable-Baselines3 and trains one tiny PPO. The rows take turns, and
each time is divided by the mean of the cold starts before and after its round, so that a change in the
machine's speed cancels. All runs keep their bytecode, as an installed package does.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import Depth, pool
from rl_conformance.reports.report import read

COLD_START = (
    "from stable_baselines3 import PPO; "
    "PPO('MlpPolicy', 'CartPole-v1', n_steps=4, batch_size=4, n_epochs=1, device='cpu').learn(4)"
)
# For `--lf`: a list in which a vote to stop keeps the later callbacks from hearing the step.
BROKEN = """
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CallbackList
from rl_conformance.adapters.sb3 import SB3Adapter

CallbackList._on_step = lambda self: all(callback.on_step() for callback in self.callbacks)
adapters = [SB3Adapter(PPO)]
"""
SB3, CONTRIB = "--rl-conformance=stable_baselines3", "--rl-conformance=sb3_contrib"
PPO = "rl-conformance::stable_baselines3::PPO"


class Row(NamedTuple):
    """One command: its title, pytest's arguments, and whether it plays all scenarios of its variants."""

    title: str
    arguments: tuple[str, ...]
    is_whole: bool = True
    exit_code: int = 0


class Timing(NamedTuple):
    """One process: its wall time, its and its children's CPU time, and their largest resident set."""

    seconds: float
    cpu_seconds: float
    megabytes: float


ROWS = {
    "sb3": Row("`stable_baselines3`", (SB3,)),
    "sb3-xdist": Row("`stable_baselines3`, `-n 2`", (SB3, "-n", "2")),
    "quick": Row("`stable_baselines3`, quick", (SB3, "--rl-depth=quick")),
    "contract": Row("PPO's `abort.stops` alone", (SB3, f"{PPO}::abort.stops"), is_whole=False),
    "lf": Row("`--lf` after a failure", ("--rl-conformance=broken.py", "--lf"), is_whole=False, exit_code=1),
    "reference": Row("`reference`", ("--rl-conformance=reference",)),
    "contrib": Row("`sb3_contrib`", (CONTRIB,)),
    "xdist": Row("`sb3_contrib`, `-n 2`", (CONTRIB, "-n", "2")),
    "ppo": Row("PPO alone", (SB3, PPO)),
    "deep": Row("PPO alone, deep", (SB3, PPO, "--rl-depth=deep")),
}


def timed(arguments: list[str], folder: Path, exit_code: int = 0) -> Timing:
    """Run Python with these arguments, which must end with this exit code."""
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        raise SystemExit(f"This did not exit with {exit_code}: python {' '.join(arguments)}")
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run(name: str, row: Row, folder: Path) -> Timing:
    """Run a row's command. Each row has a cache and a report of its own."""
    own = ["-o", f"cache_dir={name}.cache", f"--rl-report={name}.json"]
    return timed(["-m", "pytest", *own, *row.arguments], folder, row.exit_code)


def prepare(folder: Path) -> None:
    """Make the failure that `--lf` needs. That also writes the bytecode, so it is done in any case."""
    (folder / "broken.py").write_text(BROKEN, "utf-8")
    run("lf", ROWS["lf"]._replace(arguments=("--rl-conformance=broken.py", "--rl-depth=quick")), folder)


def loop_scenarios(path: Path) -> int:
    """How many the variants of a report were given, together."""
    report = read(path)
    judged = {result.variant for result in report.results}
    profiles = (profile for profile in report.targets[0].variants if profile.name in judged)
    depth = cast(Depth, report.depth)
    return sum(len(pool(KIND, profile, depth, report.seed)) for profile in profiles)


def chosen_rows() -> tuple[dict[str, Row], int]:
    """The rows that the command line asks for, and the number of rounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of {', '.join(ROWS)}; all by default")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--port", metavar="COMMAND", help="add a port; give absolute paths")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if missing := [name for name in ("tqdm", "rich") if not find_spec(name)]:
        parser.error(f"install {' and '.join(missing)}: without them, no progress bar is judged")
    rows = {name: row for name, row in ROWS.items() if name in (options.rows or ROWS)}
    if options.port:
        rows["port"] = Row("the port", (f"--rl-conformance=exec:{options.port}",))
    return rows, options.rounds


def main() -> None:
    """Print a Markdown table of medians."""
    rows, rounds = chosen_rows()
    timings: dict[str, list[Timing]] = {name: [] for name in rows}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        prepare(folder)
        starts = [timed(["-c", COLD_START], folder).seconds]
        for number in range(1, rounds + 1):
            for name, row in rows.items():
                timings[name].append(run(name, row, folder))
                print(f"round {number}, {name}: {timings[name][-1].seconds:.1f} s", file=sys.stderr)
            starts.append(timed(["-c", COLD_START], folder).seconds)
        counts = {name: loop_scenarios(folder / f"{name}.json") for name in rows if rows[name].is_whole}
    units = list(map(statistics.fmean, pairwise(starts)))
    print(f"Medians of {rounds} rounds. One cold start took {statistics.median(starts):.2f} s.\n")
    print("| Run | Loop scenarios | Cold starts | Seconds | CPU seconds | Peak MB |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, runs in timings.items():
        ratio = statistics.median(timing.seconds / unit for timing, unit in zip(runs, units, strict=True))
        seconds, cpu, megabytes = map(statistics.median, zip(*runs, strict=True))
        figures = f"{ratio:.2f} | {seconds:.1f} | {cpu:.1f} | {megabytes:.0f}"
        print(f"| {rows[name].title} | {counts.get(name, '-')} | {figures} |")

    def times_as_long(name: str, other: str) -> float:
        return statistics.median(
            a.seconds / b.seconds for a, b in zip(timings[name], timings[other], strict=True)
        )

    if {"contrib", "xdist"} <= rows.keys():
        print(f"\n`-n 2` is {times_as_long('contrib', 'xdist'):.2f} times as fast as one pytest process.")
    if {"ppo", "deep"} <= rows.keys():
        more, longer = counts["deep"] / counts["ppo"], times_as_long("deep", "ppo")
        print(f"\n`deep` has {more:.1f} times the scenarios, and takes {longer:.1f} times as long.")


if __name__ == "__main__":
    main()
