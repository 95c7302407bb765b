"""From a wheel without torch: the starter for Stable-Baselines3 turns green, and each slip is red."""

import shlex
import shutil

import pytest

from rl_conformance.contracts import COMPARISONS
from tests.ports.dotnet_support import Workshop
from tests.ports.like_ports import SLIPS, STAGES, TUTORIAL, ports, write_program

LIKE = "--rl-like=stable_baselines3:PPO"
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
    program = ["dotnet", "myport/Ports/bin/Debug/net8.0/Ports.dll"]
    return lambda names, *options: shop.judge([*program, *names], LIKE, "--rl-depth=quick", *options)


@pytest.fixture(scope="module")
def finished(judge):
    return judge(["Finished", "Mended"])


@pytest.fixture(scope="module")
def failing(judge):
    """The comparisons that each unfinished or faulty port fails."""
    found = {name: set() for name in (*UNFINISHED, *SLIPS)}
    for result in judge(found, "-m", "rl_like").results:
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
