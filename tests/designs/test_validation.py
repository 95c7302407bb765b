"""Evaluations whose own hooks come in evaluation mode, and stoppers that read their scores."""

import operator

import pytest
from msgspec.structs import replace

from rl_conformance import Feature
from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.judge import Judge, Settings
from tests.designs.framework import DesignAdapter
from tests.designs.judging import judged, started


class Switching(DesignAdapter):
    """The policy is in evaluation mode from before evaluation_start until after evaluation_end."""

    def __init__(self, restores):
        super().__init__()
        self.restores = restores
        self.profile = replace(self.profile, features=self.profile.features | {Feature.POLICY_MODE})

    def build(self, rig, callbacks):
        trainer = super().build(rig, callbacks)
        trainer.training, evaluate = True, trainer.evaluate

        def switching():
            trainer.training = trainer.evaluation_env is None
            try:
                evaluate()
                trainer.training |= self.restores == "on success"
            finally:
                trainer.training |= self.restores == "always"

        trainer.evaluate = switching
        rig.watch_mode(lambda: trainer.training)
        return trainer


@pytest.mark.parametrize(("restores", "violated"), [("always", False), ("on success", True), ("never", True)])
def test_the_mode_in_an_evaluations_own_hooks_is_not_the_former_one(restores, violated):
    problems, unexercised = judged(Switching(restores), only="evaluation.mode-restored")
    assert (bool(problems), unexercised) == (violated, [])


class Stopping(DesignAdapter):
    """Its threshold is a setting, which it compares with each score."""

    def __init__(self, compare, **dialect):
        super().__init__(**dialect)
        self.compare = compare
        self.profile = replace(self.profile, features=self.profile.features | {Feature.THRESHOLD_STOPPER})

    def stopper(self, rig, node):
        return None

    def build(self, rig, callbacks):
        trainer = super().build(rig, callbacks)
        evaluate = trainer.evaluate

        def stopping():
            evaluate()
            trainer.stopped = self.compare(trainer.best, rig.scenario.stopper.threshold)

        trainer.evaluate = stopping if rig.scenario.stopper else evaluate
        return trainer


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize(
    ("compare", "ties"), [(operator.ge, None), (operator.gt, True), (operator.eq, False)], ids=str
)
def test_a_threshold_is_tried_when_it_is_reached_and_when_it_is_passed(compare, ties, lag):
    with started(Stopping(compare, lag=lag)) as target:
        judge = Judge(target, target.hello.variants[0], Settings(depth="quick"))
        result = judge.verdict(CONTRACTS["abort.stoppers"])
    assert result.status == ("passed" if ties is None else "failed"), result.message
    assert (result.evidence and result.evidence.data["tie"]) == ties
