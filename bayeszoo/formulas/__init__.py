"""R-style formulas, and the design matrices that they describe."""
