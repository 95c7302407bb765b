"""The framework's own outputs and callbacks, as they listen in a scenario."""

from collections.abc import Mapping
from typing import Any

from stable_baselines3.common import callbacks as native
from stable_baselines3.common.logger import KVWriter

from rl_conformance.harness.rig import Rig
from rl_conformance.scenario.loop import LoopScenario

_REPORTED = {"eval/mean_reward": "score", "eval/mean_ep_length": "episode_length"}


class _HoldsRig:
    """A model that keeps its callback saves that too, and with it the logger. A rig cannot be pickled."""

    _rig: Rig

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rig"}


class ScoreWriter(_HoldsRig, KVWriter):
    """A logger output that passes evaluation scores on."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def write(self, key_values: Mapping[str, Any], key_excluded: Mapping[str, Any], step: int = 0) -> None:
        if "eval/mean_reward" in key_values:
            self._rig.note_report(
                {name: key_values[key] for key, name in _REPORTED.items() if key in key_values}, step
            )

    def close(self) -> None:
        """There is nothing to release."""


class WatchedCheckpoints(_HoldsRig, native.CheckpointCallback):
    """A loop may update its weights right after the step hook, before the witness would see the file."""

    def __init__(self, rig: Rig, period: int, **options: Any) -> None:
        super().__init__(period, str(rig.folder), **options)
        self._rig = rig

    def _on_step(self) -> bool:
        goes_on = super()._on_step()
        self._rig.note_checkpoint()
        return goes_on


def stock_listeners(scenario: LoopScenario) -> list[native.BaseCallback]:
    """The framework's own callbacks that should change nothing, as far as this install has them."""
    listeners: list[native.BaseCallback] = []
    if hasattr(native, "LogEveryNTimesteps"):
        listeners.append(native.LogEveryNTimesteps(3))
    # After an exception its bar would stay open, and spoil the next scenario.
    raises = "failure" in scenario.tags() or (scenario.evaluation and scenario.evaluation.fail_at)
    if getattr(native, "tqdm", None) and not raises:
        listeners.append(native.ProgressBarCallback())
    return listeners
