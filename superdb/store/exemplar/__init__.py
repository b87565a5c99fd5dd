"""The default method's rows and searches."""
