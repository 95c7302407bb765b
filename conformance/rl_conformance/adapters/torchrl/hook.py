"""A TorchRL trainer hook that reports to a probe, and what it can see in each stage."""

import warnings
from typing import Any

from tensordict import TensorDictBase
from torchrl.trainers import Trainer, TrainerHookBase

from rl_conformance.adapters.torchrl.env import batch_values
from rl_conformance.harness.probe import Probe
from rl_conformance.profile import Hook, Value

_COUNTER: frozenset[Value] = frozenset({"timesteps"})
HOOKS: dict[Hook, frozenset[Value]] = {
    Hook.TRAINING_START: _COUNTER,
    Hook.ROLLOUT_END: _COUNTER | {"batch", "rollout_steps", "observations", "rewards", "dones"},
    Hook.TRAIN_STEP: _COUNTER | {"batch", "losses"},
    Hook.TRAIN_END: _COUNTER | {"updates", "step_losses", "summary"},
    Hook.STATE_SAVE: _COUNTER,
    Hook.STATE_LOAD: frozenset({"state"}),
    Hook.TRAINING_END: _COUNTER,
}


class ProbeHook(TrainerHookBase):
    """Reads only what a user's hook would: its arguments and the trainer's public attributes."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self._steps: list[dict[str, Any]] = []

    def register(self, trainer: Trainer, name: str | None = None) -> None:
        self._trainer = trainer
        trainer.register_module(name or self.probe.name, self)
        stages = {
            "setup": lambda: self._hear(Hook.TRAINING_START),
            "batch_process": self._batch_process,
            "process_loss": self._process_loss,
            "optimizer": self._optimizer,
            "post_optim_complete_log": self._round_complete,
            "shutdown": lambda: self._hear(Hook.TRAINING_END),
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # two of the stages are to give way to steppers
            for stage, op in stages.items():
                trainer.register_op(stage, op)

    def _hear(self, hook: Hook, **values: Any) -> Any:
        return self.probe.hear(hook, timesteps=self._trainer.collected_frames, **values)

    def _batch_process(self, batch: TensorDictBase) -> None:
        if not self._hear(Hook.ROLLOUT_END, **batch_values(batch)):
            self._trainer.request_stop()

    def _process_loss(self, batch: TensorDictBase, losses: TensorDictBase) -> TensorDictBase | None:
        terms = self._hear(Hook.TRAIN_STEP, batch=batch.get("observation"), losses=losses)
        # A new object, so that the terms arrive only if the trainer passes on what an op returns.
        return None if terms is None else losses.copy().update(terms)

    def _optimizer(self, losses: TensorDictBase, *clipping: Any) -> None:
        """This stage is handed the end of the chain. No later one shows the terms of a single step."""
        self._steps.append({key: term.detach().clone() for key, term in losses.items()})

    def _round_complete(self, updates: int, average: TensorDictBase | None) -> None:
        steps, self._steps = self._steps, []
        self._hear(Hook.TRAIN_END, updates=updates, step_losses=steps, summary=average)

    def state_dict(self) -> dict[str, Any]:
        return {"state": self._hear(Hook.STATE_SAVE)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._hear(Hook.STATE_LOAD, state=state_dict.get("state"))
