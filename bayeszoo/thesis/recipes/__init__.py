"""One script for each entry. Its `run(seed)` returns the values by name.

Nested dicts, Series and tables give their names joined by spaces, so `{"slope": {"mean": 1}}` is
"slope mean". Values under "as run" come from the version with the slip. A function draws a figure.
"""
