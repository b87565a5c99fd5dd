import os
import signal
import socket
import stat
import subprocess
import sys

import psycopg
import pytest

import superdb
from superdb import SuperdbError
from superdb.store.database import Database
from superdb.store.server import privileges


def postmaster(folder):
    path = folder / "data" / "postmaster.pid"
    return int(path.read_text().split()[0]) if path.exists() else None


def test_processes_share_a_server_and_the_last_one_out_stops_it(tmp_path):
    other = [sys.executable, "-m", "superdb", "info", "--db", tmp_path]
    with superdb.open(tmp_path) as collection:
        first = postmaster(tmp_path)
        subprocess.run(other, check=True, capture_output=True)
        assert postmaster(tmp_path) == first
        assert collection.sql("SELECT 1 AS one") == [{"one": 1}]
    assert postmaster(tmp_path) is None


@pytest.mark.parametrize("namespaces", [True, False])
def test_it_runs_privately_in_a_deep_private_tree(tmp_path, monkeypatch, namespaces):
    if not namespaces:  # as in Docker; this matters to root alone
        monkeypatch.setattr(privileges, "_has_user_namespaces", lambda: False)
    parent = tmp_path / ("long name, é " * 12)
    parent.mkdir(mode=0o700)
    with superdb.open(parent / "db") as collection:
        sockets = (parent / "db" / "sockets").readlink()
        assert collection.sql("SHOW listen_addresses") == [{"listen_addresses": ""}]
        for folder in (parent, parent / "db", sockets):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not sockets.exists()


def test_a_killed_server_comes_back_with_its_data(tmp_path):
    with superdb.open(tmp_path) as collection:
        collection.add_class("kept")
        os.kill(postmaster(tmp_path), signal.SIGKILL)
        with superdb.open(tmp_path) as again:
            assert again.classes == {0: "kept"}


def test_leaving_during_crash_recovery_stops_the_server(tmp_path):
    with superdb.open(tmp_path) as collection:
        collection.add_class("kept")
        writer = collection.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
        os.kill(writer[0]["pid"], signal.SIGKILL)
    assert postmaster(tmp_path) is None
    with superdb.open(tmp_path) as again:
        assert again.classes == {0: "kept"}


def test_reading_never_creates_a_database(tmp_path, monkeypatch, new_database):
    monkeypatch.chdir(tmp_path)
    for db in (None, tmp_path / "absent", new_database()):
        with pytest.raises(SuperdbError, match="superdb ingest"):
            superdb.open(db, create=False)
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(SuperdbError, match="new or empty folder"):
        superdb.open(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["photo.jpg"]


def test_tcp_needs_the_password_and_errors_never_show_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with superdb.open(tmp_path, port=port) as collection:
        with superdb.open(collection.keep_running(False)) as remote:
            assert remote.info()["images"] == {}
        for password in ("hunter2", "hun@ter2", "hun/ter2", "hun%ter2"):
            with pytest.raises(SuperdbError, match="password") as error:
                superdb.open(f"postgresql://superdb:{password}@127.0.0.1:{port}/postgres")
            assert "ter2" not in str(error.value)


def test_missing_rights_name_their_remedy(new_database):
    url = new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE ROLE guest LOGIN")
        with pytest.raises(SuperdbError, match="CREATE EXTENSION vector"):
            superdb.open(url.replace("superdb@", "guest@"))
        owner.execute("CREATE EXTENSION vector")
        with pytest.raises(SuperdbError, match="GRANT"):
            superdb.open(url.replace("superdb@", "guest@"))


def test_pgvector_in_another_schema_names_its_remedy(new_database):
    url = new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    with pytest.raises(SuperdbError, match="search_path"):
        superdb.open(url)


def test_a_servers_own_limit_is_not_blamed_on_the_disk(empty):
    limited = Database(f"{empty.url}&options=-cstatement_timeout%3D500")
    with pytest.raises(SuperdbError, match=r"gave up: .+ timeout"), limited.connection() as c:
        c.execute("SELECT pg_sleep(5)")


def test_a_server_without_pgvector_says_so(new_database, tmp_path):
    with pytest.raises(SuperdbError, match="Install pgvector"):
        superdb.open(f"{new_database()}&options=-cextension_control_path%3D{tmp_path}")


def test_the_users_own_tables_are_never_replaced(new_database):
    url = new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE TABLE images AS SELECT 7 AS mine")
        with pytest.raises(SuperdbError, match="database of its own"):
            superdb.open(url)
        assert owner.execute("SELECT * FROM images").fetchall() == [(7,)]
