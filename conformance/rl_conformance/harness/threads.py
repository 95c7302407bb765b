"""Waiting for the threads that a scenario has started."""

import threading
import time


def join_new_threads(before: set[threading.Thread], seconds: float) -> None:
    """Wait for the threads that were not there `before`, for at most so long in all."""
    deadline = time.monotonic() + seconds
    for thread in set(threading.enumerate()) - before:
        if thread.is_alive():
            thread.join(max(0.0, deadline - time.monotonic()))
