"""What a person does on the page, and sees there. Points are pixels of the open image."""

import zipfile

from playwright.sync_api import expect

_TO_SCREEN = """async (points) => {
    const { x, y, scale } = (await import("./model/view.js")).view();
    const stage = document.getElementById("stage").getBoundingClientRect();
    return points.map(([across, down]) => [
        stage.x + stage.width / 2 + (across + 0.5 - x) * scale,
        stage.y + stage.height / 2 + (down + 0.5 - y) * scale,
    ]);
}"""
_COLOUR = """([layers, [x, y]]) => {
    for (const layer of layers) {
        const canvas = document.getElementById(`${layer}-layer`);
        const box = canvas.getBoundingClientRect();
        const at = [x - box.x, y - box.y].map((each) => each * canvas.width / box.width);
        const [red, green, blue, alpha] = canvas.getContext("2d").getImageData(...at, 1, 1).data;
        if (alpha) return [red, green, blue];
    }
    return null;
}"""
_CAUGHT_UP = """async () => {
    await (await import("./model/connection.js")).refresh();
    const { state } = await import("./model/state.js");
    const { partInView } = await import("./model/view.js");
    const { openPhoto, ...others } = await import("./model/resources.js");
    const isMoving = () => openPhoto() && String(state.part?.box) !== String(partInView().box);
    const isDrawing = () => openPhoto() && document.getElementById("stage").ariaBusy === "true";
    for (let calm = 0; calm < 3; ) {
        await new Promise((resolve) => setTimeout(resolve, 15));
        const isBehind = Object.values(others).some((each) => each.isBehind);
        calm = isBehind || state.tasks.length || isDrawing() || isMoving() ? 0 : calm + 1;
    }
}"""


class Person:
    def __init__(self, page):
        self.page = page

    def __call__(self, selector, **filters):
        return self.page.locator(selector, **filters)

    def settle(self):
        """Waits until the page has caught up with the database."""
        self.page.evaluate(_CAUGHT_UP)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def choose(self, *names):
        for name in names:
            self.page.get_by_role("radio", name=name, exact=True).check()

    def has_chosen(self, *names):
        for name in names:
            expect(self.page.get_by_role("radio", name=name, exact=True)).to_be_checked()

    def go(self, tab):
        self("nav").get_by_role("link", name=tab).click()
        self.settle()

    def answer(self, action, text=None):
        if text:
            self("dialog input").fill(text)
        self.press(action, self("dialog"))
        expect(self("dialog")).to_be_hidden()
        self.settle()

    def sees_photo(self, name):
        expect(self("#photo-name")).to_have_text(name)
        self.settle()

    def open(self, path):
        self.page.set_input_files("#file", path)
        self.sees_photo(path.stem)

    def open_stored(self, name):
        self.go("Collection")
        self("#gallery .opener", has_text=name).click()
        self.sees_photo(name)

    def add_class(self, name):
        self("#new-class").click()
        self.answer("Add", name)
        self.has_chosen(name)

    def on_screen(self, *points):
        return self.page.evaluate(_TO_SCREEN, [list(point) for point in points])

    def drag(self, *points, release=True):
        """One point is a click."""
        for number, place in enumerate(self.on_screen(*points)):
            self.page.mouse.move(*place)
            if number == 0:
                self.page.mouse.down()
        if release:
            self.page.mouse.up()

    def paint(self, name, *points):
        self.choose(name)
        self.drag(*points)
        self.settle()

    def save(self):
        self.press("Save")
        expect(self("#success")).to_contain_text("Saved")
        self.settle()

    def colour_at(self, point, layers=("labels", "guess")):
        self.settle()
        colour = self.page.evaluate(_COLOUR, [list(layers), *self.on_screen(point)])
        return colour and tuple(colour)

    def download(self, format):
        self.choose("Results")
        self.page.get_by_label("Format").select_option(format)
        with self.page.expect_download() as started:
            self.press("Download")
        return started.value.suggested_filename, zipfile.ZipFile(started.value.path())
