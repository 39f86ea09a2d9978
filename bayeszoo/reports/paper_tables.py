"""Any result as a table for a paper: rounded text under plain headings, with a note."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.comparison.comparing import Comparison
from bayeszoo.display import (
    FilePath,
    Result,
    estimate_text,
    exponential,
    fixed,
    formatted,
    number,
    probability_text,
)
from bayeszoo.errors import BayesZooError, listing, require_choice
from bayeszoo.exports import export_table
from bayeszoo.fits.checks.checking import Checks
from bayeszoo.fits.effects.result import Effects
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.hypotheses.testing import Factors, Hypotheses
from bayeszoo.fits.prose.composing import Focus
from bayeszoo.reading.cells import label
from bayeszoo.reports.fit_tables import TIMES, Style, of_fits
from bayeszoo.searching.result import Search
from bayeszoo.support.atomic import writable
from bayeszoo.support.validation import interval_points
from bayeszoo.support.verdicts import strength
from bayeszoo.tables.ab_test import ABTest
from bayeszoo.tables.independence import Independence
from bayeszoo.tables.proportions import TwoProportions
from bayeszoo.tables.results import TableTest
from bayeszoo.tables.sample_size.planning import Design
from bayeszoo.tables.stratified import Stratified

_MOST_PLACES = 6


def table(
    results: Result | Sequence[Fit] | Mapping[str, Fit],
    path: FilePath | None = None,
    *,
    level: float | None = None,
    digits: int | None = None,
    ratios: bool | None = None,
    focus: Focus = None,
) -> pd.DataFrame:
    """Estimates as "2.09 [1.78, 2.46]", for one fit or for several side by side.

    Parameters
    ----------
    results
        Fits, in a list or in a dict by name; a comparison, for its fits; or any one result.
    path
        Also write the table, as .docx, .xlsx, .tex, .md or .csv.
    level
        The probability within each interval: 0.95 unless the result has its own.
    digits
        Decimals for every estimate. By default, each has enough to show its interval.
    ratios
        False gives coefficients, with intercepts and cutpoints, instead of odds or rate ratios.
    focus
        The predictors to keep, with any that they interact with.

    Returns
    -------
    pandas.DataFrame
        Of text, with its footnote in `attrs["note"]`.
    """
    fits = results.fits if isinstance(results, Comparison) else results
    return table_of(fits, path, level=level, digits=digits, ratios=ratios, focus=focus)


def table_of(result: Any, path: FilePath | None, **options: Any) -> pd.DataFrame:
    """As `table`, but a comparison gives its evidence. See `Result.table`."""
    if path is not None:
        writable(path, "table")
    is_fits = isinstance(result, Fit) or not isinstance(result, Result)
    estimates = is_fits or isinstance(result, Effects | TableTest | Search)
    taken = ["level", "digits"] * estimates + ["ratios", "focus"] * is_fits
    for name in (name for name, value in options.items() if value is not None):
        if name not in taken:
            advice = f"Its options are {listing(taken)}." if taken else "It has no options."
            raise BayesZooError(f"This result's table takes no {name}. {advice}")
    style = _style(result, options.get("level"), options.get("digits"))
    if is_fits:
        require_choice("value for ratios", options.get("ratios"), (None, True, False))
        made = of_fits(_named(result), style, options.get("ratios"), options.get("focus"))
    else:
        maker = next(make for kind, make in _MAKERS.items() if isinstance(result, kind))
        made, note = maker(result, style)
        made.attrs["note"] = note
    if path is not None:
        export_table(made, path)
    return made


def has_own_table(result: Result) -> bool:
    """Whether its table for a paper is more than its summary, rounded."""
    return any(isinstance(result, kind) for kind in _MAKERS if kind is not Result)


def _style(result: Any, level: float | None, digits: int | None) -> Style:
    if level is None:
        level = result.measure.level if isinstance(result, Effects) else 0.95
    interval_points(level)
    if digits is not None:
        require_choice("number of digits", digits, range(13))
    return Style(level, None if digits is None else int(digits))


def _named(fits: Any) -> dict[str, Fit]:
    if isinstance(fits, Fit):
        return {"": fits}
    if isinstance(fits, list | tuple):
        fits = {f"Model {at}": fit for at, fit in enumerate(fits, 1)}
    if not (isinstance(fits, Mapping) and fits and all(isinstance(x, Fit) for x in fits.values())):
        raise BayesZooError(
            "A table takes one result, or fits in a list or a dict. To write a DataFrame as it "
            "is, use export_table."
        )
    return {str(name): fit for name, fit in fits.items()}


Made = tuple[pd.DataFrame, str]


def _comparison(found: Comparison, style: Style) -> Made:
    columns: dict[str, Iterable[str]] = {}
    notes, log_z, elpd = [], found["log_z"], found["elpd_loo"]
    if log_z.count() > 1:
        best, trusted = str(log_z.idxmax()), found["reliable"][log_z.notna()].all()
        error = math.ceil(1000 * found["mcse"].max()) / 1000
        noise = 2 * np.hypot(found["mcse"], found["mcse"][best])

        def evidence(name: str, against: float) -> str:
            if math.isnan(against) or not trusted:
                return "" if math.isnan(against) else "unreliable"
            if name == best or against <= noise[name]:
                return "best supported" if name == best else "level with the best"
            return f"{strength(against, found.scale)} against"

        columns = {
            "Log marginal likelihood": _apart(log_z, 2),
            "Bayes factor against": [_factor(-x) for x in found["log_bf"]],
            "Evidence": [evidence(str(name), -x) for name, x in found["log_bf"].items()],
            "Probability": map(probability_text, found["probability"]),
        }
        notes.append(
            "A Bayes factor says how many times as likely the data are under the best supported "
            f"model as under the row's. Monte Carlo errors of the logs are at most {error:g}."
        )
    if elpd.count() > 1:
        gaps = zip(_apart(found["elpd_diff"], 1), found["se_diff"], strict=True)
        columns["LOO difference (SE)"] = [x and f"{x} ({fixed(se, 1)})" for x, se in gaps]
        columns["Stacking weight"] = [fixed(x, 2) for x in found["stacking"]]
        notes.append("LOO compares expected log predictive densities with the highest.")
        if shaky := list(found.index[elpd.notna() & ~found["loo_reliable"]]):
            notes.append(f"It is unreliable for {listing(shaky)}.")
    cells = {name: list(values) for name, values in columns.items()}
    return pd.DataFrame(cells, found.index.rename("Model")), " ".join(notes)


def _apart(values: "pd.Series[float]", places: int) -> list[str]:
    """With enough decimals that unequal values read as unequal."""
    while places < _MOST_PLACES and values.round(places).nunique() < values.nunique():
        places += 1
    return [fixed(value, places) for value in values]


def _factor(log_bf: float) -> str:
    """A Bayes factor, with digits enough to tell it from one."""
    if 0 < abs(log_bf) < 0.005:
        return fixed(math.exp(log_bf), min(_MOST_PLACES, math.ceil(-math.log10(abs(log_bf)))))
    return "1" if log_bf == 0 else exponential(log_bf)


def _side(log_bf: float) -> str:
    if math.isnan(log_bf):
        return ""
    return f"{strength(log_bf)} {'for' if log_bf >= 0 else 'against'}"


def _effects(found: Effects, style: Style) -> Made:
    measure, labels = found.measure, found.index.to_frame(index=False).map(label)
    names = found.draws.columns
    if not found.index.names[0] or found.index.names[0] in ("name", "contrast"):
        labels.iloc[:, 0] = [
            _effect_name(name) for name in names.str.split(" | ", regex=False).str[0]
        ]
        labels.columns = ["Effect", *labels.columns[1:]]
    heading = measure.quantity[0].upper() + measure.quantity[1:]
    cells = {f"{heading} {style.interval}": style.cells(found.summary(style.level))}
    if measure.kind != "means":
        cells[f"P(> {measure.null:g})"] = [probability_text(x) for x in found["p_positive"]]
    index = labels.set_index(list(labels.columns)).index
    note = re.sub(r' \(groups="\w+"\)', "", " ".join([style.note, *measure.notes]))
    return pd.DataFrame(cells, index), note


def _effect_name(name: str) -> str:
    """From "race[black - white]", "race (black vs white)"."""
    column, bracket, rest = name.partition("[")
    levels, _, category = rest.rpartition("]")
    levels = levels.replace(" - ", " vs ") if levels.count(" - ") == 1 else levels
    return f"{column} ({levels}){category}" if bracket else name


def _hypotheses(found: Factors, style: Style) -> Made:
    pairs = zip(found["log_bf"], found["reliable"], strict=True)
    cells = {
        "Bayes factor": [_factor(x) for x in found["log_bf"]],
        "Evidence": [_side(x) if reliable else "unreliable" for x, reliable in pairs],
    }
    if isinstance(found, Hypotheses):
        cells["Probability"] = [probability_text(x) for x in found["probability"]]
        note = "Each Bayes factor is for the hypothesis against the fitted model."
    else:
        note = "Each Bayes factor is for keeping the term against dropping it."
    return pd.DataFrame(cells, found.index.rename(str(found.index.name).capitalize())), note


def _checks(found: Checks, style: Style) -> Made:
    ends = found[["low", "expected", "high"]].to_numpy()
    expected = [estimate_text(a, b, c) for a, b, c in ends]
    places = [len(text.split()[0].partition(".")[2]) for text in expected]
    cells = {
        "Observed": list(map(fixed, found["observed"], places)),
        "Expected [predictive interval]": expected,
        "Flagged": ["yes" * bool(x) for x in found["flagged"]],
    }
    names = [
        name.capitalize() if name in ("statistic", "where") else name for name in found.index.names
    ]
    return pd.DataFrame(
        cells, found.index.set_names(names)
    ), f"{found.verdict()} The 95% intervals are simultaneous."


def _search(found: Search, style: Style) -> Made:
    terms, averaged = found.terms(), found.coefficients(style.level)
    rows = []
    for name, chance, log_bf in terms[["inclusion", "log_bf"]].itertuples():
        evidence = (probability_text(chance), _factor(log_bf), _side(log_bf))
        rows.append(("Terms", name.replace(":", TIMES), *evidence, ""))
    rows += [
        ("Coefficients, averaged over the models", name, "", "", "", text)
        for name, text in zip(averaged.index, style.cells(averaged), strict=True)
    ]
    names = ["Quantity", "Term", "Inclusion probability", "Bayes factor", "Evidence"]
    made = pd.DataFrame(rows, columns=[*names, f"Estimate {style.interval}"]).set_index(names[:2])
    made.attrs["grouped"] = True
    note = f"Each Bayes factor is for the models with the term against those without. {style.note}"
    return made, " ".join([note, "A model that lacks a term counts it as zero.", *found.cautions])


def _test(found: TableTest, style: Style) -> Made:
    summary = found.summary(style.level)
    names = [_quantity_name(name) for name in summary.index]
    rows = dict(zip(names, style.cells(summary), strict=True))
    null = "no effect" if isinstance(found, ABTest | TwoProportions | Stratified) else found.null
    plans = found.log_bfs if isinstance(found, Independence) else {}
    every_plan = getattr(found, "sampling", None) == "all"
    factors = {f" ({x} plan)": plans[x] for x in plans} if every_plan else {"": found.log_bf10}
    notes = [style.note, f"From {found.observed.total:,} observations."]
    for plan, log_bf in factors.items():
        rows[f"Bayes factor against {null}{plan}"] = _factor(log_bf)
        side = "against" if log_bf >= 0 else "for"
        notes.append(f"The evidence {side} {null}{plan} is {strength(log_bf)}.")
    made = pd.DataFrame({f"Estimate {style.interval}": rows}).rename_axis("Quantity")
    return made, " ".join(notes)


def _quantity_name(name: str) -> str:
    """From "risk_ratio[B]", "Risk ratio (B)"."""
    quantity, _, level = name.partition("[")
    spelled = _SPELLED.get(quantity, quantity.replace("_", " ").capitalize())
    return f"{spelled} ({level[:-1]})" if level else spelled


def _design(found: Design, style: Style) -> Made:
    chances, cells = found.summary(), {}
    for prefix, truth in ("", "Effect"), ("null_", "No effect"):
        for kind in ("compelling", "misleading"):
            cells[f"{truth}: {kind}"] = [f"{x:.1%}" for x in chances[prefix + kind]]
        if found.sequential:
            cells[f"{truth}: mean size"] = [f"{x:,.0f}" for x in chances[f"{prefix}mean_n"]]
    note = (
        f"The share of {found.log_bfs.shape[1]:,} simulated studies whose Bayes factor reaches "
        f"{found.threshold:g} for the true hypothesis (compelling) or the false one (misleading). "
        f"Standard errors are at most {number(100 * chances['mcse'].max(), 2)} points."
    )
    return pd.DataFrame(cells, chances.index.rename("Sample size")), note


def _any(found: Result, style: Style) -> Made:
    summary = found.summary()
    if list(summary.columns[2:5]) != ["2.5%", "50%", "97.5%"]:
        return formatted(summary).astype(str), ""
    names = pd.Index([_quantity_name(str(name)) for name in summary.index], name="Quantity")
    return pd.DataFrame({f"Estimate {style.interval}": style.cells(summary)}, names), style.note


_SPELLED = {"p": "Proportion", "cramers_v": "Cram\N{LATIN SMALL LETTER E WITH ACUTE}r's V"}
_MAKERS: dict[type, Any] = {
    Comparison: _comparison,
    Effects: _effects,
    Factors: _hypotheses,
    Checks: _checks,
    Search: _search,
    TableTest: _test,
    Design: _design,
    Result: _any,
}
