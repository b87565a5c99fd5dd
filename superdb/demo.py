"""The example for `superdb demo`: two views of a motorcycle, one of them labelled.

The photos are from the Middlebury 2014 stereo set (Scharstein et al.) and come with scikit-image.
The polygons are model-labelled.
"""

from importlib.resources import files
from pathlib import Path


def write_example(folder: Path) -> tuple[Path, Path]:
    """Returns the labelled folder, and the photo to parse."""
    photos = files("skimage") / "data"
    example = {
        "labelled/motorcycle_left.png": (photos / "motorcycle_left.png").read_bytes(),
        "labelled/motorcycle_left.json": (files("superdb") / "demo.json").read_bytes(),
        "motorcycle_right.png": (photos / "motorcycle_right.png").read_bytes(),
    }
    for name, data in example.items():
        if not (folder / name).exists():  # a second run keeps what the user has corrected
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    return folder / "labelled", folder / "motorcycle_right.png"
