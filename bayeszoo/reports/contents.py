"""The parts of a report, from the sections and plots that a result names."""

import importlib.metadata
import platform
from collections.abc import Sequence
from dataclasses import replace

import bayeszoo
from bayeszoo.display import Result, Section
from bayeszoo.errors import BayesZooError, listing
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.narration import title
from bayeszoo.fits.prose.composing import Focus
from bayeszoo.reports.fit_report import fit_parts
from bayeszoo.reports.paper_tables import has_own_table
from bayeszoo.reports.parts import Part, figure, table_section

_LIBRARIES = ("stanli", "numpy", "scipy", "pandas", "arviz-stats")


def contents(result: Result, focus: Focus, extras: Sequence[Section]) -> tuple[str, list[Part]]:
    """The title and the parts of a result's report."""
    if type(result) is Fit:
        return title(result.problem), [*fit_parts(result, focus, extras), _provenance(result)]
    if focus is not None:
        raise BayesZooError("Only the report of a fit takes a focus. Leave it out.")
    first, *rest = result.report_sections()
    worded = type(result).paragraph is not Result.paragraph
    parts: list[Part] = [Section("Answer", text=[result.paragraph()])] if worded else []
    if has_own_table(result):
        parts.append(table_section("Table for a paper", result.table()))
    parts += [figure(result, kind, **options) for kind, options in result.report_plots().items()]
    parts += [*extras, replace(first, heading="Data" if rest else "Results")]
    parts += [replace(section, heading=section.heading or "Results") for section in rest[:1]]
    return first.heading, [*parts, *rest[1:], _provenance(result)]


def _provenance(result: Result) -> Section:
    fits = getattr(result, "fits", {"": getattr(result, "fit", result)}).values()
    seeds = dict.fromkeys(getattr(fit, "seed", None) for fit in fits)
    versions = [f"bayeszoo {bayeszoo.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES]
    seed = [] if None in seeds else [f"Seed: {listing(seeds, len(seeds))}."]
    return Section("Versions and seed", text=[f"{', '.join(versions)}.", *seed])
