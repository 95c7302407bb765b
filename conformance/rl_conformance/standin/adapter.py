"""The base class of adapters."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rl_conformance.errors import TargetError
from rl_conformance.profile import Profile
from rl_conformance.scenario.loop import Run
from rl_conformance.scenario.nodes import CheckpointNode, EvaluationNode, EveryNNode

if TYPE_CHECKING:
    from rl_conformance.standin.probe import Probe
    from rl_conformance.standin.rig import Rig


class Adapter:
    """Translates between the suite and one variant of a framework.

    It never counts, orders, merges or stops on the framework's behalf. Set `profile` and write `wrap`,
    `build` and `train`; write each other method if the profile declares its feature. A method that makes
    a callback may return None where the framework takes that as a setting instead: `build` then reads it
    from `rig.scenario`.
    """

    profile: Profile

    def wrap(self, probe: Probe) -> Any:
        """A native callback that calls `probe.hear` from each of its hooks."""
        raise self._unwritten("wrap")

    def build(self, rig: Rig, callbacks: list[Any]) -> Any:
        """A tiny trainer on the rig's envs, with the settings in `rig.scenario`."""
        raise self._unwritten("build")

    def train(self, trainer: Any, callbacks: list[Any], run: Run) -> None:
        """Call the framework's entry point once, for `run.budget` more timesteps, as `run.mode` says."""
        raise self._unwritten("train")

    def close(self, trainer: Any) -> None:
        """Release what a trainer holds, after its last run."""

    def wrap_list(self, children: list[Any]) -> Any:
        """The framework's list of these callbacks. For `Feature.LISTS`."""
        raise self._unwritten("wrap_list")

    def wrap_terms(self, terms: dict[str, Any]) -> Any:
        """Loss terms in the mapping type that the framework's train_step hook returns."""
        return terms

    def every_n(self, rig: Rig, node: EveryNNode, child: Any) -> Any:
        """The framework's periodic trigger. For `Feature.EVERY_N`."""
        raise self._unwritten("every_n")

    def evaluation(self, rig: Rig, node: EvaluationNode, on_best: Any, after: Any) -> Any:
        """The framework's evaluation callback; a child may be None. For `Feature.EVALUATION`."""
        raise self._unwritten("evaluation")

    def checkpoint(self, rig: Rig, node: CheckpointNode) -> Any:
        """The framework's checkpoint callback, writing under `rig.folder`. For `Feature.CHECKPOINTS`."""
        raise self._unwritten("checkpoint")

    def load(self, rig: Rig, callbacks: list[Any], path: Path) -> Any:
        """A new trainer, on new envs, restored from the checkpoint at `path`. For `Feature.LOAD`."""
        raise self._unwritten("load")

    def _unwritten(self, method: str) -> TargetError:
        return TargetError(
            f"The adapter {type(self).__name__} has no `{method}` method, which its profile calls for.",
            "write the method, or take its feature out of the profile.",
        )
