"""YOLO, CVAT's XML, Label Studio and GeoJSON."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from dataset_makers import HEIGHT, WIDTH, photo, read_stripes, save, stripes

from superdb.core.errors import SuperdbError
from superdb.formats import read_dataset


def corners(left, right, top=0, bottom=HEIGHT):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def yolo_line(index, left, right):
    shares = (np.array(corners(left, right)) / (WIDTH, HEIGHT)).ravel()
    return f"{index} {' '.join(map(str, shares))}\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "names: [no, cat]"),
        ("dataset.yml", "names:\n  1: cat\n  0: no\n"),
        ("classes.txt", "no\ncat\n"),
    ],
)
def test_yolo(tmp_path, name, text):
    lines = yolo_line(1, 30, 40) + yolo_line(0, 20, 60) + "1 0.05 0.5 0.1 1\n"
    for split, labels in (("train", lines), ("val", "")):
        save(tmp_path / f"images/{split}/a.jpg", photo())
        save(tmp_path / f"labels/{split}/a.txt", labels)
    with pytest.raises(SuperdbError, match=r"data\.yaml"):
        read_dataset(tmp_path)
    save(tmp_path / name, text)
    assert read_stripes(tmp_path) == [[None, "background", "no", "cat", "no"], ["background"]]
    assert [entry.read().split for entry in read_dataset(tmp_path).entries] == ["train", "val"]


@pytest.mark.parametrize("line", [yolo_line(5, 0, 9), "0 3 4 50 4 50 40", "0 .1 .1 a b c d"])
def test_a_bad_yolo_line_is_named(tmp_path, line):
    save(tmp_path / "a.jpg", photo())
    save(tmp_path / "a.txt", yolo_line(0, 0, 9) + line)
    [entry] = read_dataset(save(tmp_path / "data.yaml", "names: [cat]")).entries
    with pytest.raises(SuperdbError, match=r"a\.txt, line 2"):
        entry.read()


def test_cvat(tmp_path):
    save(tmp_path / "images/Validation/a.jpg", photo())
    save(
        tmp_path / "annotations.xml",
        """<annotations><meta><task><labels>
          <label><name>cat</name><color>#ff0000</color></label>
        </labels></task></meta>
        <image name="a.jpg" subset="Validation" width="60" height="48">
          <polygon label="cat" z_order="1" points="10,0;30,0;30,48;10,48"/>
          <polygon label="hidden" z_order="0" points="12,0;14,0;14,48;12,48"/>
          <mask label="ant" rle="1, 2, 1, 1, 1" left="33" top="24" width="3" height="2"/>
          <ellipse label="egg" cx="45" cy="24" rx="20" ry="3" rotation="90"/>
          <box label="cat" xtl="55" ytl="0" xbr="60" ybr="48"/>
        </image><image name="later.jpg" width="60" height="48"/></annotations>""",
    )
    ground = "background"
    assert read_stripes(tmp_path) == [[ground, "cat", ground, "ant", ground, "egg", ground, None]]
    dataset = read_dataset(tmp_path)
    sample = dataset.entries[0].read()
    assert (sample.split, dataset.classes[1].colour) == ("val", (255, 0, 0))
    assert (sample.annotation.labels[24:26, 33:36] > 0).tolist() == [[0, 1, 1], [0, 1, 0]]
    assert np.ptp(np.nonzero(sample.annotation.labels[:, 45])) == 39


def brush(inside):
    """Each pixel as four plain values, but for an empty one, which is one value repeated."""
    header = f"{inside.size * 4:032b}{7:05b}" + "".join(f"{n - 1:04b}" for n in (3, 4, 8, 16))
    painted, empty = "000011" + f"{9:08b}" * 3 + "1" * 8, "100011" + "0" * 8
    bits = header + "".join(painted if pixel else empty for pixel in inside.ravel())
    return np.packbits(np.array(list(bits), np.uint8)).tolist()


def region(kind, **value):
    return {"type": kind, "original_width": WIDTH, "original_height": HEIGHT, "value": value}


def test_label_studio(tmp_path):
    save(tmp_path / "photos/my cat.png", photo())
    results = [
        region("polygon", points=corners(0, 25, 0, 100)) | {"id": "x"},
        region("labels", labels=["cat"]) | {"id": "x"},
        region("brushlabels", rle=brush(stripes(0, 0, 1, 0)), brushlabels=["dog"]),
        region("ellipselabels", x=90, y=50, radiusX=5, radiusY=20, ellipselabels=["egg"]),
        region("choices", choices=["sunny"]),
    ]
    annotations = [
        {"result": results, "updated_at": "2024-02"},
        {"result": results[2:], "updated_at": "2024-01"},
        {"result": [], "updated_at": "2024-03", "was_cancelled": True},
    ]
    tasks = [
        {"data": {"image": "/data/upload/3/0a1b2c3d-my%20cat.png"}, "annotations": annotations},
        {"data": {"image": "later.png"}, "annotations": [], "predictions": [{"result": results}]},
    ]
    save(tmp_path / "project.json", tasks)
    expected = [["cat", "background", "dog", "background", "egg", "background"]]
    assert read_stripes(tmp_path) == expected
    assert "later.png" in read_dataset(tmp_path).notes[0]
    flat = results[2]["value"] | {"original_width": WIDTH, "original_height": HEIGHT}
    save(tmp_path / "project.json", [{"id": 1, "annotation_id": 1, "a": "my cat.png", "b": [flat]}])
    assert read_stripes(tmp_path) == [["background", "dog", "background"]]


def feature(*rings, **properties):
    geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features, crs=None):
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    return {"type": "FeatureCollection", "features": features, **named}


def test_qupath(tmp_path):
    save(tmp_path / "a.ome.tif", photo())
    ring = feature(corners(10, 50), corners(20, 30, 9, 40), objectType="annotation")
    save(tmp_path / "a.geojson", [ring])
    assert "--objects CLASS" in read_dataset(tmp_path).problems[0]
    assert read_stripes(tmp_path, objects="cell") == [["background", "cell"] * 2 + ["background"]]
    ring["properties"]["classification"] = {"names": ["Tumor", "Positive"], "color": [9, 8, 7]}
    save(tmp_path / "a.geojson", collection(ring))
    assert read_stripes(tmp_path)[0][1] == "Tumor: Positive"


def test_qgis_on_an_image_without_a_position(tmp_path):
    save(tmp_path / "a.png", photo())
    shapes = (
        feature(corners(0, 20, 0, -48), crop="oat"),
        feature(corners(40, 1e9, 0, -48), crop="rye"),
    )
    save(tmp_path / "fields.geojson", collection(*shapes))
    assert read_stripes(tmp_path) == [["oat", "background", "rye"]]
    for number, shape in enumerate(shapes):
        shape["properties"]["owner"] = f"farm {number}"
    save(tmp_path / "fields.geojson", collection(*shapes))
    with pytest.raises(SuperdbError, match="crop, owner may hold the class"):
        read_dataset(tmp_path)


def save_map(path, pixels, east, size=2, **options):
    path.parent.mkdir(exist_ok=True)
    transform = rasterio.Affine(size, 0, 500_000 + east, 0, -size, 4_000_000)
    shape = {"height": pixels.shape[0], "width": pixels.shape[1], "count": 1, "dtype": pixels.dtype}
    with rasterio.open(
        path, "w", crs="EPSG:32616", transform=transform, **shape, **options
    ) as file:
        file.write(pixels, 1)


@pytest.mark.parametrize(
    ("crs", "is_named"),
    [("EPSG:32616", True), ("EPSG:32616", False), ("EPSG:3857", True), ("EPSG:4326", False)],
)
def test_one_layer_in_any_projection_over_several_tiles(tmp_path, crs, is_named):
    for number in range(3):
        save_map(tmp_path / f"tile {number}.tif", photo(number)[..., 0], 120 * number)
    xs, ys = (np.array(corners(80, 160, 0, -96)) + np.array([500_000, 4_000_000])).T
    ring = np.column_stack(rasterio.warp.transform("EPSG:32616", crs, xs, ys)).tolist()
    save(
        tmp_path / "ponds.geojson", collection(feature(ring, fid=1), crs=crs if is_named else None)
    )
    assert read_stripes(tmp_path) == [["background", "ponds"], ["ponds", "background"]]
    assert "tile 2" in read_dataset(tmp_path).notes[0]


def test_degrees_are_never_taken_for_pixels(tmp_path):
    save(tmp_path / "a.png", photo())
    save(tmp_path / "a.geojson", collection(feature(corners(11.5, 11.6, 30.1, 30.2), label="town")))
    with pytest.raises(SuperdbError, match="none of its features lies on its image"):
        read_dataset(tmp_path).entries[0].read()


def test_a_raster_of_labels_on_another_grid(tmp_path):
    save_map(tmp_path / "images/a.tif", photo()[..., 0], 0)
    save_map(
        tmp_path / "masks/a.tif", stripes(1, -9, 0, dtype=np.int16)[:24, ::2], 30, 4, nodata=-9
    )
    assert read_stripes(tmp_path) == [[None, 1, None, 0]]
