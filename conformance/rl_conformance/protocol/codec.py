"""Reading a target's lines: a message, a line of log, or an error that names the cause."""

import codecs
import re

import msgspec

from rl_conformance.errors import TargetError
from rl_conformance.protocol.messages import VERSION, FromTarget
from rl_conformance.records import json_decoder
from rl_conformance.text import block, one_line

MAX_LINE_BYTES = 1_000_000
_MARKER = re.compile(rb'"rlc"\s*:\s*(\d{1,9})?', re.IGNORECASE)
_decode = json_decoder(FromTarget).decode


def read_line(line: bytes) -> FromTarget | None:
    """The message in a line; None if the line is the target's own output."""
    if len(line) > MAX_LINE_BYTES:
        raise TargetError(
            f"The target sent a line of more than {MAX_LINE_BYTES} bytes.", "end each message with a newline."
        )
    line = line.removeprefix(codecs.BOM_UTF8).strip()
    if (marker := _MARKER.search(line)) is None:
        return None
    if marker[1] and int(marker[1]) != VERSION:
        raise _broken(line, f"it has protocol version {int(marker[1])}", f"send version {VERSION}.")
    try:
        message: FromTarget = _decode(line)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise _broken(line, one_line(str(error)), "send each message as one line of JSON.") from None
    return message


def _broken(line: bytes, cause: str, fix: str) -> TargetError:
    return TargetError(
        f"The target sent a broken message: {cause}.", fix, block(line[:300].decode(errors="replace"))
    )
