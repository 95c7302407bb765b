"""Finding the framework's line behind an event, so that a failure can say where to look."""

import inspect
import os
import sys
from types import FrameType
from typing import NamedTuple

import rl_conformance

_OURS = os.path.dirname(rl_conformance.__file__) + os.sep
_STAND_IN = os.path.dirname(__file__) + os.sep


class Location(NamedTuple):
    """Where a call came from, and whether nothing but the adapter was on the way."""

    site: str | None
    by_adapter: bool


class Locator:
    """Knows which frames on the stack are the adapter's and which the trainer's."""

    def __init__(self, adapter: object) -> None:
        self.glue = [adapter]  # the adapter and its native callbacks
        self.trainer: object = None

    def locate(self) -> Location:
        """Where the current call to an env or a probe comes from."""
        frame = self.framework_frame()
        if frame is None:
            return Location(None, by_adapter=True)
        return Location(f"{short_path(frame.f_code.co_filename)}:{frame.f_lineno}", by_adapter=False)

    def framework_frame(self) -> FrameType | None:
        """The innermost frame of the trainer's own class; else of its bases; else of the framework."""
        frames = [frame for frame in _frames_in_play() if not self._is_glue(frame)]
        in_trainer = [
            frame for frame in frames if self.trainer and frame.f_locals.get("self") is self.trainer
        ]
        in_own_class = [f for f in in_trainer if f.f_globals.get("__name__") == type(self.trainer).__module__]
        # A class that only passes the call on to its base says nothing.
        telling = [frame for frame in in_own_class if frame is not in_trainer[-1]]
        return next(iter(telling or in_trainer or frames), None)

    def _is_glue(self, frame: FrameType) -> bool:
        owner = frame.f_locals.get("self")
        return frame.f_code.co_filename.startswith(_OURS) or any(owner is part for part in self.glue)


def _frames_in_play() -> list[FrameType]:
    """The frames between a handle and the stand-in's call of the adapter, innermost first."""
    frames: list[FrameType] = []
    frame = inspect.currentframe()
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_STAND_IN):
            frames.append(frame)
        elif frames:
            break
        frame = frame.f_back
    return frames


def short_path(path: str) -> str:
    """A source file's path from its import root."""
    roots = [root for root in sys.path if root and path.startswith(os.path.join(root, ""))]
    return os.path.relpath(path, max(roots, key=len)).replace(os.sep, "/") if roots else path
