"""The default method. Its SQL is in `store/exemplar`."""
