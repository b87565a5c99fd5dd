"""From a folder of labelled images to stored ones."""
