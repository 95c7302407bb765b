"""The mutants: what Poodle's mutators make of a framework's callback code."""

import ast
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from poodle.mutate import builtin_mutators

EVERYTHING = ""
Function = tuple[str, int]  # its file and its first line


@dataclass(frozen=True)
class Subject:
    """A framework to mutate.

    Attributes:
        package: Its import name.
        target: Its name for the suite.
        variants: Those that judge a mutant.
        files: Each file to mutate, with the beginnings of the names of the functions in it to mutate.
        sample: How many mutants to draw; all if None.
        seed: For that. Those that the lower seeds draw are left out, since the suite was mended on them.
    """

    package: str
    target: str
    variants: tuple[str, ...]
    files: dict[str, tuple[str, ...]]
    sample: int | None = None
    seed: int = 0

    @property
    def folder(self) -> Path:
        """Where it is installed."""
        spec = find_spec(self.package)
        if spec is None or spec.origin is None:
            raise SystemExit(f"{self.package} is not installed. Run `tox run -e mutation`.")
        return Path(spec.origin).parent


_LOOP = (
    "num_updates progress learn prepare_run restart clear_locals set_up has_budget run_ start_ collect_ "
    "rollout_ count_ report_ end_ train_ join_ summarize defer"
)
SUBJECTS = {
    "reference": Subject(
        "rl_reference",
        "reference",
        ("PPO", "DQN"),
        {
            "dispatch.py": ("Dispatcher.",),
            "callbacks.py": (EVERYTHING,),
            "triggers.py": (EVERYTHING,),
            "trainer.py": tuple(f"Trainer.{name}" for name in _LOOP.split()),
        },
    ),
    "sb3": Subject(
        "stable_baselines3",
        "stable_baselines3",
        ("PPO", "A2C", "DQN", "SAC"),
        {
            "common/callbacks.py": (EVERYTHING,),
            "common/on_policy_algorithm.py": ("OnPolicyAlgorithm.collect_rollouts",),
            "common/off_policy_algorithm.py": ("OffPolicyAlgorithm.collect_rollouts",),
        },
        sample=120,
        seed=1,
    ),
}


@dataclass(frozen=True)
class Mutant:
    """One change to one file. Its name does not depend on line numbers."""

    name: str
    file: str
    function: Function
    line: str
    source: bytes


def mutants(subject: Subject) -> list[Mutant]:
    """All of a subject's mutants, or its seeded sample of them."""
    found = [
        mutant for file, parts in subject.files.items() for mutant in _in_file(subject.folder, file, parts)
    ]
    if subject.sample is None:
        return found
    drawn: list[int] = []
    left = list(range(len(found)))
    for seed in range(subject.seed + 1):
        left = [number for number in left if number not in drawn]
        drawn = random.Random(seed).sample(left, subject.sample)
    return [mutant for number, mutant in enumerate(found) if number in drawn]


def _in_file(folder: Path, file: str, parts: tuple[str, ...]) -> Iterator[Mutant]:
    source = (folder / file).read_bytes()
    lines = source.splitlines(keepends=True)
    functions = list(_functions(ast.parse(source)))
    changes = [
        change
        for mutator in builtin_mutators.values()
        for change in mutator(config=_Defaults, echo=print).create_mutations(
            parsed_ast=ast.parse(source), file_lines=source.decode().splitlines()
        )
    ]
    seen: Counter[str] = Counter()
    for change in sorted(changes, key=lambda c: (c.lineno, c.col_offset, c.mutator_name, c.text)):
        function, span = next(((name, span) for name, span in functions if change.lineno in span), ("", None))
        if span is None or not function.startswith(parts):
            continue
        start = sum(map(len, lines[: change.lineno - 1])) + change.col_offset
        end = sum(map(len, lines[: change.end_lineno - 1])) + change.end_col_offset
        mutated = source[:start] + change.text.encode() + source[end:]
        try:
            ast.parse(mutated)
        except SyntaxError:
            continue
        name = f"{function}: {_brief(source[start:end].decode())} -> {_brief(change.text)}"
        seen[name] += 1
        if seen[name] > 1:
            name += f" #{seen[name]}"
        yield Mutant(name, file, (file, span.start), lines[change.lineno - 1].decode().strip(), mutated)


class _Defaults:
    """All that the mutators read of Poodle's configuration."""

    mutator_opts: ClassVar[dict[str, object]] = {}


def _functions(tree: ast.Module) -> Iterator[tuple[str, range]]:
    classes = [(f"{node.name}.", node.body) for node in tree.body if isinstance(node, ast.ClassDef)]
    for prefix, body in [("", tree.body), *classes]:
        for node in body:
            if isinstance(node, ast.FunctionDef):
                first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
                yield prefix + node.name, range(first, (node.end_lineno or node.lineno) + 1)


def _brief(code: str) -> str:
    text = " ".join(code.split())
    return text if len(text) <= 70 else text[:67] + "..."
