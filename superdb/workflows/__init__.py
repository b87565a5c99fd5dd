"""What each call of the public API does, with the methods and the store."""
