"""Hypotheses about a fit's parameters: reading them, and weighing the evidence for them."""
