"""The types, limits and errors that every other package shares."""
