"""Reading and rewriting the text of Stan programs."""
