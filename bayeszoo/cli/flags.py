"""Arguments that several commands share. Nothing heavy is imported here."""

import argparse
from collections.abc import Callable
from typing import Any

Parser = argparse.ArgumentParser
DATA = "a file, the name of a bundled data set, or - for standard input"


def one(*names: str, **settings: Any) -> Callable[[Parser], Any]:
    return lambda command: command.add_argument(*names, **settings)


def reading(command: Parser) -> None:
    group = command.add_argument_group("reading the file")
    group.add_argument("--sheet", help="a workbook's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")


def seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, help="repeats a result")


def table_out(command: Parser) -> None:
    command.add_argument("--table", metavar="FILE", help="write the table as .csv, .md or .tex")


def outputs(command: Parser) -> None:
    command.add_argument("--report", metavar="FILE", help="write an HTML report")
    command.add_argument("--plot", metavar="[KIND=]FILE", action="append", help="write a plot")
    command.add_argument("--plot-x", metavar="COLUMN", help="an effect plot's predictor")
    command.add_argument("--plot-by", metavar="COLUMN", help="an effect plot's groups")
    table_out(command)


def workers(command: Parser) -> None:
    command.add_argument("--workers", type=int, help="local processes (default: as needed)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")


def sensitivity(command: Parser) -> None:
    command.add_argument("--sensitivity", action="store_true", help="vary the prior")
