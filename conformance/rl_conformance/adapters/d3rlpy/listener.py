"""d3rlpy's two kinds of hook: the functions that `fit` takes, and the methods of a `LoggerAdapter`."""

from typing import Any

from d3rlpy.logging import NoopAdapter

from rl_conformance.harness.probe import Probe
from rl_conformance.harness.rig import Rig
from rl_conformance.profile import Hook, Value

SCORE = "evaluation"  # the name under which `fit_online` logs it
_CALLBACK: frozenset[Value] = frozenset({"timesteps", "updates", "has_trainer"})
_LOGGER: dict[Hook, frozenset[Value]] = {
    Hook.SETUP: frozenset({"has_trainer"}),
    Hook.TRAINING_START: frozenset(),
    Hook.STATE_SAVE: frozenset({"timesteps", "has_trainer"}),
    Hook.TRAINING_END: frozenset(),
}
ONLINE_HOOKS = _LOGGER | {
    Hook.STEP: _CALLBACK,
    Hook.EPOCH_END: frozenset({"timesteps", "epoch"}),
    Hook.EVALUATION_END: frozenset({"timesteps", "epoch", "score"}),
}
OFFLINE_HOOKS = _LOGGER | {Hook.TRAIN_STEP: _CALLBACK | {"epoch"}, Hook.EPOCH_END: _CALLBACK | {"epoch"}}


class Logger(NoopAdapter):
    """A `LoggerAdapter` that is its own factory."""

    def create(self, algo: Any, experiment_name: str, n_steps_per_epoch: int) -> "Logger":
        return self


class Scores(Logger):
    """Passes on the score that is logged."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def write_metric(self, epoch: int, step: int, name: str, value: float) -> None:
        if name == SCORE:
            self._rig.note_report({"score": value}, step)


class Listener(Logger):
    """Reports what both entry points call. d3rlpy numbers epochs from 1, and the suite from 0.

    Attributes:
        algo: The algorithm that is trained.
    """

    def __init__(self, probe: Probe) -> None:
        self.algo: Any = None
        self._probe = probe

    def create(self, algo: Any, experiment_name: str, n_steps_per_epoch: int) -> "Listener":
        self._probe.hear(Hook.SETUP, has_trainer=algo is self.algo)
        return self

    def write_params(self, params: dict[str, Any]) -> None:
        self._probe.hear(Hook.TRAINING_START)

    def save_model(self, epoch: int, algo: Any) -> None:
        # In spite of its name, `epoch` is the step, for which the files are named.
        self._probe.hear(Hook.STATE_SAVE, timesteps=epoch, has_trainer=algo is self.algo)

    def close(self) -> None:
        self._probe.hear(Hook.TRAINING_END)

    def _called(self, hook: Hook, algo: Any, total_step: int, **more: int) -> None:
        seen = {"timesteps": total_step, "updates": algo.grad_step, "has_trainer": algo is self.algo}
        self._probe.hear(hook, **seen, **more)


class OnlineListener(Listener):
    """`fit_online` has no `epoch_callback`, so only a logger hears that an epoch has ended."""

    def callback(self, algo: Any, epoch: int, total_step: int) -> None:
        self._called(Hook.STEP, algo, total_step)

    def write_metric(self, epoch: int, step: int, name: str, value: float) -> None:
        if name == SCORE:
            self._probe.hear(Hook.EVALUATION_END, timesteps=step, epoch=epoch - 1, score=value)

    def after_write_metric(self, epoch: int, step: int) -> None:
        self._probe.hear(Hook.EPOCH_END, timesteps=step, epoch=epoch - 1)


class OfflineListener(Listener):
    """In `fit`, a step is an update."""

    def callback(self, algo: Any, epoch: int, total_step: int) -> None:
        self._called(Hook.TRAIN_STEP, algo, total_step, epoch=epoch - 1)

    def epoch_callback(self, algo: Any, epoch: int, total_step: int) -> None:
        self._called(Hook.EPOCH_END, algo, total_step, epoch=epoch - 1)
