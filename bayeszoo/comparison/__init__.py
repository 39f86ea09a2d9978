"""Fits side by side, and how they depend on the prior."""
