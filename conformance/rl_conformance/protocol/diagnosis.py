"""Why a line is no message, in the words of whoever wrote the port. Nothing here runs for a good message."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from rl_conformance.core.escaping import one_line
from rl_conformance.profile.names import valid_names
from rl_conformance.protocol.messages import MAX_NESTING, VERSION, FromTarget

MARKER = re.compile(rb'"rlc"\s*:', re.IGNORECASE)
INVARIANT_NUMBERS = "write numbers with a JSON library, or in the invariant culture: 1.5, never 1,5."
_SCHEMA = "see docs/protocol.md and docs/schemas/."
_ENVELOPE = f'send each message as {{"rlc":{VERSION},"body":{{"type":...}}}}.'
_WIDE_MARKER = re.compile(rb'"\0{1,3}r\0{1,3}l\0{1,3}c\0{1,3}"', re.IGNORECASE)
_UNMARKED = re.compile(rb'(?i)\{.*?(?:"type"\s*:\s*"hello"|"body"\s*:\s*\{\s*"type"\s*:\s*"(\w+)")')
_MESSAGE_TYPES = {body.__struct_config__.tag for body in get_args(get_type_hints(FromTarget)["body"])}
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_NON_FINITE = re.compile(r"[:,\[]\s*([-+]?(?:nan|inf(?:inity)?|∞))\s*[,\]}]".encode(), re.IGNORECASE)
_DECIMAL_COMMA = re.compile(rb":\s*-?\d+,\d|\d,0\d")


class Mistake(NamedTuple):
    """What is wrong with a line, what to do about it, and near which byte."""

    cause: str
    fix: str
    position: int = 0


_TOO_DEEP = Mistake(
    f"its brackets nest more than {MAX_NESTING} deep", "look for an object that refers to itself."
)


def other_version(version: object) -> Mistake:
    """A message of another version of the protocol."""
    return Mistake(
        f"it has protocol version {one_line(str(version))}, and this suite speaks version {VERSION}",
        f'send "rlc":{VERSION}, or install the release of the suite that the port was written for.',
    )


def without_strings(line: bytes) -> bytes:
    """The line with each string blanked, so that positions stay."""
    return _STRING.sub(lambda string: b"_" * len(string[0]), line)


def of_unmarked(line: bytes) -> Mistake | None:
    """The mistake in a line without the marker, if it is no mere log. Waiting would end in a time-out."""
    if _WIDE_MARKER.search(line):
        return Mistake("it is in UTF-16 or UTF-32", "write UTF-8 to the raw standard output stream.")
    if len(line) > MAX_NESTING and not line[: MAX_NESTING + 1].strip(b"[{"):
        return _TOO_DEEP
    if (found := _UNMARKED.match(line)) and (found[1] or b"hello").decode() in _MESSAGE_TYPES:
        return Mistake('it has no "rlc" key', _ENVELOPE)
    return None


def of_refused(line: bytes, error: Exception) -> Mistake:
    """The mistake in a line that the decoder has refused."""
    try:
        text = line.decode()
    except UnicodeError as bad:
        position = bad.start if isinstance(bad, UnicodeDecodeError) else 0
        return Mistake("it is not UTF-8", "write UTF-8, whatever the console's code page is.", position)
    bare = without_strings(line)
    brackets = re.sub(rb"[^][{}]+", b"", bare)
    if any(depth > MAX_NESTING for depth in accumulate(1 if b in b"[{" else -1 for b in brackets)):
        return _TOO_DEEP
    if found := _NON_FINITE.search(bare):
        fix = 'send the strings "NaN", "Infinity" and "-Infinity".'
        return Mistake(f"a bare {found[1].decode()} is not JSON", fix, found.start())
    try:
        parsed = json.loads(text)
    except ValueError:
        return _syntax(line, bare, error)
    return _shape(parsed, one_line(str(error)))


def _syntax(line: bytes, bare: bytes, error: Exception) -> Mistake:
    if MARKER.match(line) or (line.startswith(b"{") and bare.count(b"{") > bare.count(b"}")):
        return Mistake(
            "it ends before its closing brace", "write each message whole on one line, with indenting off."
        )
    if line.startswith(b"{") and (found := _DECIMAL_COMMA.search(bare)):
        return Mistake("a number has a decimal comma", INVARIANT_NUMBERS, found.start())
    if len(MARKER.findall(line)) > 1:
        return Mistake(
            "two messages share a line", "end each message with a newline, and write it under a lock."
        )
    try:
        _, end = json.JSONDecoder().raw_decode(text := line.decode())
        glued, position = True, len(text[:end].encode())
    except ValueError:
        glued, position = not line.startswith(b"{"), 0
    if glued:
        fix = "print logs to stderr, or end them with a newline; a message needs a line of its own."
        marker = MARKER.search(line)
        return Mistake("other text is glued to it", fix, max(position, marker.start() if marker else 0))
    byte = re.search(r"\(byte (\d+)\)", str(error))
    cause = one_line(str(error)) if byte else "it is not JSON"
    return Mistake(cause, "write messages with a JSON library.", int(byte[1]) if byte else 0)


def _shape(parsed: object, complaint: str) -> Mistake:
    if isinstance(parsed, dict) and type(version := parsed.get("rlc")) is int and version != VERSION:
        return other_version(version)
    known = _vocabulary()
    named = re.search(r"(unknown|required) field `(.*?)`|Invalid (?:enum )?value '(.*?)'", complaint)
    word = (named[2] or named[3] or "") if named else ""
    # Only a key that the decoder stumbled over: those of loss terms, for one, are the target's own.
    if named:
        for key in _keys(parsed):
            if key != (right := _snake(key)) and word in (key, right) and right in known:
                cause = f'the key "{one_line(key)}" should be "{right}"'
                return Mistake(cause, "write keys in snake_case (.NET: JsonNamingPolicy.SnakeCaseLower).")
    if not isinstance(parsed, dict) or not parsed.keys() >= {"rlc", "body"}:
        return Mistake('it lacks "rlc" or "body"', _ENVELOPE)
    if named and named[1] != "required":
        if (right := _snake(word)) != word and right in known:
            return Mistake(complaint, f'write names in snake_case: "{right}".')
        close = difflib.get_close_matches(word, known - {word}, n=1, cutoff=0.8)
        names = valid_names(complaint) if "$.body.variants[" in complaint else []
        fix = f"use one of: {', '.join(names)}." if names else _SCHEMA
        return Mistake(complaint, f'did you mean "{close[0]}"? If not, {fix}' if close else fix)
    return Mistake(complaint, next((fix for sign, fix in _TYPE_FIXES if re.search(sign, complaint)), _SCHEMA))


_TYPE_FIXES = (
    (r"^Expected `str[^`]*`, got `int`", "send a string; write an enumeration by its snake_case name."),
    (r"^Expected `int[^`]*`, got `float`", "send a whole number without a fraction: 3, not 3.0."),
    (r"^Expected `(int|float|bool)[^`]*`, got `str`", "send numbers and booleans without quotes."),
    (r"^Expected `bool[^`]*`, got", "send true or false."),
    (r"^Expected `array` of length 4", f"send an observation as its four numbers; {INVARIANT_NUMBERS}"),
    (r"^Expected a number", "send a number without quotes, unless it is one of those three."),
    (r"got `null`", "give the key a value, or leave it out if it has a default."),
    (r"missing required field", f"add it; {_SCHEMA}"),
)


def _keys(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for inner in _inside(value):
        yield from _keys(inner)


@cache
def _vocabulary() -> frozenset[str]:
    """All keys and names that may occur in a target's messages."""
    return frozenset(_words(msgspec.json.schema(FromTarget, schema_hook=lambda _: {"type": "number"})))


def _words(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (*schema.get("properties", ()), *schema.get("enum", ()))
    for inner in _inside(schema):
        yield from _words(inner)


def _inside(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _snake(word: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|-", "_", word).lower()
