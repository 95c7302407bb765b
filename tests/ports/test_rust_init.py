"""`rl-conformance init rust` and the client's names, as far as they need no toolchain."""

import re
import shlex
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from rl_conformance.cli import main
from rl_conformance.profile import Dialect, Feature, Hook, Limits, Value
from tests.support import REPOSITORY

PROFILE = (REPOSITORY / "reference_impl/rust/client/src/profile.rs").read_text(encoding="utf-8")


def snake(name):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


ENUMS = {
    snake(name): [snake(member) for member in re.findall(r"\w+", members)]
    for name, members in re.findall(r"(?m)^    (\w+) \{([\w\s,]+)\}", PROFILE)
}


@pytest.mark.parametrize("folder", ["my port", "it's", "./-port", "./~", "."])
def test_the_printed_commands_name_the_project(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", "rust", folder]) == 0
    build, judge = (shlex.split(line) for line in capsys.readouterr().out.splitlines() if line[:1] == " ")
    manifest = shlex.split(judge[1].removeprefix("--rl-conformance=exec:"))[-1]
    assert manifest == build[-1]
    assert manifest[0] not in "-~"
    members = re.search(r'members = \["(\w+)", "(\w+)"\]', Path(manifest).read_text()).groups()
    assert all(Path(folder, member, "Cargo.toml").is_file() for member in members)
    assert "TODO" in Path(folder, "port/src/ordering.rs").read_text()


def test_the_client_spells_names_as_the_suite_does():
    assert {"step"} < set(ENUMS["hook"]) <= {hook.value for hook in Hook}
    assert {"events"} < set(ENUMS["feature"]) <= {feature.value for feature in Feature}
    assert {"batch"} < set(ENUMS["value"]) <= set(get_args(Value))


@pytest.mark.parametrize("choice", sorted(ENUMS.keys() - {"hook", "feature", "value"}))
def test_a_choice_has_the_suites_values_and_default(choice):
    assert set(ENUMS[choice]) == set(get_args(get_type_hints(Dialect)[choice]))
    assert ENUMS[choice][0] == getattr(Dialect(), choice)


def test_the_limits_have_the_suites_defaults():
    defaults = dict(re.findall(r"(m(?:ax|in)_\w+): (\d+)", PROFILE))
    assert defaults
    assert defaults == {name: str(getattr(Limits(), name)) for name in defaults}
