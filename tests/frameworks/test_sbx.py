"""SBX has no adapter. Its algorithms are subclasses of Stable-Baselines3's on JAX, which discovery takes."""

from importlib.util import find_spec

from tests.frameworks.test_stable_baselines3 import run_suite
from tests.support import require

require(find_spec("sbx"), "sbx-rl")

# Each algorithm compiles for a minute, so the package is made to export two.
TWO_OF_THEM = "import sbx\nsbx.__all__ = ['DQN', 'PPO']\nadapters = [sbx]\n"


def test_two_algorithms_are_judged_with_their_weights_watched(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    (tmp_path / "two.py").write_text(TWO_OF_THEM)
    done, report = run_suite(tmp_path, "--rl-conformance=two.py", "--rl-depth=quick", "--rl-timeout=120")
    statuses = {(result["variant"], result["contract"]): result["status"] for result in report["results"]}
    # Its PPO tests `on_step() is False`, and does not refresh `locals` before rollout_end.
    # Its DQN divides target_update_interval by the number of envs in `_setup_model`, and so again on a load.
    assert {key for key, status in statuses.items() if status in ("failed", "error")} == {
        ("DQN", "state.settings-stay"),
        ("PPO", "abort.false-values"),
        ("PPO", "locals.fresh-at-rollout-end"),
    }, done.stdout
    for variant in ("DQN", "PPO"):
        assert statuses[variant, "abort.no-update-after"] == "passed"
        assert statuses[variant, "state.weights-resume"] == "passed"
        assert statuses[variant, "state.optimizer-resumes"] == "unsupported"
