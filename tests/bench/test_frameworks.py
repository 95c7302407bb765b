from importlib.util import find_spec

import pytest

from tests.bench.measuring import WORKLOADS, workloads_of
from tests.support import require

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("needed", "target", "lacking"),
    [
        ("torch", "reference", set()),
        ("stable_baselines3", "stable_baselines3", {"idle", "loss"}),
        ("stable_baselines3", "stable_baselines3:SAC", {"idle", "loss"}),
        ("torchrl", "torchrl", {"nested"}),
        ("pytorch_lightning", "lightning", {"nested", "loss"}),
        ("pluggy", "rl_conformance.adapters.pluggy:PluggyAdapter", {"nested", "training"}),
    ],
)
def test_each_bundled_benchmark_drives_the_real_framework(needed, target, lacking):
    require(find_spec(needed), needed)
    assert workloads_of(target) == set(WORKLOADS) - lacking
