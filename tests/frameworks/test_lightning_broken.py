"""The real Lightning broken on purpose, in subclasses, and with its double fetch mended."""

from importlib.util import find_spec

import pytest

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.judge import Judge, Settings
from tests.designs import judging
from tests.frameworks.torchrl_support import listed
from tests.support import first_violation, require

require(find_spec("pytorch_lightning"), "pytorch-lightning")

import pytorch_lightning as pl  # noqa: E402
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint  # noqa: E402

from rl_conformance.adapters.lightning import LightningAdapter  # noqa: E402


def results(cls, shape, *contracts):
    with judging.started(LightningAdapter(cls, shape=shape)) as target:
        judge = Judge(target, target.hello.variants[0], Settings(depth="quick"))
        return [judge.verdict(CONTRACTS[contract]) for contract in contracts]


def changed(change):
    """A trainer to which this is done before each fit."""

    class Changed(pl.Trainer):
        def fit(self, module, **arguments):
            change(self, module)
            super().fit(module, **arguments)

    return Changed


@changed
def restores_no_weights(trainer, module):
    trainer.strategy.load_model_state_dict = lambda *arguments, **named: None


@changed
def restores_no_optimizer(trainer, module):
    trainer.strategy.load_optimizer_state_dict = lambda checkpoint: None


@changed
def restores_no_callbacks(trainer, module):
    trainer._checkpoint_connector.restore_callbacks = lambda: None


@changed
def takes_an_epoch_more(trainer, module):
    trainer.fit_loop.max_epochs += 1


@changed
def reverses_its_callbacks(trainer, module):
    trainer.callbacks.reverse()


@changed
def finishes_the_epoch_first(trainer, module):
    trainer.fit_loop.min_epochs = trainer.current_epoch + 1


@changed
def validates_in_training_mode(trainer, module):
    module.on_validation_model_eval = lambda: None


@changed
def stays_in_evaluation_mode(trainer, module):
    trainer.fit_loop.epoch_loop.val_loop._on_evaluation_model_train = lambda: None


@changed
def always_fetches_twice(trainer, module):
    trainer.fit_loop.epoch_loop.on_run_start = iter


class SwallowsExceptions(pl.Trainer):
    def _run_stage(self):
        try:
            super()._run_stage()
        except Exception:
            return


class HasNoThreshold(EarlyStopping):
    def __init__(self, stopping_threshold=None, **arguments):
        super().__init__(**arguments)


class AlwaysMaximizes(EarlyStopping):
    def __init__(self, mode, **arguments):
        super().__init__(mode="max", **arguments)


class SavesAnEpochLate(ModelCheckpoint):
    def on_train_epoch_end(self, trainer, module):
        if trainer.current_epoch:
            super().on_train_epoch_end(trainer, module)


class NeverDeletes(ModelCheckpoint):
    def _remove_checkpoint(self, trainer, filepath):
        pass


FAULTS = [
    (NeverDeletes, "Steps", "state.keeps-newest"),
    (restores_no_weights, "Steps", "state.weights-resume"),
    (restores_no_weights, "Rollouts", "state.weights-resume"),
    (restores_no_optimizer, "Offline", "state.optimizer-resumes"),
    (restores_no_callbacks, "Steps", "state.round-trip"),
    (SavesAnEpochLate, "Steps", "state.save-once"),
    (takes_an_epoch_more, "Offline", "counting.budget"),
    (reverses_its_callbacks, "Steps", "ordering.registration-order"),
    (finishes_the_epoch_first, "Steps", "abort.stops"),
    (SwallowsExceptions, "Offline", "abort.exception-propagates"),
    (validates_in_training_mode, "Steps", "evaluation.mode"),
]
UNDER_A_KNOWN_FAILURE = [
    (HasNoThreshold, "Steps", "abort.stoppers"),
    (AlwaysMaximizes, "Steps", "abort.stoppers"),
    (stays_in_evaluation_mode, "Steps", "evaluation.mode-restored"),
    (always_fetches_twice, "Rollouts", "counting.frames"),
]


@pytest.mark.parametrize(("fault", "shape", "contract"), FAULTS)
def test_the_fault_is_caught(fault, shape, contract):
    assert contract not in listed("lightning", shape, pl.__version__)
    assert contract in judging.judged(LightningAdapter(fault, shape=shape), only=contract)[0]


@pytest.mark.parametrize(("fault", "shape", "contract"), UNDER_A_KNOWN_FAILURE)
def test_a_known_failure_hides_no_second_fault(fault, shape, contract):
    with judging.started(LightningAdapter(fault, shape=shape)) as target:
        result = first_violation(target, *target.hello.variants, contract)
    assert result.status == ("failed" if result.level == "MUST" else "advice"), result.message


def test_a_checkpoint_callback_that_chooses_what_it_keeps_is_not_held_to_a_number():
    class KeepsAll(ModelCheckpoint):
        def __init__(self, **arguments):
            super().__init__(**arguments, save_top_k=-1)

    for adapter in (LightningAdapter(KeepsAll), LightningAdapter(ModelCheckpoint, save_top_k=-1)):
        assert CONTRACTS["state.keeps-newest"].lacking(adapter.profile)


@changed
def fetches_once(trainer, module):
    trainer.fit_loop._resuming_from_checkpoint = True  # which is when Lightning leaves out the second fetch


def test_the_double_fetch_is_the_only_cause_of_its_known_failures():
    only_there = listed("lightning", "Rollouts", pl.__version__) - listed(
        "lightning", "Steps", pl.__version__
    )
    assert [result.status for result in results(fetches_once, "Rollouts", *only_there)] == ["passed"] * 6
