"""The exceptions that superdb raises for a mistake its user can mend."""


class SuperdbError(Exception):
    """Its message names the thing at fault, the cause and the remedy."""


class ConflictError(SuperdbError):
    """A change collides with one made since the revision that it was based on."""
