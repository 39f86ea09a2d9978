"""Arguments that several commands share. Nothing heavy is imported here."""

import argparse
from collections.abc import Callable
from typing import Any

DATA = "a file, the name of a bundled data set, or - for standard input"


class Parser(argparse.ArgumentParser):
    """A parser that refuses a repeated option, where argparse would keep only the last."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)


class _Once(argparse.Action):
    def __call__(
        self, parser: Any, arguments: Any, value: Any, option_string: str | None = None
    ) -> None:
        typed = vars(arguments).setdefault("typed", {})
        if option_string and typed.setdefault(self.dest, value) != value:
            parser.error(f"{option_string} is given twice. Keep one.")
        setattr(arguments, self.dest, value)


def one(*names: str, **settings: Any) -> Callable[[Parser], Any]:
    return lambda command: command.add_argument(*names, **settings)


def dests(*groups: Callable[[Parser], Any]) -> list[str]:
    """The names of the options that these groups add."""
    parser = Parser()
    for add in groups:
        add(parser)
    return list(vars(parser.parse_args([])))


def reading(command: Parser) -> None:
    group = command.add_argument_group("reading the file")
    group.add_argument("--sheet", help="a workbook's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    group.add_argument("--encoding", help="a text file's encoding, such as cp1251")
    alike = "labels that differ only in case or spacing"
    group.add_argument("--spellings", choices=["keep", "merge"], help=alike)


def seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, help="repeats a result")


def table_out(command: Parser) -> None:
    about = "write the table as .csv, .md or .tex, or for a paper as .docx or .xlsx"
    command.add_argument("--table", metavar="[KIND=]FILE", action="append", help=about)


def outputs(command: Parser) -> None:
    command.add_argument("--report", metavar="FILE", help="write an HTML report")
    command.add_argument("--plot", metavar="[KIND=]FILE", action="append", help="write a plot")
    command.add_argument("--plot-x", metavar="COLUMN", help="an effect plot's predictor")
    command.add_argument("--plot-by", metavar="COLUMN", help="an effect plot's groups")
    table_out(command)
    command.add_argument("--paper", action="store_true", help="a table and a paragraph for a paper")
    command.add_argument(
        "--save", metavar="FILE", help="write the result, data included, as netCDF"
    )


def focus(command: Parser) -> None:
    about = "the predictors that --paper and --report are about"
    command.add_argument("--focus", metavar="A,B", help=about)


def workers(command: Parser) -> None:
    command.add_argument("--workers", type=int, help="local processes (default: as needed)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")


def sensitivity(command: Parser) -> None:
    command.add_argument("--sensitivity", action="store_true", help="vary the prior")
