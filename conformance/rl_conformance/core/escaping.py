"""Keeping a target's text harmless in a terminal and in a CI log."""

import re

MAX_LINE = 400
# The first character of what a CI system would obey. Any word may come to begin a wrapped line.
_COMMAND = re.compile(
    r"""
    (?<!\S):(?=:)                       # ::error:: of GitHub, Gitea and Forgejo
    | \#(?=\#\w{0,20}\[)                # ##[error] of GitHub and Azure, ##vso[...], ##teamcity[...]
    | (?<=travis_fold): | (?<=travis_time): | (?<=section_start): | (?<=section_end):  # Travis, GitLab
    | ^(?=---[ ]|\+\+\+[ ]|~~~[ ]|\^\^\^[ ]\+).   # Buildkite
    """,
    re.VERBOSE,
)


def harmless(text: str) -> str:
    """The text with escape codes, line breaks and the start of each log command spelled out."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _COMMAND.sub(lambda command: f"\\x{ord(command[0]):02x}", shown)


def harmless_lines(text: str) -> str:
    """Like `harmless`, but the lines stay lines."""
    return "\n".join(harmless(line.removesuffix("\r").expandtabs()) for line in text.split("\n"))


def one_line(text: str) -> str:
    """Like `harmless`, but cut to a readable length."""
    return harmless(text if len(text) <= MAX_LINE else f"{text[:MAX_LINE]}...")


def block(text: str) -> str:
    """The lines of a target's output, indented, and each made harmless."""
    return "\n".join(
        f"    {one_line(line.rstrip().expandtabs())}" for line in text.split("\n") if line.strip()
    )
