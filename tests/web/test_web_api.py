import io
import json
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import tifffile
from manual import blocks
from PIL import ExifTags, Image
from scenes import GRASS, ROAD, SKY, SUN, scene

import superdb
from superdb import UNLABELLED, SuperdbError
from superdb.formats import WRITTEN_FORMATS
from superdb.web import parameters
from superdb.web.serving import listen, serve
from superdb.workflows import build

STROKE = {"id": "one", "kind": "stroke", "label": ROAD, "size": 3, "points": [[5.5, 5.5]]}


def file_of(pixels, image_format="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


class Sent:
    """A photo on the server."""

    def __init__(self, api, reply):
        self.api, self.about = api, reply.raise_for_status().json()
        self.path = f"photos/{self.about['id']}"
        self.shape = self.about["height"], self.about["width"]

    def guess(self):
        """Labels, and confidence in percent."""
        data, size = (
            self.api.get(f"{self.path}/guess").raise_for_status().content,
            np.prod(self.shape),
        )
        return np.frombuffer(data, "<u2", size).reshape(self.shape), np.frombuffer(
            data[2 * size :], "u1"
        )

    def paint(self, label, left, top, right, bottom):
        corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
        edit = {"id": str(corners), "kind": "polygon", "label": label, "points": corners}
        self.api.post(f"{self.path}/edits", json=edit).raise_for_status()

    def save(self):
        return self.api.post(f"{self.path}/commit").raise_for_status().json()["stored"]


def upload(api, data, name="photo.png"):
    return Sent(api, api.post("photos", params={"name": name}, content=data))


def test_a_parse_is_the_python_calls(stocked, api_of):
    api, data = api_of(stocked), file_of(scene(200)[0])
    expected, photo = stocked.parse(data), upload(api, data)
    assert np.array_equal(photo.guess()[0], expected.labels)
    assert abs(photo.guess()[1].mean() - 100 * expected.confidence.mean()) < 1
    mask = api.post("parse", params={"format": "mask"}, content=data).content
    assert np.array_equal(Image.open(io.BytesIO(mask)), expected.labels)
    assert api.post("parse", content=data).json()["segments"][0]["class"] in ("sky", "grass")


@pytest.mark.parametrize("method", ["exemplar", "crf"])
def test_each_region_of_an_explanation_has_a_picture(stocked, api_of, method):
    api = api_of(stocked)
    photo, corner = upload(api, file_of(scene(200)[0])), {"x": 159, "y": 119, "method": method}
    found = api.get(f"{photo.path}/explanation", params=corner).json()
    assert found["label"] == "grass" and found["regions"]
    for region in found["regions"]:
        query = {"image": region["image"], "box": ",".join(map(str, region["box"]))}
        assert api.get("images/thumbnail", params=query).headers["content-type"] == "image/jpeg"


def test_only_methods_with_a_build_are_offered(copy, api_of):
    api = api_of(copy)
    assert api.get("collection").json()["methods"] == ["exemplar", "crf", "mrf", "local"]
    copy.drop_build("slico100")
    assert api.get("collection").json()["methods"] == ["exemplar"]


def test_requests_need_the_token_the_host_and_the_origin(stocked, api_of):
    api = api_of(stocked)
    token = api.base_url.path.split("/")[1]
    for path in ("/", "/main.js", "/api/collection", f"/{token[:-1]}/", f"/{token}x/", "/é/"):
        assert api.get(api.base_url.copy_with(path=path)).status_code == 403
    for header in ({"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert api.get("collection", headers=header).status_code == 403
    page = api.get(api.base_url.copy_with(path=f"/{token}"), follow_redirects=True)
    assert page.url.path == f"/{token}/"
    assert "default-src 'none'" in page.raise_for_status().headers["content-security-policy"]


def test_mistakes_get_a_message(stocked, api_of, scenes, monkeypatch):
    api = api_of(stocked)
    photo = upload(api, file_of(scene(200)[0]))
    path_on_server = str(scenes / "train/images/scene0.png")
    for reply, words in [
        (api.post("parse", content=path_on_server), "not an image"),
        (api.post("photos", content=b""), "is empty"),
        (api.post("photos/stored", params={"image": path_on_server}), "No stored image"),
        (api.post("photos/stored", params={"image": "a\0b"}), "image: "),
        (api.get("photos/gone/guess"), "Send it again"),
        (api.get(f"{photo.path}/guess?method=magic"), "no method magic"),
        (api.get(f"{photo.path}/explanation?x=999&y=0"), "outside the image"),
        (api.get("images/thumbnail?image=scene0&box=150,0,50,5"), "not inside"),
        (api.post("classes?name=+"), "printable"),
        (api.post("classes/77/delete"), "merged or deleted"),
        (api.post("audit/none/fix"), "Run the audit again"),
        (api.post("images/remove", json=["a\0"]), "pattern"),
        (api.get("photos/image-999"), "was removed"),
        (api.get(f"{photo.path}/tiles/0/9/0"), "not inside"),
        (api.get(f"{photo.path}/tiles/0/0/0?bands=4"), "bands 1 to 3"),
        (api.get(f"{photo.path}/labels/0/0/0?plane=1"), "planes 0 to 0"),
        (api.get(f"{photo.path}/download?format=gif"), "gif"),
        (api.post(f"{photo.path}/edits", json=STROKE | {"label": 777}), "id 777"),
        (api.post(f"{photo.path}/edits", json=STROKE | {"points": []}), "points"),
    ]:
        assert reply.is_client_error and words in reply.json()["error"]
    monkeypatch.setattr(parameters, "MAX_UPLOAD_BYTES", 1000)
    assert api.post("photos", content=iter([bytes(600)] * 2)).status_code == 413


def test_a_turned_photo_is_saved_upright_with_a_high_class_id(few, api_of):
    api, exif = api_of(few), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    few.sql("INSERT INTO classes (id, name) VALUES (300, 'kite')", write=True)
    data = file_of(np.rot90(scene(200)[0]), "JPEG", exif=exif)
    photo = upload(api, data, "../up/turned.jpg")
    assert photo.save() is None
    photo.paint(300, 0, 0, 160, 40)
    assert photo.save().startswith("turned#")

    again = upload(api, data, "turned.jpg")
    again.paint(ROAD, 0, 100, 160, 120)
    again.save()
    expected = np.full((120, 160), UNLABELLED)
    expected[:40], expected[100:] = 300, ROAD
    assert np.array_equal(few.image("turned").mask, expected)
    assert api.get(f"{again.path}/labels/0/0/0").content == expected.astype("<u2").tobytes()
    download = zipfile.ZipFile(io.BytesIO(api.get(f"{again.path}/download?labels=truth").content))
    assert np.array_equal(Image.open(download.open("masks/turned.png")), expected)


def test_fixing_a_large_image_keeps_its_untouched_pixels(few, api_of, monkeypatch):
    api = api_of(few)
    mask = np.full((500, 3000), SKY, np.uint16)
    mask[1::2, 1500:] = GRASS  # stripes that no smaller copy could hold
    pixels = np.asarray(Image.fromarray(scene(200)[0]).resize((3000, 500)))
    few.drop_build("exemplars")  # which spares the test two fits
    monkeypatch.setattr(build, "update", lambda *_: None)
    few.add(file_of(pixels, "JPEG"), mask, "large")
    photo = Sent(api, api.post("photos/stored?image=large"))
    photo.paint(ROAD, 0, 0, 750, 500)
    photo.paint(UNLABELLED, 750, 0, 1500, 500)
    photo.save()
    mask[:, :750], mask[:, 750:1500] = ROAD, UNLABELLED
    assert np.array_equal(few.image("large").mask, mask)


def test_clients_parse_while_another_saves(few, api_of):
    api = api_of(few)
    photos = [upload(api, file_of(scene(seed)[0]), f"{seed}.png") for seed in range(200, 205)]
    photos[0].paint(SKY, 0, 0, 160, 30)
    with ThreadPoolExecutor(5) as clients:
        saved = clients.submit(photos[0].save)
        corners = clients.map(lambda photo: photo.guess()[0][0, 0], photos[1:])
    assert saved.result().startswith("200#")
    assert list(corners) == [SKY] * 4


@pytest.mark.parametrize("format", ["mask", *WRITTEN_FORMATS])
def test_a_download_comes_back_under_its_names(few, new_database, api_of, tmp_path, format):
    few.rename_class("road", 'Straße 2, "wet"')
    api, stored = api_of(few), few.image("scene100")
    query = {"format": format, "labels": "truth"}
    download = api.get(f"photos/image-{stored.id}/download", params=query).raise_for_status()
    (tmp_path / "download.zip").write_bytes(download.content)
    with superdb.open(new_database()) as other:
        assert not other.ingest(
            tmp_path / "download.zip", split="test", builds="exemplars"
        ).problems
        back = other.image("scene100")
        names = [
            np.vectorize(owner.classes.get)(image.mask)
            for owner, image in ((few, stored), (other, back))
        ]
    assert np.array_equal(back.pixels, stored.pixels) and np.mean(names[0] == names[1]) > 0.99


def test_a_large_scene_is_painted_and_stored_by_its_labelled_squares(empty, api_of, tmp_path):
    pixels = np.tile(scene(200)[0], (35, 26, 1))
    tifffile.imwrite(tmp_path / "scene.tif", pixels, tile=(256, 256))
    api = api_of(empty, [tmp_path / "scene.tif"])
    path = f"photos/{api.get('queue').json()['photos'][0]['id']}"
    tile = Image.open(io.BytesIO(api.get(f"{path}/tiles/0/7/8").content))
    assert np.array_equal(tile, pixels[4096:, 3584:4096])

    for name, y in (("sky", 2405.5), ("grass", 2510.5)):
        line = {"id": name, "label": empty.add_class(name), "points": [[2400.5, y], [2430.5, y]]}
        assert api.post(f"{path}/edits", json=STROKE | line).json()["by_window"]
    reply = api.get(f"{path}/guess?level=3")
    about = json.loads(reply.headers["x-guess"])
    (left, top, width, height), labels = about["box"], np.frombuffer(reply.content, "<u2")
    labels = labels[: width * height].reshape(height, width)
    assert about["step"] == 1 and labels[[2525 - top, 2630 - top], 2565 - left].tolist() == [0, 1]

    (piece,) = api.post(f"{path}/commit").raise_for_status().json()["pieces"]
    left, top, width, height = piece["box"]
    stored = empty.image(piece["image"])
    assert np.array_equal(stored.pixels, pixels[top : top + height, left : left + width])
    assert stored.mask[2510 - top, 2410 - left] == 1 and (stored.mask != UNLABELLED).sum() == 198
    restarted = api_of(empty, [tmp_path / "scene.tif"])
    assert restarted.get(path).json()["pieces"] == [piece]
    assert {0, 1} < set(np.frombuffer(restarted.get(f"{path}/labels/4/0/0").content, "<u2"))


def test_an_accepted_parse_keeps_thin_lines_on_a_large_image(empty, api_of, full_budget):
    lines = np.zeros((700, 1400), bool)
    lines[19::40] = lines[20::40] = lines[:, 29::50] = lines[:, 30::50] = True
    pixels = np.random.default_rng(0).normal(190 - 130 * lines, 8).clip(0, 255).astype(np.uint8)
    api = api_of(empty)
    path = upload(api, file_of(pixels)).path
    assert json.loads(api.get(f"{path}/guess").headers.get("x-guess", "null")) is None
    for number, (name, size, points) in enumerate(
        [
            ("ground", 30, [[56, 40], [56, 40]]),
            ("ground", 1, [[40.5, 21.5], [70.5, 21.5], [78.5, 21.5], [78.5, 58.5], [31.5, 58.5]]),
            ("line", 2, [[30, 20], [300, 20]]),
            ("line", 2, [[30, 20], [30, 300]]),
        ]
    ):
        stroke = {"id": str(number), "label": empty.add_class(name), "size": size, "points": points}
        api.post(f"{path}/edits", json=STROKE | stroke).raise_for_status()
        api.get(f"{path}/guess?box=0,0,320,320")
    assert json.loads(api.get(f"{path}/guess?level=1").headers["x-guess"])["step"] == 2
    api.post(f"{path}/edits", json={"id": "all", "kind": "accept"}).raise_for_status()
    download = zipfile.ZipFile(io.BytesIO(api.get(f"{path}/download?labels=truth").content))
    found = np.asarray(Image.open(download.open("masks/photo.png"))) == 1
    assert (found & lines).sum() / (found | lines).sum() > 0.8


def test_an_unsaved_stroke_changes_the_guess_and_the_answer_says_so(few, api_of):
    api, pixels = api_of(few), scene(200, 700, 900)[0]
    pixels[500:650, 30:250] = 200, 30, 160
    path, box = upload(api, file_of(pixels)).path, "box=64,544,64,64"

    def guessed():
        return set(np.frombuffer(api.get(f"{path}/guess?{box}").content, "<u2", 64 * 64).tolist())

    assert guessed() <= {SKY, GRASS, ROAD, SUN}
    flowers = few.add_class("flowers")
    line = {"label": flowers, "size": 30, "points": [[150, 540], [200, 540], [200, 620]]}
    api.post(f"{path}/edits", json=STROKE | line).raise_for_status()
    assert guessed() == {flowers}
    notes = [api.get(f"{path}/explanation?x={x}&y=570").json()["note"] for x in (101, 200)]
    assert "strokes make it flowers" in notes[0] and "is labelled flowers" in notes[1]
    api.post(f"{path}/undo")
    assert flowers not in guessed()


def test_a_taken_port_is_named(stocked):
    with listen(0) as taken, pytest.raises(SuperdbError, match=r"in use.*--port"):
        serve(stocked, taken.getsockname()[1])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_link_and_ends_cleanly(empty, scenes, tmp_path, ending):
    (tmp_path / "retinas").symlink_to(scenes / "test/images")
    typed = blocks("guides.md", "console", "From strokes")[0].split()[1:]
    command = [sys.executable, "-m", *typed, "--port", "0", "--db", empty.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as server:
        try:
            link = server.stdout.readline().split()[-1]
            assert link.startswith("http://127.0.0.1:")
            assert httpx.get(link, timeout=60, trust_env=False).is_success
            queue = httpx.get(f"{link}api/queue", timeout=60, trust_env=False).json()
            assert len(queue["photos"]) == 3
        finally:
            server.send_signal(ending)
    assert server.returncode == 0
