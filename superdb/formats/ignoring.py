from superdb.formats.classes.ignoring import is_ignored  # noqa: F401
