"""Reading users' files, and checking the columns that an analysis uses."""
