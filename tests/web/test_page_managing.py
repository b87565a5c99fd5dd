"""The collection's pages, in a real browser, while the database changes under them."""

import numpy as np
from playwright.sync_api import expect
from scenes import GRASS, ROAD, SKY, scene

from superdb import UNLABELLED


def test_classes_are_renamed_recoloured_merged_deleted_and_restored(few, visit):
    me = visit(few)
    me.go("Classes")

    def row(name):
        return me.page.get_by_role("group", name=name, exact=True)

    iou = few.info()["pixel_step"]["held_out_iou"]["sky"]
    expect(row("sky")).to_contain_text(f"{iou:.0%} held-out IoU")
    me.press("Rename", row("sky"))
    me.answer("Rename", "air")
    row("air").get_by_label("Colour of air").fill("#102030")
    me.settle()
    me.press("Merge", row("sun"))
    me.answer("Merge")
    me.press("Delete", row("road"))
    me.answer("Delete")
    assert few.classes == {SKY: "air", GRASS: "grass"} and few.colours[SKY] == (16, 32, 48)
    assert set(np.unique(few.image("scene0").mask)) == {SKY, GRASS, UNLABELLED}
    me.press("Restore road")
    expect(row("road")).to_contain_text("3 training images")


def test_the_gallery_follows_the_database_and_keeps_its_place(few, visit):
    me = visit(few, viewport={"width": 360, "height": 360})
    me.go("Collection")
    names = me("#gallery .opener .name:not(.quiet)")
    me("#gallery .opener").last.scroll_into_view_if_needed()
    place = me("#collection-page").evaluate("(page) => page.scrollTop")
    me("#gallery .opener").last.click()
    expect(me("#editor")).to_be_visible()
    me.page.go_back()
    assert me("#collection-page").evaluate("(page) => page.scrollTop") == place > 0

    me.press("sun")
    few.rename_class("sun", "star")
    few.remove("scene1")
    expect(names).to_have_count(3)
    expect(me("#filters [aria-pressed=true]")).to_have_text("star")
    me.page.get_by_label("Find by name").fill("NE10")
    expect(names).to_have_text(["scene100"])
    me.page.get_by_label("Select scene100").check()
    me.press("Move")
    me("dialog select").select_option("val")
    me.answer("Move")
    assert few.image("scene100").split == "val"
    me.press("Remove")
    expect(me("dialog")).to_contain_text("scene100: the stored image")
    me.answer("Remove")
    assert few.info()["images"] == {"train": 2}
    expect(me("#gallery-text")).to_have_text("No image matches.")


def test_classes_that_go_together_are_counted(stocked, visit):
    me = visit(stocked)
    me.go("Co-occurrence")
    expect(me.page.get_by_title("sky with grass: 100% (12)")).to_be_visible()
    me.choose("Touching")
    expect(me.page.get_by_title("sky with sky")).to_be_visible()


def test_one_click_fixes_or_dismisses_exactly_a_flagged_region(few, visit):
    truths = {}
    for seed, name in enumerate(("first", "second", "third"), 200):
        pixels, truths[name] = scene(seed)
        wrong = truths[name].copy()
        wrong[4:34, 4:34][truths[name][4:34, 4:34] == SKY] = ROAD
        few.add(
            pixels, wrong if name != "third" else np.where(wrong == GRASS, SKY, truths[name]), name
        )
    me = visit(few)
    me.go("Audit")
    me.press("Run the audit")
    first, second, third = (me("#suspects .card", has_text=name).first for name in truths)
    expect(first).to_contain_text("road, or sky?")

    few.rename_class("sky", "air")
    few.remove("third")
    expect(third).to_be_hidden()
    first.locator(".opener").click()
    me.sees_photo("first")
    me.has_chosen("air")
    me.press("Make it air", me("#prompt"))
    me.settle()
    assert np.array_equal(few.image("first").mask, truths["first"])

    me.press("Back to Audit")
    me.press("Dismiss", second)
    me.page.reload()
    expect(first).to_contain_text("Fixed")
    expect(second).to_contain_text("Dismissed")
    me.press("Undo", first)
    expect(first).to_contain_text("Make it air")
    assert "second" not in {each.image for each in few.audit() if each.label == "road"}

    few.merge_classes("road", "air")
    expect(first).to_be_hidden()  # or it would ask "air, or air?"
    few.restore_class("road")
    me = visit(few)  # another server, which knows no audit
    me.go("Audit")
    me.press("Undo", me("#dismissed"))
    expect(me("#dismissed-title")).to_be_hidden()
