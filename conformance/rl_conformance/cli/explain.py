"""Show a contract's rule and what it needs, or what a hook, a feature, a value or a dialect choice means."""

from __future__ import annotations

import argparse
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rl_conformance.cli._contracts import all_contracts, lookup

if TYPE_CHECKING:
    from rl_conformance.cli._names import Term
    from rl_conformance.contracts.base import Contract

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """What to explain."""
    parser.add_argument(
        "id",
        metavar="NAME",
        help="a contract such as abort.stops, a test's node id, or a name in a profile such as stop_latency",
    )


def run(arguments: argparse.Namespace) -> int:
    """Print the contract's page, or that of each name that is spelled so."""
    from rl_conformance.cli._names import all_terms, terms_called
    from rl_conformance.like.contracts import LIKE

    contracts = all_contracts() | LIKE
    terms = [] if arguments.id in contracts else terms_called(arguments.id)
    if terms:
        paragraphs = [text for term in terms for text in _of_term(term, contracts.values())]
    else:
        names = dict.fromkeys([*contracts, *(term.name for term in all_terms())])
        name = lookup(arguments.id, names, "contract")
        if name not in contracts:  # at the end of a node id
            return run(argparse.Namespace(id=name))
        paragraphs = _of_contract(contracts[name])
    width = min(_WIDTH, shutil.get_terminal_size().columns)
    print("\n\n".join(textwrap.fill(text, width, break_on_hyphens=False) for text in paragraphs))
    return 0


def _of_contract(contract: Contract) -> list[str]:
    return [
        f"{contract.id} ({contract.level})",
        *contract.doc.split("\n\n"),
        f"Needs: {'; '.join(need.name for need in contract.needs) or 'nothing'}.",
        f"If it fails, look at {contract.look_at}.",
    ]


def _of_term(term: Term, contracts: Iterable[Contract]) -> Iterator[str]:
    yield f"{term.name} ({term.kind})"
    yield term.meaning
    if term.default:
        choices = f"Choices: {', '.join(term.choices)}. " if term.choices else ""
        yield f"{choices}The default is {term.default}."
    needing = [c.id for c in contracts if any(re.search(term.mention, need.name) for need in c.needs)]
    if needing:
        yield f"Contracts that ask for it: {', '.join(needing)}."
