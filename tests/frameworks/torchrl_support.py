"""What the tests of TorchRL and of BenchMARL share. It imports neither."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager

from rl_conformance.contracts import CONTRACTS
from rl_conformance.engine.judge import Judge, Settings
from rl_conformance.engine.target import Launch, Target
from rl_conformance.known_failures.bundled import bundled_entries
from tests.support import REPOSITORY, first_violation


class Run:
    """One run of the command that users type, with its report."""

    def __init__(self, folder, *arguments):
        command = [sys.executable, "-m", "pytest", "--rl-report=out.json", *arguments]
        command += ["-pno:cacheprovider", "-pno:benchmark"]  # both make a folder
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.folder, self.code, self.output = folder, done.returncode, done.stdout + done.stderr
        report = json.loads((folder / "out.json").read_text("utf-8"))
        (self.target,) = report["targets"]
        self.results = {(result["variant"], result["contract"]): result for result in report["results"]}

    def having(self, variant, *statuses):
        """The contracts that have one of these statuses in a variant."""
        found = self.results.items()
        return {contract for (name, contract), r in found if name == variant and r["status"] in statuses}


def kept_profiles(target):
    return json.loads((REPOSITORY / "docs" / "profiles" / f"{target}.json").read_text("utf-8"))["variants"]


def listed(framework, variant, version):
    """The contracts that have a bundled known failure."""
    return {entry.contract for entry in bundled_entries(framework) if entry.applies(variant, version)}


@contextmanager
def only_variant(target):
    with closing(Target(target, Launch([str(REPOSITORY)], in_process=True))) as started:
        (profile,) = started.hello.variants
        yield started, profile


def verdict(target, contract, **settings):
    """One contract's result for a target with one variant, judged in this process."""
    with only_variant(target) as variant:
        return Judge(*variant, Settings(depth="quick", **settings)).verdict(CONTRACTS[contract])


def caught(target, contract):
    """The same for a target with a seeded fault, from the first scenario that shows it."""
    with only_variant(target) as variant:
        return first_violation(*variant, contract)
