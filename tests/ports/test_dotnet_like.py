"""From a wheel without torch: the starter for Stable-Baselines3 turns green, and each slip is red."""

import re
import shlex
import shutil

import pytest

from rl_conformance.contracts import COMPARISONS
from tests.ports.dotnet_support import Workshop
from tests.ports.like_ports import CALLS, SLIPS, STAGES, TUTORIAL, ports, write_program

LIKE = "--rl-like=stable_baselines3:PPO"
PROGRAM = ["dotnet", "myport/Ports/bin/Debug/net8.0/Ports.dll"]
UNFINISHED = [f"Stage{number}" for number in range(len(STAGES))]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Workshop(tmp_path_factory)


@pytest.fixture(scope="module")
def printed(shop):
    ran = shop.run("rl-conformance", "init", "dotnet", "myport", "--like", "stable_baselines3")
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def judge(shop, printed):
    """Judges the ports of these names. One build has them all."""
    starter, project = shop.folder / "myport/Port", shop.folder / "myport/Ports"
    write_program(project, ports(starter))
    shutil.copy(starter / "Port.csproj", project / "Ports.csproj")
    shop.build(project)
    return lambda names, *options: shop.judge([*PROGRAM, *names], LIKE, "--rl-depth=quick", *options)


@pytest.fixture(scope="module")
def finished(judge):
    return judge(["Finished", "Mended"])


@pytest.fixture(scope="module")
def compared(judge):
    return judge([*UNFINISHED, *SLIPS], "-m", "rl_like")


@pytest.fixture(scope="module")
def failing(compared):
    """The comparisons that each unfinished or faulty port fails."""
    found = {name: set() for name in (*UNFINISHED, *SLIPS)}
    for result in compared.results:
        assert result["status"] in ("passed", "failed"), result["message"]
        if result["status"] == "failed":
            found[result["variant"]].add(result["contract"])
    return found


def test_the_tutorial_has_the_printed_commands(printed):
    commands = [shlex.split(line) for line in printed.splitlines() if line.startswith(" ")]
    assert commands == [
        shlex.split(line) for line in TUTORIAL.splitlines() if line.startswith(("dotnet ", "pytest "))
    ]
    assert LIKE in commands[-1]


def test_the_port_is_red_until_its_last_file_is_written(failing):
    assert [name for name in UNFINISHED if not failing[name]] == []


def test_the_finished_port_is_green_with_the_originals_known_failures(finished):
    assert finished.code == 0, finished.output
    assert len(finished.having("Finished", "known")) == 9
    assert not finished.having("Finished", "advice")
    assert [finished.result("Finished", name)["status"] for name in COMPARISONS] == ["passed", "passed"]
    assert "9 known failures are also in the original" in finished.output


def test_a_port_that_mends_each_known_failure_is_green_too(finished):
    assert finished.having("Mended", "passed") == finished.having("Finished", "passed", "known")
    for name in COMPARISONS:
        mended = finished.result("Mended", name)["message"].partition("the port mends ")[2]
        assert set(mended.split(", ")) == finished.having("Finished", "known")


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_red(failing, slip):
    assert SLIPS[slip][2] in failing[slip]


def test_a_call_that_a_trigger_makes_is_traced_to_its_line(shop, compared):
    message = compared.result("TieIsBest", CALLS)["message"]
    [(path, line)] = re.findall(r"called from (\S+):(\d+)", message)
    assert "onNewBest?.OnStep()" in (shop.folder / path).read_text("utf-8").splitlines()[int(line) - 1]


def test_a_difference_names_its_run_where_there_are_several(compared):
    assert "as in the original (in run 2)" in compared.result("ForgetsEpisodes", CALLS)["message"]
    assert "(in run" not in compared.result("TieIsBest", CALLS)["message"]


@pytest.mark.usefixtures("judge")
def test_the_doctor_finds_nothing_to_change_in_the_starters_adapter(shop):
    ran = shop.run("rl-conformance", "doctor", f"exec:{shlex.join([*PROGRAM, 'Finished'])}")
    assert ran.returncode == 0, ran.stdout + ran.stderr
