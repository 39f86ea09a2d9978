"""What to try next, for each kind of misfit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bayeszoo.errors import listing
from bayeszoo.fits.checks.bands import Statistic
from bayeszoo.formulas.expressions import quoted
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.problems.problem import Problem
from bayeszoo.stan.declarations import declared

_MOST_NAMED = 4
_FEWEST_GROUPS = 8  # for a group term to be advised in place of a factor
_OF_TERMS = {"theta", "group_sd", "partial_cor", "z"}  # the parameters of every regression
# Misfit of these kinds makes every interval too narrow.
_WIDENING = ("dispersion", "between")


@dataclass(frozen=True)
class Flag:
    statistic: Statistic
    high: bool  # whether the data's value is above the replicates'


@dataclass(frozen=True)
class _Case:
    """The flags on one topic, worst first, with what the model already allows for."""

    problem: Problem
    kind: str
    flags: list[Flag]
    topics: set[str]
    by: str

    @property
    def high(self) -> bool:
        return self.flags[0].high

    @property
    def subjects(self) -> list[tuple[str, ...]]:
        found = dict.fromkeys(flag.statistic.columns for flag in self.flags)
        return [columns for columns in found if columns][:_MOST_NAMED]

    @property
    def where(self) -> str:
        """The groups that were flagged, unless the whole of the data was."""
        groups = dict.fromkeys(flag.statistic.group for flag in self.flags)
        levels = listing(map(":".join, groups), _MOST_NAMED)
        return "" if () in groups else f" where {self.by} is {levels}"

    @property
    def of_cells(self) -> bool:
        seen = self.problem.observations
        return seen is not None and seen.unit == "cell"

    @property
    def regression(self) -> bool:
        return isinstance(self.problem.coding, RegressionCoding)

    @property
    def has_dispersion(self) -> bool:
        """Whether the family has a parameter of its own, besides those of its terms."""
        names = {one.name for one in declared(self.problem.model.source, "parameters")}
        return self.regression and not names <= _OF_TERMS

    @property
    def models_zeros(self) -> bool:
        return "zero" in self.problem.model.declaration.get("predictors", {})

    def names(self) -> str:
        return listing(columns[0] for columns in self.subjects)

    def terms(self, pattern: str) -> str:
        return " + ".join(pattern.format(*map(quoted, columns)) for columns in self.subjects)


def advise(problem: Problem, kind: str, flags: Sequence[Flag], by: Sequence[str]) -> list[str]:
    """A finding and its remedy for each topic, the most basic first. `flags` come worst first."""
    topics = {flag.statistic.topic for flag in flags}
    advice = {}
    for topic, write in _WRITERS.items():
        own = [flag for flag in flags if flag.statistic.topic == topic]
        if own and (text := write(_Case(problem, kind, own, topics, ":".join(by)))):
            advice[topic] = text
    lines = list(advice.values())
    first = next((flag for flag in flags if flag.statistic.topic == next(iter(advice))), None)
    if len(lines) > 1 and first and first.statistic.topic in _WIDENING and first.high:
        lines[0] += " Start here, since this alone can raise the other flags."
    return lines


def _dispersion(case: _Case) -> str:
    if not case.high:
        return (
            f"The outcomes{case.where} vary less than the model expects, so its intervals are "
            "wider than they need be. For counts with an upper limit, try logistic with trials."
        )
    if case.of_cells:
        return "The cells differ from the model by more than chance. Add an association."
    remedy = "look for a missing predictor, a group term or outliers"
    if case.kind == "binary" and not case.has_dispersion:
        remedy = "try beta_binomial_regression, or a group term"
    elif not case.has_dispersion:
        models = "zero_inflated_negative_binomial or hurdle_negative_binomial"
        remedy = f"try {models if case.models_zeros else 'negative_binomial'}, or a group term"
    return (
        f"The outcomes{case.where} are overdispersed: they vary more than the model allows, so its "
        f"intervals are too narrow. Next, {remedy}."
    )


def _zeros(case: _Case) -> str:
    finding = f"The data{case.where} have {'more' if case.high else 'fewer'} zeros than expected."
    if case.kind != "count" or case.of_cells:
        spreads = case.kind == "binary" and case.high and not case.has_dispersion
        explained = "dispersion" in case.topics
        return "" if explained else finding + spreads * " Try beta_binomial_regression."
    if case.models_zeros and (case.high or case.where):
        return f'{finding} Give the zeros predictors of their own, with zero="~ x".'
    if "dispersion" in case.topics and not case.has_dispersion and not case.models_zeros:
        models = "zero_inflated_negative_binomial or " * case.high + "hurdle_negative_binomial"
        plain = ", or zero_inflated_poisson if only the zeros are at fault" * case.high
        return f"{finding} If that remains under negative_binomial, try {models}{plain}."
    counts = "negative_binomial" if case.has_dispersion else "poisson"
    return f"{finding} Try {f'zero_inflated_{counts} or ' * case.high}hurdle_{counts}."


def _between(case: _Case) -> str:
    names = case.subjects[0]
    group = ":".join(map(quoted, names))
    finding = f"The outcome differs by {' and '.join(names)} more than the model explains."
    if not case.regression:
        return f"{finding} Try a regression with {group} in its formula."
    many = case.flags[0].statistic.cells >= _FEWEST_GROUPS and not case.of_cells
    return f"{finding} Add {f'(1 | {group})' if many else group} to the formula."


def _cutpoints(case: _Case) -> str:
    return (
        f"The effect of {case.names()} differs between the cutpoints, so the odds are not "
        f"proportional. Try {case.terms('cs({})')}, or the multinomial model."
    )


def _shares(case: _Case) -> str:
    if case.topics & {"cutpoints", "between"}:
        return ""
    by = f" by {case.names()}" if case.subjects else case.where
    finding = f"The categories' shares{by} are not as the model predicts."
    if not case.regression:
        return f"{finding} Try a model with fewer constraints, or a wider prior."
    if case.kind == "ordered" and case.subjects:
        return f"{finding} Try {case.terms('cs({})')}, or the multinomial model."
    return f"{finding} Look for a missing term{', or try cs()' * (case.kind == 'ordered')}."


def _curvature(case: _Case) -> str:
    return (
        f"The outcome bends with {case.names()} in a way that the model misses. Try "
        f"{case.terms('s({})')}, or a transformation such as log()."
    )


def _interaction(case: _Case) -> str:
    pairs = listing(" with ".join(columns) for columns in case.subjects)
    return f"The model misses some combinations of {pairs}. Add {case.terms('{}:{}')}."


def _slopes(case: _Case) -> str:
    group = case.subjects[0][1]
    names = [name for name, other in case.subjects if other == group]
    return (
        f"The effect of {listing(names)} differs by {group}. Let it vary, with "
        f"(1 + {' + '.join(map(quoted, names))} | {quoted(group)})."
    )


def _calibration(case: _Case) -> str:
    if case.topics & {"curvature", "interaction"}:
        return ""
    return (
        "The predictions are too high in one part of their range, or too low. Look for a missing "
        "interaction or curve, and for a prior that is narrower than the effects."
    )


def _mean(case: _Case) -> str:
    if "between" in case.topics:
        return ""
    return (
        f"The mean outcome{case.where} is {'higher' if case.high else 'lower'} than the model "
        "predicts. Look for a missing term, and for a prior that conflicts with the data."
    )


def _spread(case: _Case) -> str:
    return (
        f"The outcomes{case.where} vary {'more' if case.high else 'less'} than the model expects. "
        "Try a transformation of the outcome, or a model with another spread."
    )


def _changing_spread(case: _Case) -> str:
    remedy = "Try the log of the outcome" if case.high else "Try a transformation of the outcome"
    return f"The residuals {'grow' if case.high else 'shrink'} with the prediction. {remedy}."


def _tails(case: _Case) -> str:
    return (
        f"The outcomes{case.where} are more skewed than the model expects, or have other tails. "
        "Look for outliers, and try a transformation such as log() or another family."
    )


_WRITERS: dict[str, Callable[[_Case], str]] = {
    "between": _between,
    "dispersion": _dispersion,
    "zeros": _zeros,
    "slopes": _slopes,
    "curvature": _curvature,
    "cutpoints": _cutpoints,
    "interaction": _interaction,
    "shares": _shares,
    "calibration": _calibration,
    "mean": _mean,
    "changing spread": _changing_spread,
    "spread": _spread,
    "tails": _tails,
}
