"""A commented adapter for a Python package, and a GitHub Actions workflow that runs the suite on it."""

import argparse
import importlib.metadata
import json
import keyword
import re
import sys
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line
from rl_conformance.starters import Starter

_WORKFLOW = Path(".github", "workflows", "rl-conformance.yml")
_KNOWN = "rl-known.toml"
_REMOTE_SCHEMES = ("https", "git+https", "git+ssh")


class _Template(Template):
    delimiter = "@"  # a workflow has its own use for `$`


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The package, and where CI gets the suite from."""
    parser.add_argument("package", metavar="PACKAGE", help="your framework's import name")
    parser.add_argument(
        "--source",
        metavar="URL_OR_PATH",
        help="where the workflow installs this suite from: a git+https URL, or a path in your repository "
        "(default: the URL that this install came from, if any)",
    )


def plan(arguments: argparse.Namespace) -> Starter:
    """Both files, for a working folder that is the root of the package's repository."""
    from rl_conformance.contracts import loading  # which `--help` need not wait for

    package = _import_name(arguments.package)
    has_contracts = any(map(loading.defines_contracts, loading.conftests(Path.cwd())))
    source = _installed_from() if arguments.source is None else _checked_source(arguments.source)
    adapter = f"{package.replace('.', '_')}_adapter.py"
    values = {
        "package": package,
        "adapter": adapter,
        "known": _KNOWN,
        "noconftest": "" if has_contracts else " --noconftest",
        "source": json.dumps(source, ensure_ascii=False),  # a JSON string is a YAML string
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "hypothesis": importlib.metadata.version("hypothesis"),
    }
    advice = [
        f"First fill in the three TODOs in {adapter}; the guide is docs/writing-an-adapter.md.",
        "A package that subclasses the algorithms of a supported framework (docs/subclasses.md) needs",
        f"no adapter: use --rl-conformance={package}, here and in the workflow.",
    ]
    if not source:
        advice.append(f"The suite is not on PyPI: set SUITE_SOURCE in {_WORKFLOW} to its git URL.")
    return Starter(
        files={Path(adapter): _filled("adapter.py", values), _WORKFLOW: _filled("workflow.yml", values)},
        commands=[["rl-conformance", "doctor", adapter], ["pytest", f"--rl-conformance={adapter}"]],
        advice="\n".join(advice),
    )


def _filled(name: str, values: dict[str, str]) -> str:
    template = files(__package__).joinpath("python_templates").joinpath(f"{name}.txt")
    return _Template(template.read_text("utf-8")).safe_substitute(values)


def _import_name(typed: str) -> str:
    def importable(name: str) -> bool:
        return all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))

    if importable(typed) and not typed.endswith(".py"):
        return typed
    guess = Path(typed.strip()).name.removesuffix(".py").replace("-", "_")
    raise InputError(
        f'"{one_line(typed)}" is no import name.',
        f"give the name that follows `import`, such as {guess if importable(guess) else 'mypkg'}.",
    )


def _checked_source(source: str) -> str:
    fix = "give a URL such as git+https://HOST/PATH@COMMIT, or a path such as ./vendor/NAME.whl."
    is_url = source.startswith(tuple(f"{scheme}://" for scheme in _REMOTE_SCHEMES))
    is_path = re.match(r"[\w.][\w.-]*/|[\w.-]+\.whl$", source)
    if not (is_url or is_path) or not source.isprintable() or "${{" in source:
        # pip would look a bare name up on PyPI, where anyone may have taken it.
        raise InputError(f'--source "{one_line(source)}" is neither a URL nor a relative path.', fix)
    if re.match(r"[\w+]+://(?!git@)[^/]*@", source):
        raise InputError(
            "--source holds a login, which would be committed with the workflow.", "leave it out."
        )
    return source


def _installed_from() -> str:
    """The URL that pip recorded for this install, if a CI machine could reach it."""
    record = importlib.metadata.distribution("pytest-rl-conformance").read_text("direct_url.json")
    origin = json.loads(record or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return url if urlsplit(url).scheme in _REMOTE_SCHEMES else ""
