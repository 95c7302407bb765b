"""The moment at which a torch optimizer begins an update."""

from collections.abc import Callable
from typing import Any


def before_each_update(optimizer: Any, note: Callable[[], None]) -> None:
    """Call `note` once in each `optimizer.step`, when the gradients are there and the weights have not moved.

    In `step(closure)` it is the closure that computes the loss, and it may step an env or call hooks first.
    """

    def before_step(_: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        closure = named.get("closure", next(iter(arguments[1:]), None))  # the first is the optimizer
        if not callable(closure):
            return note()
        pending = [note]

        def noting() -> Any:
            loss = closure()
            if pending:  # a line search calls it again and again
                pending.pop()()
            return loss

        if "closure" in named:
            return arguments, named | {"closure": noting}
        return (arguments[0], noting, *arguments[2:]), named

    optimizer.register_step_pre_hook(before_step)
