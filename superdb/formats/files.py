from superdb.formats.folder.files import *  # noqa: F403
from superdb.formats.folder.files import LABELS_ENDING, OVERLAY_ENDING, SHEET_ENDING  # noqa: F401

ANNOTATION_FORMATS = ("labelme", "coco")
