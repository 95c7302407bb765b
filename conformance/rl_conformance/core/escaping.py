"""Keeping a target's text harmless in a terminal."""

MAX_LINE = 400


def one_line(text: str) -> str:
    """The text with escape codes and line breaks spelled out, cut to a readable length."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:MAX_LINE])
    return shown + "..." * (len(text) > MAX_LINE)


def harmless(text: str) -> str:
    """Like `one_line`, but whole: a command that is cut short cannot be pasted."""
    return "".join(one_line(text[start : start + MAX_LINE]) for start in range(0, len(text), MAX_LINE))


def block(text: str) -> str:
    """The lines of a target's output, indented, and each made harmless."""
    return "\n".join(
        f"    {one_line(line.rstrip().expandtabs())}" for line in text.split("\n") if line.strip()
    )
