"""Paired comparisons: one row a match between two named players."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.errors import BayesZooError, DataError, FormulaError, PriorError, listing
from bayeszoo.formulas.evaluation import Evaluator
from bayeszoo.formulas.expressions import Expression, quoted
from bayeszoo.formulas.formula import Formula, parse_formula
from bayeszoo.priors.book import PriorBook
from bayeszoo.priors.book import encode as encode_priors
from bayeszoo.priors.distributions import read_prior
from bayeszoo.problems import match_covariates
from bayeszoo.problems.catalog import Model
from bayeszoo.problems.coding import MatchCoding
from bayeszoo.problems.match_results import (
    first_scores,
    pair_meaning,
    player_numbers,
    players_in,
    win_counts,
)
from bayeszoo.problems.problem import NewRows, Observations, Output, Problem, Request
from bayeszoo.problems.sample_priors import Parameter, element_names, scalar
from bayeszoo.problems.selection import Selection, collapse, fingerprint, named_columns, select
from bayeszoo.problems.shapes import frame_of
from bayeszoo.reading.cells import place
from bayeszoo.support.arrays import Array, Floats

MOST_PLAYERS = 10_000
_MOST_PRINTED = 40
_MOST_MAXIMISED = 200  # Newton's method on more players would hold up every comparison
_MATCH_INFORMATION = 0.2  # p (1 - p) in a usual match
_FEWEST_INFORMING = 9  # fewer matches are often all won or all lost, and hardly bound an ability
_PAIR_NOTES: dict[str | None, list[str]] = {
    "scores": ["Each row is one match, which the higher score wins."],
    "wins": ["Each row counts the wins of its two players."],
}
_WON, _MATCHES = "first won", "matches so won"  # columns for counts of wins, once they are split
_FORMS = (
    '"winner ~ home + away", "cbind(home_score, away_score) ~ home + away" or "~ winner + loser"'
)


def options(model: Model) -> tuple[str, ...]:
    return ("weights", "home", "ties", "cbind", "players", match_covariates.ABILITY)


def columns(model: Model, frame: pd.DataFrame, request: Request) -> list[str]:
    formula = _formula(request.formula, frame.columns)
    return [*formula.columns(), *named_columns(request.options, "weights")]


def prepare(model: Model, frame: pd.DataFrame, request: Request) -> Problem:
    formula = _formula(request.formula, frame.columns)
    sides = _sides(formula)
    if meaning := pair_meaning(formula.response, request.options.get("cbind")):
        request = replace(request, options={**request.options, "cbind": meaning})
    formula, chosen = _select(frame, formula, request.options)
    players = players_in([chosen.distinct[name] for name in sides])
    if len(players) > MOST_PLAYERS:
        raise DataError(f"The data name {len(players):,} players; the limit is {MOST_PLAYERS:,}.")
    if (table := match_covariates.player_table(request.options, players)) is not None:
        request = replace(request, options={**request.options, "players": table})
    home = _switch(request, "home", False)
    if home and formula.response is None:
        raise FormulaError('With home=True, name the home player first: "winner ~ home + away".')
    book = PriorBook(_with_scale_key(request.priors))
    of_matches = match_covariates.of_matches(formula, chosen, home, book)
    of_players = match_covariates.of_players(request.options, players, book)
    rows, seen = _matches(formula, chosen, players, of_matches.matrix)
    ties = _switch(request, "ties", rows["tied"].any())
    used = {"scale": True, "home": home, "tie": ties}
    parameters = [
        scalar(name, entry, [], book, [{}])
        if used[name]
        else Parameter({f"{name}_prior": encode_priors([])}, None, 0)
        for name, entry in model.declaration["priors"].items()
    ]
    games = sum(np.bincount(rows[k] - 1, rows["weight"], len(players)) for k in ("winner", "loser"))
    information = np.where(games < _FEWEST_INFORMING, 0, _MATCH_INFORMATION * games)
    constants = {key: value for one in parameters for key, value in one.data.items()}
    constants |= {"P": len(players), "information": information, "sum_to_zero": 0}
    constants |= match_covariates.stan_data(of_matches, of_players)
    league, many = _leagues(rows, len(players)), len(players) > _MOST_PRINTED
    ability = Output("ability", element_names("ability", players), {"player": players}, many)
    labels = of_matches.labels + of_players.labels
    slopes = [Output("beta", labels, {"term": labels})] if labels else []
    count = len(players) - max(league) + home + ties + len(labels)
    # What the covariates leave of the abilities is a group term, which has no count of parameters.
    countable = len(players) <= _MOST_MAXIMISED and not of_players.labels
    mean = "its covariates' part" if of_players.labels else "0"
    cautions = chosen.cautions + of_matches.cautions + of_players.cautions
    return Problem(
        model,
        request,
        constants | {"homes": int(home), "ties": int(ties)},
        _with_categories(rows, ties),
        [*slopes, ability, *(one.output for one in parameters if one.output)],
        seen,
        chosen.frame,
        {"ability": f"normal({mean}, scale)"} | book.described,
        book.improper,
        book.unused(),
        notes=[
            f"{len(players):,} players. A win is one for {sides[0]!r} over {sides[1]!r}.",
            *_PAIR_NOTES.get(meaning, ()),
            *_covariate_notes(sides[0], home) * bool(of_matches.labels),
        ],
        cautions=cautions + _league_cautions(players, league, bool(of_players.labels)),
        coding=MatchCoding(
            header=[str(name) for name in frame.columns],
            columns=formula.columns(with_response=False),
            choices={"matches": of_matches.learnt, "players": of_players.learnt},
            players=players,
            league=league,
        ),
        categories=["win", "tie", "loss"] if ties else ["win", "loss"],
        parameter_count=count if countable else None,
    )


def encode(problem: Problem, frame: pd.DataFrame, scored: bool) -> NewRows:
    coding, asked = problem.coding, problem.request.options
    assert isinstance(coding, MatchCoding)
    formula = _formula(problem.request.formula, coding.header)
    formula = formula if scored else replace(formula, response=None)
    given = {
        k: value for k, value in asked.items() if scored and (k != "weights" or value in frame)
    }
    formula, chosen = _select(frame, formula, given)
    design = match_covariates.of_other_matches(formula, chosen, coding.choices.get("matches", {}))
    rows, seen = _matches(formula, chosen, coding.players + coding.newcomers, design)
    across = int(coding.apart(rows["winner"] - 1, rows["loser"] - 1)[seen.row_of].sum())
    caution = f"{across:,} of these matches are across unconnected leagues, and so prior-only."
    other = replace(
        problem,
        rows=_with_categories(rows, problem.constants["ties"]),
        observations=seen,
        cautions=[*chosen.cautions, caution] if across else chosen.cautions,
    )
    return _with_newcomers(other, coding)


def _with_newcomers(problem: Problem, coding: MatchCoding) -> NewRows:
    """Number only the newcomers that these rows name. Each takes a fresh draw of its ability."""
    count, rows = len(coding.players), problem.rows
    named = np.union1d(rows["winner"], rows["loser"])
    if not len(new := named[named > count]):
        return NewRows(problem)
    names = [coding.newcomers[at] for at in new - count - 1]
    design = match_covariates.of_newcomers(
        problem.request.options, names, coding.choices["players"], problem.constants["A"]
    )
    renumbered = {
        side: np.where(rows[side] > count, count + 1 + np.searchsorted(new, rows[side]), rows[side])
        for side in ("winner", "loser")
    }
    constants = problem.constants | {"F": len(new), "W_new": design}
    other = replace(problem, constants=constants, rows=rows | renumbered)
    return NewRows(other, [other.prior().layout["raw_new"].start] * len(new))


def identified(problem: Problem) -> Problem:
    """For maximum likelihood, which can find neither the abilities' mean nor their prior scale."""
    request = replace(problem.request, priors={"scale": "constant(1)"})
    fixed = prepare(problem.model, frame_of(problem), request)
    return replace(fixed, constants=fixed.constants | {"sum_to_zero": 1})


