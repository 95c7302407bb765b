"""A progress bar for a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from .callbacks import Callback

if TYPE_CHECKING:
    from .evaluation import Evaluation


class ProgressBar(Callback):
    """Shows the run's timesteps against its budget, and the latest evaluation's progress values.

    Args:
        **options: Passed to `tqdm`, such as `file` or `desc`.
    """

    def __init__(self, **options: Any) -> None:
        self.options = options
        self.bar: tqdm[Any] | None = None

    def on_training_start(self) -> None:
        """Open the bar."""
        self.bar = tqdm(**{"total": self.trainer.budget, "unit": "step", **self.options})

    def on_step(self) -> None:
        """Move the bar. The steps that round a budget up do not push it past its end."""
        if self.bar is not None:
            trainer = self.trainer
            self.bar.update(min(trainer.num_timesteps - trainer.start_timesteps, trainer.budget) - self.bar.n)

    def on_evaluation_end(self, evaluation: Evaluation) -> None:
        """Show what the recorder offers."""
        if self.bar is not None and evaluation.progress_values:
            self.bar.set_postfix(evaluation.progress_values)

    def on_training_end(self) -> None:
        """Close the bar, if the run got far enough to open it."""
        if self.bar is not None:
            self.bar.close()
            self.bar = None
