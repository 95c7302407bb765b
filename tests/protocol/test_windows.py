"""What differs on Windows, as far as another system can show it. Windows itself is untested."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rl_conformance.cli import main
from rl_conformance.core import commands
from rl_conformance.plugin.request import own_node_id
from rl_conformance.protocol.process import Child
from rl_conformance.results.node_ids import plain_target, replay_command
from tests.protocol.talking import error_of, peer, play, started

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these stand in for Windows")


@pytest.fixture
def windows(monkeypatch):
    """Takes the branches for Windows. Gives a stand-in for pywin32."""
    job, limits = Mock(), {"BasicLimitInformation": {"LimitFlags": 0}}
    win32 = Mock(error=LookupError, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE=0x2000)
    win32.configure_mock(PROCESS_SET_QUOTA=0x100, PROCESS_TERMINATE=1)
    win32.CreateJobObject.return_value, win32.QueryInformationJobObject.return_value = job, limits
    for name in ("win32api", "win32con", "win32job"):
        monkeypatch.setitem(sys.modules, name, win32)
    monkeypatch.setattr(commands, "WINDOWS", True)
    return SimpleNamespace(api=win32, job=job, limits=limits)


@pytest.mark.usefixtures("windows")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"dotnet C:\Users\O'Brien\port.dll", ["dotnet", r"C:\Users\O'Brien\port.dll"]),
        (r"C:\O'Brien\run.exe C:\O'Brien\a", [r"C:\O'Brien\run.exe", r"C:\O'Brien\a"]),
        (r'"C:\Program Files\x.exe" "C:\my dir\" b', [r"C:\Program Files\x.exe", "C:\\my dir\\", "b"]),
        (r"run 'C:\Pat O'Brien\Port' --in='a b'", ["run", r"C:\Pat O'Brien\Port", "--in=a b"]),
        (r"""\\server\share\run 'tis "" """, [r"\\server\share\run", "'tis", ""]),
    ],
)
def test_a_path_keeps_its_backslashes_and_apostrophes(command, words):
    assert commands.split(command) == words


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("a' \\=", max_size=6), min_size=1, max_size=3))
def test_any_paths_are_split_as_they_were_joined(words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "WINDOWS", True)
        assert commands.split(commands.join(words)) == words


@pytest.mark.usefixtures("windows")
def test_an_open_quote_is_refused():
    assert "No closing quotation" in error_of('exec:run "a b').cause


@pytest.mark.usefixtures("windows")
def test_the_replay_line_quotes_what_cmd_or_powershell_would_take():
    assert replay_command("exec:it's", "A[1]", "x.y", "T-_", ["--rl-known=a&b\\", '-k="a"']) == (
        """pytest "rl-conformance::exec:it's::A(1)::x.y" "--rl-conformance=exec:it's" """
        r'''"--rl-known=a&b\\" "-k=""a""" --rl-replay=T-_'''
    )


@pytest.mark.usefixtures("windows")
@pytest.mark.parametrize("folder", ["it's", "Pat O'Brien", "a&b"])
def test_init_prints_a_command_that_names_the_project(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", "dotnet", folder]) == 0
    (judge,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("    pytest "))
    assert judge.count('"') == 2, "quotes that nest are lost in Windows PowerShell"
    assert commands.split(judge.split('"')[1])[3] == f"{folder}/Port"


@pytest.mark.parametrize("typed", ["port", "./port", "port.cmd"])
def test_a_cmd_program_is_found(windows, typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    Path("port").write_text("for other shells, as npm has one")
    Path("port.cmd").write_text(f"#!/bin/sh\nexec {peer('Port').removeprefix('exec:')}\n")
    Path("port.cmd").chmod(0o755)
    with started(f"exec:{typed}") as target:
        assert play(target)
    assert "Cannot start absent" in error_of("exec:absent").cause


def test_the_job_is_ended_also_when_the_first_process_has_gone(windows):
    child = Child(["/bin/sh", "-c", "exit 3"], ".", {})
    assert child.fate() == "exited with code 3"
    windows.api.AssignProcessToJobObject.assert_called_once_with(
        windows.job, windows.api.OpenProcess.return_value
    )
    assert windows.limits["BasicLimitInformation"]["LimitFlags"] == 0x2000
    windows.job.Close.assert_not_called()
    child.end()
    windows.job.Close.assert_called_once_with()


def test_a_process_that_has_gone_before_it_joins_the_job_is_reported(windows):
    windows.api.AssignProcessToJobObject.side_effect = LookupError
    assert "exited with code 3" in error_of("exec:/bin/sh -c 'exit 3'").cause


@pytest.mark.parametrize(
    ("typed", "plain"),
    [(r".\x.py", "x.py"), (r".\glue\x.py:A", "glue/x.py:A"), (r"exec:.\port.cmd", r"exec:.\port.cmd")],
)
def test_a_target_has_one_name_on_each_platform(typed, plain):
    assert plain_target(typed) == plain
    assert own_node_id(rf"..\rl-conformance::{typed}::a\b") == rf"rl-conformance::{plain}::a\b"
