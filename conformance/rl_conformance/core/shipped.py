"""The C# and Rust sources that come with the package."""

from pathlib import Path

from rl_conformance.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
_BUILD_OUTPUT = frozenset({"bin", "obj", "target", "__pycache__"})


def shipped(folder: str) -> dict[Path, str]:
    """The text files under `reference_impl/FOLDER`, by their path from there, without build output.

    A wheel carries its copy in `core/_shipped/FOLDER`; an editable install reads the checkout.
    """
    for root in (_PACKAGE / "_shipped" / folder, _PACKAGE.parents[2] / "reference_impl" / folder):
        if root.is_dir():
            paths = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
            return {
                path: (root / path).read_text(encoding="utf-8")
                for path in paths
                if _BUILD_OUTPUT.isdisjoint(path.parts[:-1])
            }
    raise InputError(f"This install lacks the files of {folder}.", "reinstall pytest-rl-conformance.")
