"""Show each contract's id, level and rule."""

import argparse

from rl_conformance.cli._contracts import all_contracts, lookup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The families to show."""
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="only these families, such as abort")


def run(arguments: argparse.Namespace) -> int:
    """One line for each contract, so that the output can be searched."""
    contracts = all_contracts().values()
    known = dict.fromkeys(contract.family for contract in contracts)
    families = [lookup(typed, known, "family") for typed in arguments.families] or known
    shown = [contract for contract in contracts if contract.family in families]
    width = max(len(contract.id) for contract in shown)
    for contract in shown:
        print(f"{contract.id:<{width}}  {contract.level:<6}  {contract.rule}")
    return 0
