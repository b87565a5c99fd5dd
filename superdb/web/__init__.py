"""The page and its HTTP API. They reach the database through `Collection` alone."""
