"""A parse, and results as files: label images, overlays, tables and pre-annotations."""
