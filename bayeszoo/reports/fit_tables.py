"""The estimates of one fit, or of several side by side, as a table for a paper."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeszoo.display import estimate_text
from bayeszoo.errors import BayesZooError
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.narration import size_text
from bayeszoo.fits.odds_ratios import (
    coding_sentences,
    is_table,
    odds_ratio_rows,
    ratio_draws,
    ratio_name,
)
from bayeszoo.fits.prose.changes import Changes, values_named
from bayeszoo.fits.prose.composing import Focus, focused
from bayeszoo.fits.prose.parameter_text import GROUP_LABEL
from bayeszoo.fits.prose.phrases import called
from bayeszoo.fits.prose.predictor_text import Scale
from bayeszoo.fits.summaries import describe
from bayeszoo.formulas.formula import term_text
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.problems.coding import MatchCoding, RegressionCoding
from bayeszoo.problems.regression.coefficient_names import Coefficient, coefficients_of
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Floats

TIMES = " \N{MULTIPLICATION SIGN} "
_OTHER = "Other parameters"
_LEVEL = re.compile(r"(.*?)\[(.*)\]", re.DOTALL)


@dataclass(frozen=True)
class Style:
    level: float = 0.95
    digits: int | None = None

    @property
    def interval(self) -> str:
        return f"[{100 * self.level:g}% CrI]"

    @property
    def note(self) -> str:
        return f"Posterior medians, with {100 * self.level:g}% credible intervals (CrI)."

    def cells(self, summary: pd.DataFrame) -> list[str]:
        """From a table that has the lower end, median and upper end in its third to fifth."""
        return [estimate_text(a, b, c, self.digits) for a, b, c in summary.iloc[:, 2:5].to_numpy()]


@dataclass(frozen=True)
class _Row:
    block: str  # what its numbers are
    name: str
    draws: Floats
    label: str = ""  # in the summary, for a parameter whose quantiles may be exact


def of_fits(
    fits: Mapping[str, Fit], style: Style, ratios: bool | None, focus: Focus
) -> pd.DataFrame:
    """A column for each fit. A lone fit has the name ""."""
    columns, notes = {}, [style.note]
    for (name, fit), names in zip(fits.items(), _focus_of_each(fits, focus), strict=True):
        rows = list(_rows(fit, ratios, names, notes))
        exact = closed_form(fit.problem) if fit.route == "exact" else None
        draws = np.column_stack(
            [np.empty((len(fit.posterior.points), 0)), *(x.draws for x in rows)]
        )
        marginals = exact.marginals if exact else None
        summary = describe(draws, [row.label for row in rows], style.level, exact=marginals)
        keys = [(row.block, row.name) for row in rows]
        columns[name] = dict(zip(keys, style.cells(summary), strict=True))
        if fit.route != "exact" and fit.diagnostics.problems:
            notes.append(f"{name}: " * bool(name) + " ".join(fit.diagnostics.problems))
    keys = list(dict.fromkeys(key for column in columns.values() for key in column))
    blocks = sorted(dict.fromkeys(block for block, _ in keys), key=lambda block: block == _OTHER)
    keys.sort(key=lambda key: blocks.index(key[0]))
    what = blocks[0] if len(blocks) == 1 and blocks != [_OTHER] else "Estimate"
    sizes = {name: size_text(one.problem) for name, one in fits.items() if one.problem.observations}
    if len(set(sizes.values())) == 1:
        notes.append(f"From {next(iter(sizes.values()))}.")
    else:
        notes += [f"{name} is from {size}." for name, size in sizes.items()]
    heading = f"{what} {style.interval}"
    cells = {name or heading: [x.get(key, "") for key in keys] for name, x in columns.items()}
    corner = "Term" if "" in fits else heading
    index: pd.Index = pd.Index([name for _, name in keys], name=corner)
    if len(blocks) > 1:
        index = pd.MultiIndex.from_tuples(keys, names=["Quantity", corner])
    table = pd.DataFrame(cells, index)
    table.attrs = {"note": " ".join(dict.fromkeys(notes)), "grouped": len(blocks) > 1}
    return table


def _focus_of_each(fits: Mapping[str, Fit], focus: Focus) -> list[list[str] | None]:
    """Side by side, a predictor need only be in one of the fits."""
    if focus is None or not isinstance(focus, str | list | tuple) or not focus:
        return [focused(fit, focus) for fit in fits.values()]
    found: list[list[str] | None] = [[] for _ in fits]
    for item in [focus] if isinstance(focus, str) else focus:
        errors = []
        for at, fit in enumerate(fits.values()):
            try:
                found[at] = [*(found[at] or ()), *(focused(fit, item) or ())]
            except BayesZooError as error:
                errors.append(error)
        if len(errors) == len(fits):
            raise errors[-1]
    return found


def _rows(
    fit: Fit, ratios: bool | None, names: list[str] | None, notes: list[str]
) -> Iterator[_Row]:
    problem, told = fit.problem, ["effect"]
    if ratios and not ratio_name(problem):
        raise BayesZooError("This fit has no odds ratios or rate ratios. Leave out ratios.")
    as_ratios = ratios is not False and bool(ratio_name(problem))
    if is_table(problem) and as_ratios:
        yield from _associations(fit, names)
        return
    if isinstance(problem.coding, RegressionCoding):
        yield from _terms(fit, ratios is not False, names, notes)
        notes += coding_sentences(problem)
        told += ["beta", *["cutpoints"] * as_ratios]
    elif names and not set(names) & {one.variable for one in problem.outputs}:
        names = [*names, *(f"ability[{name}]" for name in names)]
        names = None if set(names) & set(problem.coding.columns) else names
    for output in problem.outputs:
        if output.variable in told or (output.detail and output.variable != "ability"):
            continue
        draws = fit.posterior.values[output.variable].reshape(-1, len(output.labels))
        order = np.arange(len(output.labels))
        if isinstance(problem.coding, MatchCoding) and output.variable == "ability":
            notes.append("Abilities are log odds of beating the average player.")
            draws = draws - draws.mean(axis=1, keepdims=True)
            order = np.argsort(-draws.mean(axis=0))
        for text, own in ((output.labels[at], draws[:, at]) for at in order):
            group = GROUP_LABEL.fullmatch(text)
            is_spline = "effect" in fit.posterior.values and output.variable == "sd" and not group
            known_as = {output.variable, text, *(group[4].split(":") if group else ())}
            if not is_spline and (names is None or known_as & set(names)):
                yield _Row(_OTHER, _parameter_name(fit, output.variable, text), own, text)


def _terms(fit: Fit, ratios: bool, names: list[str] | None, notes: list[str]) -> Iterator[_Row]:
    problem, changes = fit.problem, Changes(fit)
    terms = {
        (predictor, term_text(term)): term
        for predictor, formula in changes.formulas.items()
        for term in formula.fixed.terms
    }
    curved = {(key, x.x.text) for key, one in changes.formulas.items() for x in one.smooths}
    # A main effect cannot be read without its interactions, nor they without their margins.
    sets = [{x for part in term for x in part.columns} for term in terms.values()]
    shown = None if names is None else set().union(*(one for one in sets if one & set(names)))
    beta = fit.posterior.values["beta"].T if problem.constants["B"] else np.empty(0)
    scales = {name: Scale.of(problem, name) for name in changes.formulas}
    for one, draws in zip(coefficients_of(problem), beta, strict=True):
        scale, term = scales[one.predictor], terms.get((one.predictor, one.term), ())
        as_ratio = ratios and scale.is_ratio and bool(ratio_name(problem))
        columns = [x for part in term for x in part.columns]
        if (one.is_intercept and (as_ratio or curved)) or not (
            shown is None or (term and set(columns) <= shown)
        ):
            continue
        block, shown_as = _block(fit, one, scale, as_ratio), np.exp if as_ratio else np.asarray
        if (one.predictor, one.term) in curved:  # The straight part of a spline means little alone.
            notes.append("A curve is given at its 10th and 90th percentiles against its median.")
            for name, effect in _along_curve(changes, one, columns[0]):
                yield _Row(block, name, shown_as(effect))
            continue
        if term[1:]:
            notes.append(
                "A term that is part of an interaction is at zero, or the reference level, of the "
                "other terms." + " An interaction is a ratio of ratios." * as_ratio
            )
        name = _coefficient_name(fit, one, [(part.name, part.text) for part in term])
        yield _Row(block, name, shown_as(draws))


def _along_curve(changes: Changes, one: Coefficient, name: str) -> Iterator[tuple[str, Floats]]:
    change = next(x for x in changes.of([name]) if x.predictor == one.predictor)
    for end, by_setting in zip(change.ends, change.draws[one.copy], strict=True):
        for setting, draws in zip(change.settings, by_setting, strict=True):
            when = f" when {values_named(setting)}" if setting else ""
            yield f"{name} ({label(end)} vs {label(change.start)}){when}", draws


def _block(fit: Fit, one: Coefficient, scale: Scale, as_ratio: bool) -> str:
    problem, what = fit.problem, scale.measure.capitalize() if as_ratio else "Coefficient"
    if one.predictor not in (MAIN, BY_CUTPOINT):
        about = re.sub("^the odds of ", "for ", scale.subject).removeprefix("the odds ")
        return f"{what} {about}" if about != scale.subject else f"{what} for {about}"
    if problem.model.declaration.get("response") == "category":
        return f"{what}, {problem.categories[one.copy + 1]} vs {problem.categories[0]}"
    return what


def _coefficient_name(fit: Fit, one: Coefficient, parts: Sequence[tuple[str, str]]) -> str:
    """As "race (black vs white)", from each part's name and its text in the formula."""
    levels = fit.problem.coding.state.get("levels", {})
    pattern = ":".join(rf"{re.escape(name)}(?:\[(.*?)\])?" for name, _ in parts)
    found, names = re.fullmatch(pattern, one.column, re.DOTALL), []
    if not parts or not found:
        return one.column
    kept = next(x.coefficients for x in fit.problem.coding.predictors if x.name == one.predictor)  # type: ignore[attr-defined]
    for at, ((name, text), level) in enumerate(zip(parts, found.groups(), strict=True), 1):
        first = levels.get(text, [None])[0]
        # A level is compared with the first unless that has a column too, or the coding is by sums.
        start, end = found.span(at)
        has_first = f"{one.column[:start]}{first}{one.column[end:]}" in kept
        versus = level in levels.get(text, ()) and not has_first and not is_table(fit.problem)
        if level and level not in levels.get(text, ()) and level.startswith("S."):
            level = f"{level[2:]} vs the levels' mean"
        name = name.removeprefix("mo(")[:-1] if name.startswith("mo(") else name
        names.append(name if level is None else f"{name} ({level}{f' vs {first}' * versus})")
    categories = fit.problem.categories
    step = f", {categories[one.copy]} to {categories[one.copy + 1]}" if categories else ""
    return TIMES.join(names) + step * (one.predictor == BY_CUTPOINT)


