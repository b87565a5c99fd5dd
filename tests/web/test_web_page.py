"""The page in headless Chromium, used as a person would."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scenes import GRASS, ROAD, SKY, scene

from superdb import UNLABELLED

PIXELS, TRUTH = scene(200)
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "field.png")
    return tmp_path / "field.png"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    page.get_by_role("radio", name=name).check()


def settle(page):
    expect(page.locator("#editor")).to_be_visible()
    expect(page.locator("#working")).to_be_hidden()


def open_photo(page, photo):
    page.set_input_files("#file", photo)
    settle(page)


def drag(page, *points):
    """Through points given as shares of the photo's width and height. One point is a click."""
    box = page.locator("#frame").bounding_box()
    for number, (across, down) in enumerate(points):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        if number == 0:
            page.mouse.down()
    page.mouse.up()


def add_class(page, name):
    page.get_by_label("Find or add a class").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("radio", name=name)).to_be_checked()
    settle(page)


def save(page):
    press(page, "Save to collection")
    expect(page.locator("#success")).to_contain_text("Saved")
    settle(page)


def download(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value


def overlay_corner(page):
    return page.evaluate(
        """async () => {
            await new Promise(requestAnimationFrame);
            const overlay = document.getElementById("overlay").getContext("2d");
            return [...overlay.getImageData(2, 2, 1, 1).data];
        }"""
    )


def test_a_dropped_photo_is_labelled_questioned_and_downloaded(stocked, visit, photo):
    page = visit(stocked)
    files = page.evaluate_handle(
        """(bytes) => {
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], "field.png"));
            return files;
        }""",
        list(photo.read_bytes()),
    )
    page.dispatch_event("#welcome", "drop", {"dataTransfer": files})
    expect(page.locator("#legend label", has_text="sky")).to_contain_text("%")
    page.get_by_label("Opacity").fill("100")
    assert overlay_corner(page) == [*stocked.colours[SKY], 255]
    with page.expect_response("**/confidence?*"):
        choose(page, "Unsure")
    expect(page.locator("#caption")).to_contain_text("less sure")
    choose(page, "Parse")

    drag(page, (0.03, 0.95))
    expect(page.locator("#reasons h3")).to_have_text("Why grass?")
    page.locator("#reasons .card").first.click()
    expect(page.locator("#photo-name")).to_contain_text("scene")
    expect(page.locator("#highlight")).to_be_visible()
    press(page, "← Back to field")
    expect(page.locator("#reasons h3")).to_have_text("Why grass?")

    mask = download(page, "Download mask")
    assert mask.suggested_filename == "field.labels.png"
    assert np.array_equal(Image.open(mask.path()), stocked.parse(photo).labels)
    with page.expect_response("**/parse?method=local") as parsed:
        page.get_by_label("Method").select_option("local")
    assert parsed.value.ok
    annotation = json.loads(download(page, "Download labelme").path().read_bytes())
    assert annotation["imagePath"] == "field.png"
    assert {"sky", "grass"} <= {shape["label"] for shape in annotation["shapes"]}


def test_an_empty_database_learns_from_a_few_strokes(empty, visit, photo):
    page = visit(empty)
    expect(page.locator("#welcome")).to_contain_text("Nothing has been taught yet")
    page.set_input_files("#file", {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"no"})
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg: is not an image")
    open_photo(page, photo.rename(photo.with_stem(MARKUP)))
    for name, down in (("sky", 0.1), (MARKUP, 0.85)):
        add_class(page, name)
        drag(page, (0.02, down), (0.98, down))
    save(page)
    expect(page.get_by_role("radio", name="Parse")).to_be_checked()
    expect(page.locator("#photo-name")).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert 0.7 < (empty.image(MARKUP).mask == UNLABELLED).mean() < 0.95
    labels = empty.parse(scene(201)[0]).labels
    assert [empty.classes[labels[y, 5]] for y in (5, 115)] == ["sky", MARKUP]


def test_only_what_is_painted_or_accepted_is_stored(copy, visit, photo):
    page = visit(copy)
    open_photo(page, photo)
    choose(page, "Accept")
    drag(page, (0.02, 0.02))
    press(page, "Accept all")
    press(page, "Undo")
    add_class(page, "flower")
    drag(page, (0.03, 0.95))
    page.keyboard.press("Control+z")
    press(page, "Redo")

    choose(page, "road")
    page.locator("#frame").focus()
    for key in ["b", *["Shift+ArrowRight"] * 20, "Enter"]:
        page.keyboard.press(key)
    save(page)
    mask = copy.image("field").mask
    assert (mask[TRUTH == SKY] == SKY).mean() > 0.9
    assert copy.classes[mask[114, 4]] == "flower"
    assert mask[114, 159] == ROAD
    assert (mask[TRUTH == GRASS] == UNLABELLED).mean() > 0.9


def test_edits_outlast_the_servers_memory_of_the_photo(stocked, visit, photo):
    page = visit(stocked)
    open_photo(page, photo)
    choose(page, "Brush")
    choose(page, "road")
    drag(page, (0.1, 0.1))
    for number in range(40):
        page.request.post(
            f"{page.url.split('#')[0]}api/photos?name={number}", data=photo.read_bytes()
        )
    assert np.asarray(Image.open(download(page, "Download mask").path()))[12, 16] == ROAD


def test_the_collection_is_browsed_and_an_audited_label_is_fixed(copy, visit):
    wrong = np.where(TRUTH == SKY, GRASS, TRUTH)
    copy.add(PIXELS, wrong, "mislabelled")
    page = visit(copy)
    page.get_by_role("link", name="Collection").click()
    expect(page.locator("#gallery .card")).to_have_count(16)
    press(page, "sky")
    expect(page.locator("#gallery .card")).to_have_count(15)

    page.get_by_role("link", name="Co-occurrence").click()
    expect(page.get_by_title("sky with grass: 100% (12)")).to_be_visible()
    choose(page, "Touching")
    expect(page.get_by_title("sky with sky")).to_be_visible()

    page.get_by_role("link", name="Audit").click()
    press(page, "Run the audit")
    suspect = page.locator("#suspects .card", has_text="mislabelled").first
    expect(suspect).to_contain_text("grass, or sky?")
    suspect.click()
    settle(page)
    drag(page, (0.02, 0.03), (0.1, 0.03))
    save(page)
    fixed = copy.image("mislabelled").mask
    assert fixed[3, 8] == SKY
    assert np.array_equal(fixed[30:], wrong[30:])
    press(page, "← Back to audit")
    expect(suspect).to_contain_text("Edited")


def test_it_fits_a_phone(stocked, visit, photo):
    page = visit(stocked)
    page.set_viewport_size({"width": 360, "height": 740})
    open_photo(page, photo)
    assert page.locator("#frame").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") == 360
