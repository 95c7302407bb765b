"""Commands as text, on POSIX and on Windows: what follows `exec:`, and what a user types into a shell."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence

WINDOWS = sys.platform == "win32"
# A backslash is part of a path. So is an apostrophe, unless it begins a word or a value and another ends it.
_PIECE = re.compile(r""""([^"]*)"|(?<![^\s=])'(.*?)'(?!\S)|([^\s"])""", re.DOTALL)
_WORD = re.compile(f'(?:{_PIECE.pattern})+|"', re.DOTALL)
_PLAIN = re.compile(r"[\w+=:./\\-]+")  # to both cmd and PowerShell


def split(command: str) -> list[str]:
    """The words of a command that runs without a shell. Raises `ValueError` for an open quote."""
    if not WINDOWS:
        return shlex.split(command)
    words = [word[0] for word in _WORD.finditer(command)]
    if '"' in words:
        raise ValueError("No closing quotation")
    return [_PIECE.sub(r"\1\2\3", word) for word in words]


def join(words: Sequence[str]) -> str:
    """The text that `split` takes apart into these words."""
    return " ".join(map(_quoted_for_split, words)) if WINDOWS else shlex.join(words)


def shell_line(words: Sequence[str]) -> str:
    """The words as a line for a POSIX shell; on Windows, for both cmd and PowerShell."""
    return " ".join(map(_quoted_for_windows, words)) if WINDOWS else shlex.join(words)


def program(name: str) -> str:
    """What to start for a command's first word. By itself, Windows finds an .exe, but no .cmd or .bat."""
    if not WINDOWS:
        return name
    endings = ("",) if name.lower().endswith((".exe", ".cmd", ".bat")) else (".exe", ".cmd", ".bat")
    found = next(filter(None, (shutil.which(name + ending) for ending in endings)), None)
    return os.path.abspath(found) if found else name  # cmd would take the `/` of ./run.cmd for a switch


def _quoted_for_split(word: str) -> str:
    if re.fullmatch(r"""[^\s"']+""", word):
        return word
    # Single quotes come first, since double ones do not nest in each shell.
    return f'"{word}"' if re.search(r"'\s", word) else f"'{word}'"


def _quoted_for_windows(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    # Backslashes count in pairs before a quote, and a doubled quote stands for one in both shells.
    return '"{}"'.format(re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""'))
