"""What discovery says of each name that a package of subclasses exports."""

from importlib.util import find_spec

from tests.core.test_discovery import start  # noqa: F401
from tests.support import require

require(find_spec("torch"), "torch")

EXPORTS = """
import abc
import rl_reference
from rl_reference import DQN

__all__ = ["Mine", "Gone", "Optional", "Base", "Alien", "DQN", "Bare", "Network", "Config", "tools"]
Optional = None
class Mine(rl_reference.PPO): pass
class Base(rl_reference.PPO, abc.ABC):
    @abc.abstractmethod
    def bonus(self): pass
class Alien:
    def fit(self): pass
class Bare(rl_reference.Callback):
    def train(self): pass
class Network:
    def forward(self): pass
    def train(self): pass
class Config: pass
"""


def test_each_exported_algorithm_is_judged_or_listed_with_a_reason_and_a_cure(start):  # noqa: F811
    hello = start("mypkg", {"mypkg/__init__.py": EXPORTS, "mypkg/tools.py": ""})
    wanted = {
        "Gone": "is missing",
        "Optional": "is missing or None",
        "DQN": "another package",
        "Base": "it lacks bonus",
        "Alien": "no framework that we know",
        "Bare": "builds on the reference trainer",
    }
    assert ([profile.name for profile in hello.variants], hello.paths) == (["Mine"], ("mypkg",))
    assert [each.name for each in hello.left_out] == list(wanted)
    assert all(wanted[each.name] in each.reason and each.fix for each in hello.left_out)
