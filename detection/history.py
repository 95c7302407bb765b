"""Run the suite on releases with known bugs, and on their fixes: `python detection/history.py [NAME...]`.

A bug is caught if its contract is violated on the buggy release, in the way that the changelog describes, and
the smallest case passes on the fixed one. Both runs are strict, so no bundled known failure excuses anything.
For a bug that is listed as missed, all contracts run on both releases, and none may tell them apart.

Prints a Markdown table. Exits with 1 if an outcome is not the one in history.toml.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from rl_conformance.core.serialization import Record, from_plain, json_decoder, to_json
from rl_conformance.reports.report import Report
from rl_conformance.results.node_ids import node_id
from rl_conformance.results.verdicts import Result

HERE = Path(__file__).resolve().parent


class Pair(Record, frozen=True, kw_only=True):
    """A release with a bug, and the first one without it.

    Attributes:
        name: What selects it on the command line.
        bug: What was wrong.
        buggy: Requirements, each installed without its dependencies. The first is the one with the bug.
        fixed: The same, with the fix.
        target: For `--rl-conformance`, from this folder.
        variant: The one to judge.
        contract: The one that catches it.
        problem: A regular expression that tells this bug from other violations of the contract.
        missed: Instead of those two: why the suite cannot see it.
    """

    name: str
    bug: str
    buggy: tuple[str, ...]
    fixed: tuple[str, ...]
    target: str
    variant: str
    contract: str = ""
    problem: str = ""
    missed: str = ""


class Surprise(Exception):
    """An outcome is not the listed one."""


def pairs() -> list[Pair]:
    """All that history.toml lists."""
    return from_plain(tomlkit.parse((HERE / "history.toml").read_text("utf-8")).unwrap()["pair"], list[Pair])


def installed(requirement: str, cache: Path) -> Path:
    """A folder that holds this one distribution."""
    folder = cache / requirement.replace("==", "-")
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache) as scratch:
            unfinished = Path(scratch, "release")
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            done = subprocess.run([*pip, "--target", unfinished, requirement], capture_output=True, text=True)
            if done.returncode:
                raise Surprise(f"{requirement} cannot be installed:\n{done.stderr}")
            unfinished.rename(folder)
    return folder


def judge(pair: Pair, release: Sequence[str], cache: Path, replay: object = None) -> dict[str, Result]:
    """One release's verdicts on the pair's contract, or on all if it has none."""
    path = os.pathsep.join(str(installed(requirement, cache)) for requirement in release)
    with TemporaryDirectory() as scratch:
        saved, case = Path(scratch, "report.json"), Path(scratch, "case.json")
        case.write_bytes(to_json(replay))
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--rootdir={HERE}"]
        command += [node_id(*filter(None, (pair.target, pair.variant, pair.contract)))]
        command += [f"--rl-conformance={pair.target}", "--rl-strict", f"--rl-report={saved}"]
        command += [f"--rl-replay={case}"] if replay else []
        env = os.environ | {"PYTHONPATH": path}
        done = subprocess.run(command, cwd=HERE, env=env, capture_output=True, text=True)
        report = json_decoder(Report).decode(saved.read_bytes()) if saved.exists() else None
    if report is None or not report.results or any(result.status == "error" for result in report.results):
        raise Surprise(f"{release[0]} was not judged:\n{done.stdout}{done.stderr}")
    ran = {origin.version for t in report.targets for profile in t.variants for origin in profile.origins}
    if release[0].partition("==")[2] not in ran:
        raise Surprise(f"{release[0]} was asked for, but {', '.join(sorted(ran))} ran.")
    return {result.contract: result for result in report.results}


def caught(pair: Pair, cache: Path) -> str:
    """What the suite says of a bug that it catches."""
    before = judge(pair, pair.buggy, cache)[pair.contract]
    if before.evidence is None or not re.search(pair.problem, before.evidence.problem):
        raise Surprise(f"{pair.buggy[0]} does not show it: {before.status}\n{before.message}")
    after = judge(pair, pair.fixed, cache, before.evidence.scenario)[pair.contract]
    if after.status != "passed":
        raise Surprise(f"The smallest case does not pass on {pair.fixed[0]}:\n{after.message}")
    return f"`{pair.contract}`: {before.evidence.problem}"


def missed(pair: Pair, cache: Path) -> str:
    """Why the suite misses a bug, once it is seen to."""
    before, after = judge(pair, pair.buggy, cache), judge(pair, pair.fixed, cache)
    mended = {name for name, result in after.items() if result.status == "passed"} & {
        name for name, result in before.items() if result.evidence
    }
    other_fixes = {other.contract for other in pairs() if other.fixed[0] in pair.fixed}
    if unexplained := sorted(mended - other_fixes):
        found = "\n".join(before[name].message for name in unexplained)
        raise Surprise(f"It is listed as missed, but the suite tells the releases apart:\n{found}")
    return f"**Missed.** {pair.missed}"


def main() -> int:
    """Try the pairs that are named, or all."""
    known = {pair.name: pair for pair in pairs()}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--cache", type=Path, default=Path(sys.prefix, "releases"), help="where releases go")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"history.toml has no {', '.join(unknown)}. It has: {', '.join(known)}.")
    chosen = [known[name] for name in options.names or known]
    surprises = []
    print("| Release | Fixed in | Bug | The suite |\n|---|---|---|---|")
    for pair in chosen:
        try:
            outcome = (missed if pair.missed else caught)(pair, options.cache.resolve())
        except Surprise as surprise:
            outcome = "**Not as listed.**"
            surprises.append(f"\n{pair.name}: {surprise}")
        release, fix = pair.buggy[0].replace("==", " "), pair.fixed[0].partition("==")[2]
        print(f"| {release}, {pair.variant} | {fix} | {pair.bug} | {outcome} |", flush=True)
    print(*surprises or [f"\nCaught {sum(not pair.missed for pair in chosen)} of {len(chosen)}."], sep="\n")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
