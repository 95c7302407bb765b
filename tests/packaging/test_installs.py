"""The project as users get it: from a wheel or a git URL, used in a folder outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec

import pytest

from tests.support import REPOSITORY, require

ENV = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST_"))}


def run(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    require(find_spec("hatchling"), "hatchling")
    folder = tmp_path_factory.mktemp("source")
    junk = shutil.ignore_patterns("bin", "obj", "target", "__pycache__")
    for name in ("conformance", "reference_impl"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=junk)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    require(shutil.which("git"), "git")
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    run("git", *settings, "commit", "-qm", "Copy the tree", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_install_runs_the_reference_and_a_users_adapter(origin, source, tmp_path):
    require(find_spec("torch"), "torch")
    environment, project = tmp_path / "environment", tmp_path / "project"
    venv.create(environment, symlinks=os.name != "nt")
    python = shutil.which("python", path=environment / ("Scripts" if os.name == "nt" else "bin"))
    packages = next(environment.glob("**/site-packages"))
    # The dependencies are borrowed, so that nothing is downloaded.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
    run(python, "-m", "pip", "install", "-q", "--ignore-installed", *offline, origin(source), cwd=tmp_path)
    installed = {path.name for path in packages.iterdir() if path.is_dir() and "." not in path.name}
    assert installed == {"rl_conformance", "rl_reference"}

    project.mkdir()
    shutil.copy(REPOSITORY / "tests" / "tiny" / "framework.py", project / "mine.py")
    where = run(python, "-c", "import rl_conformance; print(rl_conformance.__file__)", cwd=project)
    assert where.startswith(str(environment))
    targets = ("--rl-conformance=reference", "--rl-conformance=mine.py")
    options = (
        "--rl-depth=quick",
        "--rl-strict",
        "--rl-report=report.json",
        "-k",
        "Tiny or (PPO and learner)",
    )
    run(python, "-m", "pytest", *targets, *options, cwd=project)
    results = json.loads((project / "report.json").read_text("utf-8"))["results"]
    assert {result["target"] for result in results if result["status"] == "passed"} == {
        "reference",
        "mine.py",
    }
