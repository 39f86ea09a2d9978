"""The commands and their arguments. Nothing heavy is imported here."""

from typing import Any

import bayeszoo
from bayeszoo.cli import check_options, effect_options, flags, table_arguments
from bayeszoo.cli.flags import Parser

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


def _model_options(command: Parser) -> None:
    group = command.add_argument_group("the model")
    group.add_argument("--trials", metavar="COLUMN", help="binomial trials")
    group.add_argument("--se", metavar="COLUMN", help="a meta-analysis's standard errors")
    group.add_argument("--weights", metavar="COLUMN", help="frequency weights")
    group.add_argument("--success", metavar="LEVEL", help="the outcome to model")
    group.add_argument("--levels", metavar="A,B,C", help="the outcome's categories, lowest first")
    group.add_argument("--baseline", metavar="LEVEL", help="the multinomial baseline")
    group.add_argument("--zero", metavar="FORMULA", help='for the zeros of counts, such as "~ x"')
    group.add_argument("--link", help="ordinal: logit, probit or cloglog")
    group.add_argument("--kind", help="ordinal: cumulative, adjacent or sequential")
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


def _own_program(command: Parser) -> None:
    group = command.add_argument_group("a program of your own")
    group.add_argument("--observed", metavar="NAME,NAME", help="the data that are its outcome")
    trust = "take your word for what cannot be verified"
    group.add_argument("--assume-normalised", action="store_true", help=trust)


def questions(command: Parser) -> None:
    _own_program(command)
    group = command.add_argument_group("also print")
    group.add_argument("--evidence", nargs="?", const="auto", metavar="METHOD", help="or 'all'")
    group.add_argument("--target-error", type=float, help="for the evidence")
    group.add_argument("--ratios", action="store_true", help="odds or rate ratios")
    group.add_argument("--ml", action="store_true", help="maximum-likelihood estimates")
    group.add_argument("--hypothesis", action="append", metavar="TEXT", help='such as "x > 0"')
    test = 'a Bayes factor, as for "x = 0"; repeat to compare'
    group.add_argument("--test", action="append", metavar="TEXT", help=test)
    group.add_argument("--test-terms", action="store_true", help="a Bayes factor for each term")
    group.add_argument("--icc", action="store_true", help="the intraclass correlation")
    group.add_argument("--group-effects", action="store_true", help="each group's coefficients")
    group.add_argument("--pool", action="store_true", help="a model-averaged meta-analysis")
    group.add_argument("--ranking", action="store_true", help="a Bradley-Terry league table")
    group.add_argument("--proportional-odds", action="store_true", help="check that assumption")
    flags.focus(command)
    flags.sensitivity(command)
    effect_options.add(command)
    check_options.add(command)


def _search(command: Parser) -> None:
    command.add_argument("formula", help="the largest model")
    command.add_argument("--force", action="append", default=[], metavar="TERM", help="keep it in")
    free = "a group term that a model may lack"
    command.add_argument("--free", action="append", default=[], metavar="TERM", help=free)
    command.add_argument("--model-prior", default="uniform", help="uniform or beta_binomial")
    command.add_argument("--strategy", default="auto", help="enumerate, stochastic or forward")


_MODEL = flags.one("model", help="a name from `bayeszoo models`, or a .stan file")
_SOURCE = flags.one("data", help=flags.DATA)
_OPTIONAL_SOURCE = flags.one(
    "data", nargs="?", help=f"{flags.DATA}; Stan JSON for a bare .stan file"
)
_FORMULA = flags.one("formula", nargs="?", help='such as "y ~ x + (1 | group)"')
FITTING = (_model_options, _sampling, flags.seed, flags.reading)
_COMMANDS: dict[str, tuple[Any, ...]] = {
    "models": (
        "list the models, or describe one",
        flags.one("name", nargs="?"),
        flags.one("--source", action="store_true", help="print its Stan program"),
    ),
    "datasets": ("list the bundled data sets, or describe one", flags.one("name", nargs="?")),
    "fit": (
        "fit a model",
        *(_MODEL, _OPTIONAL_SOURCE, _FORMULA, *FITTING, flags.outputs, questions),
    ),
    "show": (
        "print a saved result",
        flags.one("fit", help="a saved fit or other result"),
        flags.outputs,
        questions,
    ),
    "compare": (
        "compare formulas, or saved fits",
        flags.one(
            "items", nargs="+", metavar="ITEM", help="MODEL DATA FORMULA FORMULA..., or saved fits"
        ),
        flags.one("--model-prior", metavar="P,P,...", help="prior probabilities of the models"),
        flags.one("--scale", default="kass_raftery", help="kass_raftery or jeffreys"),
        flags.one(
            "--influence", action="store_true", help="the rows that move the Bayes factor most"
        ),
        *(check_options.averaging, *FITTING, _own_program, flags.outputs),
        *(flags.sensitivity, flags.workers),
    ),
    "export-stan": (
        "write a saved fit's model as one plain Stan program, with its data",
        flags.one("fit", help="a saved fit"),
        flags.one("folder", help="where to write model.stan and data.json"),
    ),
    "predict": (
        "predict from a saved fit",
        flags.one("fit", help="a saved fit"),
        flags.one("data", nargs="?", help="new rows (default: the fitted ones)"),
        flags.one("--kind", default="mean", help="mean or observation"),
        flags.one("--level", type=float, default=0.95),
        *(effect_options.groups, flags.reading, flags.table_out),
    ),
    "search": (
        "weigh every submodel of a formula",
        *(
            _MODEL,
            _SOURCE,
            _search,
            _model_options,
            flags.seed,
            flags.reading,
            flags.outputs,
            flags.workers,
        ),
    ),
    **table_arguments.COMMANDS,
    "reproduce": (
        "recompute the tables of the two theses",
        flags.one("ids", nargs="*", metavar="ID"),
        flags.one("--list", action="store_true", help="name the entries"),
        flags.one("--recipe", action="store_true", help="print their code"),
        flags.one("--out", metavar="DIR", help="write a report, figures and tables"),
        flags.one("--nhanes", metavar="FILE", help="the survey file, for the rows that need it"),
        flags.seed,
    ),
    "new": (
        "start a model of your own",
        flags.one("name"),
        flags.one("--folder", default=".", help="where to write it"),
    ),
    "check": (
        "find what would block evidence, LOO or prediction",
        *(_MODEL, _OPTIONAL_SOURCE, _FORMULA, _model_options, _own_program),
    ),
    "doctor": ("check the installation",),
}
