"""What the user asked for, checked."""

import math
from dataclasses import dataclass
from pathlib import Path

import pytest

from rl_conformance import reports
from rl_conformance.errors import InputError
from rl_conformance.naming import ROOT
from rl_conformance.runner import Settings
from rl_conformance.scenario import saved
from rl_conformance.targets import Launch


@dataclass(frozen=True)
class Request:
    """The options of one run.

    Attributes:
        targets: The targets, each once.
        settings: Which scenarios to run.
        launch: How to reach the targets.
        strict: Whether advice and bundled known failures fail.
        reports: The files to write.
        node_ids: Node ids of ours that were given as arguments.
        typed: Whether a target was named on the command line, and not only in the configuration.
    """

    targets: tuple[str, ...]
    settings: Settings
    launch: Launch
    strict: bool
    reports: tuple[Path, ...]
    node_ids: tuple[str, ...]
    typed: bool


def read_request(config: pytest.Config) -> Request:
    """Raises `InputError` before anything runs, so that no work is lost to a typing error."""
    option, here = config.option, config.invocation_params.dir
    targets = tuple(dict.fromkeys(target.strip() for target in option.rl_conformance))
    if "" in targets:
        raise InputError("--rl-conformance has no target.", "name one, as in --rl-conformance=reference.")
    timeout = Launch.timeout if option.rl_timeout is None else option.rl_timeout
    if not 0 < timeout < math.inf:
        raise InputError(f"--rl-timeout is {timeout:g}.", "give a number of seconds above 0.")
    paths = tuple(here / Path(name).expanduser() for name in option.rl_report)
    for path in paths:
        reports.check_destination(path)
    folders = (here, *config.getini("pythonpath"), config.rootpath, config.rootpath / "src")
    return Request(
        targets=targets,
        settings=Settings(
            depth=option.rl_depth or Settings.depth,
            seed=option.rl_seed or Settings.seed,
            replay=None if option.rl_replay is None else saved.load(option.rl_replay),
        ),
        launch=Launch([str(folder) for folder in folders if folder.is_dir()], timeout, option.rl_in_process),
        strict=option.rl_strict,
        reports=paths,
        node_ids=tuple(argument for argument in config.args if argument.startswith(f"{ROOT}::")),
        typed=any(str(word).startswith("--rl-conformance") for word in config.invocation_params.args),
    )
