"""Painting on the page, in a real browser, as a person would."""

import io

import numpy as np
import pytest
import tifffile
from manual import blocks, run_commands
from PIL import ExifTags, Image
from playwright.sync_api import expect
from scenes import GRASS, ROAD, SKY, SUN, scene

from superdb import UNLABELLED

PIXELS, TRUTH = scene(200)
MARKUP = "<img src=x onerror=alert(1)>"
IN_SKY, IN_GRASS = (5, 5), (5, 112)
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "field.png")
    return tmp_path / "field.png"


def mask_in(download):
    name = next(name for name in download.namelist() if name.startswith("masks/"))
    return np.asarray(Image.open(io.BytesIO(download.read(name))))


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_strokes_teach_an_empty_database_before_anything_is_stored(
    empty, visit, photo, browser, monkeypatch
):
    me = visit(empty, browser=browser)
    expect(me("#welcome")).to_contain_text("Nothing has been taught yet")
    me.open(photo.rename(photo.with_stem(MARKUP)))
    for name, y in (("sky", 8), (MARKUP, 105)):
        me.add_class(name)
        assert me.colour_at((5, 30)) is None
        me.drag((3, y), (40, y))
    sky, ground = empty.colours.values()
    assert [me.colour_at(point, ["guess"]) for point in ((5, 30), (150, 90))] == [sky, ground]
    assert not empty.info()["images"]

    me.save()
    assert me("img[src=x]").count() == 0
    assert me.colour_at((20, 105), ["labels"]) == ground
    assert 0.9 < (empty.image(MARKUP).mask == UNLABELLED).mean() < 0.99
    monkeypatch.chdir(photo.parent)
    monkeypatch.setenv("SUPERDB_DB", empty.url)
    (photo.parent / "retinas").mkdir()
    Image.fromarray(scene(201)[0]).save("retinas/next.png")
    run_commands(blocks("guides.md", "console", "From strokes")[1])
    labels = np.asarray(Image.open("masks/next.labels.png"))
    assert [empty.classes[labels[y, x]] for x, y in (IN_SKY, IN_GRASS)] == ["sky", MARKUP]


