"""A small RL library (PPO and DQN) whose callbacks keep every contract of the conformance suite."""

from importlib.util import find_spec

import gymnasium

if _missing := [name for name in ("torch", "tqdm") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"The reference trainer needs {' and '.join(_missing)}. "
        "Install the extra: pip install 'pytest-rl-conformance[reference]'",
        name=_missing[0],
    )
if not hasattr(gymnasium.vector, "AutoresetMode"):
    raise ImportError(
        f"The reference trainer needs Gymnasium 1.1 or later, and this is {gymnasium.__version__}. "
        "Upgrade it: pip install 'gymnasium>=1.1'"
    )

from .archive import CheckpointError
from .callbacks import Callback, Callbacks, Trigger
from .checkpoints import Checkpointer
from .dispatch import Dispatcher
from .dqn import DQN, DQNLearner
from .envs import Resumable
from .evaluation import Episode, Evaluation, Recorder
from .learners import GradientLearner, Learner
from .locals import Locals
from .log import TrainingLog
from .policies import Policy
from .ppo import PPO, PPOLearner
from .progress import ProgressBar
from .stoppers import StopAfterEpisodes, StopOnNoImprovement, StopOnRewardThreshold
from .trainer import Trainer
from .triggers import EveryNTimesteps

__all__ = [
    "DQN",
    "PPO",
    "Callback",
    "Callbacks",
    "CheckpointError",
    "Checkpointer",
    "DQNLearner",
    "Dispatcher",
    "Episode",
    "Evaluation",
    "EveryNTimesteps",
    "GradientLearner",
    "Learner",
    "Locals",
    "PPOLearner",
    "Policy",
    "ProgressBar",
    "Recorder",
    "Resumable",
    "StopAfterEpisodes",
    "StopOnNoImprovement",
    "StopOnRewardThreshold",
    "Trainer",
    "TrainingLog",
    "Trigger",
]
