"""What a report says about each kind of result."""

import importlib.metadata
import platform
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

import bayeszoo
from bayeszoo.comparison.comparing import Comparison
from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError, listing
from bayeszoo.fits import narration
from bayeszoo.fits.fit import Fit
from bayeszoo.plots import kinds, plot
from bayeszoo.tables.results import TableTest

_PLOTS = (
    *("ranking", "forest", "effect", "compare", "inclusion", "models", "residuals", "posterior"),
    *("ppc", "trace"),
)
_MOST_RATIOS = 60
_LIBRARIES = ("stanli", "numpy", "scipy", "pandas", "arviz-stats")


def contents(result: Result) -> tuple[str, list[Section | Figure]]:
    """The title and the parts of a result's report."""
    first, *rest = result.sections()
    worded = type(result).paragraph is not Result.paragraph
    paragraph = [Section("Paragraph for a paper", text=[result.paragraph()])] if worded else []
    sections = [replace(first, heading="Data") if rest else replace(first, heading="Results")]
    sections += [replace(section, heading=section.heading or "Results") for section in rest[:1]]
    sections += rest[1:]
    if isinstance(result, Fit):
        after = [section.heading for section in sections].index("Posterior") + 1
        sections[after:after] = _ratios(result)
        if not result.problem.constants.get("prior_only") or not result.problem.rows:
            sections.append(_scores(result))
    if isinstance(result, Comparison):
        sections.append(_fits(result))
    return first.heading, [*paragraph, *sections, *_figures(result), _provenance(result)]


def _ratios(fit: Fit) -> list[Section]:
    ratio = fit.problem.model.declaration.get("ratio")
    if not ratio or not set(fit.problem.encoding.get("columns", [])) - {"Intercept"}:
        return []
    table = fit.summary(ratios=True).iloc[:, 2:5]
    slopes = table[~table.index.str.endswith("Intercept")]
    return [Section(f"{ratio.capitalize()}s", slopes.head(_MOST_RATIOS))]


def _scores(fit: Fit) -> Section:
    text = []
    for name, score in ("Evidence", fit.evidence), ("LOO", fit.loo):
        try:
            text += f"{name}: {score()!r}".splitlines()
        except BayesZooError as error:
            text.append(f"{name} is not available. {error}")
    return Section("Evidence and predictive accuracy", text=text)


def _fits(comparison: Comparison) -> Section:
    rows = {
        name: {
            "model": narration.title(fit.problem),
            "draws": len(fit.posterior.points),
            "r_hat": f"{fit.diagnostics.r_hat:.3f}",
            "ess": round(fit.diagnostics.ess),
            "divergences": fit.diagnostics.divergences,
        }
        for name, fit in comparison.fits.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Section(
        "Models and diagnostics", table, ["Each diagnostic is the worst over the parameters."]
    )


def _figures(result: Result) -> list[Section | Figure]:
    offered = kinds(result)
    # Only a table test's sensitivity is in closed form. The others would mean more fits.
    wanted = [*_PLOTS, "sensitivity"] if isinstance(result, TableTest) else [*_PLOTS]
    if isinstance(result, Fit):
        wanted.remove("posterior" if "columns" in result.problem.encoding else "forest")
        if result.route == "exact":
            wanted.remove("trace")
    parts: list[Section | Figure] = []
    for kind in (kind for kind in wanted if kind in offered):
        as_ratios = kind == "forest" and isinstance(result, Fit) and _ratios(result)
        try:
            parts.append(plot(result, kind, ratios=True) if as_ratios else plot(result, kind))
        except BayesZooError as error:
            parts.append(Section(text=[f"The {kind} plot could not be drawn. {error}"]))
    return [Section("Plots"), *parts] if parts else []


def _provenance(result: Result) -> Section:
    fits = result.fits.values() if isinstance(result, Comparison) else [result]
    seeds = dict.fromkeys(getattr(fit, "seed", None) for fit in fits)
    versions = [f"bayeszoo {bayeszoo.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES]
    seed = "No seed was set." if None in seeds else f"Seed: {listing(seeds, len(seeds))}."
    return Section("Versions and seed", text=[f"{', '.join(versions)}.", seed])
