"""The codes that a contract's checks can carry, read from its source and from that of its helpers."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from rl_conformance.contracts import base

COMPUTED = ""  # stands for a code that is no literal, which is the name of a value or of a hook
_PACKAGE = "rl_conformance.contracts"
_CHECK_MAKERS = (base.require, base.expect, base.held)

Function = Callable[..., Any]
Literals = Mapping[str, list[str]]


def codes_of(contract: base.Contract) -> list[str]:
    """The codes in the order of the source, without repeats."""
    return list(dict.fromkeys([*_codes(contract.check, {}, ()), *contract.codes]))


def _codes(function: Function, given: Literals, callers: tuple[Function, ...]) -> Iterator[str]:
    if function in _CHECK_MAKERS:
        yield from given.get("code", [])
    elif function not in callers:
        for call in _calls(function):
            callees = _callees(call, function)
            if not callees:  # such as `check._replace(code=...)`
                for keyword in call.keywords:
                    if keyword.arg == "code":
                        yield from _literals(keyword.value, given)
            for callee in callees:
                yield from _codes(callee, _arguments(call, callee, given), (*callers, function))


@cache
def _calls(function: Function) -> list[ast.Call]:
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    nodes = (node for statement in definition.body for node in ast.walk(statement))
    return sorted((node for node in nodes if isinstance(node, ast.Call)), key=lambda call: call.lineno)


def _callees(call: ast.Call, caller: Function) -> list[Function]:
    """The contracts' own functions that the call may reach. A method is known by its name alone."""
    found: list[Any] = []
    if isinstance(call.func, ast.Name):
        found = [caller.__globals__.get(call.func.id)]
    elif isinstance(call.func, ast.Attribute):
        found = [vars(holder).get(call.func.attr) for holder in _holders()]
    return [each for each in found if inspect.isfunction(each) and each.__module__.startswith(_PACKAGE)]


@cache
def _holders() -> list[Any]:
    modules = [module for name, module in sorted(sys.modules.items()) if name.startswith(_PACKAGE)]
    classes = (each for module in modules for each in vars(module).values() if inspect.isclass(each))
    return [*modules, *dict.fromkeys(classes)]


def _arguments(call: ast.Call, callee: Function, given: Literals) -> Literals:
    parameters = inspect.signature(callee).parameters
    passed = dict(zip((name for name in parameters if name != "self"), call.args, strict=False))
    passed |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    defaults = {name: [p.default] for name, p in parameters.items() if p.default and type(p.default) is str}
    return defaults | {name: _literals(value, given) for name, value in passed.items()}


def _literals(node: ast.expr, given: Literals) -> list[str]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return [node.value]
    if isinstance(node, ast.IfExp):
        return _literals(node.body, given) + _literals(node.orelse, given)
    if isinstance(node, ast.Name) and node.id in given:
        return given[node.id]
    return [COMPUTED]
