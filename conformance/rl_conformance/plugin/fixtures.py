"""The fixtures of `rl_conformance.testing`. Each pytest run loads them, so they import only when used.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    import gymnasium

    from rl_conformance import Adapter, Probe
    from rl_conformance.testing import TinyTrainer, Trace
    from rl_conformance.testing.standalone import Standalone


@pytest.fixture
def rl_target() -> str | Adapter:
    """The target of `rl_trainer`: "reference". Override or parametrize it to choose another."""
    return "reference"


@pytest.fixture
def rl_trainer(rl_target: str | Adapter) -> TinyTrainer:
    """A tiny, real trainer of `rl_target`. `rl_trainer.run(MyCallback)` gives the trace."""
    from rl_conformance.testing import TinyTrainer

    return TinyTrainer(rl_target)


@pytest.fixture
def _rl_standalone() -> Iterator[Standalone]:
    from rl_conformance.testing.standalone import standalone

    with standalone() as parts:
        yield parts


@pytest.fixture
def rl_env(_rl_standalone: Standalone) -> gymnasium.Env[Any, Any]:
    """A Gymnasium env whose observations are (env, step, episode, group). `rl_trace` records its steps."""
    return _rl_standalone.env


@pytest.fixture
def rl_probe(_rl_standalone: Standalone) -> Probe:
    """A probe. `rl_trace` records each `rl_probe.hear(hook, **values)`."""
    return _rl_standalone.probe


@pytest.fixture
def rl_trace(_rl_standalone: Standalone) -> Trace:
    """What `rl_env` and `rl_probe` have seen so far, in one order."""
    return _rl_standalone.trace