def _associations(fit: Fit, names: list[str] | None) -> Iterator[_Row]:
    draws, labels = ratio_draws(fit)
    by_label = dict(zip(labels, draws.T, strict=True))
    for text, *sides, given in odds_ratio_rows(fit.problem):
        if text in by_label and (names is None or {name for name, _, _ in sides} & set(names)):
            pair = TIMES.join(f"{name} ({level} vs {first})" for name, level, first in sides)
            when = f" when {values_named(given)}" if given else ""
            yield _Row("Conditional odds ratio", pair + when, by_label[text])


def _parameter_name(fit: Fit, variable: str, text: str) -> str:
    if fit.problem.bare:
        return text
    if group := GROUP_LABEL.fullmatch(text):
        part, kind, what, by = group.groups()
        name = "SD" if kind == "sd" else "Correlation"
        return f"{name} of {what.replace(', ', ' and ')} by {by}" + f" ({part})" * bool(part)
    name = called(fit.problem, variable, variable).removeprefix("the ").rstrip(",")
    name = name[0].upper() + name[1:]
    if text == variable:
        return name
    found = _LEVEL.fullmatch(text)
    if not found or found[1] != variable:
        return f"{name} ({text})"
    output = next(one for one in fit.problem.outputs if one.variable == variable)
    by = f"{':'.join(fit.problem.coding.columns)} = " * (list(output.dims) == ["group"])
    return f"{name} ({by}{found[2]})"
