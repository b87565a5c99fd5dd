"""Judging a collection: scores, tuning, the audit and what to label next."""
