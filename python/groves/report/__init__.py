"""Charts of results, and their HTML reports."""
