"""`superdb info`."""

from typing import Any

from superdb.cli.options import Db, Json, existing
from superdb.cli.printing import print_json, print_table, say
from typer import Typer

app = Typer()

_MAGNIFICATIONS = {
    "fixed": "fixed, so a larger image is taken to show more",
    "photos": "photos, so a larger image is taken to show the same in more pixels",
}


@app.command()
def info(as_json: Json = False, db: Db = None) -> None:
    """Show the collection's images, classes and builds, and how well each class is learned."""
    with existing(db) as collection:
        facts = collection.info()
    if as_json:
        return print_json(facts)
    say(f"Images: {', '.join(f'{n} {split}' for split, n in facts['images'].items()) or 'none'}")
    say(f"Magnification: {_MAGNIFICATIONS[facts['magnification']]}")
    say(f"Classes ({len(facts['classes'])}): {', '.join(facts['classes'])}\n")
    rows = [
        (name, build["images"], round(build["bytes"] / 1e6), ", ".join(build["tuned"]))
        for name, build in facts["builds"].items()
    ]
    print_table(["build", "images", "MB", "tuned"], rows)
    if step := facts["pixel_step"]:
        _print_pixel_step(step, facts["classes"])


def _print_pixel_step(step: dict[str, Any], classes: list[str]) -> None:
    labels = "strokes" if step["from_strokes"] else "masks"
    say(f"\nChosen on held-out pixels, from the {labels} of {step['images']} of the images:")
    say(f"Resolution: a patch spans {step['patch_side']:.1f} pixels")
    say("Weights: pixel step {network_weight:.2f}, patch scores {patch_weight:.2f}".format(**step))
    say(f"The pixel step changes the mean IoU by {100 * step['gain']:+.1f} points\n")
    iou = step["held_out_iou"]
    rows = [(name, f"{iou[name]:.1%}" if name in iou else "too few to test") for name in classes]
    print_table(["class", "held-out IoU"], rows)
    if step["from_strokes"]:
        say("\nStrokes lie where a class is plain, so a high IoU on them is no sign to stop.")
