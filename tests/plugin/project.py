"""A user's folder with the tiny framework in it, and runs of pytest there."""

import json
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import REPOSITORY

FAULTS = """
import os

from tiny import Trainer


class Deaf(Trainer):
    def step_hook(self):
        super().step_hook()
        return True


class Miscounts(Trainer):
    def notify(self, hook):
        self.timesteps += hook == "step"
        votes = super().notify(hook)
        self.timesteps -= hook == "step"
        return votes


class Both(Deaf, Miscounts):
    pass


class Untidy(Trainer):
    def learn(self, budget, callbacks):
        self.callbacks = callbacks
        if self.observation is None:
            self.observation, _ = self.env.reset()
        self.notify("training_start")
        self.loop(budget)
        self.notify("training_end")


class Dies(Deaf):
    def loop(self, budget):
        if self.timesteps:
            os._exit(0)
        super().loop(budget)
"""
HEAD = "from faults import *\nfrom rl_conformance import *\nfrom tiny import *\n"


@dataclass
class Run:
    """What a run of pytest gave."""

    result: pytest.RunResult
    report: dict

    @property
    def results(self):
        return self.report.get("results", [])

    @property
    def code(self):
        return self.result.ret

    @property
    def text(self):
        return "\n".join(self.result.outlines + self.result.errlines)

    @property
    def counts(self):
        return self.result.parseoutcomes()

    def having(self, *statuses):
        return {result["contract"] for result in self.results if result["status"] in statuses}

    def of(self, contract):
        [result] = [result for result in self.results if result["contract"] == contract]
        return result


class Project:
    def __init__(self, pytester, report):
        self.pytester, self.path, self._report = pytester, pytester.path, report
        shutil.copy(REPOSITORY / "tests/tiny/framework.py", self.path / "tiny.py")
        self.write("faults.py", FAULTS)

    def write(self, name, text):
        path = Path(self.path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), "utf-8")
        return path

    def target(self, *adapters, name="mypkg.py", code=""):
        """Write a target with these adapters, each given as source text."""
        self.write(name, f"{HEAD}{textwrap.dedent(code)}\nadapters = [{', '.join(adapters)}]\n")

    def judge(self, *arguments, worker=False, target="mypkg.py", **more):
        """A quick run. Without `worker` the target runs in this process, which is much cheaper."""
        mode = [] if worker else ["--rl-in-process"]
        return self.pytest(f"--rl-conformance={target}", "--rl-depth=quick", *mode, *arguments, **more)

    def pytest(self, *arguments, report=True, interrupted=False):
        self._report.unlink(missing_ok=True)
        arguments += (f"--rl-report={self._report}",) if report else ()
        result = self.pytester.runpytest_inprocess(*arguments, no_reraise_ctrlc=interrupted)
        written = json.loads(self._report.read_text("utf-8")) if self._report.exists() else {}
        return Run(result, written)
