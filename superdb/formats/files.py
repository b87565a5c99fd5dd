from superdb.formats.folder.files import LABELS_ENDING, OVERLAY_ENDING, SHEET_ENDING, read_json  # noqa: F401

ANNOTATION_FORMATS = ("labelme", "coco")
