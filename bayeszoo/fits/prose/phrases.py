"""The small parts of a sentence: estimates, lists, and what a model calls its quantities."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from bayeszoo.display import estimate_text
from bayeszoo.fits.effects.asking import outcome_text
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import observations_of
from bayeszoo.support.arrays import Floats

# A place or condition in words, as "for race = black", and the draws of a quantity there.
Item = tuple[str, Floats]
POINTS = (0.025, 0.5, 0.975)


def estimate(draws: Floats) -> str:
    """The median and 95% interval, as "2.09 [1.78, 2.46]"."""
    return estimate_text(*np.quantile(draws, POINTS))


def direction(draws: Floats) -> int:
    """1 or -1 if the 95% interval is above or below zero, and otherwise 0."""
    low, _, high = np.quantile(draws, POINTS)
    return int(low > 0) - int(high < 0)


def joined(parts: Iterable[str], last: str = " and ") -> str:
    *first, final = parts
    return f"{', '.join(first)}{last}{final}" if first else final


def sentence(text: str) -> str:
    """`text` must not begin with a user's name, whose case matters."""
    return f"{text[0].upper()}{text[1:]}."


def was(subject: str) -> str:
    return f"{subject} {'were' if re.match('the odds (of|that) ', subject) else 'was'}"


def values_text(subject: str, items: Sequence[Item], most: int) -> str:
    """What a quantity was in each place, or its range over more than `most` places."""
    if len(items) > most:
        ordered = sorted(items, key=lambda item: float(np.median(item[1])))
        low, high = (f"{estimate(draws)} {place}" for place, draws in (ordered[0], ordered[-1]))
        return f"{subject} ranged from {low} to {high}"
    return f"{was(subject)} {joined(f'{estimate(x)} {place}'.strip() for place, x in items)}"


def outcome_name(problem: Problem) -> str:
    """The outcome, or the successes of one that is written as two columns."""
    outcome = problem.observations.outcome if problem.observations else "the outcome"
    return outcome.removeprefix("cbind(").split(",")[0] if outcome.startswith("cbind(") else outcome


def mean_name(problem: Problem) -> str:
    """What the model predicts, as "the probability that low is 1"."""
    outcome = observations_of(problem).outcome
    return f"the {outcome_text(problem).replace(outcome, outcome_name(problem))}"


def called(problem: Problem, name: str, otherwise: str, odds: bool = False) -> str:
    """What the declaration's `words` call a parameter or a predictor."""
    text = str(problem.model.declaration.get("words", {}).get(name, ""))
    event = problem.coding.choices.get("success")
    chance = "odds" if odds else "probability"
    text = text or otherwise
    text = text.replace("{chance}", chance).replace(
        "{event}", "of {outcome}" if event is None else f"that {{outcome}} is {event}"
    )
    return text.replace("{outcome}", outcome_name(problem))
