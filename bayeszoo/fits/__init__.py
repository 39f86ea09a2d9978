"""A fitted model, and everything that follows from its draws."""
