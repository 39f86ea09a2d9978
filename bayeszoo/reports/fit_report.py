"""A fit's report: the answer, the effects and the checks, then the model, and the sampler last."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bayeszoo.display import Section
from bayeszoo.errors import BayesZooError
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.odds_ratios import ratio_name
from bayeszoo.fits.prose import composing
from bayeszoo.fits.prose.changes import Changes
from bayeszoo.problems.coding import RegressionCoding
from bayeszoo.reports.parts import Part, figure, table_section

_MOST_ANSWERED = 12  # predictors
_MOST_EFFECT_PLOTS = 3
# Distinct rows times parameters. Past this, the scores take longer than the rest of the page.
_LARGEST_SMALL = 30_000


def fit_parts(fit: Fit, focus: composing.Focus, extras: Sequence[Section]) -> list[Part]:
    names = composing.focused(fit, focus)
    found = composing.findings(fit, names, _MOST_ANSWERED)
    doubts = [*fit.problem.cautions, *([] if fit.route == "exact" else fit.diagnostics.problems)]
    checks, misfit = _checks(fit)
    data, *model, sampling = fit.sections()
    # Traces that show nothing amiss are not worth their time on a large fit.
    is_traced = fit.route != "exact" and (_is_small(fit) or fit.diagnostics.problems)
    traces = [figure(fit, "trace", **_traced(fit))] if is_traced else []
    return [
        Section("Answer", text=[*doubts, " ".join([*found, composing.KEY]), *misfit]),
        table_section("Effects", fit.table(focus=focus)),
        *_effect_plots(fit, names),
        *extras,
        *checks,
        Section("Paragraph for a paper", text=[composing.paragraph(fit, found)]),
        replace(data, heading="Data"),
        *model,
        *_scores(fit),
        sampling,
        *traces,
    ]


def _effect_plots(fit: Fit, names: list[str] | None) -> Iterator[Part]:
    kinds, problem = fit.plots(), fit.problem
    if not isinstance(problem.coding, RegressionCoding):
        yield figure(fit, "ranking" if "ranking" in kinds else "posterior")
        return
    changes = Changes(fit)
    drawn = [name for name in names or () if name in changes.names]
    if not drawn or "effect" not in kinds or "coefficients" in kinds:
        yield figure(fit, "forest", **({"ratios": True} if ratio_name(problem) else {}))
    if "effect" not in kinds or not (drawn or _is_small(fit)):
        return
    # A focus is drawn as series along the column that it interacts with, if that has an order.
    pairs: dict[frozenset[str | None], dict[str, str | None]] = {}
    for change in changes.of(drawn or changes.names[:1]):
        x, by = change.name, next(iter(change.moderators), None)
        if by and change.shape == "levels" and len(change.ends) < len(changes.values(by)) + 2:
            x, by = by, x
        pairs.setdefault(frozenset([x, by]), {"x": x, "by": by})
    for options in list(pairs.values())[:_MOST_EFFECT_PLOTS]:
        yield figure(fit, "effect", **options)


def _checks(fit: Fit) -> tuple[list[Part], list[str]]:
    """Their parts, and a warning for the answer if they found misfit."""
    kinds = fit.plots()
    if "ppc" not in kinds:
        return [], []
    picture = figure(fit, "rootogram" if "rootogram" in kinds else "ppc")
    try:
        found = fit.check()
    except BayesZooError as error:
        return [Section("Checks", text=[f"Only a plot is available. {error}"]), picture], []
    warning = [f"The model misses something in the data. {found.verdict()} See the checks below."]
    return [replace(found.sections()[0], heading="Checks"), picture], warning * bool(found.advice)


def _scores(fit: Fit) -> Iterator[Section]:
    problem, text = fit.problem, []
    if not problem.bare and problem.constants.get("prior_only"):
        return
    for name, score in ("Evidence", fit.evidence), ("LOO", fit.loo):
        if not _is_small(fit) and not fit.has_computed(score.__name__):
            text.append(
                f"{name} is slow on a fit of this size. It is included once you have called "
                f"{score.__name__}() (--{score.__name__})."
            )
            continue
        try:
            text += f"{name}: {score()!r}".splitlines()
        except BayesZooError as error:
            text.append(f"{name} is not available. {error}")
    yield Section("Evidence and predictive accuracy", text=text)


def _is_small(fit: Fit) -> bool:
    rows = fit.problem.size if not fit.problem.bare else 0
    return bool(rows * fit.posterior.points.shape[1] <= _LARGEST_SMALL)


def _traced(fit: Fit) -> dict[str, list[str]]:
    """The parameters whose chains mixed worst."""
    summary = fit.summary(details=False)
    return {"parameters": list(summary["ess_bulk"].nsmallest(3).index)} if len(summary) else {}
