"""A framework that a package adds by entry point is a target, and can have a benchmark."""

from importlib.util import find_spec

from tests.core.test_frameworks import judge
from tests.support import require

require(find_spec("pytest_benchmark"), "pytest-benchmark")


def test_the_framework_is_a_target_with_a_benchmark(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or pytest-benchmark would switch itself off
    done, report = judge(tmp_path, "--rl-conformance=toy", "--rl-bench", "-k", "step")
    (target,) = report["targets"]
    assert (target["version"], target["found"]) == ("3.1", "the entry point toyrl.conformance"), done.stdout
    assert "step" in {figure["workload"] for figure in report["benchmarks"][0]["figures"]}
