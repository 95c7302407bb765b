"""An update is noted once, between its gradient and its change of the weights."""

from importlib.util import find_spec

import pytest

from rl_conformance.harness.optimizers import before_each_update
from tests.support import require

require(find_spec("torch"), "torch")

import torch  # noqa: E402

STEPS = {
    "no closure": lambda optimizer, closure: (closure(), optimizer.step())[0],
    "by position": lambda optimizer, closure: optimizer.step(closure),
    "by name": lambda optimizer, closure: optimizer.step(closure=closure),
}


@pytest.mark.parametrize(
    ("kind", "how"), [*((torch.optim.SGD, how) for how in STEPS), (torch.optim.LBFGS, "by position")]
)
def test_an_update_is_noted_with_its_own_gradient(kind, how):
    weight, noted = torch.tensor(3.0, requires_grad=True), []
    optimizer = kind([weight], lr=0.1)
    before_each_update(optimizer, lambda: noted.append((weight.item(), weight.grad.item())))

    def closure():
        optimizer.zero_grad()
        loss = weight.square()
        loss.backward()
        return loss

    assert STEPS[how](optimizer, closure).item() == 9
    assert noted == [(3, 6)]
    assert weight.item() < 3
