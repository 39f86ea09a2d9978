"""Covariates in paired comparisons: of matches, in the formula, and of players, in a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, FormulaError, listing
from bayeszoo.formulas.design import Design, build_design
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.formula import Formula, Terms, parse_formula
from bayeszoo.priors.book import PriorBook, encode
from bayeszoo.priors.distributions import Prior
from bayeszoo.problems.regression.coefficients import Defaults, coefficient_priors
from bayeszoo.problems.regression.predictors import MAIN, Predictor
from bayeszoo.problems.selection import Selection, cleaned, select
from bayeszoo.reading.cells import label, place
from bayeszoo.reading.columns import as_factor
from bayeszoo.reading.datasets import load_data
from bayeszoo.reading.spellings import matching_key
from bayeszoo.support.arrays import Floats

ABILITY = "ability"
MOST_INCOMPLETE = 100
# A match holds as much information as one row of a logistic regression, and has two players.
_MATCH_SCALE, _PLAYER_SCALE = 2.0, math.sqrt(2)


@dataclass(frozen=True)
class Covariates:
    """Columns of a design, with their coefficients' priors as in a regression."""

    matrix: Floats
    labels: list[str] = field(default_factory=list)
    basis: Floats = field(default_factory=lambda: np.empty((0, 0)))
    priors: list[Prior] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    learnt: dict[str, Any] = field(default_factory=dict)  # how to code other rows; plain JSON


def require_plain(formula: Formula) -> None:
    """Refuse every kind of term but factors and measurements."""
    bare = Formula(formula.response, formula.fixed, (), ())
    if formula != bare or any(part.function == "mo" for part in formula.predictors):
        raise FormulaError(
            "Paired comparisons take factors, measurements and their interactions, but no group "
            "term, offset, s() or mo(). For a curve, use poly()."
        )


def of_matches(formula: Formula, chosen: Selection, home: bool, book: PriorBook) -> Covariates:
    """The terms after the two players, on the distinct rows. They favour the first player."""
    if not formula.fixed.terms[2:]:
        return Covariates(np.empty((len(chosen.weight), 0)))
    terms = replace(formula, fixed=Terms(home, formula.fixed.terms[2:]))
    level = None if home else Prior("normal", (0.0, 1.0))
    found = _learn(MAIN, terms, chosen, Defaults(level, _MATCH_SCALE), book)
    one_sided = (found.matrix >= 0).all(axis=0) | (found.matrix <= 0).all(axis=0)
    if formula.response is None and one_sided.any():
        raise FormulaError(
            f"With the winner always first, {found.labels[one_sided.argmax()]} would seem always "
            "to help or to harm. Give it as the winner's value less the loser's, or name the "
            'result: "winner ~ first + second + x".'
        )
    return found


def of_other_matches(formula: Formula, chosen: Selection, learnt: Mapping[str, Any]) -> Floats:
    """As `of_matches`, for rows that were not fitted."""
    return _recode(formula.fixed.terms[2:], chosen, learnt)


def player_table(options: Mapping[str, Any], players: list[str]) -> pd.DataFrame | None:
    """The columns of the `players` option that `ability` uses, indexed by name."""
    if options.keys().isdisjoint(("players", ABILITY)):
        return None
    if not {"players", ABILITY} <= options.keys():
        raise FormulaError(
            "Covariates of players need both a table with a row for each, and a formula: "
            'players=table, ability="~ height".'
        )
    frame = load_data(options["players"])
    names = _names_in(frame, players, _formula(options, frame.columns).columns())
    if (twice := names.astype(object).map(matching_key(names.dropna())).duplicated()).any():
        raise DataError(f"In players, {place(names, twice.to_numpy())} again. Keep one row.")
    formula = _formula(options, [name for name in frame.columns if name != names.name])
    table = pd.DataFrame(cleaned(frame, formula.columns()))
    return table.set_axis(names.astype(object).tolist())[names.notna().to_numpy()]


def of_players(options: Mapping[str, Any], players: list[str], book: PriorBook) -> Covariates:
    """Each player's covariates, less their mean. Whoever lacks one gets a coefficient instead."""
    if (table := options.get("players")) is None:
        return Covariates(np.empty((len(players), 0)))
    formula = _formula(options, table.columns)
    chosen = select(_rows_for(table, players), formula.columns())
    found = _learn(ABILITY, formula, chosen, Defaults(None, _PLAYER_SCALE), book)
    lacking = np.setdiff1d(np.arange(len(players)), chosen.kept)
    names = [players[at] for at in lacking]
    if len(names) > MOST_INCOMPLETE:
        raise DataError(
            f"{len(names):,} players lack a covariate, over the limit of {MOST_INCOMPLETE}: "
            f"{listing(names, 5)}. Fill in the values, or drop the covariate."
        )
    width = len(found.labels)
    matrix, basis = np.zeros((len(players), width + len(names))), np.eye(width + len(names))
    matrix[chosen.kept, :width], basis[:width, :width] = found.matrix[chosen.row_of], found.basis
    matrix[lacking, width + np.arange(len(names))] = 1
    # As wide as the default priors make the covariates' part of any other ability.
    own, cautions = Prior("normal", (0.0, _PLAYER_SCALE * math.sqrt(width or 1))), []
    if names:
        book.record(f"{ABILITY}: missing", own, " (default)")
        cautions = [f"For want of a covariate, each has a term of their own: {listing(names, 6)}."]
    played = set(_rows_for(table, players).index)
    newcomers = [name for name in table.dropna().index if name not in played]
    return Covariates(
        matrix,
        found.labels + [f"{ABILITY}: missing[{name}]" for name in names],
        basis,
        found.priors + [own] * len(names),
        found.cautions + cautions,
        found.learnt | {"newcomers": newcomers},
    )


