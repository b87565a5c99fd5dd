import logging
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

import superdb
from superdb import SuperdbError
from superdb.core.waiting import polling
from superdb.store import queries, watchdog
from superdb.store.database import Database
from superdb.store.server import privileges
from superdb.store.server.location import locate


def postmaster(folder):
    path = folder / "data" / "postmaster.pid"
    return int(path.read_text().split()[0]) if path.exists() else None


def socket_folder(collection):
    return Path(conninfo_to_dict(collection.url)["host"])


def test_processes_share_a_server_and_the_last_one_out_stops_it(folder):
    other = [sys.executable, "-m", "superdb", "info", "--db", folder]
    with superdb.open(folder) as collection:
        first = postmaster(folder)
        subprocess.run(other, check=True, capture_output=True)
        assert postmaster(folder) == first
        assert collection.sql("SELECT 1 AS one") == [{"one": 1}]
    assert postmaster(folder) is None


@pytest.mark.parametrize("namespaces", [True, False])
def test_it_runs_privately_in_a_deep_private_tree(tmp_path, monkeypatch, namespaces):
    if not namespaces:  # as in Docker; this matters to root alone
        monkeypatch.setattr(privileges, "_has_user_namespaces", lambda: False)
    parent = tmp_path / ("long name, é " * 12)
    parent.mkdir(mode=0o700)
    with superdb.open(parent / "db") as collection:
        sockets = socket_folder(collection)
        assert collection.sql("SHOW listen_addresses") == [{"listen_addresses": ""}]
        for folder in (parent, parent / "db", sockets):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not sockets.exists()


@pytest.fixture(scope="session")
def stopped_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("stopped") / "db"
    with superdb.open(path) as collection:
        collection.add_class("kept")
    return path


@pytest.fixture
def folder(stopped_folder, tmp_path):
    """A database with one class. Copying is quicker than initdb."""
    return shutil.copytree(stopped_folder, tmp_path / "db")


def kill_server(folder):
    pid = postmaster(folder)
    children = psutil.Process(pid).children()
    os.kill(pid, signal.SIGKILL)
    psutil.wait_procs(children, timeout=0.3)


def test_open_collections_outlive_their_server(folder):
    with superdb.open(folder) as collection, superdb.open(folder) as other:
        assert other.classes == {0: "kept"}
        kill_server(folder)
        assert collection.add_class("new") == 1
        assert other.classes == {0: "kept", 1: "new"}
        kill_server(folder)
        assert len(collection.sql("SELECT * FROM classes")) == 2
    assert postmaster(folder) is None
    with pytest.raises(SuperdbError, match="closed"):
        collection.info()
    assert postmaster(folder) is None


def test_leaving_during_crash_recovery_stops_the_server(folder):
    with superdb.open(folder) as collection:
        writer = collection.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
        os.kill(writer[0]["pid"], signal.SIGKILL)
    assert postmaster(folder) is None
    with superdb.open(folder) as again:
        assert again.classes == {0: "kept"}


def test_a_copy_of_a_folder_in_use_leaves_the_original_alone(folder, tmp_path):
    with superdb.open(folder) as original:
        original.keep_running()
        first = postmaster(folder)
        shutil.copytree(folder, tmp_path / "copy")
        original.keep_running(False)
        with superdb.open(tmp_path / "copy") as copied:
            copied.add_class("only in the copy")
        assert postmaster(tmp_path / "copy") is None
        with superdb.open(folder) as again:
            assert again.classes == {0: "kept"}
        assert postmaster(folder) == first


def test_a_removed_socket_is_made_again(folder):
    with superdb.open(folder) as collection:
        shutil.rmtree(socket_folder(collection))
        with superdb.open(folder) as again:
            assert again.classes == collection.classes == {0: "kept"}


def test_a_folder_can_be_renamed_while_in_use(folder, tmp_path):
    with superdb.open(folder) as collection:
        renamed = folder.rename(tmp_path / "renamed")
        with superdb.open(renamed) as again:
            assert again.add_class("new") == 1
        kill_server(renamed)
        assert len(collection.classes) == 2
    assert postmaster(renamed) is None and not folder.exists()


