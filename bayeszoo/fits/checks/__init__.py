"""Predictive checks: the data beside data sets that the fit simulates."""
