"""A regression's predictors in words."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.fits.prose.changes import Change, Changes, values_named
from bayeszoo.fits.prose.phrases import (
    Item,
    called,
    direction,
    estimate,
    joined,
    mean_name,
    sentence,
    values_text,
    was,
)
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.predictors import BY_CUTPOINT, MAIN, settings_of
from bayeszoo.reading.cells import label
from bayeszoo.support.arrays import Floats

_SUBJECTS = {
    "binary": "the {chance} {event}",
    "count": "the rate of {outcome}",
    "ordered": "the {chance} of a higher {outcome}",
    "category": "the {chance} of {outcome}",
}
_DIRECTIONS = {1: "higher", -1: "lower", 0: "not clearly different"}
_TRENDS = {1: "rose", -1: "fell", 0: "showed no clear change"}
_MOST_AVERAGED = 6


@dataclass(frozen=True)
class Scale:
    """What a linear predictor governs, and what a change in it is called."""

    subject: str
    measure: str
    is_ratio: bool

    @classmethod
    def of(cls, problem: Problem, predictor: str) -> "Scale":
        declaration = problem.model.declaration
        response = declaration.get("response", "")
        if predictor in (MAIN, BY_CUTPOINT):
            name, ratio = "beta", declaration.get("ratio")
            usual = _SUBJECTS.get(response, "the mean of {outcome}")
        else:
            name, ratio = predictor, settings_of(problem.model, predictor).get("ratio")
            usual = f"the {predictor} part of the model"
        plain = "difference" if response == "real" else "difference on the link scale"
        return cls(called(problem, name, usual, bool(ratio)), ratio or plain, bool(ratio))

    def shown(self, draws: Floats) -> Floats:
        return np.exp(draws) if self.is_ratio else draws


def change_sentences(problem: Problem, changes: Sequence[Change], most: int) -> list[str]:
    """Each change in turn. One with over `most` estimates is given as a range, after the rest."""
    sentences, compared = [], set()
    for change in sorted(changes, key=lambda one: len(one.ends) > most):
        scale = Scale.of(problem, change.predictor)
        if np.isnan(change.draws).all():
            sentences.append(f"The effect of {change.name} could not be estimated from these data.")
            continue
        pair = (change.predictor, frozenset([change.name, *change.moderators]))
        if change.moderators and pair not in compared:
            sentences.append(_moderation(change))
        sentences += _described(problem, change, scale, most)
        if pair not in compared:
            sentences += _interaction(change, scale)
        compared.add(pair)
    return sentences


def average_sentences(changes: Changes, name: str) -> list[str]:
    """The average prediction at each level of a factor, or at a measurement's quartiles."""
    fit, values = changes.fit, changes.values(name)
    problem = fit.problem
    is_ordered = problem.model.declaration.get("response") == "ordered"
    categories = problem.categories[-1:] if is_ordered else problem.categories
    if problem.members is not None or len(values) * max(len(categories), 1) > 2 * _MOST_AVERAGED:
        return []
    grouped = any(formula.groups for formula in changes.formulas.values())
    draws = fit.means(
        name, at={name: values}, groups="average" if grouped else None
    ).draws.to_numpy()
    if np.isnan(draws).any():
        return []
    draws = draws.reshape(len(draws), len(values), -1)[:, :, -max(len(categories), 1) :]
    subjects = [called(problem, "", "the probability that {outcome} is ") + x for x in categories]
    clauses = []
    for subject, own in zip(subjects or [mean_name(problem)], draws.T, strict=True):
        places = [f"for {values_named({name: value})}" for value in values]
        gap = f", a difference of {estimate(own[1] - own[0])}" if len(values) == 2 else ""
        clauses.append(
            values_text(subject, list(zip(places, own, strict=True)), _MOST_AVERAGED) + gap
        )
    over = "the sample" + " and the population of groups" * grouped
    return [f"Averaged over {over}, {'; '.join(clauses)}."]


def _moderation(change: Change) -> str:
    text = f"The effect of {change.name} was allowed to vary with {joined(change.moderators)}"
    alone = len(change.settings[0]) < len(change.moderators)
    return text + ", each taken here with the rest at their median or commonest value" * alone + "."


