"""What happens before a session: the project's own contracts are loaded."""

import contextlib
from collections.abc import Iterator

import pytest

from rl_conformance.contracts import loading


@contextlib.contextmanager
def loading_conftests(config: pytest.Config) -> Iterator[None]:
    """After the conftest files that pytest loads for the given paths, load the others that have contracts."""
    run = contextlib.ExitStack()
    config.add_cleanup(run.close)
    run.enter_context(loading.one_run())
    yield
    options = config.known_args_namespace
    if paths := loading.conftests(config.rootpath):
        given, options.file_or_dir = options.file_or_dir, list(map(str, paths))
        try:
            config.pytest_load_initial_conftests(config)
        finally:
            options.file_or_dir = given
