"""Measure how often a failure names the faulty function: `python detection/look_at.py [HALF]`.

Each seeded fault is judged on its intended contract alone, and shrunk as in a real run. Its class also gets
harmless overrides, so that naming any function of the subclass is not enough. Prints a Markdown table.
"""

import argparse
import inspect
import logging
import random
import re
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from rl_conformance.contracts import CONTRACTS
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.engine.counts import Counts, Traces
from rl_conformance.engine.judge import Judge, Settings
from rl_conformance.engine.target import Launch, Target
from rl_conformance.generation.loop import KIND
from rl_conformance.generation.pool import corpus_of
from rl_conformance.generation.shrink import shrink
from rl_conformance.harness.source_lines import short_path
from rl_conformance.known_failures.bundled import bundled_failures

ROOT = Path(__file__).parent.parent
HALVES = ("tuning", "held-out")
OUTCOMES = ("names the faulty function", "names another", "gives only a caller", "gives no line")
_DECOYS = 6
_SHRINK_TRIES = 10  # fewer than a real run's, for speed
_VARIANTS = ("faulty_loop", "faulty_abort", "faulty_loss", "faulty_periodic", "public_bugs")
_SUBCLASSES = {
    "TrainsAfterAStop": "abort.no-update-after",
    "HandsOverNothing": "locals.fresh-at-step",
    "Unstoppable": "abort.stops",
}
current: Any = None  # the adapter that the suite is to find


class Fault(NamedTuple):
    """A faulty class, the contract that is there to catch it, and how to get its adapter."""

    cls: type
    contract: str
    adapter: Callable[[Any], Any]
    tags: set[str] | None = None

    @property
    def half(self) -> str:
        """Decided by its name alone."""
        return HALVES[zlib.crc32(self.cls.__name__.encode()) % 2]


def faults() -> Iterator[Fault]:
    """The faulty parts of the reference, and the faulty subclasses of Stable-Baselines3."""
    parts = import_module("tests.variants.parts")
    for module in _VARIANTS:
        import_module(f"tests.variants.{module}")
    for part in parts.FAULTS:
        yield Fault(part, part.contract, lambda cls: parts.assemble(cls, *cls.given), parts.reach(part))
    subclasses = import_module("tests.frameworks.faulty_subclasses")
    for name, contract in _SUBCLASSES.items():
        yield Fault(getattr(subclasses, name), contract, import_module("rl_conformance.adapters.sb3").adapt)


def with_decoys(cls: type) -> type:
    """A subclass that overrides some more of the framework's methods, and only passes their calls on."""

    def decoy(name: str) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any, **named: Any) -> Any:
            return getattr(super(subclass, self), name)(*arguments, **named)

        method.__code__ = method.__code__.replace(co_name=name)
        return method

    inherited = {
        name
        for base in cls.__mro__
        if not base.__module__.startswith(("tests.", "rl_conformance."))
        for name in vars(base)
        # A hook that is overridden is no longer skipped, and so is not harmless.
        if inspect.isfunction(inspect.getattr_static(cls, name)) and not name.startswith(("_", "on_"))
    }
    names = sorted(inherited - {code.co_name for code in _faulty_code(cls)})
    chosen = random.Random(cls.__name__).sample(names, min(_DECOYS, len(names)))
    members = {name: decoy(name) for name in chosen} | {"__module__": cls.__module__}
    subclass: Any = type(cls.__name__, (cls,), members)
    return subclass  # type: ignore[no-any-return]


def _faulty_code(cls: type) -> list[CodeType]:
    """The functions that the fault adds or replaces: its own, or else those of its nearest base."""
    for base in getattr(cls, "faulty", cls).__mro__:
        members = (inspect.unwrap(getattr(each, "fget", each)) for each in vars(base).values())
        own = [each.__code__ for each in members if inspect.isfunction(each)]
        own = [code for code in own if code.co_name != "amend"]
        if own and base.__module__.startswith("tests."):
            return own
    return []


def message(fault: Fault) -> str | None:
    """The failure that the fault's contract gives, on the first fixed scenario that violates it."""
    global current
    current, contract = fault.adapter(with_decoys(fault.cls)), CONTRACTS[fault.contract]
    with closing(Target(f"{__name__}:current", Launch([str(ROOT)], in_process=True))) as target:
        (profile,) = target.hello.variants
        traces = Traces(target, profile)
        known = [each for each in bundled_failures(profile) if each.entry.contract == contract.id]

        def fails(scenario: Any) -> bool:
            return None in Counts(contract, known).violations(traces.case(LoopCase, scenario))

        scenarios = [each for each in corpus_of(KIND, profile) if not fault.tags or fault.tags & each.tags()]
        if (first := next(filter(fails, scenarios), None)) is None:
            return None
        smallest = shrink(first, profile, fails, _SHRINK_TRIES)
        return Judge(target, profile, Settings(replay=smallest)).verdict(contract).message


def outcome(fault: Fault, text: str) -> str:
    """What the failure's "Look at" line says of the fault."""
    line = next((line for line in text.splitlines() if line.startswith("Look at:")), "")
    named = {(path, int(number)) for path, number in re.findall(r"\((\S+):(\d+)\)", line)}
    faulty = {
        (short_path(code.co_filename), number)
        for code in _faulty_code(fault.cls)
        for number in range(code.co_firstlineno, max(n or 0 for _, _, n in code.co_lines()) + 1)
    }
    if named:
        return OUTCOMES[0] if named & faulty else OUTCOMES[1]
    return OUTCOMES[2] if "called from" in line else OUTCOMES[3]


def main() -> None:
    """Print each miss, and then the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", nargs="?", choices=HALVES, help="measure only this half of the faults")
    halves = [half] if (half := parser.parse_args().half) else HALVES
    sys.path.insert(0, str(ROOT))
    warnings.simplefilter("ignore")
    logging.disable()  # the reference logs each exception that a scenario asks for
    counts: Counter[tuple[str, str]] = Counter()
    for fault in faults():
        if fault.half not in halves:
            continue
        found = "is not caught" if (text := message(fault)) is None else outcome(fault, text)
        counts[fault.half, found] += 1
        if found != OUTCOMES[0]:
            print(f"{fault.cls.__name__} ({fault.half}, {fault.contract}): {found}", file=sys.stderr)
    print(f"| The failure | {' | '.join(halves)} |\n|---|{'---|' * len(halves)}")
    for found in (*OUTCOMES, "is not caught"):
        print(f"| {found} | {' | '.join(str(counts[half, found]) for half in halves)} |")


if __name__ == "__main__":
    main()
