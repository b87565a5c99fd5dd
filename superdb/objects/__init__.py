"""From labels to objects and their measurements."""
