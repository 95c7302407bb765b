"""Other counters: the progress through a budget of any unit, and updates that outlast a restart."""

import pytest
from msgspec.structs import replace

from rl_conformance import Feature, Hook
from tests.designs.framework import DesignAdapter
from tests.designs.judging import judged
from tests.designs.legal import OFFLINE


class ShowsProgress(DesignAdapter):
    def __init__(self, counted, **dialect):
        super().__init__(**dialect)
        self.counted = counted
        self.profile.hooks[Hook.ITERATION_END].add("progress")

    def train(self, trainer, callbacks, run):
        def hook(name, **values):
            return callbacks[0](name, **values, progress=trainer.count[self.counted] / (run.budget or 1))

        trainer.hook = hook if callbacks else trainer.hook
        super().train(trainer, callbacks, run)


@pytest.mark.parametrize("dialect", [{"budget_unit": "vector_steps"}, {"budget_unit": "episodes"}, OFFLINE])
def test_progress_is_a_share_of_the_budget_in_its_own_unit(dialect):
    contract = "locals.progress-is-current"
    assert judged(ShowsProgress(dialect["budget_unit"], **dialect), only=contract) == ({}, [])
    assert contract in judged(ShowsProgress("epochs", **dialect), only=contract)[0]


class Restarts(DesignAdapter):
    """Offline. Its counter of updates goes on in a restart, and it may have a second one that starts anew."""

    def __init__(self, second, zeroes=True):
        super().__init__(**OFFLINE, timestep_unit="updates")
        self.zeroes = zeroes
        self.profile = replace(self.profile, features={Feature.UPDATES, Feature.RESTART, Feature.EVALUATION})
        if second:
            self.profile.hooks[Hook.TRAIN_STEP].add("timesteps")

    def train(self, trainer, callbacks, run):
        def hook(name, timesteps, **values):
            return callbacks[0](name, **values, timesteps=timesteps - start)

        start = trainer.count["updates"] if self.zeroes else 0
        trainer.hook = hook if callbacks else trainer.hook
        super().train(trainer, callbacks, run)


def test_offline_a_restart_zeroes_the_timestep_counter_or_else_that_of_updates():
    contract = "counting.restart"
    assert judged(Restarts(second=True), only=contract) == ({}, [])
    assert "timesteps: saw" in judged(Restarts(second=True, zeroes=False), only=contract)[0][contract]
    assert "updates: saw" in judged(Restarts(second=False), only=contract)[0][contract]
