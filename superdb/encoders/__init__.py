"""Frozen networks that turn an image into a grid of tokens."""
