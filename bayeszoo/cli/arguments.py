"""The commands and their arguments. Nothing heavy is imported here."""

import argparse
from collections.abc import Callable
from typing import Any

import bayeszoo

Parser = argparse.ArgumentParser
_DATA = "a file, the name of a bundled data set, or - for standard input"
_EXAMPLE = 'example: bayeszoo compare logistic birthwt "low ~ lwt" "low ~ lwt + smoke"'


def build_parser() -> Parser:
    parser = Parser(prog="bayeszoo", description=bayeszoo.__doc__, epilog=_EXAMPLE)
    parser.add_argument("--version", action="version", version=f"bayeszoo {bayeszoo.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, *groups) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add in groups:
            add(command)
        command.add_argument("--json", action="store_true", help="print strict JSON")
    return parser


def _one(*names: str, **settings: Any) -> Callable[[Parser], Any]:
    return lambda command: command.add_argument(*names, **settings)


def _reading(command: Parser) -> None:
    group = command.add_argument_group("reading the file")
    group.add_argument("--sheet", help="a workbook's sheet")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")


def _seed(command: Parser) -> None:
    command.add_argument("--seed", type=int, help="repeats a result")


def _table_out(command: Parser) -> None:
    command.add_argument("--table", metavar="FILE", help="write the table as .csv, .md or .tex")


def _outputs(command: Parser) -> None:
    command.add_argument("--report", metavar="FILE", help="write an HTML report")
    command.add_argument("--plot", metavar="[KIND=]FILE", action="append", help="write a plot")
    command.add_argument("--plot-x", metavar="COLUMN", help="an effect plot's predictor")
    command.add_argument("--plot-by", metavar="COLUMN", help="an effect plot's groups")
    _table_out(command)


def _model_options(command: Parser) -> None:
    group = command.add_argument_group("the model")
    group.add_argument("--trials", metavar="COLUMN", help="binomial trials")
    group.add_argument("--weights", metavar="COLUMN", help="frequency weights")
    group.add_argument("--success", metavar="LEVEL", help="the outcome to model")
    group.add_argument("--levels", metavar="A,B,C", help="the outcome's categories, lowest first")
    group.add_argument("--baseline", metavar="LEVEL", help="the multinomial baseline")
    group.add_argument("--home", action="store_true", default=None, help="fit a home advantage")
    zero = "a cell that cannot occur; repeat for more"
    group.add_argument("--structural-zero", action="append", metavar="A=X,B=Y", help=zero)
    other = "any other option that `bayeszoo models NAME` lists"
    group.add_argument("--option", action="append", metavar="NAME=VALUE", help=other)
    group.add_argument("--engine", default="auto", help="auto, embedded or cmdstan")


def _sampling(command: Parser) -> None:
    group = command.add_argument_group("priors and sampling")
    prior = 'such as "beta=normal(0, 1)"; repeat for more'
    group.add_argument("--prior", action="append", metavar="NAME=DIST", help=prior)
    group.add_argument("--method", default="auto", help="auto, or nuts to force Stan's sampler")
    group.add_argument("--chains", type=int, default=4)
    group.add_argument("--draws", type=int, default=1000, help="kept from each chain")


def _workers(command: Parser) -> None:
    command.add_argument("--workers", type=int, help="local processes (default: as needed)")
    command.add_argument("--scheduler", metavar="ADDRESS", help="an existing Dask scheduler")


def _sensitivity(command: Parser) -> None:
    command.add_argument("--sensitivity", action="store_true", help="vary the prior")


def _questions(command: Parser) -> None:
    group = command.add_argument_group("also print")
    group.add_argument("--evidence", nargs="?", const="auto", metavar="METHOD", help="or 'all'")
    group.add_argument("--target-error", type=float, help="for the evidence")
    group.add_argument("--assume-normalised", action="store_true", help="trust a program's prior")
    group.add_argument("--loo", action="store_true", help="LOO and the information criteria")
    group.add_argument("--refit", action="store_true", help="LOO, refitting for high Pareto k")
    group.add_argument("--ratios", action="store_true", help="odds or rate ratios")
    group.add_argument("--ml", action="store_true", help="maximum-likelihood estimates")
    group.add_argument("--effects", action="store_true", help="average marginal effects")
    group.add_argument("--contrasts", metavar="FACTOR", help="differences between its levels")
    group.add_argument("--hypothesis", action="append", metavar="TEXT", help='such as "x > 0"')
    group.add_argument("--ranking", action="store_true", help="a Bradley-Terry league table")
    group.add_argument("--proportional-odds", action="store_true", help="check that assumption")
    _sensitivity(command)


def _two_way(command: Parser) -> None:
    command.add_argument("data", help=f"a grid, counts or one row a person: {_DATA}")
    command.add_argument("--rows", metavar="COLUMN")
    command.add_argument("--columns", metavar="COLUMN")
    command.add_argument("--counts", metavar="COLUMN")
    for add in (_reading, _seed, _outputs):
        add(command)


def _proportions(command: Parser) -> None:
    command.add_argument("data", nargs="+", help=f"two counts such as 72/600 120/750, or {_DATA}")
    for name in ("group", "outcome", "counts"):
        command.add_argument(f"--{name}", metavar="COLUMN")
    command.add_argument("--success", metavar="LEVEL", help="the outcome to count")
    command.add_argument("--names", metavar="A,B", help="the two groups, in order")


def _search(command: Parser) -> None:
    command.add_argument("formula", help="the largest model")
    command.add_argument("--force", action="append", default=[], metavar="TERM", help="keep it in")
    command.add_argument("--model-prior", default="uniform", help="uniform or beta_binomial")
    command.add_argument("--strategy", default="auto", help="enumerate, stochastic or forward")


_MODEL = _one("model", help="a name from `bayeszoo models`, or a .stan file")
_SOURCE = _one("data", help=_DATA)
_OPTIONAL_SOURCE = _one("data", nargs="?", help=f"{_DATA}; Stan JSON for a bare .stan file")
_FORMULA = _one("formula", nargs="?", help='such as "y ~ x + (1 | group)"')
_LEVELS = _one("--levels", metavar="A,B,C", help="the categories, in order")
_RATE_PRIOR = _one("--prior", default="uniform", help='jeffreys, or such as "beta(3, 25)"')
_CONCENTRATION = _one("--concentration", type=float, default=1.0, help="of the prior")
_FITTING = (_model_options, _sampling, _seed, _reading, _outputs)
_COMMANDS: dict[str, tuple[Any, ...]] = {
    "models": (
        "list the models, or describe one",
        _one("name", nargs="?"),
        _one("--source", action="store_true", help="print its Stan program"),
    ),
    "datasets": ("list the bundled data sets, or describe one", _one("name", nargs="?")),
    "fit": (
        "fit a model",
        *(_MODEL, _OPTIONAL_SOURCE, _FORMULA, *_FITTING, _questions),
        _one("--save", metavar="FILE", help="write the fit, data included, as netCDF"),
    ),
    "show": ("print a saved fit", _one("fit", help="a saved fit"), _outputs, _questions),
    "compare": (
        "compare formulas, or saved fits",
        _one(
            "items", nargs="+", metavar="ITEM", help="MODEL DATA FORMULA FORMULA..., or saved fits"
        ),
        _one("--model-prior", metavar="P,P,...", help="prior probabilities of the models"),
        _one("--scale", default="kass_raftery", help="kass_raftery or jeffreys"),
        _one("--influence", action="store_true", help="the rows that move the Bayes factor most"),
        *(*_FITTING, _sensitivity, _workers),
    ),
    "predict": (
        "predict from a saved fit",
        _one("fit", help="a saved fit"),
        _one("data", nargs="?", help="new rows (default: the fitted ones)"),
        _one("--kind", default="mean", help="mean or observation"),
        _one("--level", type=float, default=0.95),
        *(_reading, _table_out),
    ),
    "search": (
        "weigh every submodel of a formula",
        *(_MODEL, _SOURCE, _search, _model_options, _seed, _reading, _outputs, _workers),
    ),
    "independence": (
        "test a two-way table for association",
        _one("--sampling", metavar="PLAN", help="poisson, joint, rows, columns, both, or all"),
        *(_two_way, _CONCENTRATION, _sensitivity),
    ),
    "proportions": (
        "compare two proportions (an A/B test)",
        *(_proportions, _RATE_PRIOR, _sensitivity, _reading, _seed, _outputs),
    ),
    "mcnemar": ("test matched yes/no pairs", _two_way, _RATE_PRIOR, _LEVELS, _sensitivity),
    "symmetry": (
        "compare models of a square table",
        _two_way,
        _CONCENTRATION,
        _LEVELS,
        _sensitivity,
    ),
    "kappa": (
        "measure two raters' agreement",
        *(_two_way, _LEVELS, _one("--weights", help="linear or quadratic")),
    ),
    "reproduce": (
        "recompute the tables of the two theses",
        _one("ids", nargs="*", metavar="ID"),
        _one("--list", action="store_true", help="name the entries"),
        _one("--recipe", action="store_true", help="print their code"),
        _one("--out", metavar="DIR", help="write a report, figures and tables"),
        _one("--nhanes", metavar="FILE", help="the survey file, for the rows that need it"),
        _seed,
    ),
    "new": (
        "start a model of your own",
        _one("name"),
        _one("--folder", default=".", help="where to write it"),
    ),
    "check": (
        "find what would block evidence, LOO or prediction",
        *(_MODEL, _OPTIONAL_SOURCE, _FORMULA, _model_options),
    ),
    "doctor": ("check the installation",),
}
