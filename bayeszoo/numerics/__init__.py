"""Numerical methods on arrays and callables, with no knowledge of Stan."""
