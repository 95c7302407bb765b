"""Show a contract's rule, why it matters, what it needs and where to look if it fails."""

import argparse
import shutil
import textwrap

from rl_conformance.cli._contracts import all_contracts, lookup

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The contract."""
    parser.add_argument("id", metavar="ID", help="a contract's id, such as abort.stops, or a test's node id")


def run(arguments: argparse.Namespace) -> int:
    """Print the contract's page."""
    contracts = all_contracts()
    contract = contracts[lookup(arguments.id, contracts, "contract")]
    paragraphs = [
        f"{contract.id} ({contract.level})",
        *contract.doc.split("\n\n"),
        f"Needs: {'; '.join(need.name for need in contract.needs) or 'nothing'}.",
        f"If it fails, look at {contract.look_at}.",
    ]
    width = min(_WIDTH, shutil.get_terminal_size().columns)
    print("\n\n".join(textwrap.fill(text, width, break_on_hyphens=False) for text in paragraphs))
    return 0
