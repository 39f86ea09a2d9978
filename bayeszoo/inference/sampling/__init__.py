"""From a program bound to its data to checked posterior draws."""

from bayeszoo.inference.sampling.routes import sample, sample_checked
from bayeszoo.inference.sampling.settings import Geometry, Settings

__all__ = ["Geometry", "Settings", "sample", "sample_checked"]
