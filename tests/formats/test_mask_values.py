import cv2
import numpy as np
import pytest
import tifffile
from dataset_makers import (
    HEIGHT,
    WIDTH,
    photo,
    plain_folder,
    read_stripes,
    save,
    stripes,
    with_palette,
)
from PIL import Image, ImageDraw

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.formats import embedded_names, read_dataset

BLACK, RED, GREEN, BLUE = (0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)
WHITE, GREY = (255, 255, 255), (128, 128, 128)
NAMES = "sky\nroad\ncar\n"
TABLE = "sky,#0000ff\nroad,#00ff00\ncar,#ff0000\n"

CASES = {
    "zero is a class": ([stripes(0, 1, 2)], None, [[0, 1, 2]]),
    "named": ([stripes(2, 0)], NAMES, [["car", "sky"]]),
    "255 among ids": ([stripes(0, 255), stripes(2, 255)], None, [[0, None], [2, None]]),
    "255 among 0 and 1": ([stripes(0, 1, 255)], None, [[0, 1, None]]),
    "255 beside a longer list": ([stripes(0, 255)], NAMES, [["sky", None]]),
    "binary": ([stripes(0, 255), stripes(0)], None, [[0, 255], [0]]),
    "binary, named": ([stripes(0, 255)], "wall\ncrack", [["wall", "crack"]]),
    "binary, one name": ([stripes(0, 255)], "crack", [["background", "crack"]]),
    "even shades": ([stripes(0, 128, 255)], NAMES, [["sky", "road", "car"]]),
    "255 listed": ([stripes(0, 7, 255)], "7 a\n255 b", [["background", "a", "b"]]),
    "255 listed as void": ([stripes(0, 7, 255)], "0 a\n7 b\n255 void", [["a", "b", None]]),
    "void elsewhere is a class": ([stripes(0, 1)], "steel\nvoid", [["steel", "void"]]),
    "one bit": ([stripes(0, 1, dtype=bool)], None, [[0, 1]]),
    "one bit among 0/255": (
        [stripes(0, 1, dtype=bool), stripes(255, 0)],
        None,
        [[0, 255], [255, 0]],
    ),
    "16 bits": ([stripes(255, 300, 65535, dtype=np.uint16)], None, [[255, 300, None]]),
    "ids in three channels": ([stripes((2, 2, 2), (1, 1, 1))], NAMES, [["car", "road"]]),
    "ids beside a colour table": ([stripes(0, 2)], TABLE, [["sky", "car"]]),
    "palette": ([with_palette(stripes(2, 1), WHITE, GREY, RED)], NAMES, [["car", "road"]]),
    "palettes that differ, with stated values": (
        [
            with_palette(stripes(0, 1), BLACK, RED, GREEN),
            with_palette(stripes(0, 1), RED, BLUE, GREEN),
        ],
        "sky,0\nroad,1",
        [["sky", "road"], ["sky", "road"]],
    ),
    "masks that count from 1": ([stripes(1, 2), stripes(3)], NAMES, [["sky", "road"], ["car"]]),
    "0 and 1, one name": ([stripes(0, 1)], "crack", [["background", "crack"]]),
    "numbers in red": ([stripes((2, 0, 0), BLACK), stripes(0)], NAMES, [["car", "sky"], ["sky"]]),
    "numbers in blue, unnamed": ([stripes((0, 0, 2), (0, 0, 1))], None, [[2, 1]]),
    "a mask in alpha": (
        [stripes((*BLACK, 0), (*BLACK, 255)), stripes((*BLACK, 255))],
        "wall\ncrack",
        [["wall", "crack"], ["crack"]],
    ),
    "numbers in alpha": ([stripes((*WHITE, 1), (*WHITE, 2))], None, [[1, 2]]),
    "palettes by a colour table": (
        [with_palette(stripes(0, 1), RED, BLUE), with_palette(stripes(0, 1), GREEN, RED)],
        TABLE,
        [["car", "sky"], ["road", "car"]],
    ),
    "a palette mask saved again as RGB": (
        [with_palette(stripes(0, 2), BLACK, RED, GREEN), stripes(GREEN, BLACK)],
        None,
        [[0, 2], [2, 0]],
    ),
    "colours": ([stripes(RED, BLACK), stripes(0)], None, [["#ff0000", "#000000"], ["#000000"]]),
    "colours with a table": ([stripes(RED, BLUE, BLACK)], TABLE, [["car", "sky", "background"]]),
    "greys in a table": ([stripes(GREY, WHITE)], "a,#ffffff\nb,#808080", [["b", "a"]]),
    "VOC's colours": ([stripes((0, 128, 0), (224, 224, 192))], NAMES, [["car", None]]),
    "RGBA": ([stripes((*RED, 255), (*GREEN, 100))], TABLE, [["car", "road"]]),
    "transparent": ([stripes((*BLACK, 255), (*BLACK, 0))], None, [["#000000", "background"]]),
}


