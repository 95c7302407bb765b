"""A tiny policy and loss for each of TorchRL's trainers, with the arguments that go with them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torchrl import modules, objectives
from torchrl.data import LazyTensorStorage, SamplerWithoutReplacement, TensorDictReplayBuffer

from rl_conformance.adapters.torchrl.env import WIDTH
from rl_conformance.harness.env import ACTIONS
from rl_conformance.scenario.loop import LoopScenario

Parts = tuple[torch.nn.Module, dict[str, Any]]
"""The policy that collects, and the trainer's arguments, `loss_module` among them."""


class Algorithm(NamedTuple):
    """One kind of trainer.

    Attributes:
        parts: Builds its parts from a scenario and the spec of the env's actions.
        own_terms: Keys that its loss always returns.
        continuous: Whether it takes continuous actions.
        on_policy: Whether it trains on each batch alone.
        stepper: Whether it trains through an `OptimizationStepper`.
        options: The options of its training that a scenario can switch on.
    """

    parts: Callable[[LoopScenario, Any], Parts]
    own_terms: tuple[str, ...] = ()
    continuous: bool = True
    on_policy: bool = False
    stepper: bool = False
    options: frozenset[str] = frozenset({"default_estimator"})


def _layer(outputs: int, inputs: int = WIDTH) -> Any:
    return modules.MLP(inputs, outputs, depth=0)


def _gaussian_actor(spec: Any) -> Any:
    network = torch.nn.Sequential(_layer(2), NormalParamExtractor())
    return modules.ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        distribution_class=modules.IndependentNormal,
        spec=spec,
        return_log_prob=True,
    )


def _state_critic() -> Any:
    return modules.ValueOperator(_layer(1), ["observation"])


def _action_critic() -> Any:
    return modules.ValueOperator(_layer(1, WIDTH + 1), ["observation", "action"])


def _in_epochs(loss: Any, scenario: LoopScenario) -> dict[str, Any]:
    return {"loss_module": loss, "num_epochs": 2 if scenario.has_option("two_epochs") else 1}


def _replaying(loss: Any) -> dict[str, Any]:
    return {
        "loss_module": loss,
        "replay_buffer": TensorDictReplayBuffer(storage=LazyTensorStorage(256), batch_size=4),
        "target_net_updater": objectives.SoftUpdate(loss, tau=0.1),
        "log_rewards": False,  # it would need a transform that sums them
    }


def _q_learning(scenario: LoopScenario, spec: Any, *, replay: bool) -> Parts:
    actor = modules.QValueActor(_layer(ACTIONS), spec=spec, in_keys=["observation"])
    greedy = modules.EGreedyModule(spec, eps_init=0.9)
    loss = objectives.DQNLoss(actor, action_space=spec, delay_value=replay)
    arguments = {**_replaying(loss), "greedy_module": greedy} if replay else _in_epochs(loss, scenario)
    return TensorDictSequential(actor, greedy), arguments


def _policy_gradient(loss_class: Any, scenario: LoopScenario, spec: Any) -> Parts:
    actor = _gaussian_actor(spec)
    arguments = {**_in_epochs(loss_class(actor, _state_critic()), scenario), "replay_buffer": None}
    if scenario.has_option("minibatches"):
        # As `PPOTrainer.from_env` has it: an epoch lasts until each frame was in a minibatch.
        frames = scenario.envs * scenario.rollout
        arguments["optim_steps_per_batch"] = None
        arguments["replay_buffer"] = TensorDictReplayBuffer(
            storage=LazyTensorStorage(frames),
            sampler=SamplerWithoutReplacement(),
            batch_size=-(-frames // scenario.updates),
        )
    return actor, arguments


def _soft_q(loss_class: Any, scenario: LoopScenario, spec: Any) -> Parts:
    actor = _gaussian_actor(spec)
    return actor, _replaying(loss_class(actor, _action_critic(), target_entropy=-1.0))


def _iql(scenario: LoopScenario, spec: Any) -> Parts:
    actor = _gaussian_actor(spec)
    # The witness's observations are large, and this loss takes the exponential of an advantage.
    return actor, _replaying(objectives.IQLLoss(actor, _action_critic(), _state_critic(), temperature=0.01))


def _ddpg(scenario: LoopScenario, spec: Any) -> Parts:
    actor = modules.Actor(_layer(1), spec=spec)
    return actor, _replaying(objectives.DDPGLoss(actor, _action_critic()))


def _td3(scenario: LoopScenario, spec: Any) -> Parts:
    from torchrl.trainers.algorithms.td3 import TD3OptimizationStepper

    actor = modules.Actor(_layer(1), spec=spec)
    loss = objectives.TD3Loss(actor, _action_critic(), bounds=(-1.0, 1.0))
    for_actor, for_critic = (
        torch.optim.Adam(weights.values(True, True))
        for weights in (loss.actor_network_params, loss.qvalue_network_params)
    )
    stepper = TD3OptimizationStepper(for_actor, for_critic)
    return actor, {**_replaying(loss), "optimization_stepper": stepper, "optimizer": for_critic}


def _on_policy(loss_class: Any, *own_terms: str) -> Algorithm:
    options = frozenset({"two_epochs", "minibatches"})
    return Algorithm(partial(_policy_gradient, loss_class), own_terms, on_policy=True, options=options)


# By name, since a version of TorchRL may lack some of the classes.
ALGORITHMS = {
    "Trainer": Algorithm(
        partial(_q_learning, replay=False),
        ("loss",),
        continuous=False,
        options=frozenset({"two_epochs", "default_estimator"}),
    ),
    "DQNTrainer": Algorithm(partial(_q_learning, replay=True), ("loss",), continuous=False),
    "OnPolicyTrainer": _on_policy(objectives.A2CLoss, "loss_objective", "loss_critic"),
    "A2CTrainer": _on_policy(objectives.A2CLoss, "loss_objective", "loss_critic"),
    "PPOTrainer": _on_policy(objectives.ClipPPOLoss, "loss_objective", "loss_critic"),
    "ReinforceTrainer": _on_policy(objectives.ReinforceLoss, "loss_actor", "loss_value"),
    "SACTrainer": Algorithm(partial(_soft_q, objectives.SACLoss), ("loss_actor", "loss_qvalue")),
    "CQLTrainer": Algorithm(partial(_soft_q, objectives.CQLLoss), stepper=True),
    "IQLTrainer": Algorithm(_iql, ("loss_actor", "loss_qvalue")),
    "DDPGTrainer": Algorithm(_ddpg, ("loss_actor", "loss_value")),
    "TD3Trainer": Algorithm(_td3, stepper=True),
}
