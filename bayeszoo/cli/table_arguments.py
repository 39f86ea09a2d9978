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
    command.add_argument("data", nargs="+", help=f"counts such as 72/600 120/750, or {flags.DATA}")
    for name in ("group", "outcome", "counts"):
        command.add_argument(f"--{name}", metavar="COLUMN")
    command.add_argument("--success", metavar="LEVEL", help="the outcome to count")
    command.add_argument("--names", metavar="A,B", help="the groups, in order")
    for add in (flags.reading, flags.seed, flags.outputs):
        add(command)


def _ratings(command: Parser) -> None:
    command.add_argument("data", help=f"a row for each item, or for each rating: {flags.DATA}")
    command.add_argument("--raters", metavar="A,B,C", help="the columns of ratings (default: all)")
    for name in ("item", "rating", "rater"):
        command.add_argument(f"--{name}", metavar="COLUMN", help="with a row for each rating")
    command.add_argument("--counts", action="store_true", help="each column counts one level")
    for add in (flags.reading, flags.seed, flags.outputs):
        add(command)


def _questions(command: Parser) -> None:
    flags.sensitivity(command)
    about = 'its posterior probability, as in "odds_ratio > 1"'
    command.add_argument("--probability", metavar="STATEMENT", action="append", help=about)


def _one_way(command: Parser) -> None:
    command.add_argument("data", nargs="+", help=f"counts such as 60 40, or {flags.DATA}")
    command.add_argument("--expected", metavar="9,3,3,1", help="or by name: a=0.6,b=0.4")
    command.add_argument("--column", help="the column of categories")
    command.add_argument("--counts", metavar="COLUMN")
    for add in (flags.reading, flags.seed, flags.outputs):
        add(command)


def _by_variable(option: str, values: str, about: str) -> Any:
    return flags.one(option, metavar=f"VARIABLE={values}", action="append", help=about)


def _design(command: Parser) -> None:
    command.add_argument("model", metavar="TEST", help="a table test or a regression model")
    command.add_argument("formulas", nargs="*", metavar="FORMULA", help="alternative, then null")
    command.add_argument("--n", required=True, metavar="100,200", help="the total sizes to try")
    about = "rates 0.1,0.15; a table 0.3,0.2/0.1,0.4, repeated for strata; or each NAME=VALUE"
    command.add_argument("--effect", action="append", required=True, help=about)
    command.add_argument("--null", action="append", help="the truth under the null, likewise")
    about = 'such as "x=normal(0, 1)" or arm=a,b'
    command.add_argument("--predictor", metavar="NAME=VALUES", action="append", help=about)
    command.add_argument(
        "--data", metavar="FILE", help="pilot data, whose predictors are resampled"
    )
    command.add_argument("--threshold", type=float, default=10.0, help="a compelling Bayes factor")
    command.add_argument("--sequential", action="store_true", help="stop once it is compelling")
    command.add_argument("--studies", type=int, default=1000, help="under each hypothesis")
    command.add_argument("--sampling", metavar="PLAN", help="for independence and trend")
    command.add_argument("--prior", action="append", help="the test's, or each NAME=PRIOR")
    about = "for the test or model, such as expected=1,1 or trials=size"
    command.add_argument("--option", metavar="NAME=VALUE", action="append", help=about)
    for add in (flags.reading, flags.seed, flags.workers, flags.outputs):
        add(command)


_WEIGHTS = flags.one("--weights", help="linear or quadratic")
_LEVELS = flags.one("--levels", metavar="A,B,C", help="the categories, in order")
_RATE_PRIOR = flags.one("--prior", default="uniform", help='jeffreys, or such as "beta(3, 25)"')
_CONCENTRATION = flags.one("--concentration", type=float, default=1.0, help="of the prior")
_ORDER = _by_variable("--levels", "A,B,C", "its levels, in order")
_NORMAL_PRIOR = flags.one("--prior", help='such as "normal(0, 0.5)"')
COMMANDS: dict[str, tuple[Any, ...]] = {
    "goodness-of-fit": ("test counts against proportions", _one_way, _CONCENTRATION, _questions),
    "independence": (
        "test a two-way table for association",
        flags.one("--sampling", metavar="PLAN", help="poisson, joint, rows, columns, both, or all"),
        *(_two_way, _ORDER, _CONCENTRATION, _questions),
    ),
    "trend": (
        "test an ordered table for a trend",
        flags.one("--sampling", metavar="PLAN", help="poisson, joint, rows or columns"),
        _by_variable("--scores", "1,2,4", "the scores of its levels"),
        flags.one("--unordered", metavar="VARIABLE", help="one whose levels have no order"),
        *(_two_way, _ORDER, _NORMAL_PRIOR, _questions),
    ),
    "stratified": (
        "test a 2 x 2 table within strata",
        flags.one("--strata", metavar="COLUMN", action="append"),
        flags.one("--heterogeneity", type=float, help="the scale of the log odds ratios' sd"),
        *(_two_way, _ORDER, _NORMAL_PRIOR, _questions),
    ),
    "ab-test": (
        "compare the rates of two or more arms",
        flags.one("--trials", metavar="COLUMN", help="if --outcome counts successes"),
        flags.one("--time", metavar="COLUMN", help="the order of arrival"),
        flags.one("--baseline", metavar="PRIOR", help="a normal prior on the mean logit"),
        *(_proportions, _NORMAL_PRIOR, _questions),
    ),
    "proportions": (
        "compare two proportions under beta priors",
        *(_proportions, _RATE_PRIOR, _questions),
    ),
    "mcnemar": ("test matched yes/no pairs", _two_way, _RATE_PRIOR, _LEVELS, _questions),
    "symmetry": (
        "compare models of a square table",
        _two_way,
        _CONCENTRATION,
        _LEVELS,
        _questions,
    ),
    "kappa": (
        "measure two raters' agreement",
        *(_two_way, _LEVELS, _WEIGHTS),
    ),
    "fleiss-kappa": ("measure the agreement of any number of raters", _ratings, _LEVELS, _WEIGHTS),
    "design": ("find how many observations a study needs", _design),
}
