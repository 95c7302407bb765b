"""Reading files as people save them, and writing them whole or not at all."""

import codecs
import os
import shutil
import uuid
from pathlib import Path

from rl_conformance.core.errors import InputError


def read_text(path: str | Path, max_bytes: int) -> str:
    """The text of a UTF-8 or UTF-16 file, without a BOM and with plain line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "check the path.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes} bytes.", "check the path.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.", "save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole. It keeps its mode."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(text.encode("utf-8", "backslashreplace"))
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}.", "choose a path that you can write."
        ) from None
