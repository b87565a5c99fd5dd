"""Compares how an image looks with the labelled ones: its exposure, scale and familiarity."""
