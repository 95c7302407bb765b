"""Measure the suite on mechanical mutants: `python detection/mutation.py SUBJECT JUDGE`.

Each mutant is judged in a forked process, so that torch is imported once; nothing computes before the fork.
"""

import argparse
import gc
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
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import pytest
import suite_judge
import tomlkit
from mutants import SUBJECTS, Mutant, Subject, mutants
from suite_judge import SURVIVED

from rl_conformance.core.files import write_text
from rl_conformance.core.serialization import json_decoder, to_json

SURVIVORS = Path(__file__).with_name("survivors.toml")
CRASHES = ("error", "time-out", "ordering.completes")
CPU_SECONDS = 120
MEMORY_BYTES = 8 << 30
Judge = Callable[[Mutant], str]


def by_the_suite(subject: Subject) -> Judge:
    """The suite at the standard depth. A violation that is a known failure kills no mutant."""
    surveyed = in_a_copy(subject, None, lambda: to_json(suite_judge.survey(subject)).decode())
    unchanged = json_decoder(list[suite_judge.Played]).decode(surveyed)
    return lambda mutant: suite_judge.verdict(subject, mutant.function, unchanged)


def by_their_tests(subject: Subject, work: Path) -> Judge:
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

    def judge() -> str:
        Path("test_callbacks.py").write_bytes(tests)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        code = pytest.main(["-x", "-q", "--tb=no", "--basetemp=tmp", "test_callbacks.py"])
        return SURVIVED if code == pytest.ExitCode.OK else "failed"

    if in_a_copy(subject, None, judge) != SURVIVED:
        raise SystemExit("Their tests do not pass on the unchanged code.")
    return lambda mutant: judge()


def in_a_copy(subject: Subject, mutant: Mutant | None, work: Callable[[], str]) -> str:
    """What `work` gives in a process that imports a copy of the package, with this mutant in it."""
    with tempfile.TemporaryDirectory() as folder:
        copy, answer = shutil.copytree(subject.folder, Path(folder, subject.package)), Path(folder, "answer")
        if mutant:
            (copy / mutant.file).write_bytes(mutant.source)

        def in_child() -> None:
            if mutant:
                resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            os.chdir(folder)
            tempfile.tempdir = folder
            sys.path.insert(0, folder)
            write_text(answer, work())

        child = multiprocessing.get_context("fork").Process(target=in_child)
        child.start()
        child.join()
        if answer.exists():
            return answer.read_text("utf-8")
    if child.exitcode is None or child.exitcode >= 0:
        raise SystemExit(f"The judge itself failed on: {mutant.name if mutant else 'the unchanged code'}")
    return "time-out"


def report(name: str, judge: str, verdicts: dict[str, str]) -> int:
    """Print the rates. Return 1 if the suite's survivors are not those that survivors.toml accounts for."""
    accounts = tomlkit.parse(SURVIVORS.read_text("utf-8")).unwrap().get(name, [])
    kinds = {mutant: account["kind"] for account in accounts for mutant in account["mutants"]}
    survivors = [mutant for mutant, outcome in verdicts.items() if outcome == SURVIVED]
    print(f"{name}, judged by {judge}: {_share(len(verdicts) - len(survivors), len(verdicts))} killed")
    if judge != "suite" or not accounts:
        return 0
    print(f"  by a crash or a hang: {sum(outcome in CRASHES for outcome in verdicts.values())}")
    print(f"  survivors: {dict(Counter(kinds.get(mutant, 'no account') for mutant in survivors))}")
    print(f"  at the first try: {_share(len(verdicts) - len(kinds), len(verdicts))} killed")
    listed = [mutant for mutant, kind in kinds.items() if kind != "mended"]
    unaccounted = [f"no account: {mutant}" for mutant in survivors if mutant not in listed]
    unaccounted += [f"no such survivor: {mutant}" for mutant in listed if mutant not in survivors]
    print("\n".join(unaccounted))
    return int(bool(unaccounted))


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})"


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

    os.environ["OMP_NUM_THREADS"] = "1"
    for slow in ("torch._dynamo", "gymnasium", "hypothesis", "pandas", "matplotlib.figure", "tqdm.rich"):
        import_module(slow)
    gc.freeze()  # or each child would copy all of those pages in its first collection
    judge = by_the_suite(subject) if arguments.judge == "suite" else by_their_tests(subject, work)

    file = work / f"{arguments.subject}-{arguments.judge}.json"
    earlier = json.loads(file.read_text("utf-8")) if file.exists() else {}
    verdicts = {}
    for mutant in mutants(subject):
        verdicts[mutant.name] = earlier.get(mutant.name) or in_a_copy(subject, mutant, partial(judge, mutant))
        print(f"{verdicts[mutant.name]:<32} {mutant.name}    [{mutant.line}]", flush=True)
        write_text(file, json.dumps(earlier | verdicts, indent=1))
    return report(arguments.subject, arguments.judge, verdicts)


if __name__ == "__main__":
    sys.exit(main())
