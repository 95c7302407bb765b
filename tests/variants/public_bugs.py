"""Bugs that users have reported in public of other frameworks, each rebuilt by its kind on the reference."""

from dataclasses import replace
from statistics import fmean

from rl_reference import DQN, Dispatcher, EveryNTimesteps, Recorder
from tests.variants.designs import ScoresEpisodeReturns
from tests.variants.parts import ListAware, fault


@fault("ordering.step-follows-env", "counting.step-per-env-step")
class StepHookAfterTheReset(DQN):
    """Two episodes of 3 steps: 4 step hooks in the first."""

    def report_step(self, step):
        go_on = super().report_step(step)
        return (self.dispatcher.step() if step.dones.any() else True) and go_on


@fault("counting.episodes")
class EpisodeEndsTwiceOnTheBatchsEdge(DQN):
    """The batch ends exactly on an episode's end: episode_end twice."""

    def report_episode_ends(self):
        ended = list(self.stepper.ended)
        super().report_episode_ends()
        if self.rollout_is_full():
            self.stepper.ended.extend(ended)
            super().report_episode_ends()


@fault(
    "counting.budget",
    "counting.continue",
    "counting.restart",
    "abort.only-when-asked",
    "abort.not-sticky",
    "state.counters-resume",
)
class OneRoundShort(DQN):
    """3 rounds asked for: 2 run."""

    def has_budget(self):
        made = self.num_timesteps - self.start_timesteps
        return made + (self.rollout_length * self.env.num_envs if made else 0) < self.budget


@fault("triggers.cadence")
class PeriodCountsCalls(EveryNTimesteps):
    """4 envs, a period of 100 timesteps, 400 in all: 1 firing."""

    def is_due(self):
        return self.num_timesteps // self.env.num_envs % self.interval == 0


@fault(
    "counting.timesteps",
    "counting.fresh-at-every-hook",
    "counting.continue",
    "counting.restart",
    "triggers.cadence",
    "triggers.cadence-across-runs",
    "triggers.child-sees",
    "evaluation.cadence",
    "evaluation.score",
    "state.save-once",
    "state.counters-resume",
)
class CountsOneMoreInEachRollout(DQN):
    """20 steps in rollouts of 5: the counter reads 24."""

    def end_rollout(self, steps):
        self.num_timesteps += 1
        self.start_timesteps += 1
        return super().end_rollout(steps)


@fault("ordering.completes", "abort.stops")
class SummarisesNoUpdates(DQN):
    """A stop in the first rollout, before any update: a crash while summarising."""

    def learn(self, budget, callbacks=None, *, restart=False):
        self.losses = []
        super().learn(budget, callbacks, restart=restart)
        if self.num_timesteps > self.start_timesteps:
            self.logger.debug("mean loss %s", fmean(self.losses))

    def train_group(self, group, batch):
        self.losses.append(0.0)
        super().train_group(group, batch)


@fault("ordering.list-is-transparent", "evaluation.cadence")
class ListLosesARareHook(ListAware):
    """A list that does not forward one rarely used hook: that hook is lost."""

    lost = "on_evaluation_end"

    def listeners(self, hook):
        return (each for each in super().listeners(hook) if not (each.lists and hook == self.lost))


@fault("triggers.own-event", "abort.stoppers")
class AfterChildFiresOnlyOnABest(Recorder):
    """Constant reward, 3 evaluations: the after-evaluation child fires once."""

    def fire_children(self, is_best):
        return not is_best or super().fire_children(is_best)


@fault("state.round-trip")
class PatienceStartsAgain(Dispatcher):
    """A callback's patience count, saved and loaded: back at 0. Such a callback is an evaluation's child."""

    def load_states(self, saved):
        for name, callback in self.named_listeners("on_state_load"):
            callback.n_calls = saved[name]["n_calls"]
            if not isinstance(callback.parent, Recorder):
                callback.on_state_load(saved[name]["state"])


@fault("evaluation.score")
class LabelsResultsWithTheRolloutsEnd(Recorder):
    """Evaluation every 5 steps, rollout of 16: all results labelled 16."""

    def evaluate(self):
        to_come = (self.trainer.rollout_length - self.trainer.rollout_steps) * self.env.num_envs
        return replace(super().evaluate(), timestep=self.num_timesteps + to_come)


@fault("evaluation.score", "evaluation.cadence", given=[ScoresEpisodeReturns])
class FirstGroupCutsTheSharedRollout(Recorder):
    """Two groups whose episodes end at steps 2 and 5: the first consumer cuts the rollout, and both get 2."""

    def summarize(self, rollouts):
        cut = len(next(iter(rollouts.values()))[0].rewards) if len(rollouts) > 1 else None
        return super().summarize(
            {
                group: [replace(episode, rewards=episode.rewards[:cut]) for episode in episodes]
                for group, episodes in rollouts.items()
            }
        )
