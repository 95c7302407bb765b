"""The lengths of rollout and warm-up that a subclass fixes itself.

A scenario has a few dozen steps. A short schedule is played as it is. A long one is replaced before the
model is set up, as if the class had taken the argument, and the verdict says so.
"""

from collections.abc import Mapping
from typing import Any

SHORT = 16
_LENGTHS = ("n_steps", "train_freq", "learning_starts")


def length(model: Any, name: str) -> int | None:
    """A setting in steps; None if the model lacks it, or counts it in episodes."""
    value = getattr(model, name, None)
    count, unit = value if isinstance(value, tuple) and len(value) == 2 else (value, "step")
    return count if isinstance(count, int) and getattr(unit, "value", unit) == "step" else None


def construct(
    cls: Any, arguments: Mapping[str, Any], wanted: Mapping[str, Any]
) -> tuple[Any, dict[str, int]]:
    """A model, and those of its own lengths that have given way to `wanted`. It is set up only once."""
    model, replaced = cls.__new__(cls), {}

    def shorten() -> None:
        for name in _LENGTHS:
            if isinstance(wanted.get(name), int) and (own := length(model, name) or 0) > max(
                SHORT, wanted[name]
            ):
                replaced[name], former = own, getattr(model, name)
                counted = former._replace(frequency=wanted[name]) if hasattr(former, "frequency") else None
                setattr(model, name, counted or wanted[name])

    def set_up(*given: Any, **named: Any) -> Any:
        shorten()
        return cls._setup_model(model, *given, **named)

    model._setup_model = set_up
    cls.__init__(model, **arguments)
    vars(model).pop("_setup_model", None)
    shorten()
    return model, replaced
