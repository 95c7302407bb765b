"""Node ids, and the commands that name them."""

import re
from collections.abc import Sequence

from rl_conformance.core.commands import shell_line
from rl_conformance.core.escaping import one_line
from rl_conformance.results.verdicts import TargetInfo

ROOT = "rl-conformance"


def plain_target(target: str) -> str:
    r"""The target as results and known failures name it: `./a/x.py` and `.\a\x.py` are `a/x.py`.

    In a node id without its root, only the first part is a target.
    """
    name, separator, rest = target.strip().partition("::")
    if not name.startswith("exec:") and re.search(r"(?i)\.py(:\w+)?\Z", name):
        name = name.replace("\\", "/")
    return name.removeprefix("./") + separator + rest


def label(name: str) -> str:
    """A target's or variant's name as a part of a node id, where pytest gives brackets and `::` a meaning."""
    return one_line(re.sub(r":{2,}|^:|:\Z", "_", name).replace("[", "(").replace("]", ")"))


def node_id(*names: str) -> str:
    """`rl-conformance::TARGET::VARIANT::CONTRACT`, or the beginning of it."""
    return "::".join((ROOT, *map(label, names)))


def subject(info: TargetInfo, variant: str) -> str:
    """Such as "mypkg 1.4.0, PPO"."""
    return one_line(f"{f'{info.name} {info.version}'.strip()}, {variant}")


def replay_command(target: str, variant: str, contract: str, token: str, options: Sequence[str] = ()) -> str:
    """The command that runs one contract on one saved scenario."""
    words = [
        "pytest",
        node_id(target, variant, contract),
        f"--rl-conformance={target}",
        *options,
        f"--rl-replay={token}",
    ]
    return shell_line(words)
