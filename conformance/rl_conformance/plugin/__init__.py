"""The pytest entry point. Each pytest run loads it, so it adds options and imports nothing else."""

import pytest

from rl_conformance.plugin.options import add_options, is_requested


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the `--rl-*` options."""
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    """Bring in the suite, if a target is named."""
    if is_requested(config):
        from rl_conformance.plugin.suite import install

        install(config)
