"""Finding files in a folder, and telling which belong together."""
