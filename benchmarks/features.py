"""Each feature through each interface, on a small collection and a large one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.measuring import alternate, seconds
from benchmarks.speed import run
from benchmarks.web import Page, served
from superdb.collection import Collection

Tasks = dict[str, Callable[[Path], Any]]  # each takes a photo
_VIEWS = (
    "class_frequency image_cooccurrence label_cooccurrence label_above feature_statistics "
    "image_areas image_objects parsed_areas"
)


def _commands(collection: Collection, name: str, large: Path, out: Path) -> Tasks:
    def command(*words: object) -> None:
        run("superdb", *words, "--db", collection.url)

    def parse(*words: object) -> None:
        command("parse", *words, "--out", out)

    return {
        "`info`": lambda _: command("info"),
        "`sql`": lambda _: command("sql", "TABLE class_frequency"),
        "`history`": lambda _: command("history", name),
        "`parse`": parse,
        "`parse --measure --format coco`": lambda p: parse(p, "--measure", "--format", "coco"),
        "`parse --method crf`": lambda photo: parse(photo, "--method", "crf"),
        "`parse`, 24 megapixels": lambda _: parse(large),
    }


def _calls(collection: Collection, name: str, large: Path) -> Tasks:
    return {
        "`parse`": collection.parse,
        "`parse`, saved as rows": lambda photo: collection.parse(photo, save=True),
        "`parse`, 24 megapixels": lambda _: collection.parse(large),
        "`explain`, with its picture": lambda p: collection.contact_sheet(
            collection.explain(p, 99, 99)
        ),
        "`measure`": lambda _: collection.measure(name),
    }


def _requests(api: httpx.Client) -> Tasks:
    page = Page(api)
    tasks: Tasks = {"open and parse a photo": lambda photo: page.parse(photo.read_bytes())}
    paths = {"classes": "collection", "gallery": "images", "co-occurrence": "cooccurrence"}
    return tasks | {
        f"list the {title}": lambda _, path=path: api.get(path).raise_for_status()
        for title, path in paths.items()
    }


def _views(collection: Collection, name: str) -> Tasks:
    return {
        f"`{view.split('(')[0]}`": lambda _, view=view: collection.sql(f"SELECT * FROM {view}")
        for view in (*_VIEWS.split(), f"similar_images('{name}')")
    }


def _once(bench: Bench, collection: Collection, name: str, photos: list[Path]) -> dict[str, float]:
    backup, mask = bench.work / "backup.superdb", collection.image(name).mask
    mask[:16, :16] = next(each for each in collection.classes if each != mask[0, 0])
    rarest = "SELECT label FROM class_frequency ORDER BY pixels LIMIT 2"
    pair = [row["label"] for row in collection.sql(rarest)]
    times = {
        "`suggest`, among 15 photos": seconds(collection.suggest, photos),
        "`evaluate`, 5 test images": seconds(collection.evaluate, images=_five(collection)),
        "`audit`": seconds(collection.audit),
        "`backup`": seconds(collection.backup, backup, overwrite=True),
        "`relabel`": seconds(collection.relabel, name, mask),
        "`revert`": seconds(collection.revert, name),
        "`remove`": seconds(collection.remove, name),
        "`merge_classes`, the two rarest": seconds(collection.merge_classes, *pair),
    }
    with bench.scratch() as empty:
        times["`restore`"] = seconds(empty.restore, backup)
    backup.unlink()
    return times


def _five(collection: Collection) -> list[str]:
    query = "SELECT name FROM images WHERE split = 'test' ORDER BY name LIMIT 5"
    return [row["name"] for row in collection.sql(query)]


def features(bench: Bench, size: str) -> dict[str, dict[str, float]]:
    """Seconds by interface and feature."""
    with (
        bench.scratch("siftflow", "slico100") if size == "large" else bench.scratch() as collection
    ):
        photos = bench.test_photos("siftflow")[:15]
        if size == "small":
            collection.ingest(bench.data / "objects/nuclei", objects="nucleus")
            photos = sorted((bench.data / "objects/nuclei/val/images").iterdir())
        name = collection.sql("SELECT min(name) FROM images WHERE split = 'train'")[0]["min"]
        large = bench.work / "24-megapixels.jpg"
        Image.open(photos[0]).convert("RGB").resize((6000, 4000)).save(large, quality=92)
        with (
            served(collection.url) as (link, _),
            httpx.Client(base_url=f"{link}api/", timeout=300, trust_env=False) as api,
        ):
            tasks = {
                "Command": _commands(collection, name, large, bench.work / f"out-{size}"),
                "Python": _calls(collection, name, large),
                "Page": _requests(api),
                "SQL": _views(collection, name),
            }
            times = {interface: alternate(each, photos[:3]) for interface, each in tasks.items()}
        times["Python"] |= _once(bench, collection, name, photos)
    return times
