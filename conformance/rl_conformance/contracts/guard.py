"""Standing between the suite and a contract that a project wrote, so that its mistakes get plain errors."""

import dataclasses
import functools
import inspect
import traceback
from collections.abc import Iterable, Iterator

from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.base import Case, Check, Contract
from rl_conformance.contracts.needs import LOOP
from rl_conformance.core.errors import ContractError, TargetError
from rl_conformance.core.escaping import one_line
from rl_conformance.trace.base import Event

_YIELD = "have it `yield require(event, ...)` or `yield expect(event, ...)`, with an event of the case."


def guarded(contract: Contract) -> Contract:
    """The same contract, which raises nothing but `ContractError` and the target's errors."""

    @functools.wraps(contract.check)
    def check(case: Case) -> Iterator[Check]:
        try:
            given: object = contract.check(case)
            several = isinstance(given, Iterable) and not isinstance(given, Check)
            checks = list(given) if several else None  # type: ignore[call-overload]
        except (TargetError, KeyboardInterrupt):
            raise
        except BaseException as error:  # also pytest.skip, which would hide the contract
            raise _raised(contract, case, error) from None
        if checks is None:
            raise ContractError(f"The contract {contract.id} yields no checks.", _YIELD)
        for each in checks:
            if not (isinstance(each, Check) and isinstance(each.event, Event)):
                cause = f"The contract {contract.id} yields {one_line(repr(each))}, which is no check."
                raise ContractError(cause, _YIELD)
        yield from checks

    needs = contract.needs or ((LOOP,) if issubclass(contract.case, LoopCase) else ())
    return dataclasses.replace(contract, check=check, needs=needs)


def _raised(contract: Contract, case: Case, error: BaseException) -> ContractError:
    file = inspect.unwrap(contract.check).__code__.co_filename
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    lines = [f"Case: {case.scenario.describe()}.", *(f"At {f.filename}:{f.lineno}: {f.line}" for f in frames)]
    return ContractError(
        one_line(f"The contract {contract.id} raised {type(error).__name__}: {error}"),
        "correct the contract. To report a violation, it yields `require(...)`; it does not raise or assert.",
        "\n".join(map(one_line, lines)),
    )
