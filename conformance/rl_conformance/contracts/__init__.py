"""The contracts: one module for each family, in the order in which a port should take them on."""

from importlib import import_module

from rl_conformance.contracts.base import REGISTRY

FAMILIES = (
    "ordering",
    "counting",
    "abort",
    "locals",
    "loss",
    "triggers",
    "evaluation",
    "state",
    "learner",
    "events",
)

for _family in FAMILIES:
    import_module(f"{__name__}.{_family}")

CONTRACTS = dict(sorted(REGISTRY.items(), key=lambda entry: FAMILIES.index(entry[1].family)))
POSITIONS = {contract_id: position for position, contract_id in enumerate(CONTRACTS)}
