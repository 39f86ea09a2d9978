"""In words: group terms, other parameters, and the findings of fits that have no slopes."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.display import probability_text
from bayeszoo.fits.odds_ratios import odds_ratio_rows, ratio_draws
from bayeszoo.fits.prose.phrases import (
    Item,
    called,
    direction,
    estimate,
    joined,
    sentence,
    values_text,
)
from bayeszoo.inference.conjugate import closed_form
from bayeszoo.problems.problem import Output

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

# A label such as "zero: sd(Days | Subject)". A spline's sd has no bar.
GROUP_LABEL = re.compile(r"(?:(.*): )?(sd|cor)\((.*) \| (.*)\)", re.DOTALL)
_LEADERS = 3
# Exact quantiles at these points stand in for draws: their own 2.5%, 50% and 97.5% are exact.
_EVEN = np.linspace(0, 1, 41).clip(0.01, 0.99)


def parameter_sentences(fit: "Fit", outputs: Sequence[Output], most: int) -> list[str]:
    """What each parameter was, in each group if it has groups."""
    problem, sentences = fit.problem, []
    exact = closed_form(problem) if fit.route == "exact" else None
    marginals, by = exact.marginals if exact else {}, ":".join(problem.coding.columns)
    for output in outputs:
        name, draws, labels = output.variable, _draws(fit, output).T, output.labels
        known = [
            marginals[x].quantiles(_EVEN) if x in marginals else own
            for x, own in zip(labels, draws, strict=True)
        ]
        subject = called(problem, name, f"the parameter {name}")
        groups, *others = [*output.dims.values()] if "group" in output.dims else [[]]
        if groups and others and len(groups) <= most:
            places = [f"for {x}" for x in others[0]]
            for group, own in zip(groups, np.split(np.array(known), len(groups)), strict=True):
                text = values_text(subject, list(zip(places, own, strict=True)), most)
                sentences.append(f"For {by} = {group}, {text}.")
            continue
        inside = (x[len(name) + 1 : -1] if x.startswith(f"{name}[") else x for x in labels)
        prefix = f"{by} = " if groups and not others else ""
        places = ["" if x == name else f"for {prefix}{x}" for x in inside]
        text = values_text(subject, list(zip(places, known, strict=True)), most)
        gap = (
            f", a difference of {estimate(draws[1] - draws[0])}"
            if len(groups) == len(draws) == 2
            else ""
        )
        sentences.append(sentence(text + gap))
    return sentences


def group_sentences(fit: "Fit", names: Sequence[str] | None, most: int) -> list[str]:
    """How much each grouping's groups vary. `names` keeps those of some columns."""
    found: dict[tuple[str, str], list[Item]] = {}
    for output in (one for one in fit.problem.outputs if one.variable in ("sd", "cor")):
        for text, draws in zip(output.labels, _draws(fit, output).T, strict=True):
            if match := GROUP_LABEL.fullmatch(text):
                part, kind, what, group = match.groups()
                slope = "the intercept" if what == "Intercept" else f"the effect of {what}"
                place = f"for {slope}" if kind == "sd" else f"for {what.replace(', ', ' with ')}"
                place = place.replace("for Intercept with", "for the intercept with")
                found.setdefault((group, kind), []).append(
                    (place + f" ({part})" * bool(part), draws)
                )
    scale = "" if fit.problem.model.declaration.get("response") == "real" else " on the link scale"
    subjects = {"sd": f"the standard deviation{scale}", "cor": "the correlation"}
    sentences = []
    for group in dict.fromkeys(group for group, _ in found):
        if names is None or set(names) & {group, *group.split(":")}:
            kinds = [kind for kind in subjects if (group, kind) in found]
            clauses = [values_text(subjects[kind], found[group, kind], most) for kind in kinds]
            sentences.append(f"Between levels of {group}, {'; '.join(clauses)}.")
    return sentences


def association_sentences(fit: "Fit", names: Sequence[str] | None, most: int) -> list[str]:
    """A log-linear model's conditional odds ratios, for each pair of factors that it links."""
    draws, labels = ratio_draws(fit)
    by_label = dict(zip(labels, draws.T, strict=True))
    pairs: dict[tuple[str, str], list[Item]] = {}
    for text, (first, x, x0), (second, y, y0), given in odds_ratio_rows(fit.problem):
        if text in by_label and (names is None or {first, second} & set(names)):
            place = f"for {first} = {x} (against {x0}) with {second} = {y} (against {y0})"
            when = " and ".join(f"{name} = {level}" for name, level in given.items())
            items = pairs.setdefault((first, second), [])
            items.append((place + f" when {when}" * bool(when), by_label[text]))
    sentences = []
    for (first, second), items in pairs.items():
        found = values_text("the conditional odds ratio", items, most // 2)
        if items[1:]:  # Among many odds ratios, one may stand apart by chance.
            sentences.append(f"Between {first} and {second}, {found}.")
        else:
            link = "a clear" if direction(np.log(items[0][1])) else "no clear"
            sentences.append(f"There was {link} association of {first} with {second}: {found}.")
    factors = fit.problem.coding.columns
    apart = [
        f"{first} and {second}"
        for first, second in itertools.combinations(factors, 2)
        if not {(first, second), (second, first)} & pairs.keys()
        and (names is None or {first, second} & set(names))
    ]
    if apart:
        listed = "; ".join(apart[:most]) + "; and other pairs" * (len(apart) > most)
        sentences.append(f"The model gave no odds ratio to these pairs: {listed}.")
    return sentences


def ranking_sentences(fit: "Fit", names: Sequence[str] | None) -> list[str]:
    """The leaders and the last player, or the named ones."""
    from bayeszoo.fits.rankings import ranking

    table = ranking(fit)
    players = list(table.index)
    chosen = players[:_LEADERS] + players[_LEADERS:][-1:] if names is None else names
    ability = fit.posterior.values["ability"]
    centred = ability - ability.mean(axis=1, keepdims=True)
    of_player = dict(zip(fit.problem.coding.players, centred.T, strict=True))  # type: ignore[attr-defined]
    ranks = [
        f"{name} ranked {_ordinal(players.index(name) + 1)} at {estimate(of_player[name])}"
        for name in chosen
        if name in of_player
    ]
    if not ranks:
        return []
    best = table["probability_best"]
    return [
        f"By ability, as log odds of beating the average of the {len(players):,} players, "
        f"{joined(ranks)}.",
        f"The probability that {best.idxmax()} is the best was {probability_text(best.max(), 2)}.",
    ]


def _draws(fit: "Fit", output: Output) -> np.ndarray:
    return fit.posterior.values[output.variable].reshape(-1, len(output.labels))


def _ordinal(rank: int) -> str:
    last = 0 if rank % 100 in (11, 12, 13) else rank % 10
    return f"{rank}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
