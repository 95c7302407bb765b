"""`--rl-bench` and its gate. No test here asserts a speed: the slow dispatcher is slow by orders."""

import json
import re
from importlib.util import find_spec

import pytest

from tests.support import require

require(find_spec("pytest_benchmark"), "pytest-benchmark")

import pytest_benchmark.plugin  # noqa: E402, F401  (pytester forgets what an inner run imports first)

BRIEFLY = ["-p", "pytest_benchmark.plugin", "--benchmark-max-time=0", "--benchmark-min-rounds=3"]
BRIEFLY += ["-W", "ignore::pytest.PytestAssertRewriteWarning"]
CODE = """
import time

class Dispatch(Benchmark):
    def __init__(self, deed):
        self.deed = deed

    def callback(self):
        return lambda hook, trainer: None

    def step(self, callbacks):
        trainer = Trainer(None, 1)
        trainer.callbacks = callbacks
        return lambda: self.deed(trainer)

def timed(deed=Trainer.step_hook, *arguments, **profile):
    adapter = TinyAdapter(*arguments, **profile)
    adapter.benchmark = lambda: Dispatch(deed)
    return adapter

def slow(trainer):
    time.sleep(0.005)
    trainer.step_hook()

kept = []
"""


def bench(project, adapters, *options, **more):
    project.target(adapters, code=CODE)
    return project.judge(*BRIEFLY, *options, **more)


def test_a_dispatcher_that_is_slowed_on_purpose_trips_the_gate(project):
    run = bench(project, "timed(), timed(slow, name='Slow')", "--rl-bench-max=200", "-k", "step[100]")
    assert (run.code, run.counts["passed"], run.counts["failed"]) == (1, 1, 1)
    assert re.search(r"mypkg Slow: a step with 100 callbacks takes [\d,.]+ times as long", run.text)


def test_the_figures_reach_the_terminal_each_report_and_pytest_benchmark(project):
    reports = [f"--rl-report=out.{ending}" for ending in ("json", "md", "html")]
    options = ["--rl-bench", "--benchmark-json=bench.json", "-m", "rl_bench", "-k", "not memory", *reports]
    run = bench(project, "timed(name='<b>|')", *options, worker=True)
    assert (run.code, run.counts["passed"], run.counts["skipped"]) == (0, 5, 12)
    assert re.search(r"^ +mypkg <b>\|( +-?[\d,.]+ \+/-[\d,.]+){6}$", run.text, re.M)

    (overhead,) = json.loads((project.path / "out.json").read_text("utf-8"))["benchmarks"]
    assert {figure["quantity"] for figure in overhead["figures"]} == {
        "seconds",
        "ratio",
        "seconds_each",
        "share",
    }
    assert all(figure["low"] <= figure["median"] <= figure["high"] for figure in overhead["figures"])
    assert "mypkg \\<b\\>\\|" in (project.path / "out.md").read_text("utf-8")
    page = (project.path / "out.html").read_text("utf-8")
    assert (page.count("<circle"), "<b>|" in page) == (8, False)
    saved = json.loads((project.path / "bench.json").read_text("utf-8"))["benchmarks"]
    assert [entry["stats"]["rounds"] for entry in saved] == [3] * 5


def test_saving_and_comparing_work_as_in_pytest_benchmark(project):
    options = ["--rl-bench", "-k", "step[1]"]
    assert bench(project, "timed()", *options, "--benchmark-autosave").code == 0
    comparing = ["--benchmark-compare", "--benchmark-compare-fail=median:0.001"]
    run = bench(project, "timed(slow)", *options, *comparing)
    assert run.code != 0
    assert "Performance has regressed" in run.text


@pytest.mark.parametrize(
    ("deed", "leaks"), [("lambda t: kept.append(t.notify('step'))", True), ("Trainer.step_hook", False)]
)
def test_a_leak_shows_in_the_bytes_kept(project, deed, leaks):
    bench(
        project,
        f"timed({deed})",
        "--rl-bench",
        "-k",
        "memory",
        "--benchmark-min-rounds=1",
        "--rl-report=o.json",
    )
    (figure,) = json.loads((project.path / "o.json").read_text("utf-8"))["benchmarks"][0]["figures"]
    assert (figure["median"] > 100_000) == leaks


def test_benchmarks_change_no_verdict(project):
    plain = bench(project, "timed(Trainer.step_hook, Deaf)")
    measured = bench(project, "timed(Trainer.step_hook, Deaf)", "--rl-bench", "-k", "not bench.memory")
    assert measured.results == plain.results


@pytest.mark.parametrize(
    ("deed", "words"),
    [("lambda t: None", "sends the hook to each callback"), ("lambda t: 1 / 0", "ZeroDivisionError")],
)
def test_a_broken_benchmark_gets_one_error(project, deed, words):
    run = bench(project, f"timed({deed})", "--rl-bench", "-m", "rl_bench")
    assert (run.code, run.counts["failed"]) == (1, 1)
    assert words in run.text


@pytest.mark.parametrize("options", [["-k", "abort.stops"], ["--benchmark-disable", "-k", "step[100]"]])
def test_a_gate_that_measured_nothing_does_not_pass(project, options):
    run = bench(project, "timed()", "--rl-bench-max=2", *options)
    assert run.code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "--rl-bench-max checked nothing" in run.text


def test_an_adapter_without_a_benchmark_is_skipped(project):
    run = bench(project, "TinyAdapter()", "--rl-bench", "-k", "abort.stops or bench.step", "-rs")
    assert (run.code, run.counts["passed"], run.counts["skipped"]) == (0, 1, 4)
    assert "no benchmark of step" in run.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([*BRIEFLY, "--rl-bench-max=0"], "a ratio above 0"),
        ([*BRIEFLY, "--rl-bench", "--rl-cov"], "make two runs"),
        ([*BRIEFLY, "--rl-bench", "-p", "xdist.plugin", "-n", "2"], "does not run under xdist"),
        (["--rl-bench"], "pip install pytest-benchmark"),
    ],
)
def test_what_would_spoil_the_timing_is_refused(project, options, words):
    run = project.judge(*options, target="tiny.py", worker=True)
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert words in run.text
