"""What a hook, a feature, a value, a dialect choice or a limit means, from where each is declared."""

import inspect
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import inspect as types

from rl_conformance.core.serialization import Name, Record
from rl_conformance.profile import Cadence, Dialect, Feature, Hook, Limits, Log, Profile
from rl_conformance.profile.values import View

_FIELDS: dict[str, type[Record]] = {
    "dialect choice": Dialect,
    "choice of a cadence": Cadence,
    "limit": Limits,
    "value": View,
    "part of a profile": Profile,
    "part of a log": Log,
}


class Term(NamedTuple):
    """A name of the profile. `mention` is a pattern for it in the words of what a contract needs."""

    name: str
    kind: str
    meaning: str
    mention: str
    choices: tuple[str, ...] = ()
    default: str = ""


def all_terms() -> Iterator[Term]:
    """Each name. One word may be several, as `score` is."""
    for name, meaning in _comments(Hook):
        yield Term(name, "hook", meaning, rf"\bthe {name} hook\b")
    for name, meaning in _comments(Feature):
        yield Term(name, "feature", meaning, rf"\bthe feature {name}\b")
    for kind, record in _FIELDS.items():
        attributes = inspect.cleandoc(record.__doc__ or "").partition("\nAttributes:")[2]
        meanings = dict(re.findall(r"(?m)^ {4}(\w+): (.*(?:\n {8}.*)*)", attributes))
        info = types.type_info(record)
        assert isinstance(info, types.StructType)
        for field in info.fields:
            name, meaning = field.name, " ".join(meanings[field.name].split())
            choices = tuple(map(str, field.type.values)) if isinstance(field.type, types.LiteralType) else ()
            if isinstance(field.default, Cadence):
                meaning += f" It consists of {', '.join(Cadence.__struct_fields__)}."
            default = str(field.default).lower() if isinstance(field.default, str | int) else ""
            mention = rf"^{name} (?:{'|'.join(choices)})\b"
            if record is View:
                mention = rf"\b{name}(?: or \w+)* in (?:a|the \w+) hook"
            yield Term(
                name, kind, meaning, mention if choices or record is View else "(?!)", choices, default
            )


def terms_called(typed: str) -> list[Term]:
    """Those that are meant, as any client spells them: `every_n`, `Feature.EVERY_N` or `Feature::EveryN`."""
    *before, last = (_bare(part) for part in re.split(r"[.:=]+", typed.strip(" '\"")))
    terms = list(all_terms())
    named = [term for term in terms if _bare(term.name) == last]
    choosing = [term for term in terms if last in map(_bare, term.choices)]
    if not before:
        return named or choosing
    of_kind = [term for term in named if before[-1].removesuffix("s") in term.kind]
    of_field = [term for term in choosing if _bare(term.name) == before[-1]]
    return of_kind or of_field or _of_type(before[-1], [*choosing, *(t for t in terms if not t.choices)])


def _of_type(kind: str, terms: list[Term]) -> list[Term]:
    """The fields that have this type in a client, as `budget` has `BudgetRule`."""
    from rl_conformance.doctor.ports import clients

    # These have terms of their own, so what has not been found among them is a typo.
    if kind in ("hook", "feature", "value", "dialect", "limits", "cadence") or not kind.isalpha():
        return []
    fields = {name for client in clients().values() for name in client.fields_of(kind)}
    return [term for term in terms if term.name in fields and term.kind not in ("hook", "feature", "value")]


def _comments(names: type[Name]) -> Iterator[tuple[str, str]]:
    for name, comment in re.findall(r'= "(\w+)"  # (.*)', inspect.getsource(names)):
        yield name, f"{comment[0].upper()}{comment[1:]}."


def _bare(name: str) -> str:
    return re.sub(r"""[-_'" ]""", "", name).lower()