def _described(problem: Problem, change: Change, scale: Scale, most: int) -> list[str]:
    """A sentence for each category, and for each level if it has several settings to go through."""
    copies, ends, settings = _copies(problem, change), _ends(change), _settings(change)
    draws, lead, per = change.draws, _lead(change), _per(change)
    if per and draws[..., 0].size == 1:
        trend = _by_direction([(lead, draws.ravel())], scale, per)
        return [sentence(f"{scale.subject} {trend}")]
    # The last axis that varies is listed within a sentence, and the others make the sentences.
    axes = [copies, ends, settings]
    is_choice = problem.model.declaration.get("response") == "category"
    inner = max((at for at, axis in enumerate(axes) if axis[1:] and at >= is_choice), default=1)
    places = list(itertools.product(*axes))
    flat = list(draws.reshape(len(places), -1))
    size = len(axes[inner])
    if size > most or len(places) > 2 * most:
        items = [(_spaced(place), x) for place, x in zip(places, flat, strict=True)]
        shown = [(place, scale.shown(x)) for place, x in items if not np.isnan(x).any()]
        found = values_text(f"the {scale.measure}{per}", shown, 1)
        return [sentence(f"for {scale.subject}, {lead}, {found}")]
    sentences = []
    for at in range(0, len(places), size):
        subject = _spaced([scale.subject, *(x for k, x in enumerate(places[at]) if k != inner)])
        subject = subject if per else was(subject)
        items = list(zip(axes[inner], flat[at : at + size], strict=True))
        sentences.append(sentence(f"{lead}, {subject} {_by_direction(items, scale, per)}"))
    return sentences


def _by_direction(items: list[Item], scale: Scale, per: str) -> str:
    """As "higher for a (odds ratio 2.1 [...]) and for b (...), and lower for c (...)"."""
    words, unknown = (_TRENDS, "had no estimable slope") if per else (_DIRECTIONS, "not estimable")
    groups: dict[str, list[Item]] = {}
    for place, draws in items:
        word = unknown if np.isnan(draws).any() else words[direction(draws)]
        groups.setdefault(word, []).append((place, draws))
    clauses, form = [], f"({scale.measure} {{}}{per})"
    for word, members in groups.items():
        texts = []
        for place, draws in members:
            if word != unknown:
                place, form = _spaced([place, form.format(estimate(scale.shown(draws)))]), "({})"
            texts.append(place)
        clauses.append(
            f"{word} {joined(texts, ' and ' if word in (words[1], words[-1]) else ' or ')}"
        )
    return joined(clauses, ", and ")


def _interaction(change: Change, scale: Scale) -> list[str]:
    """Intervals that overlap, or do not, say little of a difference, so it is given too."""
    draws = change.draws
    settings, is_one_change = _settings(change), draws.shape[:2] == (1, 1)
    is_simple = len(change.moderators) == 1 and 1 < len(settings) <= _MOST_AVERAGED
    if not (is_one_change and is_simple) or np.isnan(draws).any():
        return []
    gaps = draws[0, 0, 1:] - draws[0, 0, 0]
    found = joined(
        f"{estimate(scale.shown(x))} {at}" for x, at in zip(gaps, settings[1:], strict=True)
    )
    change_by = "was multiplied by" if scale.is_ratio else "changed by"
    reading = ", a clear interaction" if direction(gaps[0]) else ", so the interaction is uncertain"
    # Among several, one may stand apart by chance.
    reading *= len(gaps) == 1
    return [f"From its value {settings[0]}, the {scale.measure} {change_by} {found}{reading}."]


def _per(change: Change) -> str:
    """The step that a slope is for. Empty if the change is not a slope."""
    if change.shape == "line":
        step = f"{change.ends[0] - change.start:,.6g}"
        return " per unit" if step == "1" else f" per {step} units"
    return " per doubling" * (change.shape == "doubling")


def _lead(change: Change) -> str:
    if _per(change):
        return f"as {change.name} increased"
    start = values_named({change.name: change.start})
    if change.shape == "curve":
        return f"along the fitted curve, compared with {start} (its median)"
    return f"compared with {start}"


def _copies(problem: Problem, change: Change) -> list[str]:
    names = problem.categories
    if problem.model.declaration.get("response") == "category" and change.predictor == MAIN:
        return [f"being {name} rather than {names[0]}" for name in names[1:]]
    if len(change.draws) == 1:
        return [""]
    return [f"at the step from {low} to {high}" for low, high in itertools.pairwise(names)]


def _ends(change: Change) -> list[str]:
    if _per(change):
        return [""]
    return [f"for {change.name} = {label(end)}" for end in change.ends]


def _settings(change: Change) -> list[str]:
    return [f"when {values_named(one)}" if one else "" for one in change.settings]


def _spaced(parts: Sequence[str]) -> str:
    return " ".join(filter(None, parts))
