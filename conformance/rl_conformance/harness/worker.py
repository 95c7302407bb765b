"""The process in which a Python target runs. Arguments: `plain|cover any|CONTRACTS TARGET FOLDER...`."""

import contextlib
import faulthandler
import gc
import itertools
import logging
import os
import signal
import sys
from collections.abc import Sequence

from msgspec.structs import replace

from rl_conformance.contracts import registry
from rl_conformance.core.errors import SuiteError
from rl_conformance.core.serialization import json_decoder, to_json
from rl_conformance.harness import trial
from rl_conformance.harness.discovery import find
from rl_conformance.harness.drivers.dispatch import play
from rl_conformance.harness.overrides import inquire
from rl_conformance.harness.timing import Timer
from rl_conformance.protocol.messages import (
    VERSION,
    Done,
    Fault,
    FromTarget,
    Hello,
    Measure,
    Measured,
)
from rl_conformance.protocol.process import REQUEST_MARK, TRIAL_MARK
from rl_conformance.protocol.worker import Inquiry, Order
from rl_conformance.trace.base import Event
from rl_conformance.trace.calls import AnyAnswer, AnyCall
from rl_conformance.witness import Witness

_ALLOCATIONS_PER_COLLECTION = 20_000  # Python's 700 would have each trainer walked many times


class Pipe:
    """The line to the suite. It takes over stdin and stdout, so the target can print and read freely."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._errors = os.dup(2)
        self._decode = json_decoder(Order).decode
        self._ids = itertools.count()
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def begin(self, witness: Witness) -> None:
        """Take a copy of the suite's witness for the next scenario."""
        self._witness = witness

    def answer(self, call: AnyCall) -> AnyAnswer:
        """Send a call, and answer it as the suite's witness will. The session's lock keeps threads apart."""
        self._write(FromTarget(rlc=VERSION, id=next(self._ids), body=call))
        return self._witness.answer(call)

    def note(self, notice: Event) -> None:
        """Send an event. It is flushed, so that a crash leaves the whole trace so far."""
        self._write(FromTarget(rlc=VERSION, body=notice))  # type: ignore[arg-type]
        self._witness.note(notice)

    def say(self, body: Hello | Done | Measured | Fault) -> None:
        """Send a message about the conversation."""
        self._write(FromTarget(rlc=VERSION, body=body))

    def receive(self) -> Order:
        """The suite's next request. When there is none, the process ends."""
        if not (line := self._input.readline()):
            _exit()
        order: Order = self._decode(line)
        os.write(self._errors, REQUEST_MARK)
        return order

    def _write(self, message: FromTarget) -> None:
        self._output.write(to_json(message) + b"\n")
        self._output.flush()


def serve(pipe: Pipe, target: str, folders: Sequence[str], *, cover: bool) -> None:
    """Find the target from the first folder, say hello, and play scenarios in the scratch folder."""
    scratch = os.getcwd()
    os.chdir(folders[0])
    hello, adapters = find(target, folders)
    os.chdir(scratch)
    pipe.say(replace(hello, measures=True))
    if "torch" in sys.modules:
        # The first optimizer imports this, which takes seconds that no scenario should be timed for.
        with contextlib.suppress(ImportError):
            __import__("torch._dynamo")
    recorder = None
    if cover:
        from rl_conformance.harness.line_coverage import Recorder  # imports coverage.py

        recorder = Recorder(pipe, hello, scratch)
    # What the imports made stays for good; the collector need not walk it after each scenario.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    pipe.say(Done())
    timer = Timer(adapters)
    profiles = {profile.name: profile for profile in hello.variants}
    while True:
        order = pipe.receive()
        if isinstance(request := order.body, Measure):
            pipe.say(timer.measure(request))
        else:
            profile = order.profile or profiles[request.variant]
            pipe.begin(Witness(request.scenario, profile))
            adapter, channel = adapters[request.variant], recorder or pipe
            if isinstance(request, Inquiry):
                inquire(adapter, profile, request, pipe)
            else:
                with recorder.measuring() if recorder else contextlib.nullcontext():
                    play(adapter, request.scenario, channel, request.scratch, locate=request.locate)
            pipe.say(Done())


def _exit() -> None:
    """Leave at once: taking torch apart costs a second, and a target's threads may never end."""
    if (coverage := sys.modules.get("coverage")) and (measuring := coverage.Coverage.current()):
        measuring.save()
    os._exit(0)


def _announce_trials() -> None:
    """A package of many subclasses would otherwise time out while it is tried."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{TRIAL_MARK}%(message)s"))
    trial.LOG.addHandler(handler)
    trial.LOG.setLevel(logging.INFO)
    trial.LOG.propagate = False


def main() -> None:
    """Run the worker."""
    gc.disable()
    pipe = Pipe()
    faulthandler.enable()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, chain=True)  # shows where a hung target is stuck
        faulthandler.register(signal.SIGURG)  # also if the target has taken SIGTERM over
    _announce_trials()
    mode, contracts, target, *folders = sys.argv[1:]
    if contracts != "any":  # One that only the target registers would never reach pytest's process.
        registry.close(contracts.split(","))
    try:
        serve(pipe, target, folders, cover=mode == "cover")
    except SuiteError as error:
        pipe.say(Fault(cause=error.cause, fix=error.fix, evidence=error.evidence))
    _exit()


if __name__ == "__main__":
    main()
