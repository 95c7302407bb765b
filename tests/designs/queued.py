"""A loop that does not wait for its hooks, and whose envs run ahead of it. `bugs` names faults to switch on.

A seeded generator stands for the scheduler: it decides how far each thread has got, so that runs repeat.
"""

import random
from collections import deque

import numpy as np

from rl_conformance import Adapter, Cadence, Dialect, Feature, Hook, Limits, Profile

QUEUE, AHEAD = 2, 2


class Runner:
    """An env on a thread of its own."""

    def __init__(self, env):
        self.env, self.made, self.over = env, deque(), True

    def run_ahead(self, steps):
        while len(self.made) < steps:
            if self.over:
                self.env.reset()
            *_, terminated, truncated, _ = self.env.step(0)
            self.over = terminated or truncated
            self.made.append(self.over)

    def take(self):
        self.run_ahead(1)
        return self.made.popleft()


class Trainer:
    def __init__(self, rig, hear, bugs):
        self.rig, self.scenario, self.hear, self.bugs = rig, rig.scenario, hear, bugs
        self.chance = random.Random(self.scenario.describe())
        self.runner, self.evaluator = Runner(rig.env_makers()[0]()), None
        if self.scenario.evaluation:
            self.evaluator = Runner(rig.evaluation_env())
        self.queue, self.weights, self.steps = deque(), np.zeros(1), 0
        self.stopped, self.error = False, None

    def send(self, hook):
        if f"no-{hook}" not in self.bugs:
            self.queue.append((hook, self.steps + ("miscounts" in self.bugs)))
        self.deliver(keep=self.chance.randint(0, QUEUE))

    def deliver(self, keep):
        while len(self.queue) > keep:
            hook, steps = self.queue.popleft()
            try:
                vote = self.hear(hook, timesteps=steps)
                self.stopped |= not (vote is None or vote or "deaf" in self.bugs)
            except Exception as error:
                self.error = self.error or error
                self.stopped |= "trains-on" not in self.bugs

    def fit(self, budget):
        self.send("training_start")
        while self.steps < budget and not self.stopped:
            before = self.steps
            self.collect()
            for _ in range(self.scenario.updates):
                self.rig.note_update()
                self.weights += 1
                self.send("train_step")
            if self.is_due(self.scenario.checkpoint, before):
                (self.rig.folder / f"{self.steps}.pkl").touch()
            if self.is_due(self.scenario.evaluation, before):
                self.evaluate()
        self.send("training_end")
        self.deliver(keep=0)
        if self.error:
            raise self.error

    def collect(self):
        for _ in range(self.scenario.rollout):
            self.runner.take()
            self.steps += 1
            self.runner.run_ahead(self.chance.randint(0, AHEAD))
            self.send("step")
            if self.stopped:
                return

    def is_due(self, node, before):
        early = self.scenario.rollout if "early" in self.bugs else 0
        return node and (self.steps + early) // node.period > (before + early) // node.period

    def evaluate(self):
        self.send("evaluation_start")
        for _ in range(self.scenario.evaluation.amount + self.bugs.count("more") - self.bugs.count("fewer")):
            while not self.evaluator.take():
                self.runner.run_ahead(self.chance.randint(0, AHEAD))
            if self.stopped:
                break
        self.evaluator.run_ahead(self.chance.randint(0, 1))
        self.send("evaluation_end")


class QueuedAdapter(Adapter):
    def __init__(self, *bugs, hook_delivery="queued"):
        self.bugs = bugs
        hooks = ("training_start", "step", "train_step", "evaluation_start", "evaluation_end", "training_end")
        self.profile = Profile(
            name="Queued",
            hooks={Hook(hook): {"timesteps"} for hook in hooks},
            features={Feature.WEIGHTS, Feature.UPDATES, Feature.EVALUATION, Feature.CHECKPOINTS},
            dialect=Dialect(
                lag=QUEUE + AHEAD,
                hook_delivery=hook_delivery,
                stop_latency="bounded",
                stop_steps=QUEUE + 1,
                evaluation=Cadence(checked="iteration"),
                checkpoints=Cadence(checked="iteration"),
            ),
            limits=Limits(max_envs=1, max_callbacks=1),
        )

    def wrap(self, probe):
        return probe.hear

    def evaluation(self, rig, node, on_best, after):
        return None

    def checkpoint(self, rig, node):
        rig.watch_checkpoints(lambda: rig.folder.glob("*.pkl"))

    def build(self, rig, callbacks):
        trainer = Trainer(rig, callbacks[0] if callbacks else lambda hook, **values: None, self.bugs)
        rig.watch_weights(lambda: trainer.weights)
        return trainer

    def train(self, trainer, callbacks, run):
        trainer.fit(run.budget)
