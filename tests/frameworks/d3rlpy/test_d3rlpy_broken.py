"""The real d3rlpy broken on purpose, in subclasses that the adapter is found for."""

import contextlib
import dataclasses
from importlib.util import find_spec

import pytest

from tests.frameworks.torchrl_support import caught
from tests.support import require

require(find_spec("d3rlpy"), "d3rlpy")

from d3rlpy.algos import DQN, DQNConfig  # noqa: E402
from d3rlpy.base import register_learnable  # noqa: E402


class EndsAnEpochAtEachStep(DQN):
    def fit(self, callback=None, epoch_callback=None, **arguments):
        def both(*seen):
            callback(*seen)
            epoch_callback(*seen)

        return super().fit(callback=callback and both, **arguments)


class UpdatesTwice(DQN):
    def update(self, batch):
        super().update(batch)
        return super().update(batch)


class CountsFromZero(DQN):
    def fit_online(self, callback=None, **arguments):
        super().fit_online(callback=callback and (lambda a, e, step: callback(a, e, step - 1)), **arguments)


class SwallowsErrors(DQN):
    def fit_online(self, **arguments):
        with contextlib.suppress(Exception):
            super().fit_online(**arguments)


class ExploresInEvaluation(DQN):
    def fit_online(self, **arguments):
        super().fit_online(eval_epsilon=1.0, **arguments)


class SavesEachEpoch(DQN):
    def fit(self, save_interval, **arguments):
        return super().fit(**arguments)


@dataclasses.dataclass
class LoadsNothingConfig(DQNConfig):
    def create(self, device=False, enable_ddp=False):
        return LoadsNothing(self, device, enable_ddp)

    @staticmethod
    def get_type():
        return "loads_nothing"


class LoadsNothing(DQN):
    def inner_create_impl(self, *shapes):
        super().inner_create_impl(*shapes)
        self.impl.load_model = lambda file: None


register_learnable(LoadsNothingConfig)


@pytest.mark.parametrize(
    ("broken", "contract"),
    [
        (EndsAnEpochAtEachStep, "ordering.epochs-bracketed"),
        (UpdatesTwice, "counting.updates"),
        (CountsFromZero, "counting.timesteps"),
        (SwallowsErrors, "abort.exception-propagates"),
        (ExploresInEvaluation, "evaluation.mode"),
        (SavesEachEpoch, "state.save-once"),
        (LoadsNothing, "state.weights-resume"),
    ],
)
def test_a_fault_is_caught(broken, contract):
    assert caught(f"{__name__}:{broken.__name__}", contract).status == "failed"
