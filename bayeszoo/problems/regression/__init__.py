"""Regressions: an outcome, and predictors made of terms."""
