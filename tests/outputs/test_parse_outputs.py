import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import cv2
import numpy as np
import pytest
from parses import parse_with
from PIL import Image
from pycocotools.coco import COCO
from skimage import measure

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.formats import find_images, read_dataset
from superdb.objects.segments import Segment
from superdb.outputs.colours import default_colour
from superdb.outputs.label_files import labels_png
from superdb.outputs.pre_annotations import labelme_document
from superdb.outputs.writer import OutputWriter

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

WITH_BACKGROUND = {0: "background", 1: "café", 2: "road", 3: "sky"}
WITHOUT_BACKGROUND = WITH_BACKGROUND | {0: "sea"}


def parse_of(labels, classes=WITH_BACKGROUND, confidence=((0.5,),)):
    image = np.full((*labels.shape, 3), 100, np.uint8)
    return parse_with(Raster(image), labels, classes, confidence)


def rings():
    """A hole of class 0 inside class 1, and an island inside that hole."""
    labels = np.zeros((90, 120), np.uint8)
    for label, radius in [(1, 40), (0, 28), (2, 15), (3, 5)]:
        cv2.circle(labels, (55, 45), radius, label, cv2.FILLED)
    return labels


def blobs(cells=8):
    scores = np.random.default_rng(0).random((cells, cells, 4))
    return cv2.resize(scores, (120, 90), interpolation=cv2.INTER_CUBIC).argmax(axis=2)


def photo_at(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (120, 90), (shade, 0, 0)).save(path)
    return path


def run(out, sources, output_format=None, parse=None):
    with OutputWriter(out, sources, output_format) as writer, ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda s: writer.write(parse or parse_of(rings()), s), sources))


def names_in(mask, classes):
    return np.vectorize(classes.get, otypes=[object])(mask)


def test_segments():
    labels = np.array([[1, 1, 2, 1], [1, 2, 2, 2]])
    assert parse_of(labels, confidence=[[1, 1, 0.5, 0.25], [1, 0.5, 1, 1]]).segments == [
        Segment(2, "road", 4, (1, 0, 3, 2), 0.75),
        Segment(1, "café", 3, (0, 0, 2, 2), 1.0),
        Segment(1, "café", 1, (3, 0, 1, 1), 0.25),
    ]


@pytest.mark.parametrize("labels", [rings(), blobs(), blobs(60), blobs()[:1], blobs()[:, :1]])
def test_segments_agree_with_scikit_image(labels):
    regions = measure.regionprops(measure.label(labels + 1, connectivity=1))
    expected = [(r.area, (r.bbox[1], r.bbox[0], *r.image.shape[::-1])) for r in regions]
    assert sorted((s.area, s.box) for s in parse_of(labels).segments) == sorted(expected)


@pytest.mark.parametrize("shape", [(8, 8), (2, 9000), (2000, 30)])
def test_the_overlay_is_bounded_and_has_a_legend(shape):
    parse = parse_of(np.ones(shape))
    overlay = parse.overlay()
    assert 256 <= max(overlay.size) <= 1700
    assert overlay.getpixel((0, 0)) == pytest.approx(
        [(c + 100) / 2 for c in default_colour(1)], abs=1
    )
    assert default_colour(1) in {colour for _, colour in overlay.getcolors(10_000)}
    assert Image.open(io.BytesIO(parse._repr_png_())).size == overlay.size


def test_default_colours_are_far_apart():
    colours = np.array([[default_colour(class_id) for class_id in range(34)]], np.float32)
    lab = cv2.cvtColor(colours / 255, cv2.COLOR_RGB2Lab)[0]
    assert min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > 20


@pytest.mark.parametrize(("top", "mode"), [(255, "P"), (256, "I;16")])
def test_label_images_hold_class_ids(top, mode):
    labels = np.array([[0, 7, top]], np.uint16)
    image = Image.open(io.BytesIO(labels_png(labels, {7: (1, 2, 3), top: (4, 5, 6)})))
    assert image.mode == mode
    assert np.array_equal(image, labels)


def test_the_three_files(tmp_path):
    [written] = run(tmp_path / "out", [photo_at(tmp_path / "v1.2.jpg")])
    labels, overlay, summary = written.files
    assert [f.name for f in written.files] == ["v1.2.labels.png", "v1.2.overlay.jpg", "v1.2.json"]
    assert np.array_equal(Image.open(labels), rings())
    assert Image.open(overlay).format == "JPEG"
    document = json.loads(summary.read_bytes())
    assert document["classes"] == {"0": "background", "1": "café", "2": "road", "3": "sky"}
    smallest = {"class": "sky", "class_id": 3, "area": 81, "box": [50, 40, 11, 11]}
    assert document["segments"][-1] == smallest | {"confidence": 0.5}


@pytest.mark.parametrize("output_format", ["labelme", "coco"])
@pytest.mark.parametrize("classes", [WITH_BACKGROUND, WITHOUT_BACKGROUND])
@pytest.mark.parametrize("labels", [rings(), blobs(), blobs(120), np.ones((90, 120), int)])
def test_round_trip(tmp_path, output_format, classes, labels):
    source = photo_at(tmp_path / "my photo.jpg")
    run(tmp_path / "out", [source], output_format, parse_of(labels, classes))
    dataset = read_dataset(tmp_path / "out")
    [sample] = [entry.read() for entry in dataset.entries]
    assert (sample.name, sample.image) == ("my photo", source.read_bytes())
    found = names_in(
        sample.annotation.labels, {value: c.name for value, c in dataset.classes.items()}
    )
    assert (found == names_in(labels, classes)).mean() >= 0.99
    assert set(found.ravel()) <= set(classes.values())


