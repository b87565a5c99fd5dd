"""Makes this format's backup, once, from drawn scenes: run it from tests/ with `-m`."""

import tempfile
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from scenes import CLASSES, scene

import superdb
from superdb.store.schema import HEAD

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, superdb.open(folder) as collection:
        for name in CLASSES:
            collection.add_class(name)
        collection.add(scene(0, 60, 80)[0], scene(3, 60, 80)[1], "scene0")
        collection.relabel("scene0", scene(0, 60, 80)[1])
        collection.add(*scene(1, 60, 80), "scene1")
        collection.add(*scene(2, 60, 80), "scene2")
        collection.sql("UPDATE images SET split = 'test' WHERE name = 'scene2'", write=True)
        collection.drop_build("slico100")
        for build in ("exemplars", "slico30", "hsn"):
            collection.build(build)
        collection.parse(scene(4, 60, 80)[0], save=True)
        collection.backup(plain := Path(folder, "backup"))
        target = Path(__file__).with_name(f"format-{HEAD}.superdb")
        with ZipFile(plain) as source, ZipFile(target, "x", ZIP_DEFLATED) as smaller:
            for name in source.namelist():
                smaller.writestr(name, source.read(name))
