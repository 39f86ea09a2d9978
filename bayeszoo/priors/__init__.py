"""Prior distributions, and which parameter each belongs to."""
