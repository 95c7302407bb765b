"""A vector env that resets in place of its next step, under a loop that knows it and one that does not."""

import numpy as np

from rl_conformance import Adapter, Dialect, Hook, Limits, Profile
from tests.designs.judging import started
from tests.support import verdicts, with_status


class NextStep(Adapter):
    profile = Profile(
        name="NextStep",
        hooks={Hook.STEP: {"timesteps", "rewards"}, Hook.ROLLOUT_END: {"memory"}},
        dialect=Dialect(
            autoreset="next_step",
            stop_channel="none",
            rollouts="variable",
            budget="exact",
            budget_unit="vector_steps",
        ),
        limits=Limits(max_envs=1, max_callbacks=1),
    )

    def __init__(self, *, skips_resets, counts_from=0):
        self.skips_resets, self.counts_from = skips_resets, counts_from

    def wrap(self, probe):
        return probe

    def build(self, rig, callbacks):
        return rig.env()

    def train(self, env, callbacks, run):
        before, done, rows = env.reset()[0], False, []
        while len(rows) < run.budget:
            resets = done
            after, reward, *ends, _ = (env.reset()[0], 0, False, {}) if resets else env.step(0)
            if not (resets and self.skips_resets):
                rows.append((before, after))
                memory = {"observations": np.array(rows)[:, 0], "next_observations": np.array(rows)[:, 1]}
                for probe in callbacks:
                    probe.hear(Hook.STEP, timesteps=self.counts_from + len(rows), rewards=[reward])
                    probe.hear(Hook.ROLLOUT_END, memory=memory)
            before, done = after, any(ends)


def failures(**design):
    with started(NextStep(**design)) as target:
        results = verdicts(target, "NextStep")
    return {contract: results[contract].message for contract in with_status(results, "failed", "advice")}


def test_a_loop_that_leaves_resets_out_passes():
    assert failures(skips_resets=True) == {}


def test_each_failure_that_a_reset_causes_names_it():
    found = failures(skips_resets=False)
    assert found.keys() > {
        "ordering.step-follows-env",
        "counting.frames",
        "counting.budget",
        "counting.timesteps",
    }
    assert [name for name, message in found.items() if "only reset, in place of a step" not in message] == []


def test_a_failure_before_any_reset_is_not_put_down_to_one():
    assert "only reset" not in failures(skips_resets=False, counts_from=1)["counting.timesteps"]
