"""From a model, a data frame and a formula to Stan data."""