@pytest.mark.parametrize(("masks", "classes", "expected"), CASES.values(), ids=CASES)
def test_masks_give_the_right_classes(tmp_path, masks, classes, expected):
    assert read_stripes(plain_folder(tmp_path, *masks, classes=classes)) == expected


@pytest.mark.parametrize(
    ("mask", "classes", "option", "expected"),
    [
        (stripes(0, 1), None, "0", [None, 1]),
        (stripes(0, 1), None, "background", [None, 1]),
        (stripes(0, 255), None, "255", [0, None]),
        (stripes(0, 1), NAMES, "Road", ["sky", None]),
        (stripes(0, 1, 3), NAMES, "0", [None, "sky", "car"]),
        (stripes(0, 1, 3), NAMES, "3", ["sky", "road", None]),
        (stripes(0, 9), NAMES, "9", ["sky", None]),
        (stripes(RED, BLUE), None, "#FF0000", [None, "#0000ff"]),
        (stripes(RED, BLACK), None, "background", ["#ff0000", None]),
        (stripes(RED, (9, 8, 7)), TABLE, "#090807", ["car", None]),
    ],
)
def test_ignore(tmp_path, mask, classes, option, expected):
    root = plain_folder(tmp_path, mask, classes=classes)
    assert read_stripes(root, ignore=[option]) == [expected]


@pytest.mark.parametrize(
    ("masks", "classes", "remedy"),
    [
        ([stripes(1, 2, 4)], NAMES, "value 4, not in .*--ignore"),
        ([stripes(0, 1, 2), stripes(0, 3)], NAMES, "ilastik, pass --ignore 0"),
        ([stripes(1, 2)] * 3, NAMES, "no mask holds 0.*`sky,1`"),
        ([stripes(*range(6)), stripes(*range(4))], None, "--objects CLASS"),
        ([stripes((1, 5, 0), (1, 6, 0), (2, 7, 0))], None, "too alike.*--objects"),
        ([stripes(0, 11, 12, 13, 14, 15), stripes(0, 21, 22)], None, "--objects CLASS"),
        (
            [
                with_palette(stripes(0, 1), BLACK, RED, BLUE),
                with_palette(stripes(2), BLACK, BLUE, RED),
            ],
            NAMES,
            "indices or the colours.*--classes",
        ),
        ([stripes(RED, BLUE)], NAMES, "--classes"),
        ([stripes(0, 1), stripes(0, 255)], None, "--ignore 255"),
        (
            [with_palette(stripes(0, 1), BLACK, RED), with_palette(stripes(0, 1), BLACK, BLUE)],
            None,
            "indices or the colours.*--classes",
        ),
    ],
)
def test_ambiguous_sets_name_the_option(tmp_path, masks, classes, remedy):
    with pytest.raises(SuperdbError, match=remedy):
        read_dataset(plain_folder(tmp_path, *masks, classes=classes))


