"""What was written against a release, or stored with it, keeps working. The files in 0.1.0/ never change."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release import surface

RELEASE = Path(__file__).with_name("0.1.0")
FACTS = (RELEASE / "surface.txt").read_text("utf-8").splitlines()
REPORT = json.loads((RELEASE / "report.json").read_text("utf-8"))


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "project")


def run(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def judge(folder, *arguments):
    code, text = run(folder, "-m", "pytest", "--rl-report=now.json", *arguments)
    assert (folder / "now.json").exists(), text
    return code, json.loads((folder / "now.json").read_text("utf-8"))["results"]


def statuses(results):
    return {result["contract"]: result["status"] for result in results if result["status"] != "unsupported"}


def released(target):
    return statuses(result for result in REPORT["results"] if result["target"] == target)


def test_each_name_and_argument_is_still_there():
    now = set(surface.names())
    signatures = dict(fact[:-1].split("(") for fact in now if fact.endswith(")"))

    def holds(fact):
        name, _, parameters = fact.removesuffix(")").partition("(")
        return fact in now or (name in signatures and surface.accepts(signatures[name], parameters))

    assert [fact for fact in FACTS if fact.startswith("rl_") and not holds(fact)] == []


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a, b=, *, c=", True),
        ("a=, b=, d=, *, c=, e=", True),
        ("b, a=, *, c=", False),
        ("a, b, *, c=", False),
        ("a, *, b=, c=", False),
        ("a, b=, *, c=, e", False),
        ("a, b=", False),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(now, fits):
    assert surface.accepts(now, "a, b=, *, c=") == fits


def test_each_option_command_and_contract_is_still_there():
    now = {*surface.options(), *surface.contracts()}
    assert [fact for fact in FACTS if not fact.startswith("rl_") and fact not in now] == []


@pytest.mark.parametrize("target", ["plain_loop_adapter.py", "exec:python port.py"])
def test_a_right_target_passes_all_that_it_passed(folder, target):
    code, results = judge(folder, f"--rl-conformance={target.replace('python', shlex.quote(sys.executable))}")
    assert code == 0
    assert statuses(results).items() >= released(target).items()


def test_a_file_of_known_failures_still_excuses_them(folder):
    code, results = judge(folder, "--rl-conformance=flawed.py", "--rl-known=known-failures.toml")
    failed = {contract for contract, status in released("flawed.py").items() if status == "failed"}
    assert code == 0
    assert {contract for contract, status in statuses(results).items() if status == "known"} == failed


def test_a_saved_scenario_still_shows_its_failure(folder):
    code, results = judge(folder, "--rl-conformance=flawed.py", "--rl-replay=scenario.json")
    assert (code, statuses(results)["locals.fresh-at-step"]) == (1, "failed")


def test_a_report_opens_whole(folder):
    command = "from rl_conformance.cli import main; raise SystemExit(main())"
    assert run(folder, "-c", command, "report", "report.json", "-o", "again.json")[0] == 0
    assert holds_all(json.loads((folder / "again.json").read_text("utf-8")), REPORT | {"format": None})


def holds_all(now, then):
    if isinstance(then, dict):
        return all(value is None or holds_all(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all, now, then))
    return now == then
