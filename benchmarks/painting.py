"""The page's loop in headless Chromium: the wait after a stroke, on images of three sizes.

python -m benchmarks.painting --data DIR --work DIR
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import psutil
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import superdb
from benchmarks.measuring import machine, seconds
from benchmarks.web import served
from superdb.collection import Collection
from tests.web.person import Person

Figures = Iterator[tuple[str, Any]]

_TIMED_STROKES = 5
_TILE = 512
_VIEWPORT = {"width": 1440, "height": 900}
_TIME_STROKES = """() => {
    const stage = document.getElementById("stage");
    let lifted;
    window.waits = [];
    addEventListener("pointerup", () => (lifted = performance.now()), true);
    new MutationObserver(() => {
        if (!lifted || stage.ariaBusy === "true") return;
        waits.push((performance.now() - lifted) / 1000);
        lifted = null;
    }).observe(stage, { attributeFilter: ["aria-busy"] });
}"""
_TIME_FRAMES = """() => {
    window.frames_ms = [];
    const usual = (window.usualFrame ??= requestAnimationFrame.bind(window));
    window.requestAnimationFrame = (draw) => usual(() => {
        const start = performance.now();
        draw();
        frames_ms.push(performance.now() - start);
    });
}"""


def _cpu_seconds(server: psutil.Process) -> float:
    return sum(server.cpu_times()[:2])


def waits(me: Person, server: psutil.Process, parse_512: Any) -> dict[str, float]:
    """Medians, from lifting the pen until the new parse is drawn. The first stroke warms up."""
    me.settle()
    me.page.evaluate(_TIME_STROKES)
    stage = me("#stage").bounding_box()
    x, y = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    parses, used, parse_used = [], [], []
    for number in range(_TIMED_STROKES + 1):
        me.choose(["retina", "vessel"][number % 2])
        me.page.mouse.move(x - 6, y + number * 2)
        me.page.mouse.down()
        me.page.mouse.move(x + 6, y + number * 2, steps=4)
        before = _cpu_seconds(server)
        me.page.mouse.up()
        me.settle()
        used.append(_cpu_seconds(server) - before)
        before = time.process_time()
        parses.append(seconds(parse_512))
        parse_used.append(time.process_time() - before)
    series = {"wait": me.page.evaluate("waits"), "parse_512": parses}
    series |= {"server_cpu": used, "parse_512_cpu": parse_used}
    return {
        name: round(statistics.median(each[-_TIMED_STROKES:]), 3) for name, each in series.items()
    }


def frames(me: Person, tool: str) -> dict[str, float]:
    """Milliseconds that the page spends on drawing a frame, during long drags."""
    me.choose(tool)
    me.page.evaluate(_TIME_FRAMES)
    for _ in range(3):
        me.page.mouse.move(1000, 700)
        me.page.mouse.down()
        me.page.mouse.move(150, 200, steps=60)
        me.page.mouse.up()
    median, worst = np.percentile(me.page.evaluate("frames_ms"), [50, 99]).round(1).tolist()
    me.settle()
    return {"median": median, "percentile_99": worst}


def write_gigapixel(path: Path, tile: np.ndarray, side: int = 32_768) -> None:
    """One tile, repeated, with reduced copies as slide scanners write them."""
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for level in range(4):
            count, repeats = side // _TILE // 4**level, 4**level
            small = cv2.resize(tile, (_TILE // repeats,) * 2, interpolation=cv2.INTER_AREA)
            packed = imagecodecs.zlib_encode(np.tile(small, (repeats, repeats, 1)))
            tiles: Iterator[bytes] = iter([packed] * count**2)
            place = {"subfiletype": 1} if level else {"subifds": 3}
            layout = {"tile": (_TILE, _TILE), "compression": "zlib", "photometric": "rgb"}
            file.write(tiles, shape=(count * _TILE,) * 2 + (3,), dtype="u1", **layout, **place)


def sizes(me: Person, collection: Collection, retina: Path, folder: Path) -> Figures:
    """The same retina, repeated to three sizes."""
    crop = np.asarray(Image.open(retina).convert("RGB"))[:_TILE, :_TILE]
    Image.fromarray(crop).save(folder / "512.png")
    Image.fromarray(np.tile(crop, (8, 12, 1))[:4000, :6000]).save(folder / "24mp.jpg", quality=92)
    write_gigapixel(folder / "gigapixel.tif", crop)
    for name in ("512.png", "24mp.jpg", "gigapixel.tif"):
        with served(collection.url, folder / name) as (link, server):
            me.page.goto(f"{link}#queue")  # or the last size's unsaved strokes would open
            me("#queue .opener", has_text=Path(name).stem).click()
            me.sees_photo(Path(name).stem)
            yield f"{name}, fitted", waits(me, server, lambda: collection.parse(crop))
            if int(me("#fit").inner_text()[:-1]) < 100:
                while int(me("#fit").inner_text()[:-1]) < 100:
                    me.press("Zoom in")
                yield f"{name}, close", waits(me, server, lambda: collection.parse(crop))
            if name == "gigapixel.tif":
                yield from ((tool, frames(me, tool)) for tool in ("Move", "Brush"))
                yield "server_megabytes", round(server.memory_info().rss / 1e6)


@contextmanager
def person() -> Iterator[Person]:
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=_VIEWPORT)
        page.set_default_timeout(60_000)
        yield Person(page)


def measure(data: Path, work: Path) -> Figures:
    vessels = data / "fine/vessels/train"
    yield "machine", machine()
    with person() as me, superdb.open(work / "db") as collection:
        collection.ingest(vessels, classes=vessels.parent / "classes.txt", builds="exemplars")
        yield from sizes(me, collection, vessels / "images/22.png", work)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds fine/vessels")
    parser.add_argument("--work", type=Path, required=True, help="for 2 GB of scratch files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        for subject, figures in measure(options.data, Path(scratch)):
            print(subject, json.dumps(figures), flush=True)