def test_labelme_gets_polygons_with_holes_drawn_over_them():
    shapes = labelme_document(Annotation(rings().astype(np.uint16), WITH_BACKGROUND), "a.jpg")[
        "shapes"
    ]
    assert [shape["label"] for shape in shapes] == ["café", "_background_", "road", "sky"]
    assert {shape["shape_type"] for shape in shapes} == {"polygon"}


def test_a_photo_that_is_all_background_comes_back_from_coco(tmp_path):
    run(tmp_path / "out", [photo_at(tmp_path / "a.jpg")], "coco", parse_of(rings() * 0))
    [entry] = read_dataset(tmp_path / "out").entries
    assert not entry.read().annotation.labels.any()


def test_images_that_are_left_out_are_named(tmp_path, caplog):
    (tmp_path / "b.JXL").touch()
    assert find_images([photo_at(tmp_path / "a.jpg").parent]) == [tmp_path / "a.jpg"]
    assert "b.JXL" in caplog.text


def test_pycocotools_opens_the_file_and_no_category_is_zero(tmp_path):
    run(tmp_path, [photo_at(tmp_path / "a.jpg")], "coco", parse_of(rings(), WITHOUT_BACKGROUND))
    coco = COCO(tmp_path / "coco/annotations.json")
    assert {c["name"]: c["id"] for c in coco.cats.values()} == {
        "café": 1,
        "road": 2,
        "sky": 3,
        "sea": 4,
    }
    assert sum(annotation["area"] for annotation in coco.anns.values()) == rings().size


@pytest.mark.parametrize("output_format", ["labelme", "coco"])
def test_equal_stems_overwrite_nothing_within_a_run_or_across_runs(tmp_path, output_format):
    names = ["a/x.jpg", "b/x.jpg", "b/x-2.jpg", "c/x.png"]
    sources = [photo_at(tmp_path / name, 50 * at) for at, name in enumerate(names)]
    out = tmp_path / "out"
    assert [w.stem for w in run(out, sources[:3], output_format)] == ["x", "x-3", "x-2"]
    assert [w.stem for w in run(out, sources[:0:-1], output_format)] == ["x-4", "x-2", "x-3"]
    samples = [entry.read() for entry in read_dataset(out).entries]
    assert sorted((s.name, s.image) for s in samples) == sorted(
        (source.stem, source.read_bytes()) for source in sources
    )
    assert find_images([tmp_path]) == sorted(sources)


def test_untouched_outputs_are_replaced(tmp_path):
    source = photo_at(tmp_path / "a.jpg")
    [first] = run(tmp_path, [source], "labelme")
    assert run(tmp_path, [source], "labelme", parse_of(blobs())) == [first]
    assert np.array_equal(Image.open(first.files[0]), blobs())


def test_annotations_and_inputs_are_never_replaced(tmp_path):
    source = photo_at(tmp_path / "a.jpg")
    own = tmp_path / "a.json"
    own.write_text(
        json.dumps(labelme_document(Annotation(np.full((90, 120), 2), WITH_BACKGROUND), "a.jpg"))
    )
    before = own.read_bytes()
    [written] = run(tmp_path, [source], "labelme")
    assert (written.stem, own.read_bytes()) == ("a-2", before)
    assert [entry.annotation for entry in read_dataset(tmp_path).entries] == [own]
    assert run(tmp_path, [source, written.files[1]])[0].stem == "a-3"
    with pytest.raises(SuperdbError, match=r"a\.json: exists"):
        parse_of(rings()).save(tmp_path, "a")


@pytest.mark.parametrize("name", ["labelme/a.json", "coco/annotations.json"])
def test_corrections_are_kept(tmp_path, name):
    output_format, out = name.split("/")[0], tmp_path / "out"
    first, second = photo_at(tmp_path / "a.jpg"), photo_at(tmp_path / "b.jpg")
    run(out, [first], output_format)
    corrected = (out / name).read_text().replace("road", "river")
    (out / name).write_text(corrected)
    assert "edited" in run(out, [first, second], output_format)[0].notes[0]
    assert (out / name).read_text() == corrected
    dataset = read_dataset(out)
    samples = [entry.read() for entry in dataset.entries]
    found = {
        sample.name: dataset.classes[sample.annotation.labels[45, 65]].name for sample in samples
    }
    assert found == {"a": "river", "b": "road"}


def test_a_file_in_the_folders_place_is_named(tmp_path):
    with pytest.raises(SuperdbError, match=r"a\.jpg: cannot be written"):
        parse_of(rings()).save(photo_at(tmp_path / "a.jpg"), "a")


def test_imports_are_light():
    code = "import sys, superdb.outputs.parse, superdb.formats; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "skimage", "matplotlib", "pycocotools"} & set(modules)
