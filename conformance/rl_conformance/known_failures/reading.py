"""Reading the file. It is cut into tables, each with the comments above it, for an update to keep."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from tomlkit.exceptions import ParseError, TOMLKitError

from rl_conformance.contracts import CONTRACTS
from rl_conformance.core.errors import InputError
from rl_conformance.core.escaping import one_line
from rl_conformance.core.files import read_text
from rl_conformance.known_failures.capabilities import KEYS, Capabilities
from rl_conformance.known_failures.entries import Entry
from rl_conformance.results.node_ids import plain_target
from rl_conformance.scenario import saved

FORMAT = 1
MAX_BYTES = 500_000
_TABLE = re.compile(r"((?:^[ \t]*#.*\n)*)(?:^[ \t]*(\[\[[^\[\]\n]+\]\])[ \t]*(?:#.*)?$)?", re.M)


class UserEntry(Entry, frozen=True, kw_only=True):
    """A known failure in the user's file.

    Attributes:
        target: As it is given to `--rl-conformance`.
        replay: The token of a case that shows it, so that no depth or seed makes it look fixed.
    """

    target: str
    replay: str = ""


@dataclass(frozen=True)
class Block:
    """A stretch of the file, and the table in it. The first has none."""

    text: str
    content: UserEntry | Capabilities | None


def read_blocks(path: Path) -> list[Block]:
    """The whole file, checked. Raises `InputError`."""
    blocks: list[Block] = []
    for line, text, data in _parsed(path, read_text(path, MAX_BYTES)):
        try:
            if not blocks:
                _check_head(data)
            blocks.append(Block(text, _content(data) if blocks else None))
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error.cause}", error.fix) from None
    return blocks


def nearest(name: str, choices: Collection[str]) -> str:
    """The choice that is spelled most like the name."""
    return difflib.get_close_matches(name[:100], choices, n=1, cutoff=0)[0]


def _parsed(path: Path, text: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Each block's line, text and data. What looks like a header within a string ends no block."""
    tables = [(match.start(), match.start(2)) for match in _TABLE.finditer(text) if match[2]]
    start = header = 0
    for end, next_header in (*tables, (len(text), len(text))):
        try:
            data = tomlkit.parse(text[start:end]).unwrap()
        except (TOMLKitError, RecursionError) as error:
            if end < len(text):
                continue
            at = start if isinstance(error, ParseError) else header
            line = text.count("\n", 0, at) + getattr(error, "line", 1)
            problem = one_line(re.sub(r"\.? at line \d+ col \d+$|\.$", "", str(error)))
            raise InputError(
                f"{path}, line {line}: this is not TOML: {problem}.",
                'write `key = "text"` with straight quotes, each key once in a table.',
            ) from None
        yield text.count("\n", 0, header) + 1, text[start:end], data
        start, header = end, next_header


def _check_head(data: Mapping[str, Any]) -> None:
    head = {key.lower(): value for key, value in data.items()}
    if str(version := head.pop("format", FORMAT)) != str(FORMAT):
        raise InputError(
            f"the file has format {one_line(str(version))}; this release reads format {FORMAT}.",
            "upgrade pytest-rl-conformance.",
        )
    if head:
        raise InputError(
            f"`{one_line(next(iter(head)))}` stands outside an entry.",
            "begin each entry with the line [[known]]. Is this the right file?",
        )


def _content(data: Mapping[str, Any]) -> UserEntry | Capabilities:
    readers: dict[str, Callable[[Any], UserEntry | Capabilities]]
    readers = {"known": _entry, "capabilities": _capabilities}
    for name, tables in data.items():
        _check_spelling("table", name.lower(), readers)
        if len(data) > 1 or not isinstance(tables, list):
            continue
        return readers[name.lower()](tables[0])
    raise InputError("a table's header has single brackets or a dot.", "write [[known]] or [[capabilities]].")


def _entry(table: Mapping[str, Any]) -> UserEntry:
    fields = _fields(table, UserEntry.__struct_fields__, texts=("target", "contract", "reason"))
    entry = UserEntry(
        target=plain_target(_text(fields, "target")),
        contract=_text(fields, "contract").lower(),
        reason=_text(fields, "reason"),
        variants=_names(fields, "variants"),
        versions=_text(fields, "versions"),
        when=tuple(tag.lower() for tag in _names(fields, "when")),
        problem=_text(fields, "problem") and fields["problem"],
        replay=_text(fields, "replay"),
    )
    _check_spelling("contract", entry.contract, CONTRACTS)
    try:
        SpecifierSet(entry.versions)
        re.compile(entry.problem)
        if entry.replay:
            saved.load(entry.replay)
    except InvalidSpecifier:
        raise InputError("`versions` is no range of versions.", 'write it as ">=2.0,<2.4".') from None
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"`problem` is no regular expression: {error}.", "put a backslash before each of ( ) [ ] * + ?."
        ) from None
    except InputError:
        raise InputError("`replay` is no replay token.", "restore it, or remove its line.") from None
    return entry


def _capabilities(table: Mapping[str, Any]) -> Capabilities:
    fields = _fields(table, ("target", "variant", *KEYS), texts=("target", "variant"))
    names = {key: frozenset(name.lower() for name in _names(fields, key)) for key in KEYS if key in fields}
    return Capabilities(plain_target(_text(fields, "target")), _text(fields, "variant"), names)


def _fields(table: Mapping[str, Any], keys: Collection[str], texts: Collection[str]) -> dict[str, Any]:
    """The table with its keys in lower case. It must have each of `texts`."""
    fields = {key.lower(): value for key, value in table.items()}
    if len(fields) < len(table):
        raise InputError("two keys differ only in letter case.", "keep one of them.")
    for key in fields:
        _check_spelling("key", key, keys)
    for key in texts:
        if not _text(fields, key):
            raise InputError(f"the entry has no `{key}`.", f'add the line {key} = "...".')
    return fields


def _text(fields: Mapping[str, Any], key: str) -> str:
    if not isinstance(value := fields.get(key, ""), str):
        raise InputError(f"`{key}` is not a string.", f'write {key} = "...".')
    return value.strip()


def _names(fields: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = fields.get(key, [])
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"`{key}` is not a list of strings.", f'write {key} = ["...", "..."].')
    return tuple(name.strip() for name in names)


def _check_spelling(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f"there is no {what} `{one_line(name)}`.", f"did you mean {nearest(name, choices)}?")
