"""One image's results as the files of a folder, by their paths in it."""

import csv
import io
from collections.abc import Mapping
from pathlib import PurePosixPath

from superdb.core.annotation import Annotation
from superdb.objects.measurements import Measurements
from superdb.outputs.label_files import labels_png
from superdb.outputs.measurements import areas_csv, objects_csv, objects_image


def mask_files(
    annotation: Annotation, colours: Mapping[int, tuple[int, int, int]], name: str, image: bytes
) -> dict[str, bytes]:
    """The image, its mask, any objects, and a table that says what the mask's values mean."""
    rows = [(id, label, f"#{bytes(colours[id]).hex()}") for id, label in annotation.classes.items()]
    csv.writer(table := io.StringIO()).writerows([("value", "name", "colour"), *rows])
    mask = labels_png(annotation.labels, colours, annotation.classes, annotation.is_guess)
    stem = PurePosixPath(name).stem
    files = {f"images/{name}": image, f"masks/{stem}.png": mask}
    if annotation.objects is not None:
        ending, numbers = objects_image(annotation.objects)
        files[f"instances/{stem}{PurePosixPath(ending).suffix}"] = numbers
    return files | {"classes.txt": table.getvalue().encode()}


def measurement_files(measurements: Measurements, name: str, image: bytes) -> dict[str, bytes]:
    ending, numbers = objects_image(measurements.numbers)
    return {
        name: image,
        f"{PurePosixPath(name).stem}{ending}": numbers,
        "objects.csv": objects_csv(measurements),
        "areas.csv": areas_csv(measurements),
    }
