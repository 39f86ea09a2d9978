"""One function for each table test's command. Each returns what is to be printed."""

import contextlib
import re
from argparse import Namespace
from typing import Any

import bayeszoo as bz
from bayeszoo.cli import flags, options
from bayeszoo.cli.output import Answer
from bayeszoo.errors import BayesZooError


def goodness_of_fit(arguments: Namespace) -> Answer:
    stated: Any = options.listed(arguments.expected)
    if stated and "=" in arguments.expected:
        stated = options.pairs(stated, "--expected a=0.6,b=0.4")
    shared = {"concentration": arguments.concentration, **options.seeded(arguments)}
    if typed := _typed_counts(arguments, r"(\d+)", "60 40", ["column", "counts"]):
        return _table_test(bz.goodness_of_fit(typed[0], stated, **shared), arguments)
    data = options.source(arguments, arguments.data[0])
    named = {"column": arguments.column, "weights": arguments.counts}
    return _table_test(bz.goodness_of_fit(data, stated, **named, **shared), arguments)


def independence(arguments: Namespace) -> Answer:
    plan = _given(arguments, "sampling", "concentration") | _by_variable(arguments, "levels")
    return _table_test(bz.independence(**options.table_options(arguments), **plan), arguments)


def trend(arguments: Namespace) -> Answer:
    plan = _given(arguments, "sampling", "unordered", "prior")
    plan |= _by_variable(arguments, "levels") | _by_variable(arguments, "scores")
    return _table_test(bz.trend(**options.table_options(arguments), **plan), arguments)


def stratified(arguments: Namespace) -> Answer:
    plan = _given(arguments, "strata", "prior", "heterogeneity") | _by_variable(arguments, "levels")
    named = options.table_options(arguments)
    return _table_test(bz.stratified(named.pop("table"), **named, **plan), arguments)


def ab_test(arguments: Namespace) -> Answer:
    return _rates(bz.ab_test, arguments, ["prior", "baseline"], ["trials", "time"])


def proportions(arguments: Namespace) -> Answer:
    return _rates(bz.two_proportions, arguments, ["prior"], [])


def mcnemar(arguments: Namespace) -> Answer:
    return _table_test(bz.mcnemar(prior=arguments.prior, **_square(arguments)), arguments)


def symmetry(arguments: Namespace) -> Answer:
    found = bz.symmetry(concentration=arguments.concentration, **_square(arguments))
    return _table_test(found, arguments)


def kappa(arguments: Namespace) -> Any:
    return bz.kappa(weights=arguments.weights, **_square(arguments))


def fleiss_kappa(arguments: Namespace) -> Any:
    given = _given(arguments, "weights", "item", "rating", "rater", "counts", "seed")
    given |= {name: options.listed(getattr(arguments, name)) for name in ("raters", "levels")}
    return bz.fleiss_kappa(options.source(arguments, arguments.data), **given)


def design(arguments: Namespace) -> Any:
    chosen = _given(arguments, "threshold", "sequential", "studies", "sampling", "seed")
    chosen |= options.executing(arguments)
    for name, value in options.pairs(arguments.option, "--option expected=1,1").items():
        if name in vars(arguments) or name in ("test", "priors", "predictors", "executor"):
            raise BayesZooError(f"{name} is not set with --option. See --help.")
        chosen[name] = _values(value)
    if arguments.formulas:
        chosen["formulas"] = arguments.formulas
        chosen["priors"] = options.pairs(arguments.prior, '--prior "beta=normal(0, 1)"')
    elif arguments.prior:
        chosen["prior"] = arguments.prior[0] if len(arguments.prior) == 1 else arguments.prior
    if arguments.data:
        options.refuse(arguments, ["predictor"], "with --data. Keep one")
    pilot = options.source(arguments, arguments.data)
    chosen["predictors"] = _assumed(arguments.predictor) if pilot is None else pilot
    effect, null = _assumed(arguments.effect), _assumed(arguments.null)
    return bz.design(arguments.model, effect, _values(arguments.n), null=null, **chosen)


def _assumed(items: list[str] | None) -> Any:
    """NAME=VALUE items as a dict; or a list, a table with / between rows, or several tables."""
    if not items:
        return None
    if any("=" in item for item in items):
        return {k: _values(text) for k, text in options.pairs(items, "x=0.5").items()}
    tables = [list(map(_values, item.split("/"))) for item in items]
    if len(tables) > 1:
        return tables
    return tables[0] if len(tables[0]) > 1 else tables[0][0]


def _values(text: str) -> Any:
    """One value, or a list of those between commas outside brackets. Numbers become numbers."""
    values = [_number(part.strip()) for part in re.split(r",(?![^()\[\]]*[)\]])", text)]
    return values if len(values) > 1 else values[0]


def _number(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def _rates(test: Any, arguments: Namespace, priors: list[str], more: list[str]) -> Answer:
    shared = {"names": options.listed(arguments.names), **_given(arguments, *priors, "seed")}
    columns = ["group", "outcome", "counts", "success", *more]
    if typed := _typed_counts(arguments, r"(\d+)/(\d+)", "72/600 120/750", columns):
        return _table_test(test(*typed, **shared), arguments)
    data = options.source(arguments, arguments.data[0])
    return _table_test(test(data, **_given(arguments, *columns), **shared), arguments)


def _typed_counts(
    arguments: Namespace, pattern: str, example: str, columns: list[str]
) -> list[list[int]]:
    """A list of counts for each group of `pattern`, or nothing if the data are one file."""
    if len(arguments.data) == 1:
        return []
    matches = [re.fullmatch(pattern, item) for item in arguments.data]
    if not all(matches):
        raise BayesZooError(f"Give two counts or more, as in {example}, or one file.")
    options.refuse(arguments, [*columns, *flags.dests(flags.reading)], "on typed counts")
    parts = zip(*(match.groups() for match in matches if match), strict=True)
    return [list(map(int, part)) for part in parts]


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The options that have a value, so that the function's own defaults stand for the rest."""
    return {name: x for name, x in options.picked(arguments, *names).items() if x is not None}


def _by_variable(arguments: Namespace, option: str) -> dict[str, Any]:
    lists = {}
    for item in getattr(arguments, option) or ():
        name, sign, values = item.partition("=")
        if not sign or name.strip() in lists:
            raise BayesZooError(f"Give --{option} once for a variable, as in dose=low,high.")
        lists[name.strip()] = options.listed(values)
    return {option: lists or None}


def _square(arguments: Namespace) -> dict[str, Any]:
    return {"levels": options.listed(arguments.levels), **options.table_options(arguments)}


def _table_test(test: Any, arguments: Namespace) -> Answer:
    extras = {"sensitivity": test.sensitivity()} if arguments.sensitivity else {}
    if arguments.probability:
        extras["probability"] = {text: test.probability(text) for text in arguments.probability}
    return Answer(test, extras)