@pytest.mark.parametrize(
    ("classes", "expected"), [(TABLE, ["background", "car"]), (NAMES, ["sky", "road"])]
)
def test_a_transparent_palette_entry_has_no_colour(tmp_path, classes, expected):
    plain_folder(tmp_path, stripes(0), classes=classes)
    save(tmp_path / "masks/0.png", with_palette(stripes(0, 1), WHITE, RED), transparency=0)
    assert read_stripes(tmp_path) == [expected]


def test_classes_that_share_a_colour_are_named(tmp_path):
    root = plain_folder(tmp_path, stripes(BLACK, RED), classes=f"{TABLE}bus,#ff0000")
    assert "car, bus share the colour #ff0000" in read_dataset(root).notes[0]


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_tiffs_that_show_zero_as_white_keep_their_numbers(tmp_path, dtype):
    plain_folder(tmp_path, stripes(0), suffix=".tif")
    tifffile.imwrite(tmp_path / "masks/0.tif", stripes(0, 1, dtype=dtype), photometric="miniswhite")
    assert read_stripes(tmp_path) == [[0, 1]]


def test_16_bit_colour_is_read_as_colour_and_refused_as_numbers(tmp_path):
    root = plain_folder(tmp_path, stripes(RED, BLUE), stripes(0), classes=TABLE)
    cv2.imwrite(root / "masks/1.png", stripes(GREEN, dtype=np.uint16) * 257)
    assert read_stripes(root) == [["car", "sky"], ["road"]]
    cv2.imwrite(root / "masks/1.png", stripes((1, 1, 1), (2, 2, 2), dtype=np.uint16))
    assert "1.png: has class numbers in 16-bit colour" in read_dataset(root).problems[0]


def test_a_misspelt_class_to_ignore_is_refused(tmp_path):
    with pytest.raises(SuperdbError, match=r"--ignore raod.*sky, road, car"):
        read_dataset(plain_folder(tmp_path, stripes(0, 1), classes=NAMES), ignore=["raod"])


def discs(mode, ground, *inks, scale=1):
    image = Image.new(mode, (2 * WIDTH * scale, 2 * HEIGHT * scale), ground)
    for place, ink in enumerate(inks):
        centre = ((35 + 45 * place) * scale, 45 * scale)
        ImageDraw.Draw(image).circle(centre, 28 * scale, fill=ink)
    return image


@pytest.mark.parametrize("blur", ["jpeg", "box", "lanczos"])
@pytest.mark.parametrize(
    ("mode", "drawn"),
    [("L", (0, 255)), ("L", (0, 255, 128)), ("RGB", (BLACK, RED)), ("RGB", (BLUE, RED, GREEN))],
)
def test_blurred_masks_keep_their_few_classes(tmp_path, blur, mode, drawn):
    crisp = discs(mode, *drawn, scale=4).resize((2 * WIDTH, 2 * HEIGHT), Image.Resampling.NEAREST)
    for folder in ("crisp", "blurred"):
        save(tmp_path / folder / "images/a.png", crisp)
    save(tmp_path / "crisp/masks/a.png", crisp)
    if blur == "jpeg":
        save(tmp_path / "blurred/masks/a.jpg", crisp)
    else:
        blurred = discs(mode, *drawn, scale=4).resize(crisp.size, Image.Resampling[blur.upper()])
        save(tmp_path / "blurred/masks/a.png", blurred)
    expected, found = read_dataset(tmp_path / "crisp"), read_dataset(tmp_path / "blurred")
    assert found.classes == expected.classes
    truth, mask = (
        expected.entries[0].read().annotation.labels,
        found.entries[0].read().annotation.labels,
    )
    assert (mask == truth).mean() > 0.95  # doubtful edge pixels are left unlabelled
    assert (mask == truth)[mask != UNLABELLED].mean() > 0.99


