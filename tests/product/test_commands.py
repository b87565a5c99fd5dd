import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import psycopg
import pytest
from PIL import Image
from scenes import CLASSES, ROAD, SUN, scene, write_scenes


@pytest.fixture
def run(tmp_path):
    def run(*arguments, status=0, cwd=tmp_path, stdin=None, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "superdb", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_the_demo_finds_the_motorcycle_and_its_database_serves_other_programs(run, tmp_path):
    assert "motorcycle_right.overlay.jpg" in run("demo").stdout
    results = tmp_path / "superdb-demo" / "results"
    names = json.loads((results / "motorcycle_right.json").read_text())["classes"]
    labels = np.asarray(Image.open(results / "motorcycle_right.labels.png"))
    assert (names[str(labels[220, 350])], names[str(labels[470, 200])]) == ("motorcycle", "floor")

    assert run("db", "shell", stdin="TABLE class_frequency", cwd=results).stdout.count("bench") == 1
    url = run("db", "url", cwd=results).stdout.strip()
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM images").fetchone() == (1,)
    run("db", "stop", cwd=results)
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)


def test_parse_writes_the_three_outputs_and_goes_on_past_a_bad_file(run, stocked, tmp_path):
    image, truth = scene(50)
    (tmp_path / "in").mkdir()
    Image.fromarray(image).save(tmp_path / "in" / "good.png")
    (tmp_path / "in" / "bad.jpg").write_text("no image")
    assert "bad.jpg" in run("parse", "in", "--out", "out", "--db", stocked.url, status=1).stderr
    assert (np.asarray(Image.open(tmp_path / "out" / "good.labels.png")) == truth).mean() > 0.95
    assert (tmp_path / "out" / "good.overlay.jpg").exists()
    segments = json.loads((tmp_path / "out" / "good.json").read_text())["segments"]
    assert {segment["class"] for segment in segments} == set(CLASSES)


def test_json_outputs_keep_the_contract(run, copy, scenes, tmp_path):
    def output(*arguments):
        return json.loads(run(*arguments, "--json", SUPERDB_DB=copy.url).stdout)

    info = output("info")
    assert (info["images"], info["classes"]) == ({"train": 12, "test": 3}, CLASSES)
    assert set(info["builds"]) == {"exemplars", "slico100"}
    (tmp_path / "list.txt").write_text("folder\\scene1.png\r\nscene2\r\n")
    scores = output("evaluate", "--images", "list.txt", "--method", "crf", "--set", "smoothing=0.1")
    assert (scores["images"], scores["settings"]["smoothing"]) == (2, 0.1)
    assert all(0.5 < scores[key] <= 1 for key in ("pixel_accuracy", "class_accuracy", "mean_iou"))
    assert (
        output("explain", scenes / "test/images/scene100.png", "--at", "3,110")["label"] == "grass"
    )
    mask = scene(3)[1]
    copy.relabel("scene3", np.where(mask == ROAD, SUN, mask))
    first = output("audit")[0]
    assert (first["image"], first["label"], first["suggested"]) == ("scene3", "sun", "road")
    assert {"score", "area", "box"} <= first.keys()


def test_users_text_stays_text_in_spreadsheets_and_terminals(run, empty):
    query = "SELECT '=cmd' AS \"@a\", -1 AS b, E'\\x1b[2J' AS c"
    rows = list(
        csv.reader(io.StringIO(run("sql", query, "--format", "csv", "--db", empty.url).stdout))
    )
    assert [row[:2] for row in rows] == [["'@a", "b"], ["'=cmd", "-1"]]
    assert "\x1b" not in run("sql", query, "--db", empty.url).stdout
    assert (
        json.loads(run("sql", query, "--format", "json", "--db", empty.url).stdout)[0]["@a"]
        == "=cmd"
    )


def test_mistakes_get_a_message_and_leave_nothing_behind(run, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").touch()
    assert "superdb ingest" in run("info", status=1).stderr
    assert "notes" in run("ingest", "notes", status=1).stderr
    assert "absent.zip" in run("db", "restore", "absent.zip", status=2).stderr
    assert not (tmp_path / ".superdb").exists()


def test_without_the_encoder_it_says_how_to_get_it_or_go_without(run, empty, tmp_path):
    offline = {
        "SUPERDB_CACHE": "cache",
        "HF_HOME": "hub",
        "HF_HUB_OFFLINE": "1",
        "SUPERDB_DB": empty.url,
    }
    write_scenes(tmp_path / "data", range(1))
    message = run("ingest", "data", status=1, SUPERDB_ENCODER_DIR="", **offline).stderr
    assert "SUPERDB_ENCODER_DIR" in message and "--method crf" in message
    run("ingest", "data", "--build", "slico100", **offline)
    assert "overlay" in run("parse", "data/images", "--method", "crf", **offline).stdout


def test_help_and_a_default_parse_avoid_the_heavy_imports(run, stocked, scenes):
    def imported(*arguments):
        lines = run(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
        return {line.split("|")[-1].strip() for line in lines}

    assert "numpy" not in imported("--help")
    assert not imported("info", "--db", stocked.url) & {"scipy", "onnxruntime"}
    modules = imported("parse", scenes / "test/images/scene100.png", "--db", stocked.url)
    assert "onnxruntime" in modules
    assert not modules & {"numba", "sklearn", "matplotlib", "fastapi", "sqlalchemy"}