def of_newcomers(
    options: Mapping[str, Any], names: list[str], learnt: Mapping[str, Any], width: int
) -> Floats:
    """As `of_players`, for those in the table who have not played."""
    formula = _formula(options, options["players"].columns)
    chosen = select(_rows_for(options["players"], names), formula.columns())
    matrix = _recode(formula.fixed.terms, chosen, learnt)[chosen.row_of]
    return np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))


def stan_data(matches: Covariates, players: Covariates) -> dict[str, Any]:
    """What the program needs of both kinds, apart from the matches' own rows."""
    first, count = len(matches.labels), len(matches.labels) + len(players.labels)
    basis = np.zeros((count, count))
    basis[:first, :first], basis[first:, first:] = matches.basis, players.basis
    return {
        **{"C": first, "A": count - first, "W": players.matrix},
        **{"basis": basis, "theta_prior": encode(matches.priors + players.priors)},
        **{"F": 0, "W_new": players.matrix[:0]},
    }


def _learn(
    name: str, formula: Formula, chosen: Selection, defaults: Defaults, book: PriorBook
) -> Covariates:
    """With no intercept in the `defaults`, something else stands for one, at the columns' mean."""
    centred = defaults.intercept is None
    rows = Evaluator(chosen.distinct, chosen.weight, {})
    design = _design(formula.fixed.terms, rows, centred)
    predictor = Predictor(name, formula, design, [], [], 0 * chosen.weight, [])
    found = coefficient_priors(predictor, chosen.weight, defaults, ("scale", "home", "tie"), book)
    centre = found.mean * centred
    learnt: dict[str, Any] = {"state": rows.state | {"fitted": True}, "kept": found.names}
    learnt |= {"centred": centred, "centre": centre.tolist()}
    matrix = design.only(found.names).matrix - centre
    return Covariates(matrix, found.labels, found.basis, found.priors, found.cautions, learnt)


def _recode(terms: Any, chosen: Selection, learnt: Mapping[str, Any]) -> Floats:
    if not terms:
        return np.empty((len(chosen.weight), 0))
    rows = Evaluator(chosen.distinct, chosen.weight, learnt["state"])
    design = _design(terms, rows, learnt["centred"]).only(learnt["kept"])
    return np.asarray(design.matrix - learnt["centre"])


def _design(terms: Any, rows: Evaluator, centred: bool) -> Design:
    design = build_design(Terms(centred, terms), rows)
    return design.only(design.names[centred:])


def _formula(options: Mapping[str, Any], header: Any) -> Formula:
    text = options[ABILITY]
    formula = parse_formula(text, header) if isinstance(text, str) and "~" in text else None
    if formula is None or formula.response or not formula.fixed.terms:
        raise FormulaError('ability is a formula with nothing on the left: ability="~ height".')
    require_plain(formula)
    return formula


def _names_in(frame: pd.DataFrame, players: list[str], covariates: Sequence[str]) -> pd.Series:
    """The column, or else the index, that names every player."""
    key = matching_key(players)
    columns = [column for _, column in frame.items()]
    if not isinstance(frame.index, pd.RangeIndex):
        columns.append(frame.index.to_series(name="the index"))
    listed = [{key(label(value)) for value in column.dropna().unique()} for column in columns]
    absent = [[name for name in players if key(name) not in one] for one in listed]
    whole = [column for column, names in zip(columns, absent, strict=True) if not names]
    if not whole:
        fewest = min(absent, key=len)
        raise DataError(
            f"The table of players has no row for {listing(fewest, 5)}. One of its columns must "
            "name every player as the matches do."
        )
    whole = [column for column in whole if column.name not in covariates] or whole
    if any(list(map(label, column)) != list(map(label, whole[0])) for column in whole[1:]):
        raise DataError(
            f"In players, any of {listing(str(column.name) for column in whole)} could name the "
            "players. Keep one of them."
        )
    return as_factor(whole[0])


def _rows_for(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    key = matching_key(names, table.index)
    position = {key(name): at for at, name in enumerate(table.index)}
    return table.iloc[[position[key(name)] for name in names]]
