"""The rows and searches of the thesis's methods."""
