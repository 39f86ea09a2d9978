"""Models with group terms: their draws and their marginal likelihood.

Both rest on a normal approximation to the effects that is factorised afresh for every value of
the standard deviations. docs/mixed-models.md describes the method.
"""

from bayeszoo.inference.mixed.admission import hierarchy_of, scales_are_pinned
from bayeszoo.inference.mixed.drawing import sample_mixed
from bayeszoo.inference.mixed.integration import mixed_evidence
from bayeszoo.inference.mixed.variants import without_groups

__all__ = ["hierarchy_of", "mixed_evidence", "sample_mixed", "scales_are_pinned", "without_groups"]
