"""A plain-Python trainer with an adapter. It needs no torch, so it starts in a fraction of a second.

Use it as the target `tests/tiny/framework.py`. For a faulty one, write a file such as:

    from tests.tiny.framework import TinyAdapter, Trainer

    class Deaf(Trainer):
        def step_hook(self):
            super().step_hook()
            return True

    adapters = [TinyAdapter(Deaf)]
"""

from rl_conformance import Adapter, Feature, Hook, Limits, Profile


class Trainer:
    def __init__(self, env, rollout):
        self.env, self.rollout = env, rollout
        self.timesteps, self.observation, self.callbacks = 0, None, []

    def notify(self, hook):
        return [callback(hook, self) for callback in self.callbacks]

    def step_hook(self):
        return all(vote is None or vote for vote in self.notify("step"))

    def count(self):
        self.timesteps += 1

    def collect(self):
        self.notify("rollout_start")
        for _ in range(self.rollout):
            self.observation, _, terminated, truncated, _ = self.env.step(0)
            if terminated or truncated:
                self.observation, _ = self.env.reset()
            self.count()
            if not self.step_hook():
                return False
        self.notify("rollout_end")
        return True

    def loop(self, budget):
        end = self.timesteps + budget
        while self.timesteps < end and self.collect():
            pass

    def learn(self, budget, callbacks):
        self.callbacks = callbacks
        if self.observation is None:
            self.observation, _ = self.env.reset()
        self.notify("training_start")
        try:
            self.loop(budget)
        finally:
            self.notify("training_end")


class TinyAdapter(Adapter):
    def __init__(self, trainer_class=Trainer, name="Tiny", **profile):
        self.trainer_class = trainer_class
        hooks = (Hook.TRAINING_START, Hook.ROLLOUT_START, Hook.TRAINING_END)
        after_a_step, seeing = (Hook.STEP, Hook.ROLLOUT_END), {"timesteps", "observations"}
        defaults = {
            "hooks": {hook: {"timesteps"} for hook in hooks} | dict.fromkeys(after_a_step, seeing),
            "features": {Feature.CONTINUE},
            "limits": Limits(max_envs=1),
        }
        self.profile = Profile(name=name, **{**defaults, **profile})

    def wrap(self, probe):
        return lambda hook, trainer: probe.hear(
            hook, timesteps=trainer.timesteps, observations=trainer.observation
        )

    def build(self, rig, callbacks):
        return self.trainer_class(rig.env(), rig.scenario.rollout)

    def train(self, trainer, callbacks, run):
        trainer.learn(run.budget, callbacks)


adapters = [TinyAdapter()]
