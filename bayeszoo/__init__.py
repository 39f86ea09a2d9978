"""Bayesian analysis of categorical data and model comparison, built on Stan."""
