"""What goes into a checkpoint, and a callback that writes one periodically."""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ._arguments import whole_number
from ._types import State
from .archive import CheckpointError, read_archive, write_archive
from .normalization import restore_statistics, statistics
from .triggers import Periodic

if TYPE_CHECKING:
    from .trainer import Trainer

COUNTERS = ("num_timesteps", "num_episodes", "iteration")


class CheckpointIO:
    """Moves a trainer's state to and from a file."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def save(self, path: str | os.PathLike[str]) -> None:
        """Gather everything first, so that a callback that raises leaves the disk alone."""
        state = {"callbacks": self.callback_states(), "layout": self.layout(), **self.trainer_state()}
        state["networks"] = self.trainer.callback_networks.state_dict()
        state["normalization"] = statistics(self.trainer.env)
        self.write(Path(path), {**state, "envs": self.trainer.stepper.state_dict()})

    def load(self, path: str | os.PathLike[str]) -> None:
        """Restore the trainer from the file, or raise and leave it as it was."""
        state = self.read(Path(path))
        before = copy.deepcopy(self.trainer_state())
        try:
            for aspect, ours in self.layout().items():
                if (theirs := state["layout"][aspect]) != ours:
                    raise CheckpointError(
                        f"{path} was saved with the {aspect} {theirs}, but this trainer has {ours}. "
                        "Build the trainer as it was built then."
                    )
            callbacks, envs = state["callbacks"], state["envs"]
            self.restore_trainer(state)
            self.trainer.stepper.load_state_dict(envs)
            # After the envs, whose way back into their episodes passes through the wrappers.
            restore_statistics(self.trainer.env, state.get("normalization", {}))
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            self.restore_trainer(before)
            raise CheckpointError(f"{path} does not fit this trainer: {error!r}.") from error
        self.trainer.loaded_states = callbacks
        self.trainer.callback_networks.waiting = state.get("networks", {})

    def write(self, path: Path, state: State) -> None:
        """Write the file, atomically."""
        write_archive(path, state)

    def read(self, path: Path) -> State:
        """Read the file."""
        return read_archive(path)

    def layout(self) -> State:
        """Return what two trainers must share for one to load the other's checkpoint."""
        trainer = self.trainer
        return {
            "algorithm": trainer.algorithm,
            "groups": trainer.groups,
            "hidden sizes": trainer.hidden_sizes,
            "observation shape": trainer.env.single_observation_space.shape,
            "action shape": trainer.env.single_action_space.shape,
        }

    def callback_states(self) -> State:
        """Ask the callbacks, unless loaded states are still waiting for theirs."""
        waiting = self.trainer.loaded_states
        return self.trainer.dispatcher.save_states() if waiting is None else waiting

    def trainer_state(self) -> State:
        """Return the counters, the log's episodes, the generator, and all that each learner holds."""
        trainer = self.trainer
        return {
            "counters": {name: getattr(trainer, name) for name in COUNTERS},
            "episodes": list(trainer.training_log.episodes),
            "generator": trainer.generator.get_state(),
            "learners": {group: learner.state_dict() for group, learner in trainer.learners.items()},
        }

    def restore_trainer(self, state: State) -> None:
        """Take back what `trainer_state` returned."""
        trainer = self.trainer
        for name in COUNTERS:
            setattr(trainer, name, state["counters"][name])
        trainer.training_log.episodes = list(state.get("episodes", ()))  # older checkpoints have none
        trainer.generator.set_state(state["generator"])
        for group, learner in trainer.learners.items():
            learner.load_state_dict(state["learners"][group])


class Checkpointer(Periodic):
    """Saves at the end of each iteration that reaches or passes a multiple of `interval` timesteps.

    No rollout is half collected then, so a run resumed from the file goes on as this one does.

    Args:
        folder: Where the files go. They are named `checkpoint-<timesteps>.zip`.
        interval: Timesteps between checkpoints.
        keep: How many of the files that this object wrote to keep; None keeps all.

    Attributes:
        paths: The files written and kept, oldest first.
    """

    def __init__(self, folder: str | os.PathLike[str], interval: int, *, keep: int | None = None) -> None:
        super().__init__(interval)
        self.folder = Path(folder)
        self.keep = None if keep is None else whole_number("keep", keep)
        self.paths: list[Path] = []

    def on_setup(self) -> None:
        """Refuse to be a trigger's child, which would never save."""
        if self.parent is not None:
            raise ValueError("A Checkpointer keeps its own time. Pass it to learn(), not to a trigger.")

    def on_iteration_end(self) -> None:
        """If due, save once every callback has heard this hook."""
        if self.is_due():
            self.trainer.defer(self.save)

    def save(self) -> None:
        """Write the new file, and only then delete old ones."""
        path = self.next_path()
        self.trainer.save(path)
        self.paths = [*(old for old in self.paths if old != path), path]
        self.prune()

    def next_path(self) -> Path:
        """Return the name of the file to write now."""
        return self.folder / f"checkpoint-{self.num_timesteps}.zip"

    def prune(self) -> None:
        """Delete all but the latest `keep` files."""
        while self.keep is not None and len(self.paths) > self.keep:
            self.paths.pop(0).unlink(missing_ok=True)
