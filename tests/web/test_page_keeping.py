"""The page keeps unsaved work, shows the truth and leads on, in a real browser."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect
from scenes import GRASS, ROAD, SKY, scene

from superdb import UNLABELLED

PIXELS = scene(200)[0]


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(3):
        Image.fromarray(scene(200 + number)[0]).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


def test_an_open_polygon_outlasts_everything_and_next_finds_what_is_undone(few, visit, photos):
    me = visit(few, photos)
    expect(me("#place")).to_contain_text("1 of 3")
    me.settle()
    first = me("#photo-name").inner_text()
    me.choose("Polygon", "sky")
    for corner in ((10, 10), (40, 10), (40, 30)):
        me.drag(corner)
    me.choose("Move")
    me.press("Next")
    me.go("Classes")
    me.go("Label")
    me.page.reload()
    me.choose("Brush")
    for place in (2, 3):
        expect(me("#place")).to_contain_text(f"{place} of 3")
        me.paint("sky", (5, 5))
        me.press("Save")
        me.press("Next")
    me.sees_photo(first)
    me.choose("Polygon", "road")
    me.press("Close")
    me.save()
    assert few.image(first).mask[15, 35] == ROAD


def test_strokes_reach_another_port_and_a_renamed_turned_file(few, visit, serving, photos):
    with serving(few, photos[:1]) as link:
        me = visit(link)
        me.sees_photo("0")
        me.paint("road", (5, 5))
    me.drag((5, 112))
    expect(me("#connection")).to_contain_text("Your work is kept")
    with serving(few, photos[:1]) as link:
        me.page.get_by_label("The new link").fill(link)
        me.page.keyboard.press("Enter")
        me.page.wait_for_url(lambda url: url.startswith(link) and "unsent" not in url)
        me.sees_photo("0")
        assert me.colour_at((5, 112), ["labels"]) == few.colours[ROAD]
        me.choose("History")
        me.press("Discard")
        me.answer("Discard")
    renamed = photos[0].rename(photos[0].with_stem("renamed"))
    with serving(few, [renamed]) as link:
        me = visit(link)
        me.sees_photo("renamed")
        for _ in range(2):
            me.press("Redo")
        assert me.colour_at((5, 112), ["labels"]) == few.colours[ROAD]
    Image.fromarray(np.rot90(PIXELS)).save(renamed)
    with serving(few, [renamed]) as link:
        me = visit(link)
        me.sees_photo("renamed")
        me.save()
    mask = np.rot90(few.image("renamed").mask, -1)
    assert mask[[5, 112, 5], [5, 5, 150]].tolist() == [ROAD, ROAD, UNLABELLED]


def test_an_old_revision_gives_its_own_results_and_a_double_click_is_one(few, visit):
    before = few.image("scene0").mask
    few.relabel("scene0", np.where(before == GRASS, SKY, before))
    me = visit(few)
    me.open_stored("scene0")
    me.choose("History")
    expect(me(".revision").first).to_contain_text(f"{(before == GRASS).sum():,} pixels")
    me(".revision").last.click()
    me.choose("Results")
    expect(me("#measured")).to_contain_text("grass")
    areas = me.download("measurements")[1].read("areas.csv").decode().splitlines()
    assert f",{(before == GRASS).sum()}," in next(row for row in areas if ",grass," in row)

    me.go("Classes")
    me.press("Delete", me.page.get_by_role("group", name="road", exact=True))
    me.answer("Delete")
    me.page.get_by_role("button", name="Restore road").dblclick()
    me.settle()
    expect(me.page.get_by_role("alert")).to_be_hidden()
    assert "road" in few.classes.values()


def test_a_removed_image_a_damaged_file_and_an_old_link_lead_on(few, visit, link_to, photos):
    link = link_to(few, photos[:2])
    me = visit(link)
    me.go("Collection")
    expect(me("#gallery-count")).to_have_text("4 images")
    me.page.goto(f"{link}#label?photo=image-999")
    expect(me("#welcome")).to_contain_text("was removed")
    me.press("Go on")
    expect(me("#place")).to_contain_text("1 of 2")
    photos[int(me("#photo-name").inner_text())].write_bytes(b"no")
    me.page.reload()
    me.press("Take it off the queue")
    expect(me("#place")).to_contain_text("1 of 1")
    me.page.goto(f"{link[:-3]}xx/")
    expect(me("body")).to_contain_text("link")


def test_a_large_dim_scene_is_visible_and_leads_to_its_labelled_spots(empty, visit, tmp_path):
    pixels = np.tile(PIXELS[..., 2], (36, 27)).astype(np.uint16)  # 8 of its 16 bits
    tifffile.imwrite(tmp_path / "slide.tif", pixels, tile=(512, 512), compression="zlib")
    me = visit(empty, [tmp_path / "slide.tif"])
    me.sees_photo("slide")
    assert me.colour_at((2000, 2000), ["picture"])[0] > 40
    me.choose("Labels")
    me.add_class("spot")
    me.drag((200, 200), (260, 200))
    me.save()
    me.page.reload()
    me.press("1 labelled spot ›")
    me.settle()
    assert int(me("#fit").inner_text()[:-1]) > 20
    assert me.colour_at((230, 200), ["labels"]) == empty.colours[0]
