"""Checking that a user's program has a marginal likelihood."""
