"""One function for each command. Each returns what is to be printed."""

import os
from argparse import Namespace
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

import bayeszoo as bz
from bayeszoo.cli import check_options, effect_options, flags, options
from bayeszoo.cli.arguments import FITTING
from bayeszoo.cli.arguments import questions as fit_questions
from bayeszoo.cli.output import Answer
from bayeszoo.errors import BayesZooError, require_choice
from bayeszoo.support.validation import choose_seed

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

_MOST_INFLUENTIAL = 10


def models(arguments: Namespace) -> Any:
    if arguments.name is None:
        options.refuse(
            arguments, ["source"], "without a model. Write: bayeszoo models NAME --source"
        )
        return bz.models()
    entry = bz.describe_model(arguments.name)
    return entry.model.source if arguments.source else entry


def datasets(arguments: Namespace) -> Any:
    if arguments.name is None:
        listed = bz.list_datasets()
        return listed if arguments.json else listed[["rows", "title"]]
    record = bz.describe_dataset(arguments.name)
    if arguments.json:
        return record
    notes = [f"  {name}: {entry['note']}" for name, entry in record["columns"].items()]
    return record | {"columns": "\n" + "\n".join(notes)}


def fit(arguments: Namespace) -> Answer:
    effect_options.require_used(arguments)
    check_options.require_used(arguments)
    data = options.source(arguments, arguments.data)
    from bayeszoo.fits import fitting
    from bayeszoo.fits.evidence import require_possible
    from bayeszoo.inference.sampling.settings import Settings

    asked = options.fit_options(arguments)
    seed, *rest = (asked.pop(name) for name in ("seed", "chains", "draws", "method"))
    settings = Settings(choose_seed(seed), *rest)
    model, data = fitting.loaded(arguments.model, data, arguments.formula)
    problem = fitting.prepare(model, data, arguments.formula, **asked, **_claims(arguments))
    if method := _evidence_method(arguments):
        require_possible(problem, method.replace("all", "auto"), arguments.assume_normalised)
    return _with_questions(fitting.fit_problem(problem, settings, data), arguments)


def show(arguments: Namespace) -> Answer:
    from bayeszoo.fits.verification import vouched

    effect_options.require_used(arguments)
    check_options.require_used(arguments)
    saved = bz.load(arguments.fit)
    if isinstance(saved, bz.Fit):
        return _with_questions(vouched(saved, **_claims(arguments)), arguments)
    options.refuse(arguments, flags.dests(fit_questions), "on a saved result that is not a fit")
    return Answer(saved)


def _claims(arguments: Namespace) -> dict[str, Any]:
    """What the user says of a program of their own."""
    claims = options.picked(arguments, "observed", "assume_normalised")
    return {name: value for name, value in claims.items() if value}


def export_stan(arguments: Namespace) -> Any:
    program = bz.load_fit(arguments.fit).export_stan(arguments.folder)
    data = program.with_name("data.json")
    return {"program": program, "data": data, "next": f"bayeszoo fit {program} {data} --evidence"}


def _with_questions(fitted: "Fit", arguments: Namespace) -> Answer:
    asked = vars(arguments) | {
        **check_options.asked(arguments),
        "evidence": _evidence_method(arguments),
        **{
            f"{name}_sensitivity": vars(arguments)[name] and arguments.sensitivity
            for name in effect_options.TABLES
        },
        "test_sensitivity": arguments.test and arguments.sensitivity,
        "term_sensitivity": arguments.test_terms and arguments.sensitivity,
        "pool_sensitivity": arguments.pool and arguments.sensitivity,
    }
    pool = cache(lambda: bz.pool(fitted))
    test, test_terms = cache(lambda: fitted.test(*arguments.test)), cache(fitted.test_terms)
    effects = effect_options.questions(fitted, arguments)

    def varied(name: str) -> pd.DataFrame:
        return pd.DataFrame(effects[name]().sensitivity())

    questions: dict[str, Callable[[], Any]] = {
        "ratios": lambda: fitted.summary(ratios=True).iloc[:, :5],
        "ml": fitted.maximum_likelihood,
        "evidence": lambda: _evidence(fitted, arguments),
        **check_options.questions(fitted, arguments),
        **effects,
        "hypothesis": lambda: {text: fitted.probability(text) for text in arguments.hypothesis},
        "test": test,
        "test_terms": test_terms,
        "icc": fitted.icc,
        "group_effects": fitted.group_effects,
        "pool": pool,
        "pool_sensitivity": lambda: pool().sensitivity(),
        "ranking": lambda: bz.ranking(fitted),
        "proportional_odds": lambda: bz.proportional_odds(fitted),
        "sensitivity": fitted.sensitivity,
        **{f"{name}_sensitivity": partial(varied, name) for name in effect_options.TABLES},
        "test_sensitivity": lambda: test().sensitivity(),
        "term_sensitivity": lambda: test_terms().sensitivity(),
    }
    try:
        return Answer(fitted, {name: ask() for name, ask in questions.items() if asked[name]})
    except BayesZooError:
        if asked.get("save"):  # A question that cannot be answered must not cost the fit.
            fitted.save(arguments.save)
        raise


