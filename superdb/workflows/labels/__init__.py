"""Changes to stored images, masks and classes, and the record of guesses."""
