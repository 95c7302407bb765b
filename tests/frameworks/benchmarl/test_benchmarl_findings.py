"""Each defect in docs/findings.md, shown with BenchMARL alone: it is theirs, not our adapter's."""

from dataclasses import replace
from importlib.util import find_spec

import pytest

from tests.support import require

require(find_spec("benchmarl") and find_spec("vmas"), "benchmarl with vmas")

import torch  # noqa: E402
from benchmarl.algorithms import IppoConfig  # noqa: E402
from benchmarl.environments import VmasTask  # noqa: E402
from benchmarl.experiment import Callback, Experiment, ExperimentConfig  # noqa: E402
from benchmarl.models import MlpConfig  # noqa: E402
from tensordict import TensorDict  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


class Returns(Callback):
    """Returns these terms in turn, and then nothing."""

    def __init__(self, *terms):
        super().__init__()
        self.terms, self.rounds = list(terms), {}

    def on_train_step(self, batch, group):
        return self.terms.pop(0) if self.terms else None

    def on_train_end(self, training_td, group):
        self.rounds[group] = training_td


class FailsToSaveTwice(Callback):
    def on_state_dict(self, state_dict):
        if self.experiment.n_iters_performed == 2:
            raise OSError("no space left")


@pytest.fixture
def tiny(tmp_path):
    """Builds an experiment with the groups adversary and agent, and batches of 2 frames."""

    def build(*callbacks, activation=torch.nn.Tanh, **settings):
        task = VmasTask.SIMPLE_PUSH.get_from_yaml()
        task.config["max_steps"] = 2
        config = replace(
            ExperimentConfig.get_from_yaml(),
            loggers=[],
            render=False,
            save_folder=str(tmp_path),
            evaluation=False,
            evaluation_episodes=1,
            max_n_frames=2,
            on_policy_collected_frames_per_batch=2,
            on_policy_n_envs_per_worker=1,
            on_policy_minibatch_size=2,
            on_policy_n_minibatch_iters=1,
        )
        model = MlpConfig(num_cells=[4], layer_class=torch.nn.Linear, activation_class=activation)
        algorithm = IppoConfig.get_from_yaml()
        return Experiment(task, algorithm, model, 0, replace(config, **settings), callbacks=list(callbacks))

    return build


def test_a_term_in_only_some_steps_crashes_the_run(tiny):
    with pytest.raises(RuntimeError, match="keys in the tensordicts to stack are exclusive"):
        tiny(Returns(TensorDict(note=1.0)), on_policy_n_minibatch_iters=2).run()


def test_a_reused_tensordict_is_changed_and_carries_a_term_to_another_group(tiny):
    reused = TensorDict(mine=1.0)
    tiny(first := Returns(reused, reused), Returns(TensorDict(for_adversary=2.0))).run()
    assert set(reused.keys()) == {"mine", "for_adversary"}
    assert first.rounds["agent"]["for_adversary"] == 2.0


def test_a_term_replaces_the_algorithms_own(tiny):
    tiny(callback := Returns(TensorDict(loss_critic=-7.0))).run()
    assert callback.rounds["adversary"]["loss_critic"] == -7.0


def test_dropout_is_on_in_an_evaluation(tiny):
    experiment, modes = tiny(activation=torch.nn.Dropout), set()
    dropout = torch.nn.functional.dropout
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.nn.functional, "dropout", lambda *given: modes.add(given[2]) or dropout(*given))
        experiment.evaluate()
    assert modes == {True}


def test_a_restored_run_has_new_optimizers(tiny, tmp_path):
    (saved := tiny(checkpoint_at_end=True)).run()
    restored = tiny(restore_file=str(next(tmp_path.rglob("*.pt"))))
    assert restored.total_frames == 2
    assert saved.optimizers["agent"]["loss_critic"].state
    assert not restored.optimizers["agent"]["loss_critic"].state


def test_a_failed_save_leaves_no_checkpoint(tiny, tmp_path):
    experiment = tiny(FailsToSaveTwice(), max_n_frames=4, checkpoint_interval=2, keep_checkpoints_num=1)
    with pytest.raises(OSError, match="no space left"):
        experiment.run()
    assert list(tmp_path.glob("*/checkpoints"))
    assert not list(tmp_path.rglob("*.pt"))
