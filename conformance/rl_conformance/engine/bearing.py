"""Which scenarios can exercise a contract, as far as that shows without playing them."""

from rl_conformance.contracts.base import Contract
from rl_conformance.scenario import Scenario


def bears_on(scenario: Scenario, contract: Contract) -> bool:
    """False only if the contract makes no check in this scenario, whatever the target does."""
    return True