def test_thin_lines_survive_jpeg(tmp_path):
    lines = np.zeros((HEIGHT, WIDTH), np.uint8)
    lines[:, 20:22] = 255
    assert read_stripes(plain_folder(tmp_path, lines, suffix=".jpg")) == [[0, 255, 0]]


def test_thin_classes_are_not_taken_for_blur(tmp_path):
    mask = stripes(0, 30)
    mask[:, 18:30] = np.arange(1, 13)
    assert read_stripes(plain_folder(tmp_path, mask)) == [[0, *range(1, 13), 30]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.png", b"", "is empty"),
        ("bad.png", photo(), "over the limit of 1000 classes"),
        ("bad.jpg", photo(), "it is a photo"),
        ("bad.jpg", stripes(0, 1, 2), "mixed up its class numbers"),
        ("bad.png", stripes(RED, BLUE), "is in colour"),
        ("bad.tif", stripes(0, 0.5, dtype=np.float32), "not whole numbers"),
    ],
)
def test_a_bad_mask_is_named_and_the_rest_is_read(tmp_path, name, content, cause):
    plain_folder(tmp_path, stripes(0, 1), stripes(1, 2))
    save(tmp_path / "images/bad.png", photo())
    save(tmp_path / "masks" / name, content)
    dataset = read_dataset(tmp_path)
    [problem] = dataset.problems
    assert name in problem and cause in problem
    assert (len(dataset.entries), list(dataset.classes)) == (2, [0, 1, 2])


@pytest.mark.parametrize(
    "array",
    [
        stripes(2, 0, 1, dtype=np.int64),
        stripes(2, 0, 1, dtype=np.float32)[None],
        np.eye(3, dtype=bool)[stripes(2, 0, 1)],
    ],
)
def test_arrays(tmp_path, array):
    plain_folder(tmp_path, stripes(0), classes=NAMES).joinpath("masks/0.png").unlink()
    np.save(tmp_path / "masks/0.npy", array)
    assert read_stripes(tmp_path) == [["car", "sky", "road"]]
    np.save(tmp_path / "masks/0.npy", {"a pickle": array})
    assert "not a NumPy array of numbers" in read_dataset(tmp_path).problems[0]


def test_masks_are_named_by_the_names_that_they_carry(tmp_path):
    for stem, classes in (("a", {0: "sky", 1: "sea"}), ("b", {0: "sky", 1: "sea", 2: "sand"})):
        save(tmp_path / f"images/{stem}.png", photo())
        info = embedded_names.png_info(classes)
        save(tmp_path / f"masks/{stem}.labels.png", stripes(1, 255, 0), pnginfo=info)
    assert read_stripes(tmp_path) == [["sea", None, "sky"]] * 2
    save(tmp_path / "masks/b.labels.png", stripes(1), pnginfo=embedded_names.png_info({1: "lake"}))
    with pytest.raises(SuperdbError, match=r"'lake'.*'sea'.*--classes"):
        read_dataset(tmp_path)


def test_pages_are_never_dropped(tmp_path):
    plain_folder(tmp_path, stripes(0), suffix=".tif")
    tifffile.imwrite(tmp_path / "masks/0.tif", np.stack([stripes(0, 1), stripes(1, 0)]))
    [entry] = read_dataset(tmp_path).entries
    with pytest.raises(SuperdbError, match=r"0\.tif: has labels for 2 slices"):
        entry.read()


def test_a_stack_of_masks_gives_its_labelled_slices(tmp_path):
    (tmp_path / "masks").mkdir()
    options = {"metadata": {"axes": "ZYX"}, "photometric": "minisblack"}
    slices = np.stack([photo(seed)[..., 0] for seed in range(3)])
    tifffile.imwrite(save(tmp_path / "images/a.tif", b""), slices, **options)
    masks = np.stack([stripes(*each, dtype=np.int32) for each in ((0, 1), (-1,), (2, 0))])
    tifffile.imwrite(tmp_path / "masks/a.tif", masks, **options)
    assert read_stripes(tmp_path) == [[0, 1], [2, 0]]
