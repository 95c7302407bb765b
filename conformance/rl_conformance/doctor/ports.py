"""A port's profile as the C#, Rust or JSON that declares it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rl_conformance.core.serialization import Record, to_plain
from rl_conformance.doctor.formatting import changed, wrapped
from rl_conformance.profile import Feature, Hook, Profile


@dataclass(frozen=True)
class Client:
    """A client library. The type of each field is read from its source, so it cannot go stale here.

    Attributes:
        language: `csharp` or `rust`.
        source: All of its code.
    """

    language: str
    source: str

    def declaration(self, profile: Profile) -> Iterator[str]:
        """The members of its `Profile` for hooks, features and dialect, line by line."""
        hooks = {hook: sorted(profile.hooks[hook]) for hook in Hook if hook in profile.hooks}
        features = self._members("Feature", (feature for feature in Feature if feature in profile.features))
        dialect = self._literal("Dialect", profile.dialect)
        if self.language == "csharp":
            yield from ("    Hooks = new()", "    {")
            for hook, values in hooks.items():
                yield from wrapped(f"[Hook.{_pascal(hook)}] = [{self._members('Value', values)}],", indent=8)
            yield "    },"
            yield from wrapped(f"Features = [{features}],", indent=4)
            yield from wrapped(f"Dialect = {dialect},", indent=4)
            return
        yield "    hooks: ["
        for hook, values in hooks.items():
            yield from wrapped(f"(Hook::{_pascal(hook)}, vec![{self._members('Value', values)}]),", indent=8)
        yield from ("    ]", "    .into(),")
        yield from wrapped(f"features: vec![{features}],", indent=4)
        yield from wrapped(f"dialect: {dialect},", indent=4)
        if changed(profile.dialect).keys() & self._types("Design").keys():
            yield "\nAnd on its Variant:"
            yield from wrapped(f".with_design({self._literal('Design', profile.dialect)})", indent=4)

    def respelled(self, text: str) -> str:
        """A sentence with each `Feature.EVERY_N`, `Hook.STEP` and `Limits(max_envs=2)` in this language."""
        text = re.sub(r"\b(Feature|Hook)\.([A-Z_]+)\b", lambda name: self._members(name[1], [name[2]]), text)
        return re.sub(
            r"\bLimits\((\w+)=(\d+)\)", lambda limit: f"{self._assigned(limit[1], limit[2])} in Limits", text
        )

    def _literal(self, kind: str, value: object) -> str:
        if isinstance(value, str):
            return self._members(kind, ["rollouts" if value == "batches" else value])
        if not isinstance(value, Record):
            return json.dumps(value)
        types = self._types(kind)
        fields = [
            self._assigned(name, self._literal(types[name], choice))
            for name, choice in changed(value).items()
            if name in types
        ]
        if self.language == "csharp":
            return f"new() {{ {', '.join(fields)} }}" if fields else "new()"
        return f"{kind} {{ {', '.join(fields)}, ..{kind}::default() }}" if fields else f"{kind}::default()"

    def _assigned(self, name: str, value: str) -> str:
        return f"{_pascal(name)} = {value}" if self.language == "csharp" else f"{name}: {value}"

    def _members(self, enum: str, names: Iterable[str]) -> str:
        separator = "." if self.language == "csharp" else "::"
        return ", ".join(f"{enum}{separator}{_pascal(name)}" for name in names)

    def _types(self, record: str) -> dict[str, str]:
        """The type of each field, by the protocol's name for it."""
        (body,) = re.findall(rf"(?ms)^pub\w* (?:sealed record|struct) {record}\s+\{{(.*?)^\}}", self.source)
        if self.language == "rust":
            return dict(re.findall(r"pub (\w+): (\w+),", body))
        properties = re.findall(r"public (\w+) (\w+) \{ get; init; \}", body)
        return {re.sub(r"\B(?=[A-Z])", "_", name).lower(): kind for kind, name in properties}


def json_declaration(profile: Profile) -> Iterator[str]:
    """The keys `hooks`, `features` and `dialect` of a profile in a hello, line by line."""
    yield '    "hooks": {'
    hooks = [hook for hook in Hook if hook in profile.hooks]
    for hook in hooks:
        comma = "" if hook is hooks[-1] else ","
        yield from wrapped(f'"{hook}": {json.dumps(sorted(profile.hooks[hook]))}{comma}', indent=8)
    yield "    },"
    features = [feature.value for feature in Feature if feature in profile.features]
    yield from wrapped(f'"features": {json.dumps(features)},', indent=4)
    yield from wrapped(f'"dialect": {json.dumps(to_plain(changed(profile.dialect)))}', indent=4)


def _pascal(name: str) -> str:
    return name.title().replace("_", "")
