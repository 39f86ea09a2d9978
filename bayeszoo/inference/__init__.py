"""From a problem to draws from its posterior."""
