"""Every format. Each is asked in turn what it finds in a folder."""

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.formats import (
    coco,
    cvat,
    geojson,
    labelme,
    labelstudio,
    mask_folders,
    siftflow,
    unread,
    voc,
    yolo,
)
from superdb.formats.base import Format, Page, Writer
from superdb.formats.folder.names import drawn_names

FORMATS = (
    Format("labelme", labelme.find, labelme.LabelmeWriter()),
    Format("coco", coco.find, coco.CocoWriter()),
    Format("yolo", yolo.find, yolo.YoloWriter()),
    Format("labelstudio", labelstudio.find, labelstudio.LabelStudioWriter()),
    Format("geojson", geojson.find, geojson.GeoJsonWriter()),
    Format("cvat", cvat.find),
    Format("siftflow", siftflow.find),
    Format("voc", voc.find),
    Format("unread", unread.find),
    Format("masks", mask_folders.find),  # last, since it takes whatever pictures are left
)
_WRITERS = {each.name: each.writer for each in FORMATS if each.writer}
WRITTEN_FORMATS = tuple(_WRITERS)


def writer_of(name: str) -> Writer:
    if name not in _WRITERS:
        raise SuperdbError(f"There is no format {name!r}. Choose one of: {', '.join(_WRITERS)}.")
    return _WRITERS[name]


def read_back(name: str, annotation: Annotation) -> Annotation:
    """What is left of an annotation once it is written in a format and read again."""
    writer, page = writer_of(name), Page(annotation, order=drawn_names(annotation))
    return writer.read_back(writer.record(page), page)
