"""Bringing the file up to date. What a run has not judged stays as it is, byte for byte."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from rl_conformance.core.escaping import one_line
from rl_conformance.core.files import write_text
from rl_conformance.core.serialization import to_json
from rl_conformance.known_failures.capabilities import Capabilities, declared
from rl_conformance.known_failures.entries import UserEntry
from rl_conformance.known_failures.reading import FORMAT, Block, read_blocks
from rl_conformance.profile import Profile
from rl_conformance.results.verdicts import Result, TargetInfo
from rl_conformance.scenario import saved

_HEAD = f"""\
# Known failures and capabilities, for --rl-known. --rl-update-known keeps your comments and reasons.
format = {FORMAT}
"""
_RAISED = re.compile(r"; got (\w+:[A-Za-z ]{0,40})")  # numbers and names vary with the case


@dataclass
class RunOutcome:
    """What a run has shown.

    Attributes:
        targets: The targets that started.
        new: An entry for each violation that failed.
        idle: The entries that excused nothing, each with the variant.
        judged: The target and name of each variant with a verdict.
        whole: Of those, each for which all contracts ran, and none gave an error.
    """

    targets: dict[str, TargetInfo] = field(default_factory=dict)
    new: list[UserEntry] = field(default_factory=list)
    idle: set[tuple[UserEntry, str]] = field(default_factory=set)
    judged: set[tuple[str, str]] = field(default_factory=set)
    whole: set[tuple[str, str]] = field(default_factory=set)

    def profiles(self, target: str) -> dict[str, Profile]:
        """A target's variants by name."""
        return {p.name: p for p in self.targets[target].variants} if target in self.targets else {}

    def is_gone(self, target: str, variant: str) -> bool:
        """Whether a run of the whole target has found no such variant."""
        names = self.profiles(target)
        return bool(names) and variant not in names and all((target, name) in self.whole for name in names)


def entry_for(result: Result, problems: Collection[str]) -> UserEntry:
    """The entry that excuses a violation and these like it. One for exceptions excuses no other exception."""
    assert result.evidence is not None
    token = saved.to_token(saved.from_json(to_json(result.evidence.scenario)))
    reason = result.reason or one_line(f"Not explained yet. {result.evidence.problem}")
    raised = [_RAISED.search(problem) for problem in (result.evidence.problem, *problems)]
    beginnings = sorted({re.escape(found[1].strip()).replace("\\ ", " ") for found in raised if found})
    return UserEntry(
        problem=f"got ({'|'.join(beginnings)})" if all(raised) else "",
        target=result.target,
        contract=result.contract,
        variants=(result.variant,),
        reason=reason,
        replay=token,
    )


def update(path: Path, outcome: RunOutcome) -> list[str]:
    """Write the file if the findings change it, and list the changes. Raises `InputError`."""
    # Read anew: it may have been edited while the suite ran.
    head, *blocks = read_blocks(path) if path.exists() else [Block("", None)]
    changes: list[str] = []
    texts = [head.text if head.text.strip() or blocks else _HEAD]
    after_entries = 1
    for block in blocks:
        if isinstance(block.content, UserEntry):
            texts.append(_revised_entry(block.text, block.content, outcome, changes))
            after_entries = len(texts)
        else:
            assert isinstance(block.content, Capabilities)
            texts.append(_revised_capabilities(block.text, block.content, outcome, changes))
    contents = [block.content for block in blocks]
    listed = {(row.target, row.variant) for row in contents if isinstance(row, Capabilities)}
    first = _joined(["".join(texts[:after_entries]), *_new_entries(outcome.new, changes)])
    rest = _joined(["".join(texts[after_entries:]), *_new_capabilities(outcome, listed, changes)])
    if changes:
        text = _joined([first, rest])
        if not any(key.lower() == "format" for key in tomlkit.parse(texts[0])):
            text = f"format = {FORMAT}\n\n{text}"
        uses_crlf = path.exists() and b"\r\n" in path.read_bytes().replace(b"\0", b"")
        write_text(path, text.replace("\n", "\r\n") if uses_crlf else text)
    return list(map(one_line, changes))


