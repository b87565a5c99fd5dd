"""The one exception that superdb raises for a mistake its user can mend."""


class SuperdbError(Exception):
    """Its message names the thing at fault, the cause and the remedy."""
