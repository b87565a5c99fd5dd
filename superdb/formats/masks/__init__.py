"""Labels that come as pictures: reading mask files, and telling what their values mean."""
