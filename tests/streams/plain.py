"""A target with no hooks, whose one variant has a learner and a queued processor."""

from rl_conformance import Dialect, Feature, Profile
from rl_conformance.adapters.reference.streams import ReferenceEvents, ReferenceLearner
from rl_reference import DQNLearner
from rl_reference.metrics import QueuedProcessor


class Plain(ReferenceLearner, ReferenceEvents):
    profile = Profile(
        name="plain",
        features=frozenset({Feature.LEARNER, Feature.EVENTS}),
        dialect=Dialect(delivery="queued"),
    )
    learner_class = DQNLearner
    processor_class = QueuedProcessor
