"""Finding the contracts of a project and of installed packages."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path

from rl_conformance.contracts import BUNDLED
from rl_conformance.contracts.base import Contract
from rl_conformance.contracts.registry import CONTRACTS, keep_only
from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line

GROUP = "rl_conformance.contracts"
_earlier: dict[str, Contract] = {}


def conftests(root: Path) -> list[Path]:
    """The conftest files that may register contracts. Others are left alone: loading one has effects."""
    near = [*root.glob("conftest.py"), *sorted(root.glob("test*/conftest.py"))]
    deep = sorted(root.glob("test*/*/**/conftest.py"))
    return [*(path for path in near if _mentions(path, b"contract")), *filter(defines_contracts, deep)]


def defines_contracts(path: Path) -> bool:
    """Whether a file's own text defines a contract. One that only imports some is not recognized."""
    return _mentions(path, b"rl_conformance", b"contract(")


def load_entry_points() -> None:
    """Import each module of the entry point group. Raises `InputError`."""
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            point.load()
        except InputError:
            raise
        except Exception as error:
            cause = one_line(f"{type(error).__name__}: {error}")
            raise InputError(
                f"The contracts of the entry point {point.name} = {point.value} cannot be loaded: {cause}",
                "repair the package that has this entry point, or uninstall it.",
            ) from None


@contextlib.contextmanager
def one_run() -> Iterator[None]:
    """Keep runs in one process apart, as with `pytest.main`: each has only the contracts that it loads."""
    _earlier.update(CONTRACTS)
    keep_only([*BUNDLED.values(), *filter(_stays_imported, _earlier.values())])
    try:
        yield
    finally:
        _earlier.update(CONTRACTS)
        keep_only(BUNDLED.values())


def _stays_imported(contract: Contract) -> bool:
    """Python will not run its module again. pytest does that for a conftest.py that is in no package."""
    function = inspect.unwrap(contract.check)
    module = sys.modules.get(function.__module__)
    return function.__module__ != "conftest" and getattr(module, "__dict__", None) is function.__globals__


def _mentions(path: Path, *words: bytes) -> bool:
    try:
        text = path.read_bytes()
    except OSError:
        return False
    return all(word in text for word in words)
