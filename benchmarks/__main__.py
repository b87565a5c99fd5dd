"""Measures what a docs page reports, and writes that page.

uv run python -m benchmarks PAGE… --data DIR --work DIR
"""

import argparse
import logging
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks import accuracy, correcting, features, other_days, papers, scale, speed, web
from benchmarks.bench import DATA_SETS, Bench
from benchmarks.fine_sets import SETS
from benchmarks.measuring import machine
from superdb.core.workers import core_count

HERE = Path(__file__).parent


def performance(bench: Bench) -> dict[str, Any]:
    sizes = ["small"] if bench.is_brief else ["small", "large"]
    return {
        "ingest": {name: bench.result(speed.ingest_beside_peer, name) for name in DATA_SETS},
        "parse": {name: bench.result(speed.parse_beside_peer, name) for name in DATA_SETS},
        "fine": {name: bench.result(speed.parse_beside_classifiers, name) for name in SETS},
        "changing": bench.result(speed.changing),
        "radius": bench.result(speed.radius_searches),
        "features": {size: bench.result(features.features, size) for size in sizes},
        "web": None if bench.is_brief else bench.result(web.web),
    }


PAGES = {
    "accuracy": accuracy.measure,
    "corrections": lambda bench: {"starts": correcting.measure(bench), "count": correcting.STROKES},
    "other-days": other_days.measure,
    "papers": papers.measure,
    "performance": performance,
    "scale": lambda bench: {
        "scale": bench.result(scale.tenfold),
        "ingest": bench.result(speed.ingest_beside_peer, "siftflow"),
    },
}


def percent(shares: Any, digits: int = 1) -> str:
    listed = shares if isinstance(shares, list) else [shares]
    return " / ".join(f"{100 * share:.{digits}f}" for share in listed)


def write_page(page: str, bench: Bench) -> None:
    templates = Environment(
        loader=FileSystemLoader(HERE / "pages"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"percent": percent, "digits": lambda value, n=2: f"{value:.{n}f}"}
    figures = PAGES[page](bench)
    figures |= {"machine": machine(), "cores": core_count(), "sets": DATA_SETS}
    text = templates.get_template(f"{page}.md").render(figures)
    (HERE.parent / "docs" / f"{page}.md").write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", choices=PAGES)
    parser.add_argument("--data", type=Path, required=True, help="holds the data sets")
    parser.add_argument("--work", type=Path, required=True, help="for databases and results")
    parser.add_argument("--brief", action="store_true", help="skip the slowest measurements")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    for name in options.pages:
        write_page(name, Bench(options.data.resolve(), options.work.resolve(), options.brief))
