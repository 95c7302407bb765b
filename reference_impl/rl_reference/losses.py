"""Named loss terms: checking them, joining them to the algorithm's own, and summing up a round."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import torch

from ._types import Terms

CALLBACK_PREFIX = "callback/"
_NUMBERS = (torch.Tensor, Real, np.ndarray, np.bool_)  # the usual one first: a test for Real is slow


def has_gradient(term: object) -> bool:
    """Whether the term is trained on."""
    return isinstance(term, torch.Tensor) and term.requires_grad


def check_terms(terms: Terms) -> None:
    """Raise unless each term is one named number, and finite if it is to be trained on."""
    if _are_finite_scalars(terms):
        return
    for name, term in terms.items():
        if not isinstance(name, str):
            raise TypeError(f"A loss term's name must be text, not {name!r}.")
        if not isinstance(term, _NUMBERS):
            raise TypeError(f"The loss term {name!r} must be a number or a tensor, not {term!r}.")
        if math.prod(getattr(term, "shape", ())) != 1:
            raise ValueError(
                f"The loss term {name!r} has several values or none. Reduce it, as with .mean()."
            )
        if has_gradient(term) and not math.isfinite(as_float(term)):
            raise ValueError(
                f"The loss term {name!r} is {as_float(term)}, and training on it would ruin the weights. "
                "To report it only, detach it."
            )


def _are_finite_scalars(terms: Terms) -> bool:
    """Recognise the usual terms, which are tensors without a dimension, in loops that run in C."""
    try:
        "".join(terms)  # each name is text
        return math.isfinite(sum(map(torch.Tensor.tolist, terms.values())))  # type: ignore[arg-type]
    except (TypeError, RuntimeError):
        return False


def join_terms(own: Terms, added: Terms) -> Terms:
    """Return both sets of terms. An added term whose name is taken gets the prefix `callback/`."""
    joined = {**own, **added}
    if len(joined) == len(own) + len(added):
        return joined
    joined = dict(own)
    for name, term in added.items():
        free = name
        while free in joined or (free != name and free in added):
            free = CALLBACK_PREFIX + free
        joined[free] = term
    return joined


def as_float(term: torch.Tensor | float) -> float:
    """Return the term's present value."""
    return float(term.item() if isinstance(term, (torch.Tensor, np.ndarray)) else term)


def mean_terms(steps: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return each term's mean over the steps that have it."""
    values: dict[str, list[float]] = {}
    for terms in steps:
        for name, value in terms.items():
            values.setdefault(name, []).append(value)
    return {name: sum(seen) / len(seen) for name, seen in values.items()}
