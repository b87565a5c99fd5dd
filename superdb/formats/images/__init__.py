"""Image files and users' arrays, as rasters."""