def _formula(text: str | None, header: Any) -> Formula:
    if text is None and {"winner", "loser"} <= set(header):
        text = "~ winner + loser"
    formula = None if text is None else parse_formula(text, header)
    leading = formula.fixed.terms[:2] if formula else ()
    if formula is None or [[part.is_column for part in term] for term in leading] != [[True]] * 2:
        raise FormulaError(f"Name the columns of the two players, as in {_FORMS}.")
    later = {name for term in formula.fixed.terms[2:] for part in term for name in part.columns}
    if later & set(_sides(formula)):
        raise FormulaError(f"The columns of the two players stand alone, as in {_FORMS}.")
    match_covariates.require_plain(formula)
    return formula


def _sides(formula: Formula) -> list[str]:
    """The columns of the two players. Any later term is a covariate of the match."""
    return formula.columns(with_response=False)[:2]


def _select(
    frame: pd.DataFrame, formula: Formula, given: Mapping[str, Any]
) -> tuple[Formula, Selection]:
    """The rows to use, and their formula. Counts of wins become a weighted row for each result."""
    sides, used = _sides(formula), formula.columns(with_response=False)
    split = replace(formula, response=Expression.of([quoted(_WON)]))
    counted = given.get("cbind") == "wins"
    if counted and _WON in frame:
        return split, select(frame, split.columns(), _MATCHES, sides)
    labels = [*sides, *([formula.response.name] if formula.response else [])]
    weights = next(iter(named_columns(given, "weights")), None)
    chosen = select(frame, formula.columns(), weights, labels)
    if not (counted and formula.response):
        return formula, chosen
    wins = win_counts(formula.response, Evaluator(chosen.distinct, chosen.weight, {}))
    counts = np.column_stack(wins)[chosen.row_of] * chosen.frequency[:, None]
    row, lost = np.nonzero(counts)
    results = chosen.frame[used].iloc[row].assign(**{_WON: 1 - lost, _MATCHES: counts[row, lost]})
    each = select(results, split.columns(), _MATCHES, sides)
    return split, replace(each, kept=chosen.kept[row], given=chosen.given, cautions=chosen.cautions)