def test_an_unfamiliar_photo_is_flagged_while_its_parse_is_on_show(few, visit, photo, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=PIXELS.shape, dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    me = visit(few)
    me.open(photo)
    me.settle()
    expect(me("#caution")).to_be_hidden()
    me.open(tmp_path / "noise.png")
    expect(me("#caution")).to_contain_text("Unlike the labelled images: it shows almost nothing")
    assert b",true\r\n" in me.download("measurements")[1].read("areas.csv")
    me.choose("Labels")
    expect(me("#caution")).to_be_hidden()


def test_a_line_of_one_pixel_on_a_turned_24_megapixel_photo_is_stored_exactly(few, visit, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = np.asarray(Image.fromarray(PIXELS).resize((6000, 4000), Image.Resampling.NEAREST))
    upright = upright.copy()
    upright[2496:2504, 3496:3504] = 255, 0, 0
    Image.fromarray(np.rot90(upright)).save(tmp_path / "large.jpg", exif=exif, subsampling=0)
    few.add(tmp_path / "large.jpg", np.full((4000, 6000), UNLABELLED))
    few.set_split(["large"], "test")  # which spares the test a fit on 24 megapixels
    me = visit(few)
    me.page.evaluate("import('./model/state.js').then(({ update }) => update({ layer: 'truth' }))")
    me.open(tmp_path / "large.jpg")
    while (scale := int(me("#fit").inner_text()[:-1])) < 800:
        me.page.mouse.move(*me.on_screen((3500, 2500))[0])
        me.page.mouse.wheel(0, -200)
        expect(me("#fit")).not_to_have_text(f"{scale}%")
    red, green, _ = me.colour_at((3500, 2500), ["picture"])
    assert red > 240 and green < 15

    me.page.get_by_label("Brush size", exact=True).fill("1")
    me.paint("road", (3490, 2495), (3505, 2495), (3512, 2502))
    assert [me.colour_at((3500, y)) for y in (2494, 2495, 2496)] == [None, few.colours[ROAD], None]
    me.save()
    expected = {(2495, x) for x in range(3490, 3506)} | {(2495 + n, 3505 + n) for n in range(8)}
    assert set(map(tuple, np.argwhere(few.image("large").mask != UNLABELLED).tolist())) == expected


def test_each_tool_stores_what_it_showed_and_nothing_else(few, visit, photo):
    me, guess = visit(few), few.parse(photo).labels
    me.open(photo)
    me.choose("Accept")
    me.drag(IN_SKY)
    me.settle()
    me.press("Accept all")
    me.settle()
    assert me.colour_at(IN_GRASS, ["labels"]) == few.colours[GRASS]
    me.press("Undo")

    me.choose("Polygon", "sun")
    for corner in [(9.5, 79.5), (29.5, 79.5), (29.5, 89.5), (60, 100)]:
        me.drag(corner)
    me.page.keyboard.press("Control+z")  # takes back the last corner only
    me.drag((9.5, 89.5))
    me.drag((9.5, 79.5))
    me.choose("Eraser")
    me.drag((0, 3), (30, 3))
    me.choose("Brush")
    me.drag((100, 100), (150, 100), release=False)
    me.page.keyboard.press("Control+z")  # in the middle of a stroke
    me.page.mouse.move(*me.on_screen((150, 110))[0])
    me.page.mouse.up()
    me.choose("Fill")
    me.paint("road", (155, 90))
    me.page.keyboard.press("Control+z")
    assert me.colour_at((155, 90), ["labels"]) is None
    me.page.keyboard.press("Control+y")
    me.settle()

    me("#stage").focus()
    for key in ["b", "2", *["Shift+ArrowLeft"] * 30, "Enter"]:
        me.page.keyboard.press(key)
    me.choose("Display")
    me.page.get_by_label("Method").press("Control+s")
    expect(me("#success")).to_contain_text("Saved")

    mask = few.image("field").mask
    assert (mask[guess == SKY] == SKY).mean() > 0.9 and (mask[:7, :30] == UNLABELLED).all()
    assert np.array_equal(np.argwhere(mask == SUN)[[0, -1]], [(80, 10), (89, 29)])
    assert (mask == SUN).sum() == 200
    assert mask[90, 155] == ROAD and mask[90, 0] == GRASS
    assert mask[100, 105] == UNLABELLED


def test_nothing_changes_by_itself(few, visit, photo):
    for name in ("bush", "bus", "kite"):
        few.add_class(name)
    me = visit(few)
    me.open(photo)
    rows = me("#legend .name").all_inner_texts()
    me.choose("Polygon", "Unsure", "road")
    me.open_stored("scene2")
    me.page.go_back()
    me.page.go_back()
    me.sees_photo("field")
    me.has_chosen("Polygon", "Unsure", "road")
    assert me("#legend .name").all_inner_texts() == rows

    search = me.page.get_by_label("Find a class")
    for typed, chosen in (("ki", "kite"), ("bus", "bus"), ("tre", None)):
        search.fill(typed)
        search.press("Enter")
        me.has_chosen(*filter(None, [chosen]))
    me.settle()
    assert len(few.classes) == 7
    me.has_chosen("Polygon", "Unsure")


def test_the_picture_the_answer_and_the_download_are_of_one_method(copy, visit, photo):
    me = visit(copy)
    me.open(photo)
    me.choose("Ask why")
    me.drag(IN_GRASS)
    expect(me("#why-panel h3")).to_have_text("Why grass?")
    me("#why-panel .opener").first.click()
    expect(me("#photo-name")).to_contain_text("scene")
    me.press("Back to field")
    expect(me("#why-panel h3")).to_have_text("Why grass?")

    me.choose("Display")
    with me.page.expect_response("**/explanation?*method=local*"):
        me.page.get_by_label("Method").select_option("local")
    local, default = copy.parse(photo, "local").labels, copy.parse(photo).labels
    y, x = np.argwhere(local != default)[0].tolist()
    assert me.colour_at((x, y)) == copy.colours[local[y, x]]
    assert np.array_equal(mask_in(me.download("mask")[1]), local)

    copy.drop_build("slico100")
    assert me.colour_at((x, y)) is None
    expect(me("#caption")).to_contain_text("no build slico100")
    expect(me("#why-panel")).to_contain_text("no build slico100")
    me.press("Download")
    expect(me.page.get_by_role("alert")).to_contain_text("no build slico100")


def test_a_persons_labels_stand_over_the_guess_whoever_saved_them(few, visit, photo):
    me = visit(few)
    me.open(photo)
    me.paint("road", (3, 5), (12, 5))
    me.save()
    assert me.colour_at(IN_SKY) == few.colours[ROAD]

    me.choose("Accept")
    me.press("Accept all")
    me.settle()
    theirs = few.image("field").mask
    theirs[100:, :20] = SUN
    few.relabel("field", theirs)
    assert me.colour_at(IN_GRASS) == few.colours[SUN]
    name, download = me.download("mask")
    expect(me("#measured tr", has_text="sun").first).to_contain_text("2")
    me.save()
    mask = few.image("field").mask
    assert name == "field.mask.zip" and np.array_equal(mask_in(download), mask)
    assert mask[5, 5] == ROAD and (mask[100:, :20] == SUN).all() and mask.max() < UNLABELLED

    me.choose("History")
    me("#revisions .revision", has_text="Revision 1").click()
    assert me.colour_at(IN_GRASS) is None and me.colour_at(IN_SKY) == few.colours[ROAD]
    me.press("Go back", me("#revisions .row", has_text="Revision 2"))
    me.settle()
    assert np.array_equal(few.image("field").mask, theirs)


def test_unsaved_strokes_follow_changes_from_outside(few, visit):
    me = visit(few)
    me.open_stored("scene100")
    me.paint("sun", (3, 112), (12, 112))
    few.merge_classes("sun", "road")
    assert me.colour_at(IN_GRASS) == few.colours[ROAD]
    me.has_chosen("road")
    me.save()
    assert few.image("scene100").mask[112, 5] == ROAD

    few.remove("scene100")
    me.paint("sky", IN_GRASS)
    me.press("Save")
    expect(me.page.get_by_role("alert")).to_contain_text("This image was removed")
    assert few.info()["images"] == {"train": 3}
    me.press("Treat it as new")
    me.save()
    assert few.image("scene100").mask[112, 5] == SKY


def test_work_outlasts_a_restart(few, visit, serving, photo, state_folder):
    with serving(few) as link:
        me = visit(link)
        me.open(photo)
        me.choose("Fill")
        me.paint("road", IN_SKY)
        me.choose("Brush")
    me.drag(IN_GRASS)
    expect(me("#connection")).to_contain_text("Your work is kept")
    with serving(few, port=int(link.split(":")[2].split("/")[0])) as new_link:
        assert new_link != link
        other_tab = visit(new_link)
        other_tab.sees_photo("field")
        assert other_tab.colour_at(IN_SKY) == few.colours[ROAD]
        me.page.bring_to_front()
        me.save()
        assert few.image("field").mask[[5, 112], 5].tolist() == [ROAD, ROAD]
        me.go("Queue")
        me.press("Clear done")
        me.settle()
    assert not [path for path in state_folder.rglob("*") if path.is_file()]


def test_dropped_files_join_a_folders_queue(few, visit, scenes, tmp_path):
    Image.fromarray(scene(300)[0][::-1, :, ::-1]).save(strange := tmp_path / "strange.png")
    known = scenes / "train/images/scene0.png"
    me = visit(few, [known, scenes / "train/images/scene5.png", strange])
    me.sees_photo("strange")
    me.drag(IN_SKY)
    me.press("Next")
    me.sees_photo("scene5")
    assert me.colour_at(IN_SKY, ["labels"]) is None
    me.press("Previous")
    me.sees_photo("strange")
    me.save()
    expect(me("#place")).to_have_text("✓ 1 of 3")

    contents = {f"scene{n}.png": (known.with_stem(f"scene{n}")).read_bytes() for n in (6, 7)}
    files = me.page.evaluate_handle(
        """(contents) => {
            const files = new DataTransfer();
            for (const [name, bytes] of contents) {
                files.items.add(new File([new Uint8Array(bytes)], name));
            }
            return files;
        }""",
        [[name, list(data)] for name, data in (contents | {"notes.jpg": b"no"}).items()],
    )
    me.page.dispatch_event("#stage", "drop", {"dataTransfer": files})
    expect(me.page.get_by_role("alert")).to_contain_text("1 of 3 not added. notes.jpg: is not an")
    me.go("Queue")
    expect(me("#queue .card")).to_have_count(5)
    assert me("#queue .card", has_text="Done").locator(".name").all_inner_texts() == [
        "strange",
        "scene0",
    ]


def test_a_stack_is_shown_and_saved_slice_by_slice(empty, visit, tmp_path):
    stack = np.stack([scene(seed)[0].transpose(2, 0, 1) * np.uint16(16) for seed in range(3)])
    tifffile.imwrite(tmp_path / "cells.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    me = visit(empty)
    me.open(tmp_path / "cells.tif")
    me.choose("Display")
    me.page.get_by_label("Bands").select_option("3")
    usual = me.colour_at(IN_GRASS, ["picture"])
    assert len(set(usual)) == 1
    me.page.get_by_label("White point").fill("0.3")
    assert me.colour_at(IN_GRASS, ["picture"]) > usual

    me.add_class("sky")
    me.drag((3, 8), (40, 8))
    me.page.get_by_label("Slice").fill("2")
    expect(me("#slice-name")).to_have_text("Z 3/3")
    me.add_class("grass")
    me.drag((3, 105), (40, 105))
    assert me.colour_at((20, 8), ["labels"]) is None
    assert me.colour_at((20, 8), ["guess"]) == empty.colours[0]  # learned from the other slice
    me.save()
    assert empty.info()["images"] == {"train": 2}
    assert me.colour_at((20, 105), ["labels"]) == empty.colours[1]


def test_fingers_paint_and_pinch_and_a_phone_shows_the_photo_with_the_answer(few, visit, photo):
    me = visit(few, browser="chromium", **PHONE)
    me.open(photo)
    screen = me.page.context.new_cdp_session(me.page)

    def touch(*moments):
        for number, fingers in enumerate(moments):
            points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(fingers)]
            is_new = number == 0 or len(fingers) > len(moments[number - 1])
            kind = "touchStart" if is_new else "touchMove"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    me.choose("sun")
    touch(*([place] for place in me.on_screen((10, 100), (25, 100), (40, 100))))
    assert me.colour_at((30, 100), ["labels"]) == few.colours[SUN]
    before = int(me("#fit").inner_text()[:-1])
    near, far = me.on_screen((70, 60), (90, 60)), me.on_screen((60, 60), (100, 60))
    touch(near[:1], near, far)
    assert me.colour_at((70, 60), ["labels"]) is None
    assert int(me("#fit").inner_text()[:-1]) == pytest.approx(2 * before, abs=10)

    me.choose("Ask why")
    touch(me.on_screen((80, 60)))
    for part in ("#stage", "#why-panel h3", "#why-panel .scores"):
        expect(me(part)).to_be_in_viewport(ratio=1)
    me("#why-panel .opener").first.click()
    expect(me("#photo-name")).to_contain_text("scene")
    expect(me("#stage")).to_be_in_viewport(ratio=1)
    assert me.page.evaluate("document.documentElement.scrollWidth") == 360

    me.page.go_back()
    me.sees_photo("field")
    me.choose("Brush")
    ((x, y),) = me.on_screen((80, 50))
    for kind in ("mousePressed", "mouseReleased"):
        pen = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"}
        screen.send("Input.dispatchMouseEvent", pen)
    touch(me.on_screen((80, 70)))  # the hand that holds the pen
    assert [me.colour_at((80, y), ["labels"]) for y in (50, 70)] == [few.colours[SUN], None]
