"""Two-way tables, whatever form they arrive in."""