def _matches(
    formula: Formula, chosen: Selection, players: list[str], design: Floats
) -> tuple[dict[str, Array], Observations]:
    """The distinct matches, each turned so that its winner comes first."""
    sides = [chosen.distinct[name] for name in _sides(formula)]
    first, second = (player_numbers(side, players) for side in sides)
    if (first == second).any():
        raise DataError(
            f"{place(sides[0], first == second)}, who is also the opponent. Correct it."
        )
    score: Floats = np.ones(len(first))
    if formula.response:
        evaluator = Evaluator(chosen.distinct, chosen.weight, {})
        score = first_scores(formula.response, evaluator, first, second, players)
    row_of, kept = collapse([first, second, score, *design.T], len(score))
    first, second, lost, tied = first[kept], second[kept], score[kept] == 0, score[kept] == 0.5
    rows = {
        "weight": np.bincount(row_of, chosen.weight),
        "winner": np.where(lost, second, first) + 1,
        "loser": np.where(lost, first, second) + 1,
        "side": 1 - 2.0 * lost,
        "tied": tied.astype(float),
        "X": design[kept],
    }
    # By the winner's name, so that every way of writing the same results can be compared.
    names = fingerprint(pd.Series(players, dtype="category"))
    seen = chosen.observations("winner", np.where(tied, -0.5, names[rows["winner"] - 1]), "match")
    return rows, replace(seen, row_of=row_of[seen.row_of])


def _with_categories(rows: dict[str, Array], ties: bool) -> dict[str, Array]:
    """Add the result as y_rep numbers it."""
    if rows["tied"].any() and not ties:
        raise DataError("Some matches are tied. Fit with ties=True, or drop those rows.")
    return rows | {"y": np.where(rows["side"] < 0, 2 + ties, 1 + rows["tied"]).astype(int)}


def _switch(request: Request, name: str, default: Any) -> bool:
    value = request.options.get(name, default)
    if not isinstance(value, bool | np.bool_):
        raise BayesZooError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _with_scale_key(stated: Mapping[str, str]) -> dict[str, str]:
    """The priors, with "sd" and "ability" turned into what they say of the scale."""
    priors = dict(stated)
    keys = [key for key in ("scale", "scale^2", "sd", "ability") if key in priors]
    if len(keys) > 1:
        raise PriorError(f"The priors on {listing(keys)} all set the abilities' scale. Keep one.")
    if "sd" in priors:
        priors["scale"] = priors.pop("sd")
    if "ability" in priors:
        prior = read_prior(priors.pop("ability"))
        if prior.name != "normal" or prior.truncated or prior.arguments[0]:
            raise PriorError(f"The prior on ability must be normal(0, s), not {prior}.")
        priors["scale"] = f"constant({prior.arguments[1]})"
    return priors


def _leagues(rows: Mapping[str, Array], count: int) -> list[int]:
    """For each player, the number from 1 of the set of players that matches connect them to."""
    from scipy.sparse import coo_array, csgraph

    met = coo_array((rows["weight"], (rows["winner"] - 1, rows["loser"] - 1)), (count, count))
    return [int(at) + 1 for at in csgraph.connected_components(met, directed=False)[1]]


def _covariate_notes(first: str, home: bool) -> list[str]:
    at_mean = ", and home is the advantage at their mean" * home
    return [f"A match's covariates add to the log odds of {first!r}{at_mean}."]


def _league_cautions(players: list[str], league: list[int], covariates: bool) -> list[str]:
    members = pd.Series(players).groupby(np.array(league))
    if len(members) == 1:
        return []
    shown = listing((f"[{listing(names, 6)}]" for _, names in members), 6)
    given = ", given the covariates" * covariates
    return [
        f"The players fall into {len(members):,} leagues with no match between them: {shown}. "
        f"Comparisons across these components are prior-only{given}."
    ]
