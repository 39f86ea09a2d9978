"""Effects on the scale of the outcome, averaged over the rows that were fitted."""
