"""`rl-conformance script`: a failure of the Stable-Baselines3 family as a program that needs only that."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from rl_conformance.adapters.sb3.repro.checks import CHECKS
from rl_conformance.adapters.sb3.repro.script import program
from rl_conformance.cli import main
from rl_conformance.core.serialization import to_json
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import pool
from rl_conformance.harness.discovery import find
from rl_conformance.reports.report import read
from rl_conformance.scenario import saved
from tests.support import REPOSITORY, require

require(find_spec("sb3_contrib"), "sb3-contrib")
TARGETS = ("flawed_ppo", "sb3_contrib:ARS", "sb3_contrib:MaskablePPO", "stable_baselines3:SAC")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A user's folder with a report in it."""
    folder = tmp_path_factory.mktemp("script")
    shutil.copy(Path(__file__).with_name("flawed_ppo.py"), folder)
    options = [*(f"--rl-conformance={target}" for target in TARGETS), "--rl-depth=quick", "--rl-in-process"]
    untraced = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    subprocess.run([sys.executable, "-m", "pytest", *options, "--rl-report=r.json"], cwd=folder, env=untraced)
    return folder


def outcome(code):
    """What a script says if it fails; None if it passes."""
    try:
        exec(compile(code, "script.py", "exec"), {})
    except (SystemExit, Exception) as error:
        return str(error)
    return None


def test_each_check_fails_where_the_suite_saw_its_failure(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    adapters = {target: find(target, [str(folder)])[1] for target in TARGETS}
    shown, missed = set(), set()
    for result in read(folder / "r.json").results:
        if result.evidence and result.contract in CHECKS:
            scenario = saved.from_json(to_json(result.evidence.scenario))
            said = outcome(program(adapters[result.target][result.variant], scenario, result.contract))
            (shown if said else missed).add((result.variant, result.contract))
    assert len({contract for _, contract in shown}) >= 25
    # These classes break one rule in several ways, and a script checks one of them. The command says so.
    assert {variant for variant, _ in missed} <= {"Noisy", "Careless"}, missed


@pytest.mark.parametrize(
    "contract", ["abort.stops", "abort.no-update-after", "counting.timesteps", "evaluation.cadence", None]
)
def test_a_script_passes_where_the_rule_holds(contract, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    adapter = find("stable_baselines3:A2C", [])[1]["A2C"]
    wanted = {"abort": "stop", "counting": "several-envs", "evaluation": "evaluation"}
    scenarios = pool(KIND, adapter.profile, "quick", 0)
    if contract:
        tag = wanted[contract.partition(".")[0]]
        scenarios = [s for s in scenarios if tag in s.tags() and not s.tags() & {"stopper", "failure"}][:3]
    assert [(s.describe(), said) for s in scenarios if (said := outcome(program(adapter, s, contract)))] == []


def test_the_command_writes_a_short_script_that_fails_without_the_suite(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["script", "r.json", "ARS::abort.stops", "-o", "bug.py"]) == 0
    assert "The script fails with: env steps after the stop request: saw" in capsys.readouterr().err
    text = (folder / "bug.py").read_text("utf-8")
    assert "import rl_" not in text
    assert "from rl_" not in text
    assert len(text.splitlines()) < 90

    assert main(["script", "r.json", "ARS::abort.stops", "-o", "bug.py"]) == 2
    assert (folder / "bug.py").read_text("utf-8") == text


def test_a_contract_without_a_check_gets_a_script_that_prints_the_case(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["script", "r.json", "ARS::abort.stoppers"]) in (0, 1)
    assert "It checks nothing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("report", "failure", "words"),
    [
        ("r.json", "ARS::abort.stop", "such as ARS::abort.stops"),
        (REPOSITORY / "tests/samples/report-1.json", "abort.stops", "not of the Stable-Baselines3 family"),
    ],
)
def test_a_failure_that_gets_no_script_is_refused(folder, monkeypatch, capsys, report, failure, words):
    monkeypatch.chdir(folder)
    assert main(["script", str(report), failure]) == 2
    assert words in capsys.readouterr().err
