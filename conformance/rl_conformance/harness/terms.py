"""Loss terms as native values, kept so that a later change to them shows."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rl_conformance.harness import values
from rl_conformance.scenario.nodes import ProbeNode, Term
from rl_conformance.trace.loop import TermsReread


class TermMaker:
    """Builds what train_step returns.

    Attributes:
        parameters: For each group, the parameter in which a term has its gradient.
    """

    def __init__(self, wrap: Callable[[dict[str, Any]], Any]) -> None:
        self.parameters: dict[str, Any] = {}
        self._wrap = wrap
        self._calls: Counter[str] = Counter()
        self._reused: dict[str, Any] = {}
        self._returned: list[tuple[str, int, Any]] = []

    def make(self, probe: ProbeNode, terms: Sequence[Term], group: str | None) -> Any:
        """The object for one call of a probe's train_step, or None."""
        self._calls[probe.name] += 1
        if not terms:
            return None
        if probe.name in self._reused:
            return self._reused[probe.name]
        parameter = self.parameters.get(group) if group else next(iter(self.parameters.values()), None)
        native = self._wrap({term.key: _native(term, parameter) for term in terms})
        if probe.reuses_terms:
            self._reused[probe.name] = native
        self._returned.append((probe.name, self._calls[probe.name], native))
        return native

    def reread(self) -> Iterator[TermsReread]:
        """What each object that was returned in this run holds now."""
        for probe, call, native in self._returned:
            yield TermsReread(probe=probe, call=call, terms=values.terms(native))
        self._returned.clear()
        self._reused.clear()
        self._calls.clear()


def _native(term: Term, parameter: Any) -> Any:
    if "torch" not in sys.modules:
        return float(term.value)
    value = sys.modules["torch"].tensor(float(term.value))
    if not term.slope or parameter is None:
        return value
    total = parameter.sum()
    return value + term.slope * (total - total.detach())  # a known value with a known gradient