def _revised_entry(text: str, entry: UserEntry, outcome: RunOutcome, changes: list[str]) -> str:
    info = outcome.targets.get(entry.target)
    variants = entry.variants or tuple(outcome.profiles(entry.target))
    dropped = [
        variant
        for variant in variants
        if (entry, variant) in outcome.idle
        or (info and entry.applies(variant, info.version) and outcome.is_gone(entry.target, variant))
    ]
    if not dropped:
        return text
    changes.append(f"removed {entry.contract} for {entry.target} {', '.join(dropped)}")
    kept = [variant for variant in variants if variant not in dropped]
    return _edited(text, {"variants": kept}) if kept else _remains(text)


def _revised_capabilities(text: str, row: Capabilities, outcome: RunOutcome, changes: list[str]) -> str:
    who = row.target, row.variant
    if outcome.is_gone(*who):
        changes.append(f"removed the capabilities of {' '.join(who)}")
        return _remains(text)
    if who not in outcome.judged:
        return text
    profile = outcome.profiles(row.target)[row.variant]
    names = dict(declared(row.target, profile).names)
    if who not in outcome.whole:
        names |= {key: before | names.get(key, frozenset()) for key, before in row.names.items()}
    elif lost := row.lost_in(profile):
        changes.append(f"removed {', '.join(lost)} from {' '.join(who)}")
    if any(key not in row.names or now - row.names[key] for key, now in names.items()):
        changes.append(f"added capabilities of {' '.join(who)}")
    edits = {key: sorted(now) for key, now in names.items() if now != row.names.get(key)}
    return _edited(text, {**dict.fromkeys(row.names.keys() - names.keys()), **edits})


def _new_entries(entries: Sequence[UserEntry], changes: list[str]) -> Iterator[str]:
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for entry in entries:
        alike[entry.target, entry.contract, entry.reason, entry.problem, entry.replay] += entry.variants
    for (target, contract, reason, problem, replay), variants in alike.items():
        changes.append(f"added {contract} for {target} {', '.join(variants)}")
        fields = {"variants": variants, "reason": reason, "problem": problem, "replay": replay}
        yield _table("known", target=target, contract=contract, **{k: v for k, v in fields.items() if v})


def _new_capabilities(outcome: RunOutcome, listed: set[tuple[str, str]], changes: list[str]) -> Iterator[str]:
    for target in outcome.targets:
        for variant, profile in outcome.profiles(target).items():
            if (target, variant) in outcome.judged - listed:
                changes.append(f"added capabilities of {target} {variant}")
                names = {key: sorted(now) for key, now in declared(target, profile).names.items()}
                yield _table("capabilities", target=target, variant=variant, **names)


def _table(name: str, **fields: object) -> str:
    return f"[[{name}]]\n{tomlkit.dumps(fields)}"


def _edited(text: str, values: Mapping[str, list[str] | None]) -> str:
    """The block with these keys set, or removed where the value is None."""
    own, after = _split_after_table(text)
    document: Any = tomlkit.parse(own)
    table = document[next(iter(document))][0]
    spelled = {key.lower(): key for key in table}
    for key, value in values.items():
        if value is None:
            del table[spelled[key]]
        else:
            table[spelled.get(key, key)] = value
    return tomlkit.dumps(document) + after


def _remains(text: str) -> str:
    """What stays of a block whose table goes: the comments that a blank line sets apart from it."""
    return _split_after_table(text)[1].lstrip()


def _split_after_table(text: str) -> tuple[str, str]:
    """Cut before the first blank line after which there are only comments."""
    lines = re.findall(r".*\n|.+", text)
    cut = len(lines)
    for number, line in reversed(list(enumerate(lines))):
        if not line.strip():
            cut = number
        elif not line.lstrip().startswith("#") or line.rstrip().endswith(('"""', "'''")):
            break
    return "".join(lines[:cut]), "".join(lines[cut:])


def _joined(texts: Sequence[str]) -> str:
    """The texts with one blank line between them."""
    return "\n".join(text.rstrip("\n") + "\n" for text in texts if text.strip())
