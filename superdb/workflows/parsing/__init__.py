"""Labelling images with a collection, and saying why."""
