"""Analyses of contingency tables."""
