"""Metrics of a run: events go into a processor, which feeds a store, a renderer and a progress logger."""

from .callback import MetricsCallback
from .csv_store import CsvStore, read_csv
from .definitions import DEFAULT_METRICS, Metric, Update
from .events import End, Event, Item, Split, Start
from .processor import EventProcessor, Failure
from .queued import QueuedProcessor
from .sinks import ProgressLogger, Renderer, Store
from .terminal import TerminalRenderer

__all__ = [
    "DEFAULT_METRICS",
    "CsvStore",
    "End",
    "Event",
    "EventProcessor",
    "Failure",
    "Item",
    "Metric",
    "MetricsCallback",
    "ProgressLogger",
    "QueuedProcessor",
    "Renderer",
    "Split",
    "Start",
    "Store",
    "TerminalRenderer",
    "Update",
    "read_csv",
]
