"""Names that the framework does not know: hooks that it never calls, and values that it never has."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches

from rl_conformance.testing.lines import quoted
from rl_conformance.testing.trials import Finding, Trial, Trials

_LIKE_A_HOOK = re.compile(r"_*on_")
_ALIKE = 0.87


def names(trials: Trials, alone: Trial) -> Iterator[Finding]:
    """No method that never ran looks like a hook, and nothing is read from where it never is."""
    code = trials.subject.code
    source = code.source()
    hooks = sorted(name for name in code.inherited if not name.startswith("__"))
    for name, line in code.idle_methods().items():
        if name in code.inherited or re.search(rf"\b{re.escape(name)}\b", source):
            continue
        meant = get_close_matches(name, hooks, n=1, cutoff=_ALIKE)
        if meant or _LIKE_A_HOOK.match(name):
            problem = f"Nothing called its method {name}, and the framework has no hook of that name."
            hint = [f"Is {meant[0]} meant?"] if meant else []
            yield Finding(problem, (quoted(line), *hint), certain=False)
    for problem in trials.kit.dead_reads(source):
        yield Finding(problem, certain=False)
