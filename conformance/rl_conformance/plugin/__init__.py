"""The pytest entry point. Each run loads it, so it only adds options and fixtures.

PYTEST_DONT_REWRITE: it has no asserts, and pytest would warn if something had imported it earlier.
"""

import pytest

from rl_conformance.plugin.options import add_options, add_settings, is_requested

pytest_plugins = ["rl_conformance.plugin.fixtures"]


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the `--rl-*` options."""
    add_options(parser)
    add_settings(parser)


def pytest_configure(config: pytest.Config) -> None:
    """Bring in the suite, if a target is named."""
    if is_requested(config):
        from rl_conformance.plugin.suite import install

        install(config)
