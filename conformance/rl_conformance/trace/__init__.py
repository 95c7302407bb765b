"""Traces: everything that the witness recorded in one scenario, in one order."""

from rl_conformance.trace.base import Event
from rl_conformance.trace.loop import LoopNotice

Notice = LoopNotice
"""The messages that a target sends without waiting for an answer. Each goes into the trace as it is."""

Trace = tuple[Event, ...]
