"""Models with group terms: their draws and their marginal likelihood.

Both rest on a normal approximation to the effects that is factorised afresh for every value of
the standard deviations. docs/mixed-models.md describes the method.
"""

from bayeszoo.inference.mixed.drawing import has_groups, sample_mixed
from bayeszoo.inference.mixed.integration import mixed_evidence

__all__ = ["has_groups", "mixed_evidence", "sample_mixed"]
