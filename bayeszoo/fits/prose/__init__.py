"""A fit's findings in sentences for a paper."""
