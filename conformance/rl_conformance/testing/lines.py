"""Which lines of a callback's own classes ran.

coverage.py would pause a user's own measurement, so this traces by itself and passes each event on.
"""

from __future__ import annotations

import ast
import inspect
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any

from rl_conformance.harness.source_lines import short_path

Line = tuple[str, int]


class OwnCode:
    """The methods of a callback's classes, but for those that it shares with the framework's callbacks.

    Attributes:
        classes: Those classes.
        inherited: The names in the framework's base classes.
        ran: The lines that have run while it was tracing.
    """

    def __init__(self) -> None:
        self.classes: list[type] = []
        self.inherited: set[str] = set()
        self.ran: set[Line] = set()
        self._codes: dict[CodeType, frozenset[Line]] = {}
        self._files: set[str] = set()

    def adopt(self, callback: object, probe: object) -> None:
        """Take the classes of the callback that the framework's probe does not have."""
        if self.classes:
            return
        self.inherited = {name for base in type(probe).__mro__[1:] for name in vars(base)}
        self.classes = [cls for cls in type(callback).__mro__ if cls not in type(probe).__mro__]
        for name, member in ((name, m) for cls in self.classes for name, m in vars(cls).items()):
            function = inspect.unwrap(getattr(member, "__func__", member)) if callable(member) else None
            if inspect.isfunction(function):
                for code in _nested(function.__code__):
                    # The first instance was made before its class was known.
                    self._codes[code] = frozenset(() if name == "__init__" else _lines_of(code))
                    self._files.add(code.co_filename)

    def is_running(self) -> bool:
        """Whether some of the code is on this thread's stack."""
        return any(frame.f_code in self._codes for frame, _ in traceback.walk_stack(inspect.currentframe()))

    def idle_methods(self) -> dict[str, Line]:
        """The methods of which no line ran, by the names that they were written with."""
        return {
            code.co_name: (code.co_filename, code.co_firstlineno)
            for code, lines in self._codes.items()
            if lines and not lines & self.ran
        }

    def defines(self, method: str) -> bool:
        """Whether one of the classes has a method whose name ends like this."""
        return any(name.endswith(method) for cls in self.classes for name in vars(cls))

    def source(self) -> str:
        """The text of its lines."""
        return "".join(linecache.getline(*line) for lines in self._codes.values() for line in sorted(lines))

    def unreached(self) -> list[Line]:
        """The lines that never ran."""
        return sorted(set().union(*self._codes.values()) - self.ran)

    def unreached_periods(self) -> list[Line]:
        """The lines like `if count % period == 0:` that ran, and whose branch never did."""
        found, unreached = [], set(self.unreached())
        for path in {path for path, _ in unreached}:
            with suppress(SyntaxError):  # the file has changed since it was imported
                for node in ast.walk(ast.parse("".join(linecache.getlines(path)))):
                    if isinstance(node, ast.If) and _is_period(node.test):
                        test, branch = (path, node.test.lineno), (path, node.body[0].lineno)
                        if test in self.ran and branch in unreached:
                            found.append(test)
        return sorted(found)

    @contextmanager
    def tracing(self, on_entry: Callable[[], None] | None = None) -> Iterator[None]:
        """Note the lines that run in this thread. `on_entry` is called before the first of them."""
        outer, pending = sys.gettrace(), [on_entry] if on_entry else []

        def on_call(frame: FrameType, event: Any, argument: Any) -> Any:  # pragma: no cover (untraceable)
            theirs = None
            if outer:
                theirs = outer(frame, event, argument)
                sys.settrace(on_call)  # coverage.py's tracer puts itself back when it is called
            code = frame.f_code
            if code.co_filename not in self._files or code not in self._codes:
                return theirs
            if pending:
                pending.pop()()
            if self._codes[code] <= self.ran:
                return theirs

            def on_line(frame: FrameType, event: Any, argument: Any) -> Any:
                self.ran.add((code.co_filename, frame.f_lineno))
                if theirs:
                    theirs(frame, event, argument)
                return on_line

            return on_line

        sys.settrace(on_call)
        try:
            yield
        finally:
            if sys.gettrace() is on_call:  # else a debugger has taken over
                sys.settrace(outer)


def quoted(line: Line) -> str:
    """A line with its place, as evidence."""
    return f"    {short_path(line[0])}:{line[1]}: {linecache.getline(*line).strip()}"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _lines_of(code: CodeType) -> set[Line]:
    return {(code.co_filename, line) for _, _, line in code.co_lines() if line and line > code.co_firstlineno}


def _is_period(test: ast.expr) -> bool:
    left = test.left if isinstance(test, ast.Compare) else None
    return isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod)
