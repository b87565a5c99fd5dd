from superdb.formats.folder.names import BACKGROUND, class_name  # noqa: F401
