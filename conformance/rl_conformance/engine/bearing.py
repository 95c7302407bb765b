"""Which scenarios can exercise a contract, as far as that shows without playing them."""

from rl_conformance.contracts import BUNDLED
from rl_conformance.contracts.base import Contract

# The tags of which a scenario must have one, by contract or else by family. An empty entry asks for none.
_TAGS: dict[str, tuple[str, ...]] = {
    "ordering.groups-apart": ("several-groups",),
    "ordering.list-is-transparent": ("list",),
    "ordering.own-callbacks": ("several-runs",),
    "counting.continue": ("continue",),
    "counting.memory-kept": ("continue",),
    "counting.restart": ("restart",),
    "counting.later-runs-learn": ("several-runs",),
    "abort.stops": ("stop",),
    "abort.no-update-after": ("stop",),
    "abort.any-vote-wins": ("stop",),
    "abort.from-any-depth": ("stop",),
    "abort.false-values": ("stop",),
    "abort.siblings-hear-it": ("stop",),
    "abort.rollout-end": ("stop",),
    "abort.end-still-fires": ("stop",),
    "abort.not-sticky": ("stop",),
    "abort.resume-is-current": ("stop",),
    "abort.last-step-kept": ("stop",),
    "abort.stoppers": ("stopper",),
    "abort.exception-propagates": ("failure",),
    "abort.cleanup-after-exception": ("failure",),
    "abort.cleanup-is-guarded": ("failure",),
    "locals.env-aligned": ("several-envs",),
    "locals.reach-children": ("list",),
    "locals.no-previous-run": ("several-runs",),
    "loss": ("terms",),
    "loss.all-none": (),
    "loss.equal-keys": (),
    "triggers": ("every_n", "evaluation"),
    "evaluation": ("evaluation",),
    "state": ("checkpoint", "load"),
    "state.saving-is-invisible": (),
}


def bears_on(tags: frozenset[str], contract: Contract) -> bool:
    """False only if the contract makes no check in a scenario with these tags, whatever the target does."""
    wanted = _TAGS.get(contract.id, _TAGS.get(contract.family)) if contract.id in BUNDLED else None
    return not wanted or not tags.isdisjoint(wanted)
