"""From a formula and a data frame to Stan data."""
