"""Measure the suite on mechanical mutants: `python detection/mutation.py SUBJECT JUDGE`.

Each mutant is judged in a forked process, so that torch is imported once; nothing computes before the fork.
"""

import argparse
import json
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from importlib import import_module, metadata
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import pytest
import tomlkit
from mutants import SUBJECTS, Mutant, Subject, mutants

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.core.errors import TargetError
from rl_conformance.core.files import write_text
from rl_conformance.engine.counts import Counts, Traces, run_scenarios, try_smoke
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import pool
from rl_conformance.known_failures.bundled import bundled_failures

SURVIVORS = Path(__file__).with_name("survivors.toml")
SURVIVED = "survived"
CRASHES = ("error", "time-out", "ordering.completes")
CPU_SECONDS = 60
MEMORY_BYTES = 8 << 30
Judge = Callable[[Subject], str]


class Caught(Exception):
    """Ends the run at the first violation that no known failure excuses."""


def by_the_suite(subject: Subject) -> str:
    """The first contract that the standard depth finds violated, or declared and never exercised."""
    try:
        with closing(Target(subject.target, Launch([os.getcwd()], in_process=True))) as target:
            for profile in target.hello.variants:
                if profile.name in subject.variants:
                    _run_scenarios(Traces(target, profile))
    except TargetError:
        return "error"
    except Caught as caught:
        return str(caught)
    return SURVIVED


def _run_scenarios(traces: Traces) -> None:
    profile = traces.profile
    all_counts = [
        Counts(contract, [known for known in bundled_failures(profile) if known.entry.contract == name])
        for name, contract in CONTRACTS.items()
        if contract.case is LoopCase and not contract.lacking(profile)
    ]

    def end_if_caught(*_: int) -> None:
        if violated := [counts.contract.id for counts in all_counts if None in counts.smallest]:
            raise Caught(violated[0])

    try_smoke(traces, KIND)
    run_scenarios(traces, pool(KIND, profile, "standard", 0), all_counts, end_if_caught)
    if idle := [counts.contract.id for counts in all_counts if not counts.exercised]:
        raise Caught(f"{idle[0]} not exercised")


def by_their_tests(work: Path) -> Judge:
    """The callback tests of the installed Stable-Baselines3, from its source distribution."""
    version = metadata.version("stable-baselines3")
    if not list(work.glob(f"*-{version}.tar.gz")):
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", str(work)]
        subprocess.run([*pip, "--no-binary=stable-baselines3", f"stable-baselines3=={version}"], check=True)
    with tarfile.open(next(work.glob(f"*-{version}.tar.gz"))) as archive:
        name = next(name for name in archive.getnames() if name.endswith("/tests/test_callbacks.py"))
        member = archive.extractfile(name)
        assert member is not None, f"{name} is no file"
        tests = member.read()

    def judge(subject: Subject) -> str:
        Path("test_callbacks.py").write_bytes(tests)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        code = pytest.main(["-x", "-q", "--tb=no", "--basetemp=tmp", "test_callbacks.py"])
        return SURVIVED if code == pytest.ExitCode.OK else "failed"

    return judge


def verdict(subject: Subject, mutant: Mutant | None, judge: Judge) -> str:
    """What the judge makes of a copy of the package with this mutant in it."""
    context = multiprocessing.get_context("fork")
    answers: SimpleQueue[str] = context.SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(subject.folder, Path(folder, subject.package))
        if mutant:
            (copy / mutant.file).write_bytes(mutant.source)

        def in_child() -> None:
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
            if mutant:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            os.chdir(folder)
            tempfile.tempdir = folder
            sys.path.insert(0, folder)
            answers.put(judge(subject))

        child = context.Process(target=in_child)
        child.start()
        child.join()
    if not answers.empty():
        return answers.get()
    if child.exitcode is None or child.exitcode >= 0:
        raise SystemExit(f"The judge itself failed on: {mutant.name if mutant else 'the unchanged code'}")
    return "time-out"


def report(name: str, judge: str, verdicts: dict[str, str]) -> int:
    """Print the rates. Return 1 if a survivor of the suite has no account, or an account no mutant."""
    accounts = tomlkit.parse(SURVIVORS.read_text("utf-8")).unwrap().get(name, [])
    kinds = {mutant: account["kind"] for account in accounts for mutant in account["mutants"]}
    survivors = [mutant for mutant, outcome in verdicts.items() if outcome == SURVIVED]
    killed = len(verdicts) - len(survivors)
    print(f"{name}, judged by {judge}: {killed} of {len(verdicts)} killed ({killed / len(verdicts):.1%})")
    observable = [mutant for mutant in verdicts if kinds.get(mutant, "missed") == "missed"]
    caught = sum(verdicts[mutant] != SURVIVED for mutant in observable)
    print(f"  of those that a callback can observe: {caught} of {len(observable)}", end=" ")
    print(f"({caught / len(observable):.1%})")
    if learning := [mutant for mutant in verdicts if kinds.get(mutant) == "learning"]:
        caught += sum(verdicts[mutant] != SURVIVED for mutant in learning)
        wider = len(observable) + len(learning)
        print(f"  with those that change only what is learned: {caught} of {wider} ({caught / wider:.1%})")
    if judge != "suite":
        return 0
    print(f"  killed by a crash or a hang: {sum(outcome in CRASHES for outcome in verdicts.values())}")
    print(f"  survivors: {dict(Counter(kinds.get(mutant, 'no account') for mutant in survivors))}")
    unaccounted = [f"no account: {mutant}" for mutant in survivors if mutant not in kinds]
    unaccounted += [f"no such survivor: {mutant}" for mutant in kinds if mutant not in survivors]
    print("\n".join(unaccounted))
    return int(bool(unaccounted))


def main() -> int:
    """Judge each mutant that has no verdict in the work folder yet."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("judge", choices=("suite", "their-tests"))
    parser.add_argument(
        "--work", type=Path, required=True, help="keeps the verdicts, so that a run can resume"
    )
    arguments = parser.parse_args()
    subject, work = SUBJECTS[arguments.subject], arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    judge = by_the_suite if arguments.judge == "suite" else by_their_tests(work)

    os.environ["OMP_NUM_THREADS"] = "1"
    for slow in ("torch._dynamo", "gymnasium", "hypothesis"):
        import_module(slow)
    if (unchanged := verdict(subject, None, judge)) != SURVIVED:
        raise SystemExit(f"The unchanged code does not pass: {unchanged}")

    file = work / f"{arguments.subject}-{arguments.judge}.json"
    earlier = json.loads(file.read_text("utf-8")) if file.exists() else {}
    verdicts = {}
    for mutant in mutants(subject):
        verdicts[mutant.name] = earlier.get(mutant.name) or verdict(subject, mutant, judge)
        print(f"{verdicts[mutant.name]:<32} {mutant.name}    [{mutant.line}]", flush=True)
        write_text(file, json.dumps(earlier | verdicts, indent=1))
    return report(arguments.subject, arguments.judge, verdicts)


if __name__ == "__main__":
    sys.exit(main())
