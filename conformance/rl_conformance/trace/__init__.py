"""Traces: everything that the witness recorded in one scenario, in one order."""

from rl_conformance.trace.base import Event
from rl_conformance.trace.events import EventsNotice
from rl_conformance.trace.learner import LearnerNotice
from rl_conformance.trace.loop import LoopNotice

Notice = LoopNotice | LearnerNotice | EventsNotice
"""The messages that a target sends without waiting for an answer. Each goes into the trace as it is."""

EventLog = tuple[Event, ...]
