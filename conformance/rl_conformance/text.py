"""Keeping a target's text harmless in a terminal."""

MAX_LINE = 400


def one_line(text: str) -> str:
    """The text with escape codes and line breaks spelled out, cut to a readable length."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:MAX_LINE])
    return shown + "..." * (len(text) > MAX_LINE)


def block(text: str) -> str:
    """The lines of a target's output, indented, and each made harmless."""
    return "\n".join(
        f"    {one_line(line.rstrip().expandtabs())}" for line in text.split("\n") if line.strip()
    )
