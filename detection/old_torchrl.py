"""TorchRL's plain `Trainer` in 0.13 to 0.15, with the one-file checkpoints that all of those have.

Only history.py uses it. Its hook, envs, policy and dialect are the bundled adapter's, which needs 0.15.
"""

import torch
import torchrl
from torchrl.collectors import Collector
from torchrl.trainers import Trainer

from rl_conformance import Adapter, Feature, Profile
from rl_conformance.adapters.torchrl import DIALECT
from rl_conformance.adapters.torchrl_algorithms import ALGORITHMS
from rl_conformance.adapters.torchrl_hook import HOOKS, ProbeHook
from rl_conformance.adapters.torchrl_parts import TensorEnv
from rl_conformance.profile import Origin

ALGORITHM = ALGORITHMS["Trainer"]


class OldTrainer(Adapter):
    profile = Profile(
        name="Trainer",
        hooks=HOOKS,
        features=frozenset(map(Feature, ("weights", "updates", "checkpoints", "load", "optimizer_state"))),
        dialect=DIALECT,
        origins=(Origin(framework="torchrl", version=torchrl.__version__, variant="Trainer"),),
    )

    def wrap(self, probe):
        return ProbeHook(probe)

    def checkpoint(self, rig, node):
        rig.watch_checkpoints(lambda: rig.folder.glob("*.pt"))

    def build(self, rig, callbacks):
        scenario, continuous = rig.scenario, ALGORITHM.continuous
        torch.manual_seed(scenario.seed)
        env = TensorEnv([make() for make in rig.env_makers(continuous=continuous)], continuous=continuous)
        policy, arguments = ALGORITHM.parts(scenario, env.action_spec_unbatched)
        weights = [weight for weight in arguments["loss_module"].parameters() if weight.requires_grad]
        optimizer = torch.optim.Adam(weights)
        if saving := scenario.checkpoint:
            arguments |= {
                "save_trainer_file": rig.folder / "trainer.pt",
                "save_trainer_interval": saving.period,
            }
        trainer = Trainer(
            collector=Collector(env, policy, frames_per_batch=scenario.envs * scenario.rollout),
            total_frames=rig.run.budget,
            frame_skip=1,
            optim_steps_per_batch=scenario.updates,
            optimizer=optimizer,
            progress_bar=False,
            **arguments,
        )
        for hook in callbacks:
            hook.register(trainer)
        rig.watch_weights(lambda: weights)
        rig.watch_optimizer(optimizer)
        return trainer

    def load(self, rig, callbacks, path):
        return self.build(rig, callbacks).load_from_file(path)

    def train(self, trainer, callbacks, run):
        trainer.total_frames = trainer.collected_frames + run.budget
        trainer.train()

    def close(self, trainer):
        trainer.shutdown()
