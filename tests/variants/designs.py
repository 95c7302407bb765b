"""Parts that make the reference another legitimate design. Each one's `dialect` says which."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import get_args

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from msgspec.structs import replace

from rl_conformance.adapters.reference import ProbeCallback, ReferenceAdapter
from rl_conformance.profile import Feature, Hook, Value
from rl_reference import DQN, Dispatcher, Locals, Recorder
from rl_reference.envs import Stepper
from tests.variants.parts import declares

VALUES = get_args(Value)


@declares(step_unit="transition")
class StepsPerTransition(DQN):
    """The envs step together, and are then counted and reported one by one."""

    env_at_hand = None

    def report_step(self, step):
        envs = np.flatnonzero(step.active)
        total, go_on = self.num_timesteps, True
        size = getattr(self, "timesteps_per_transition", 1)
        try:
            for still_to_come, self.env_at_hand in reversed(list(enumerate(reversed(envs)))):
                self.num_timesteps = total - still_to_come * size
                go_on &= super().report_step(step)
        finally:
            self.num_timesteps, self.env_at_hand = total, None
        return go_on


@declares(offers={Hook.STEP: {"env"}})
class SeesOneTransition(ProbeCallback):
    def values(self, hook):
        values, env = super().values(hook), self.trainer.env_at_hand
        if hook is not Hook.STEP or env is None:
            return values
        per_env = ("observations", "actions", "rewards", "dones", "truncations", "final_observations")
        return values | {name: values[name][env : env + 1] for name in per_env} | {"env": env}


PER_TRANSITION = (StepsPerTransition, SeesOneTransition)


@declares(counters="exclude")
class CountsAfterTheHook(DQN):
    at_hand = 0

    def count_step(self, step):
        before = self.num_timesteps
        super().count_step(step)
        self.step_size = self.num_timesteps - before

    def report_step(self, step):
        self.at_hand = self.step_size
        try:
            return super().report_step(step)
        finally:
            self.at_hand = 0


class ReadsTheCounterBeforeItRises(ProbeCallback):
    @property
    def num_timesteps(self):
        return self.trainer.num_timesteps - self.trainer.at_hand


EXCLUDING = (CountsAfterTheHook, ReadsTheCounterBeforeItRises)


@declares(budget="exact")
class ExactBudget(DQN):
    def rollout_is_full(self):
        return super().rollout_is_full() or not self.has_budget()


@declares(budget="rounds_down")
class RoundsDown(DQN):
    def has_budget(self):
        batch = self.rollout_length * self.env.num_envs * getattr(self, "timesteps_per_transition", 1)
        return self.num_timesteps - self.start_timesteps + batch <= self.budget


@declares(rollouts="variable")
class CollectsUntilAnEpisodeEnds(DQN):
    def rollout_is_full(self):
        return self.rollout_steps > 0 and bool(self.last_step.dones.any())


class ResetsByMask(ReferenceAdapter):
    """Gymnasium never resets, so the trainer does, before the hook."""

    autoreset_mode = AutoresetMode.DISABLED


class GetsAheadOfNextStep(ReferenceAdapter):
    """Gymnasium would reset in the next step, but the trainer does it first."""

    autoreset_mode = AutoresetMode.NEXT_STEP


@declares(autoreset="after_hook")
class ResetsAfterTheHook(DQN):
    def report_step(self, step):
        try:
            return super().report_step(step)
        finally:
            if step.dones.any():
                self.stepper.observations = self.env.reset(options={"reset_mask": step.dones.copy()})[0]
                self.last_step = step._replace(current_observations=self.stepper.observations)


class LeavesResetsToTheTrainer(Stepper):
    def finish_resets(self, arrived, dones, infos, sent):
        return arrived, arrived


AFTER_HOOK = (ResetsAfterTheHook, LeavesResetsToTheTrainer, ResetsByMask)


@declares(autoreset="next_step")
class SpendsAStepOnTheReset(DQN):
    """A wrapped vector env takes no reset mask, so an ended env sits out the next step."""

    def __init__(self, env, **settings):
        super().__init__(VectorWrapper(env), **settings)


class ShowsWhereTheStepLed(Locals):
    def __getitem__(self, name):
        return super().__getitem__("next_observations" if name == "current_observations" else name)


NEXT_STEP = (SpendsAStepOnTheReset, ShowsWhereTheStepLed, GetsAheadOfNextStep)


@declares(groups="by_agent")
class AgentsShareEachEnv(DQN):
    """Each env has one agent of each group, who sees its own group in the observation."""

    def __init__(self, env, *, groups, **settings):
        super().__init__(env, groups=groups[:1], **settings)
        for group in groups[1:]:
            self.groups[group] = self.groups[groups[0]]
            self.learners[group] = self.learner_class(self.make_policy(), self.learners[groups[0]].config)
            self.learners[group].before_update = partial(self.train_step, group)

    def train_group(self, group, batch):
        observations = batch["observations"].copy()
        observations[:, -1] = list(self.groups).index(group)
        super().train_group(group, {**batch, "observations": observations})


class EvaluatesAllAgentsAtOnce(Recorder):
    def evaluate(self):
        with ExitStack() as modes:
            for policy in self.trainer.policies.values():
                modes.enter_context(self.evaluation_mode(policy))
            return self.summarize({"team": self.run_policy(policy)})


BY_AGENT = (AgentsShareEachEnv, EvaluatesAllAgentsAtOnce)


@declares(has={Feature.FRAME_SKIP})
class IgnoresSkippedFrames(ReferenceAdapter):
    def build(self, rig, callbacks):
        trainer = super().build(rig, callbacks)
        trainer.frame_skip = rig.scenario.frame_skip
        return trainer


@declares(frame_skip="counted")
class CountsSkippedFrames(DQN):
    @property
    def timesteps_per_transition(self):
        return self.frame_skip

    def count_step(self, step):
        super().count_step(step)
        self.num_timesteps += int(step.active.sum()) * (self.frame_skip - 1)


COUNTED_FRAMES = (CountsSkippedFrames, IgnoresSkippedFrames)


@declares(restart_calls="zeroed")
class RestartZeroesCalls(DQN):
    def restart(self):
        super().restart()
        for callback in self.dispatcher.listeners("on_setup"):
            callback.n_calls = 0


@declares(loss_effect="reported")
class ReportsTermsOnly(DQN):
    def join_terms(self, own, added):
        return super().join_terms(own, {key: term.detach() for key, term in added.items()})


@declares(equal_keys="first")
class FirstTermWins(Dispatcher):
    def merge(self, results):
        return super().merge(reversed(list(results)))


class MergesInPlace(Dispatcher):
    def merge(self, results):
        first, *others = [terms for terms in results if terms is not None] or [{}]
        first.update(super().merge(others))
        return first


@declares(returned_terms="taken")
class TakesTheFirstResult(MergesInPlace):
    pass


@declares(equal_keys="sum")
class SumsTerms(Dispatcher):
    def merge(self, results):
        merged = {}
        for terms in filter(None, results):
            merged |= {key: merged.get(key, 0) + term for key, term in terms.items()}
        return merged


@declares(equal_keys="error")
class RefusesEqualKeys(Dispatcher):
    def merge(self, results):
        results = list(filter(None, results))
        if twice := [key for key, n in Counter(key for terms in results for key in terms).items() if n > 1]:
            raise ValueError(f"Two terms are called {twice[0]}.")
        return super().merge(results)


@declares(equal_keys="chain")
class ChainsTerms(Dispatcher):
    def train_step(self, group, minibatch):
        terms = {}
        for method in self.hooks["on_train_step"]:
            terms = method(group, minibatch, terms)
        return terms


@declares(offers={Hook.TRAIN_STEP: {"losses"}})
class HandedTheTerms(ProbeCallback):
    def on_train_step(self, group, minibatch, terms):
        added = self.hear(Hook.TRAIN_STEP, group=group, batch=minibatch["observations"], losses=terms)
        return terms | (added or {})


CHAIN = (ChainsTerms, HandedTheTerms)


def offering_only(hooks, features=frozenset(Feature), values=VALUES, **limits):
    """A part for a smaller framework: its callbacks have only these hooks, and see only these values."""

    class Smaller(ProbeCallback):
        @staticmethod
        def amend_profile(profile):
            return replace(
                profile,
                hooks={hook: seen & set(values) for hook, seen in profile.hooks.items() if hook in hooks},
                features=profile.features & set(features),
                limits=replace(profile.limits, **limits),
            )

        def hear(self, hook, **arguments):
            if hook not in hooks:
                return None
            seen = self.values(hook) | arguments
            return self.probe.hear(hook, **{name: seen[name] for name in seen if name in values})

    return Smaller


@declares(evaluation_actions="sampled")
class SamplesInEvaluation(Recorder):
    def on_setup(self):
        super().on_setup()
        self.exploration = "sample"


@declares(score="episode_return", lacks={Feature.EVALUATION_FRAME_SKIP})
class ScoresEpisodeReturns(ReferenceAdapter):
    """The reference reports both scores. This has the adapter pass on the other."""
