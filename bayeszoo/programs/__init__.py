"""Reading, checking and rewriting Stan programs."""
