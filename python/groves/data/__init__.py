"""Frames and files in, typed columns out: the one place that validates tables."""
