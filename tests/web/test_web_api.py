import io
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from PIL import ExifTags, Image
from scenes import GRASS, ROAD, SKY, scene

from superdb import UNLABELLED, SuperdbError
from superdb.web import workshop
from superdb.web.cache import BoundedCache
from superdb.web.serving import listen, serve


def file_of(pixels, image_format="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, **options)
    return buffer.getvalue()


class Held:
    """A photo on the server, with edits that start untouched."""

    def __init__(self, api, reply):
        self.api, self.about = api, reply.raise_for_status().json()
        self.path = f"photos/{self.about['id']}"
        self.edits = np.full((self.about["grid"]["height"], self.about["grid"]["width"]), -1, "<i4")

    def grid(self, verb, action, **query):
        reply = self.api.request(verb, f"{self.path}/{action}", params=query).raise_for_status()
        return np.frombuffer(reply.content, "<u2").reshape(self.edits.shape)

    def send_edits(self, action, **query):
        return self.api.post(f"{self.path}/{action}", params=query, content=self.edits.tobytes())


def upload(api, data, name="photo.png"):
    return Held(api, api.post("photos", params={"name": name}, content=data))


def test_a_parse_is_the_python_calls(stocked, api_of):
    api, data = api_of(stocked), file_of(scene(200)[0])
    expected, photo = stocked.parse(data), upload(api, data)
    assert np.array_equal(photo.grid("POST", "parse"), expected.labels)
    assert abs(photo.grid("GET", "confidence").mean() - 100 * expected.confidence.mean()) < 1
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
    photo.edits[0, 0] = 777
    for reply, words in [
        (api.post("parse", content=path_on_server), "not an image"),
        (api.post("photos", content=b""), "is empty"),
        (api.post("photos/stored", params={"image": path_on_server}), "No stored image"),
        (api.post("photos/stored", params={"image": "a\0b"}), "image: "),
        (api.post("photos/gone/parse"), "Send it again"),
        (api.post(f"{photo.path}/parse?method=magic"), "no method magic"),
        (api.get(f"{photo.path}/explanation?x=999&y=0"), "outside the image"),
        (api.post(f"{photo.path}/save", content=b"short"), "120 rows of 160"),
        (photo.send_edits("save"), "id 777"),
        (photo.send_edits("export"), "id 777"),
        (api.get("images/thumbnail?image=scene0&box=150,0,50,5"), "not inside"),
        (api.post("classes?name=+"), "printable"),
    ]:
        assert reply.is_client_error and words in reply.json()["error"]
    monkeypatch.setattr(workshop, "MAX_UPLOAD_BYTES", 1000)
    assert api.post("photos", content=iter([bytes(600)] * 2)).status_code == 413


def test_a_turned_photo_is_saved_upright_with_a_high_class_id(copy, api_of):
    api, exif = api_of(copy), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    copy.sql("INSERT INTO classes (id, name) VALUES (300, 'kite')", write=True)
    data = file_of(np.rot90(scene(200)[0]), "JPEG", exif=exif)
    photo = upload(api, data, "../up/turned.jpg")
    assert "nothing to save" in photo.send_edits("save").json()["error"]
    photo.edits[:40] = 300
    assert photo.send_edits("save").json() == {"stored": "turned"}

    again = upload(api, data, "turned.jpg")
    again.edits[100:] = ROAD
    again.send_edits("save").raise_for_status()
    expected = np.full((120, 160), UNLABELLED)
    expected[:40], expected[100:] = 300, ROAD
    assert np.array_equal(copy.image("turned").mask, expected)
    assert np.array_equal(again.grid("GET", "truth"), expected)
    exported = again.send_edits("export", labels="truth").content
    assert np.array_equal(Image.open(io.BytesIO(exported)), expected)


def test_fixing_a_24_megapixel_image_keeps_its_untouched_pixels(copy, api_of):
    api = api_of(copy)
    mask = np.full((4000, 6000), SKY, np.uint16)
    mask[1::2, 3000:] = GRASS  # stripes that no smaller grid could hold
    pixels = np.asarray(Image.fromarray(scene(200)[0]).resize((6000, 4000)))
    copy.add(file_of(pixels, "JPEG"), mask, "large")
    photo = Held(api, api.post("photos/stored?image=large"))
    assert photo.edits.shape == (853, 1280)
    photo.edits[:, :320], photo.edits[:, 320:640] = ROAD, UNLABELLED
    photo.send_edits("save").raise_for_status()
    mask[:, :1500], mask[:, 1500:3000] = ROAD, UNLABELLED
    assert np.array_equal(copy.image("large").mask, mask)


def test_clients_parse_while_another_saves(copy, api_of):
    api = api_of(copy)
    photos = [upload(api, file_of(scene(seed)[0]), f"{seed}.png") for seed in range(200, 205)]
    photos[0].edits[:30] = SKY
    with ThreadPoolExecutor(5) as clients:
        saved = clients.submit(photos[0].send_edits, "save")
        corners = clients.map(lambda photo: photo.grid("POST", "parse")[0, 0], photos[1:])
    assert saved.result().json() == {"stored": "200"}
    assert list(corners) == [SKY] * 4


def test_the_cache_forgets_the_least_recent_by_count_and_by_size():
    cache = BoundedCache(max_count=2, max_bytes=10)
    cache.put("a", "A", 1)
    cache.put("b", "B", 1)
    cache.get("a")
    cache.put("c", "C", 1)
    assert [cache.get(key) for key in "abc"] == ["A", None, "C"]
    cache.put("d", "D", 99)
    assert [cache.get(key) for key in "acd"] == [None, None, "D"]


def test_a_taken_port_is_named(stocked):
    with listen(0) as taken, pytest.raises(SuperdbError, match=r"in use.*--port"):
        serve(stocked, taken.getsockname()[1])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_link_and_ends_cleanly(empty, ending):
    command = [sys.executable, "-m", "superdb", "serve", "--port", "0", "--db", empty.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().split()[-1]
            assert link.startswith("http://127.0.0.1:")
            assert httpx.get(link, timeout=60, trust_env=False).is_success
        finally:
            server.send_signal(ending)
    assert server.returncode == 0
