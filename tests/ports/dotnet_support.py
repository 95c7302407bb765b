"""The .NET SDK, and an install of this project's wheel that has no torch."""

import functools
import importlib.metadata
import json
import os
import shlex
import shutil
import subprocess
import sys
import uuid
import venv
from dataclasses import dataclass

from packaging.requirements import Requirement

from tests.support import REPOSITORY, require

LOOP_FAMILIES = ("ordering", "counting", "abort", "locals", "loss", "triggers", "evaluation", "state")
WITHOUT_BUILD_OUTPUT = shutil.ignore_patterns("bin", "obj", "target", "__pycache__")
_QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_ADD_GLOBAL_TOOLS_TO_PATH": "false",
}
_NO_NUGET = (
    "<configuration><packageSources><clear/></packageSources>"
    "<auditSources><clear/></auditSources></configuration>"
)


@dataclass(frozen=True)
class Outcome:
    """One run of the suite."""

    code: int
    output: str
    results: list[dict]

    def statuses(self, variant):
        """The status of each contract of the loop families."""
        return {
            result["contract"]: result["status"]
            for result in self.results
            if result["variant"] == variant and family(result["contract"]) in LOOP_FAMILIES
        }

    def having(self, variant, *statuses):
        return {contract for contract, status in self.statuses(variant).items() if status in statuses}

    def result(self, variant, contract):
        return next(r for r in self.results if (r["variant"], r["contract"]) == (variant, contract))


class Workshop:
    """A folder in which commands run with the SDK and the installed wheel first on the PATH."""

    def __init__(self, tmp_path_factory):
        dotnet = shutil.which("dotnet") or shutil.which("dotnet", path=os.environ.get("DOTNET_ROOT", ""))
        require(dotnet, "The .NET SDK (dotnet, on the PATH or in DOTNET_ROOT)")
        self.folder = tmp_path_factory.mktemp("dotnet")
        (self.folder / "nuget.config").write_text(_NO_NUGET)
        scripts = install_without_torch(tmp_path_factory.getbasetemp())
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST_"))}
        path = os.pathsep.join((str(scripts), os.path.dirname(dotnet), os.environ["PATH"]))
        self._env = inherited | _QUIET | {"PATH": path, "DOTNET_CLI_HOME": str(scripts.parent / "home")}

    def which(self, program):
        return shutil.which(program, path=self._env["PATH"])

    def run(self, *words, **env):
        if words[0] == "pytest":  # it is only linked into the install, and has no script there
            words = ("python", "-m", *words)
        return subprocess.run(
            [self.which(words[0]), *map(str, words[1:])],
            cwd=self.folder,
            env=self._env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    def build(self, project):
        built = self.run("dotnet", "build", project, "--disable-build-servers")
        assert built.returncode == 0, built.stdout + built.stderr

    def judge(self, command, *options, **env):
        """Run the suite on a command, given as its words."""
        return self.report(["pytest", f"--rl-conformance=exec:{shlex.join(command)}", *options], **env)

    def report(self, words, **env):
        """Run a pytest command, with a report added."""
        report = self.folder / f"{uuid.uuid4().hex}.json"
        ran = self.run(*words, f"--rl-report={report}", **env)
        assert report.exists(), ran.stdout + ran.stderr
        results = json.loads(report.read_text(encoding="utf-8"))["results"]
        return Outcome(ran.returncode, ran.stdout + ran.stderr, results)


def family(contract):
    return contract.partition(".")[0]


@functools.cache
def install_without_torch(base):
    """Build the wheel and install it offline, with only what it requires. Gives the scripts' folder."""
    source, environment = base / "dotnet-source", base / "dotnet-venv"
    for folder in ("conformance", "reference_impl"):
        shutil.copytree(REPOSITORY / folder, source / folder, ignore=WITHOUT_BUILD_OUTPUT)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    for output in ("bin", "obj"):  # as in a checkout where someone has built the client
        (stray := source / "reference_impl/dotnet/RlConformance.Client" / output).mkdir()
        (stray / "Stray.cs").write_text("not C#")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)

    venv.create(environment, symlinks=os.name != "nt")
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=scripts)
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "--quiet"]
    subprocess.run([*pip, "install", "--no-index", "--no-deps", *source.glob("dist/*.whl")], check=True)

    packages = next(environment.glob("**/site-packages"))
    _link_requirements(next(iter(importlib.metadata.distributions(path=[str(packages)]))), packages)
    return scripts


def _link_requirements(distribution, packages):
    for requirement in map(Requirement, distribution.requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            needed = importlib.metadata.distribution(requirement.name)
            for name in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(needed.locate_file(name))
            _link_requirements(needed, packages)
