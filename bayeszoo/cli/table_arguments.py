"""The table tests' commands and their arguments. Nothing heavy is imported here."""

from typing import Any

from bayeszoo.cli import flags
from bayeszoo.cli.flags import Parser


def _two_way(command: Parser) -> None:
    command.add_argument("data", help=f"a grid, counts or one row a person: {flags.DATA}")
    command.add_argument("--rows", metavar="COLUMN")
    command.add_argument("--columns", metavar="COLUMN")
    command.add_argument("--counts", metavar="COLUMN")
    for add in (flags.reading, flags.seed, flags.outputs):
        add(command)


def _proportions(command: Parser) -> None:
    command.add_argument(
        "data", nargs="+", help=f"two counts such as 72/600 120/750, or {flags.DATA}"
    )
    for name in ("group", "outcome", "counts"):
        command.add_argument(f"--{name}", metavar="COLUMN")
    command.add_argument("--success", metavar="LEVEL", help="the outcome to count")
    command.add_argument("--names", metavar="A,B", help="the two groups, in order")


_LEVELS = flags.one("--levels", metavar="A,B,C", help="the categories, in order")
_RATE_PRIOR = flags.one("--prior", default="uniform", help='jeffreys, or such as "beta(3, 25)"')
_CONCENTRATION = flags.one("--concentration", type=float, default=1.0, help="of the prior")
COMMANDS: dict[str, tuple[Any, ...]] = {
    "independence": (
        "test a two-way table for association",
        flags.one("--sampling", metavar="PLAN", help="poisson, joint, rows, columns, both, or all"),
        *(_two_way, _CONCENTRATION, flags.sensitivity),
    ),
    "proportions": (
        "compare two proportions (an A/B test)",
        *(_proportions, _RATE_PRIOR, flags.sensitivity, flags.reading, flags.seed, flags.outputs),
    ),
    "mcnemar": ("test matched yes/no pairs", _two_way, _RATE_PRIOR, _LEVELS, flags.sensitivity),
    "symmetry": (
        "compare models of a square table",
        _two_way,
        _CONCENTRATION,
        _LEVELS,
        flags.sensitivity,
    ),
    "kappa": (
        "measure two raters' agreement",
        *(_two_way, _LEVELS, flags.one("--weights", help="linear or quadratic")),
    ),
}