def test_a_folder_deleted_while_in_use_is_not_made_again(folder):
    with superdb.open(folder) as collection:
        kill_server(folder)
        shutil.rmtree(folder)
        with pytest.raises(SuperdbError, match="was deleted"):
            collection.info()
    assert not folder.exists()


def test_a_folder_that_came_back_from_a_zip_is_repaired(folder):
    for path in sorted([folder, *folder.rglob("*")], reverse=True):
        path.chmod(0o755)
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    with superdb.open(folder) as collection:
        assert collection.classes == {0: "kept"}
        collection.sql("CHECKPOINT", write=True)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("lost", ["PG_VERSION", "global/pg_control"])
def test_a_folder_that_lost_files_is_explained_and_left_alone(folder, lost):
    (folder / "data" / lost).unlink()
    with pytest.raises(SuperdbError, match="restore a backup"):
        superdb.open(folder)
    assert (folder / "data" / "base").is_dir() and not (folder / "data" / lost).exists()


def test_only_a_folder_of_ones_own_is_found_unnamed(tmp_path, monkeypatch):
    theirs = tmp_path / ".superdb"
    (theirs / "data" / "global").mkdir(parents=True)
    (below := tmp_path / "mine").mkdir()
    monkeypatch.chdir(below)
    assert locate(None, create=False) == theirs
    monkeypatch.setattr(os, "geteuid", lambda: theirs.stat().st_uid + 1)
    assert locate(None, create=True) == below / ".superdb"
    assert locate(tmp_path, create=False) == theirs
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SuperdbError, match="--db"):
        locate(None, create=True)


def test_a_databases_pgvector_follows_the_install(folder):
    version = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
    with superdb.open(folder) as collection:
        installed = collection.sql(version)
        older = "UPDATE pg_extension SET extversion = '0.8.0' WHERE extname = 'vector'"
        collection.sql(older, write=True)
        with superdb.open(folder):
            assert collection.sql(version) == installed


def test_connections_dropped_while_idle_are_replaced(empty):
    database = Database(empty.url)
    with database.connection(), database.connection(), database.connection():
        pass
    empty.sql(
        """SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity
           WHERE datname = current_database() AND pid <> pg_backend_pid()""",
        write=True,
    )
    with database.connection() as connection:
        assert connection.execute("SELECT 1").fetchone() == (1,)
    assert empty.add_class("sky") == 0


def test_a_long_wait_says_what_it_is_for(empty, caplog, monkeypatch):
    monkeypatch.setattr(watchdog, "QUIET_SECONDS", 0.1)
    caplog.set_level(logging.INFO, "superdb")
    with ThreadPoolExecutor() as threads, psycopg.connect(empty.url) as notebook:
        notebook.execute("LOCK classes")
        blocked = threads.submit(empty.sql, "SELECT * FROM classes")
        cause = f"its transaction (PostgreSQL's process {notebook.info.backend_pid})"
        assert any(cause in caplog.text for _ in takewhile(lambda s: s < 30, polling("a test")))
    assert blocked.result() == []


@pytest.mark.parametrize("has_reader", [True, False], ids=["embedded", "own server"])
def test_reading_sql_cannot_touch_the_machine(empty, tmp_path, monkeypatch, has_reader):
    target = tmp_path / "written"
    refused = [f"COPY classes TO '{target}'", f"COPY classes TO PROGRAM 'touch {target}'"]
    if has_reader:
        refused.append(f"DO $$ BEGIN RESET ROLE; {refused[0]}; END $$")
    else:
        monkeypatch.setattr(queries, "READER", "absent")
    for query in refused:
        with pytest.raises(SuperdbError, match="permission denied"):
            empty.sql(query)
    assert not target.exists()
    empty.sql("CREATE SCHEMA superdb; CREATE TABLE mine AS SELECT 1 AS one", write=True)
    assert empty.sql("SELECT * FROM mine") == [{"one": 1}]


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


def test_tcp_needs_the_password_and_errors_never_show_one(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with superdb.open(folder, port=port) as collection:
        with superdb.open(collection.keep_running(False)) as remote:
            assert remote.info()["images"] == {}
            assert remote.sql("SELECT name FROM classes") == [{"name": "kept"}]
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
