"""Finding a contract or a family by the name that a user typed."""

import difflib
from collections.abc import Iterable

from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import MAX_LINE, one_line

_SUGGESTIONS = 3


def lookup(typed: str, names: Iterable[str], what: str) -> str:
    """The name that was meant. Letter case, `_` for `-` and a node id's prefix make no difference."""
    known = list(names)
    wanted = typed.rpartition("::")[2].strip().lower().replace("_", "-")[:MAX_LINE]
    if wanted in known:
        return wanted
    # People remember the part after the dot, and forget the family.
    near = [name for name in known if name.partition(".")[2] == wanted.rpartition(".")[2] != ""]
    near = near or difflib.get_close_matches(wanted, known, _SUGGESTIONS, cutoff=0.7)
    near = near or [name for name in known if wanted and wanted in name]
    hint = f"did you mean {' or '.join(near[:_SUGGESTIONS])}? " if near else ""
    raise InputError(f'There is no {what} "{one_line(typed)}".', f"{hint}`rl-conformance list` shows all.")