def _evidence_method(arguments: Namespace) -> str | None:
    implied = arguments.target_error is not None or arguments.assume_normalised
    return arguments.evidence or ("auto" if implied else None)


def _evidence(fitted: "Fit", arguments: Namespace) -> Any:
    precision = options.picked(arguments, "target_error", "assume_normalised")
    if arguments.evidence == "all":
        return fitted.evidences(**precision)
    return fitted.evidence(arguments.evidence or "auto", **precision)


def compare(arguments: Namespace) -> Answer:
    items = arguments.items
    if arguments.predict is None:
        options.refuse(arguments, ["average"], "without --predict FILE. Add it")
    new = None if arguments.predict is None else bz.load_data(arguments.predict)
    shared = {"prior": options.listed(arguments.model_prior), "scale": arguments.scale}
    shared |= options.executing(arguments) | _claims(arguments)
    if any(map(_is_formula, items)):
        if len(items) < 4 or any(map(_is_formula, items[:2])):
            raise BayesZooError("Write: bayeszoo compare MODEL DATA FORMULA FORMULA...")
        data = options.source(arguments, items[1])
        found = bz.compare_formulas(
            items[0], data, items[2:], **shared, **options.fit_options(arguments)
        )
    else:
        reason = "on saved fits, which keep their own priors and options. Fit again to change them"
        options.refuse(arguments, flags.dests(*FITTING), reason)
        found = bz.compare({item: bz.load_fit(item) for item in items}, **shared)
    extras = {}
    if arguments.sensitivity:
        extras["sensitivity"] = found.sensitivity(**options.executing(arguments))
    if new is not None:
        extras["predictions"] = found.predict(new, arguments.average or "stacking")
    if arguments.influence:
        extras["influence"] = found.influence().head(_MOST_INFLUENTIAL)
    return Answer(found, extras)


def _is_formula(item: str) -> bool:
    """A path can hold a tilde too: for the home folder, or in a short name on Windows."""
    is_file = os.path.isfile(item)  # noqa: PTH113  # Path.is_file raises on a long formula
    return "~" in item and not (is_file or item.startswith("~/"))


def predict(arguments: Namespace) -> pd.DataFrame:
    """The predictions, after the predictors that they are for."""
    fitted, source = bz.load_fit(arguments.fit), options.source(arguments, arguments.data)
    table = fitted.predict(source, **options.picked(arguments, "kind", "level", "groups"))
    return table[sorted(table.columns, key=lambda name: name not in fitted.problem.coding.columns)]


def search(arguments: Namespace) -> Any:
    choices = options.picked(arguments, "force", "free", "model_prior", "strategy", "seed")
    choices |= options.model_options(arguments) | options.executing(arguments)
    data = options.source(arguments, arguments.data)
    return bz.search(arguments.model, data, arguments.formula, **choices)


def reproduce(arguments: Namespace) -> Any:
    from bayeszoo import thesis

    for mode in ("list", "recipe"):
        if getattr(arguments, mode):
            others = {"list", "recipe", "out", "nhanes", "seed"} - {mode}
            options.refuse(arguments, sorted(others), f"with --{mode}. Keep one")
    if arguments.list:
        entries = thesis.entries()
        for name in arguments.ids:
            require_choice("entry", name, entries.index)
        return entries.loc[arguments.ids or entries.index]
    if arguments.recipe:
        return "\n\n".join(map(thesis.recipe, arguments.ids or thesis.entries().index))
    given = {"nhanes": arguments.nhanes, "out": arguments.out, **options.seeded(arguments)}
    return bz.reproduce(arguments.ids or None, **given)


def new(arguments: Namespace) -> Any:
    program, declaration = bz.new_model(arguments.name, arguments.folder)
    return {"program": program, "declaration": declaration, "next": f"bayeszoo check {program}"}


def check(arguments: Namespace) -> Any:
    given = options.model_options(arguments) | _claims(arguments)
    return bz.check_model(arguments.model, arguments.data, arguments.formula, **given)


def doctor(arguments: Namespace) -> Any:
    return bz.doctor()
