"""The parts of a report, from the sections and plots that a result names."""

import importlib.metadata
import platform
from dataclasses import replace

from matplotlib.figure import Figure

import bayeszoo
from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError, listing
from bayeszoo.plots import plot

_LIBRARIES = ("stanli", "numpy", "scipy", "pandas", "arviz-stats")


def contents(result: Result) -> tuple[str, list[Section | Figure]]:
    """The title and the parts of a result's report."""
    first, *rest = result.report_sections()
    worded = type(result).paragraph is not Result.paragraph
    paragraph = [Section("Paragraph for a paper", text=[result.paragraph()])] if worded else []
    sections = [replace(first, heading="Data") if rest else replace(first, heading="Results")]
    sections += [replace(section, heading=section.heading or "Results") for section in rest[:1]]
    sections += rest[1:]
    return first.heading, [*paragraph, *sections, *_figures(result), _provenance(result)]


def _figures(result: Result) -> list[Section | Figure]:
    parts: list[Section | Figure] = []
    for kind, options in result.report_plots().items():
        try:
            parts.append(plot(result, kind, **options))
        except BayesZooError as error:
            parts.append(Section(text=[f"The {kind} plot could not be drawn. {error}"]))
    return [Section("Plots"), *parts] if parts else []


def _provenance(result: Result) -> Section:
    fits = getattr(result, "fits", {"": result}).values()
    seeds = dict.fromkeys(getattr(fit, "seed", None) for fit in fits)
    versions = [f"bayeszoo {bayeszoo.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES]
    seed = "No seed was set." if None in seeds else f"Seed: {listing(seeds, len(seeds))}."
    return Section("Versions and seed", text=[f"{', '.join(versions)}.", seed])
