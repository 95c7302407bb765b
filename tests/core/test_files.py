import os

import pytest

from rl_conformance.core.errors import InputError
from rl_conformance.core.files import read_text, write_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(encoding, tmp_path):
    (tmp_path / "f").write_bytes("é = 1\r\nb = 2\r\n".encode(encoding))
    assert read_text(tmp_path / "f", 100) == "é = 1\nb = 2\n"


@pytest.mark.parametrize(
    ("data", "words"), [(b"x" * 11, "limit of 10"), (b"\xe9", "UTF-8"), (None, "Cannot read")]
)
def test_an_unreadable_file_gets_a_clear_error(data, words, tmp_path):
    if data:
        (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read_text(tmp_path / "f", 10)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    write_text(tmp_path / "f", "old")

    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(type(tmp_path), "replace", full)
    with pytest.raises(InputError, match="Cannot write"):
        write_text(tmp_path / "f", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}
