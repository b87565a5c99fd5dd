"""An evaluation as one HTML page that needs no other file."""

import base64
import io
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from superdb.core.errors import SuperdbError
from superdb.evaluation.amounts import KINDS, in_words
from superdb.evaluation.metrics import Evaluation, class_figures
from superdb.formats.images.encoding import encode_image

_EXAMPLES = 4
_PLOTTED_CLASSES, _COMPARED_CLASSES = 60, 9
_MARK = '<meta name="generator" content="superdb">'


def report_path(folder: Path) -> Path:
    path = folder / "report.html"
    if path.exists() and _MARK.encode() not in path.read_bytes():
        raise SuperdbError(f"{path} is not a report of superdb's. Give --report another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return path


def write_report(
    evaluation: Evaluation, path: Path, pictures: Callable[[str], tuple[Image.Image, Image.Image]]
) -> None:
    """`pictures` draws a stored image's truth and its result, by name."""
    ranked = sorted(evaluation.images, key=lambda image: -image.pixel_accuracy)
    count = min(_EXAMPLES, (len(ranked) + 1) // 2)
    examples = {
        title: [(image, [_data_url(p) for p in pictures(image.name)]) for image in chosen]
        for title, chosen in (("Best", ranked[:count]), ("Worst", ranked[count:][::-1][:count]))
    }
    with rc_context({"text.parse_math": False}):  # class names stay text
        plots = _plots(evaluation)
    pages = Environment(loader=PackageLoader("superdb.evaluation", ""), autoescape=True)
    pages.filters["in_words"] = in_words
    page = pages.get_template("report.html")
    path.write_text(page.render(evaluation.as_dict(), plots=plots, examples=examples), "utf-8")


def _data_url(picture: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode_image(picture, "JPEG")).decode()


def _found_against_true(evaluation: Evaluation, kind: str, ids: list[int]) -> Figure | None:
    """A small plot for each of the commonest classes, with a point for each image."""
    amounts = [(id, each) for id in ids if len(each := evaluation.amount_pairs(kind, id))]
    if not (amounts := amounts[:_COMPARED_CLASSES]):
        return None
    columns = math.ceil(len(amounts) ** 0.5)
    rows = math.ceil(len(amounts) / columns)
    figure = Figure((7, 0.4 + min(6.6 / columns, 4.5) * rows), layout="constrained")
    for number, (id, each) in enumerate(amounts, 1):
        axes, limits = figure.add_subplot(rows, columns, number), (0, 1.05 * each.max())
        axes.plot(limits, limits, color="grey", linewidth=1)
        axes.scatter(each[:, 0], each[:, 1], s=14, clip_on=False)
        axes.set(title=evaluation.classes[id][:24], xlim=limits, ylim=limits, aspect=1)
        axes.locator_params(nbins=3, integer=True)
    unit = "area, in pixels" if kind == "area" else kind
    figure.supxlabel(f"true {unit}")
    figure.supylabel(f"found {unit}")
    return figure


def _plots(evaluation: Evaluation) -> dict[str, str]:
    figures = class_figures(evaluation.confusion)
    ids = sorted(figures, key=lambda id: -figures[id]["pixels"])[:_PLOTTED_CLASSES]
    names, places = [evaluation.classes[id][:24] for id in ids], np.arange(len(ids))
    size = 7, 2 + 0.17 * len(ids)

    bars = Figure(size, layout="constrained")
    axes = bars.subplots()
    for shift, key, label in ((-0.2, "accuracy", "accuracy"), (0.2, "iou", "IoU")):
        axes.barh(places + shift, [figures[id][key] for id in ids], 0.4, label=label)
    axes.set_yticks(places, names)
    axes.set(xlim=(0, 1), ylim=(len(ids) - 0.5, -0.5))
    axes.legend()

    matrix = Figure(size, layout="constrained")
    axes = matrix.subplots()
    shares = [[evaluation.confusion[a, b] / figures[a]["pixels"] for b in ids] for a in ids]
    matrix.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.7)
    axes.set_xticks(places, names, rotation=90)
    axes.set_yticks(places, names)
    axes.set(xlabel="predicted", ylabel="true")

    plots, drawn = {}, {"By class, commonest first": bars, "Confusion": matrix}
    for kind in KINDS:
        if figure := _found_against_true(evaluation, kind, ids):
            drawn[f"Found {kind} against true {kind}"] = figure
    for title, figure in drawn.items():
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
        plots[title] = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return plots
