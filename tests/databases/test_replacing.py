"""A replace touches the twin's tables alone, leaves no real value that can be removed, and says what is true."""

import contextlib
import select
import socket
import sqlite3
import threading
import warnings
from pathlib import Path

import polars as pl
import pytest
from database_servers import SYSTEMS, is_mariadb, numbers

import tabtwin
from tabtwin.databases.writing import claimed, drafted_tables
from tabtwin.io.formats import as_table
from tabtwin.tables.output import Output

SERVERS = ("postgres", "mysql")
PEOPLE = "CREATE TABLE people (id int PRIMARY KEY, name varchar(200))"
TWIN = pl.DataFrame({"id": [1_001, 1_002], "name": ["made", "up"]})
BOTH = {"people": TWIN, "pets": pl.DataFrame({"kind": ["cat"]})}


def with_people(database, definition=PEOPLE, count=300):
    database.run(definition)
    database.insert("people", [{"id": at, "name": f"realperson{at} " * 9} for at in range(1, count + 1)])
    return database


def replace(address, tables=None):
    """Returns the notes."""
    with warnings.catch_warnings(record=True, action="always") as notes:
        tabtwin.write(tables or {"people": TWIN}, str(address), replace=True)
    return " ".join(str(note.message) for note in notes)


def assert_refused(target, match, address=None, tables=None):
    before = target.contents()
    with pytest.raises(tabtwin.TabtwinError, match=match):
        replace(address or target, tables)
    assert target.contents() == before


def is_on_disk(word=b"realperson"):
    return any(word in file.read_bytes() for file in Path().iterdir() if file.is_file())


def test_a_duckdb_file_keeps_no_replaced_byte_and_all_else_that_it_had(new):
    target = with_people(new("duckdb"), PEOPLE.replace("varchar(200)", "varchar UNIQUE"))
    target.run(
        "CREATE SCHEMA kept;\nCREATE SEQUENCE kept.numbers;\nCREATE MACRO twice(x) AS 2 * x;\n"
        "CREATE TABLE kept.staff (id int PRIMARY KEY DEFAULT nextval('kept.numbers'), "
        "boss int REFERENCES kept.staff (id));\n"
        "CREATE VIEW names AS SELECT name FROM people;\n"
        "INSERT INTO kept.staff (boss) VALUES (NULL);\nINSERT INTO kept.staff (boss) VALUES (1)"
    )
    assert is_on_disk()
    assert "These keep their rows: kept.staff" in replace(target)
    assert not is_on_disk()
    assert target.run("SELECT twice(count(*)) FROM names") == [(4,)]
    assert target.run("INSERT INTO kept.staff (boss) VALUES (2);\nFROM kept.staff ORDER BY 1") == [
        (1, None),
        (2, 1),
        (3, 2),
    ]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_sqlite_file_keeps_no_replaced_byte_in_free_pages_its_log_or_a_search_index(new, journal):
    target = new("sqlite")
    with contextlib.closing(target.connect()) as application:
        application.executescript(
            f"""PRAGMA journal_mode = {journal}; PRAGMA secure_delete = OFF; {PEOPLE};
            CREATE TABLE gone (name); CREATE VIRTUAL TABLE words USING fts5(name, content='people', content_rowid='id');
            CREATE VIRTUAL TABLE copies USING fts5(name);
            CREATE TRIGGER added AFTER INSERT ON people BEGIN INSERT INTO copies (rowid, name) VALUES (new.id,
              new.name); END;
            CREATE TRIGGER dropped AFTER DELETE ON people BEGIN DELETE FROM copies WHERE rowid = old.id; END;
            CREATE TRIGGER kept AFTER DELETE ON people BEGIN INSERT INTO gone VALUES (old.name); END;
            CREATE TRIGGER guard BEFORE DELETE ON people WHEN old.id = 5 BEGIN SELECT RAISE(IGNORE); END;
            INSERT INTO people SELECT seq, 'realperson' || seq || printf('%150s', '') FROM {numbers(900)};
            INSERT INTO words (words) VALUES ('rebuild');
            CREATE TABLE backup AS SELECT * FROM people; DROP TABLE backup;"""
        )
        replace(target)
        assert not is_on_disk()
    assert target.run("SELECT rowid FROM words('made') UNION ALL SELECT rowid FROM copies('up')") == [
        (1_001,),
        (1_002,),
    ]
    assert target.run("DELETE FROM people;\nSELECT * FROM gone") == [("made",), ("up",)]


@pytest.mark.parametrize(("system", "suffix"), [("sqlite", "-wal"), ("duckdb", ".wal")])
def test_the_log_of_a_deleted_database_does_not_come_back_in_a_new_one(new, system, suffix):
    target = new(system)
    log = Path(f"{target}{suffix}")
    with contextlib.closing(target.connect()) as application:
        for sql in ["PRAGMA journal_mode = WAL"] * (system == "sqlite") + [
            PEOPLE,
            "INSERT INTO people VALUES (1, 'realperson')",
        ]:
            application.execute(sql)
        left = log.read_bytes()
    Path(str(target)).unlink()
    log.write_bytes(left)
    replace(target)
    assert target.run("SELECT * FROM people") == TWIN.rows()
    assert not is_on_disk()


def test_postgres_keeps_no_replaced_value_in_statistics_views_or_by_a_trigger(new):
    target = with_people(new("postgres"))
    target.run(
        "CREATE VIEW names AS SELECT name FROM people;\nCREATE MATERIALIZED VIEW first AS TABLE names;\n"
        "CREATE MATERIALIZED VIEW second AS TABLE first;\nCREATE TABLE gone (name text);\n"
        "CREATE FUNCTION keep() RETURNS trigger AS $$ BEGIN INSERT INTO gone SELECT name FROM people; "
        "RETURN NULL; END $$ "
        "LANGUAGE plpgsql;\nCREATE TRIGGER kept BEFORE TRUNCATE ON people EXECUTE FUNCTION keep();\nANALYZE"
    )
    in_statistics = "SELECT count(*) FROM pg_stats WHERE histogram_bounds::text LIKE '%realperson%'"
    assert target.value(in_statistics) == 3
    assert "write-ahead log, backups, the files of pg_statistic" in replace(target)
    assert target.value(in_statistics) == 0
    assert target.run("TABLE second") == [("made",), ("up",)]
    assert target.run("TRUNCATE people;\nTABLE gone") == [("made",), ("up",)]
    target.run("INSERT INTO people VALUES (1, 'realperson');\nDROP TRIGGER kept ON people")
    notes = replace(target.with_role("ALL", on="people"))
    assert "the materialized view first" in notes
    assert "the statistics of people" in notes


def test_mysql_passes_no_replaced_row_to_a_trigger_or_a_history(new):
    target = with_people(new("mysql"))
    target.run(
        "CREATE TABLE gone (name text);\n"
        "CREATE TRIGGER kept AFTER DELETE ON people FOR EACH ROW INSERT INTO gone VALUES (OLD.name)"
    )
    unaware = target.with_role("SELECT, INSERT, DELETE")
    with contextlib.suppress(tabtwin.TabtwinError):
        replace(unaware)
    assert target.run("SELECT * FROM gone") == []
    assert "undo and redo logs, backups, its doublewrite file" in replace(target, BOTH)
    assert target.contents() == {"gone": [], "people": list(map(repr, TWIN.rows())), "pets": ["('cat',)"]}
    if is_mariadb():
        target = with_people(new("mysql"), f"{PEOPLE} WITH SYSTEM VERSIONING")
        replace(target)
        assert target.value("SELECT count(*) FROM people FOR SYSTEM_TIME ALL") == 2


def test_postgres_spares_heirs_hidden_rows_and_foreign_partitions(new):
    target = with_people(new("postgres"))
    target.run("CREATE TABLE heirs () INHERITS (people);\nINSERT INTO heirs VALUES (7, 'kept')")
    assert "These keep their rows: heirs" in replace(target)
    assert target.run("TABLE heirs") == [(7, "kept")]
    target.run(
        "CREATE TABLE notes (person int REFERENCES people);\nINSERT INTO notes VALUES (1001);\n"
        "ALTER TABLE notes ENABLE ROW LEVEL SECURITY"
    )
    assert_refused(target, "row-level security", target.with_role("ALL"))
    elsewhere, target = with_people(new("postgres")), new("postgres")
    target.run(
        "CREATE EXTENSION postgres_fdw;\nCREATE SERVER there FOREIGN DATA WRAPPER postgres_fdw "
        f"OPTIONS (host '127.0.0.1', port '{elsewhere.port}', dbname '{elsewhere.name}');\n"
        "CREATE USER MAPPING FOR postgres SERVER there OPTIONS (user 'postgres');\nCREATE TABLE people (id int, "
        "name text) PARTITION BY RANGE (id);\n"
        "CREATE FOREIGN TABLE far PARTITION OF people DEFAULT SERVER there OPTIONS (table_name 'people')"
    )
    assert_refused(elsewhere, "foreign table", target)
    assert_refused(target, "foreign table")


def test_postgres_names_what_it_cannot_clear_and_clears_what_an_empty_twin_would_leave(new):
    target = with_people(new("postgres"))
    target.run(
        "CREATE FUNCTION names() RETURNS SETOF text AS 'SELECT name FROM public.people' LANGUAGE sql;\n"
        "CREATE MATERIALIZED VIEW copied AS SELECT names();\nSELECT lo_from_bytea(0, 'real');\nANALYZE people"
    )
    assert "the materialized view copied, its large objects" in replace(target, {"people": TWIN.clear()})
    assert target.value("SELECT count(*) FROM pg_stats WHERE tablename = 'people'") == 0
    target.run("CREATE TABLE heirs () INHERITS (people);\nINSERT INTO heirs VALUES (7, 'realperson')")
    assert "These keep their rows: heirs" in replace(target)


def test_no_table_is_taken_for_another_by_its_letter_case_its_dots_or_its_schema(new):
    source, target = new("postgres"), with_people(new("postgres"))
    source.run('CREATE TABLE "People" AS SELECT 1 AS id;\nCREATE SCHEMA a;\nCREATE TABLE a.b AS SELECT 1 AS id')
    tabtwin.write(str(source), str(target), replace=True)
    assert target.run('SELECT count(*) FROM people UNION ALL SELECT count(*) FROM "People"') == [(300,), (1,)]
    with pytest.raises(tabtwin.TabtwinError, match=r"a\.b would lie outside"):
        tabtwin.write(str(source), f"{target}?schema=twin", replace=True)
    target.run('CREATE TABLE "a.b" (id int)')
    assert_refused(target, r"two tables are called a\.b")


@pytest.mark.parametrize("others", [{}, {"log": TWIN.select("id")}])
def test_mysql_owns_up_to_what_a_trigger_wrote_past_the_transaction(new, others):
    target = with_people(new("mysql"))
    target.run(
        "CREATE TABLE log (id int) ENGINE = MyISAM;\n"
        "CREATE TRIGGER logged AFTER INSERT ON people FOR EACH ROW INSERT INTO log VALUES (NEW.id)"
    )
    with pytest.raises(tabtwin.TabtwinError, match="but for what its triggers may have written to log"):
        replace(target, {"people": TWIN.with_columns(id=1)} | others)
    assert target.value("SELECT count(*) FROM people") == 300


def test_postgres_takes_the_schema_that_the_tables_came_from(new):
    source, target = new("postgres"), with_people(new("postgres"))
    for database in (source, target):
        database.run("CREATE SCHEMA sales;\n" + PEOPLE.replace("people", "sales.people"))
    source.run("INSERT INTO sales.people VALUES (5, 'five')")
    for reading, writing in (
        (f"{source}?schema=sales", str(target)),
        (str(source), f"{target}?options=-csearch_path%3Dsales"),
    ):
        tabtwin.write(reading, writing, replace=True)
        assert target.run("SELECT count(*) FROM people UNION ALL SELECT id FROM sales.people") == [(300,), (5,)]


def test_postgres_keeps_to_a_search_path_that_the_address_sets(new):
    source, target = with_people(new("postgres")), with_people(new("postgres"))
    source.run("DELETE FROM people WHERE id > (SELECT min(id) FROM people)")
    target.run("CREATE SCHEMA twin;\n" + PEOPLE.replace("people", "twin.people"))
    tabtwin.write(str(source), f"{target}?options=-csearch_path%3Dtwin", replace=True)
    assert target.run("SELECT count(*) FROM people UNION ALL SELECT count(*) FROM twin.people") == [(300,), (1,)]


def test_mysql_spares_rows_that_point_from_where_the_user_cannot_see(new):
    target, other = with_people(new("mysql")), new("mysql")
    assert_refused(target, "cannot see", target.with_role("ALL", on="people"))
    other.run(
        f"CREATE TABLE bills (person int, FOREIGN KEY (person) REFERENCES {target.name}.people (id));\n"
        "INSERT INTO bills VALUES (1)"
    )
    assert_refused(target, rf"rows of {other.name}\.bills point at")
    assert_refused(target, "rows of another database point at", target.with_role("ALL"))
    other.run("DELETE FROM bills")
    replace(target.with_role("ALL"))
    assert target.run("SELECT * FROM people") == TWIN.rows()


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_mysql_is_as_it_was_after_any_failure_before_the_publication(new, engine):
    target = with_people(new("mysql"), f"{PEOPLE} ENGINE = {engine}")
    assert_refused(target, "is as it was", tables=BOTH | {"people": TWIN.with_columns(id=1)})
    target.run("CREATE VIEW pets AS SELECT 1 AS kind")
    assert_refused(target, "has a view 'pets'", tables=BOTH)
    target.run("DROP VIEW pets")
    replace(target, BOTH)
    assert target.contents() == {"people": list(map(repr, TWIN.rows())), "pets": ["('cat',)"]}


def test_a_new_foreign_key_takes_the_type_of_the_parent_that_the_target_has(new):
    source, target = new("sqlite"), with_people(new("mysql"))
    source.run(
        "CREATE TABLE people (id integer PRIMARY KEY);\nCREATE TABLE pets (person integer REFERENCES people);\n"
        "INSERT INTO people VALUES (1);\nINSERT INTO pets VALUES (1)"
    )
    tabtwin.write(str(source), str(target), replace=True)
    with pytest.raises(Exception, match="foreign key"):
        target.run("INSERT INTO pets VALUES (2)")


def test_duckdb_takes_a_root_that_is_its_own_parent_and_a_schema_named_as_its_file(new):
    source, target = new("sqlite"), new("duckdb")
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, boss int NOT NULL REFERENCES t);\nINSERT INTO t VALUES (1, 1), (2, 1)"
    )
    with pytest.warns(tabtwin.TabtwinWarning, match="foreign key of boss"):
        tabtwin.write(str(source), str(target))
    assert target.run("FROM t ORDER BY id") == [(1, 1), (2, 1)]
    source = new("duckdb")
    source.run(f"CREATE SCHEMA {source.name};\nCREATE TABLE {source.name}.{source.name}.t AS SELECT 7 AS a")
    Path("elsewhere").mkdir()
    tabtwin.write(str(source), f"elsewhere/{source.name}.duckdb")
    assert tabtwin.read(f"elsewhere/{source.name}.duckdb").rows() == [(7,)]


@contextlib.contextmanager
def cutting_relay(port):
    """Passes all on to a local server, but cuts a connection once a COMMIT has reached it. Yields its own port."""
    peers = {}
    is_over = threading.Event()

    def relay():
        while not is_over.is_set():
            for end in select.select([listener, *peers], [], [], 0.05)[0]:
                if end is listener:
                    pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                    peers.update([pair, pair[::-1]])
                elif end in peers:
                    data = end.recv(2**16)
                    peers[end].sendall(data)
                    is_commit = data.endswith(b"\x03COMMIT") or b"\0COMMIT\0" in data
                    if is_commit:
                        peers[end].recv(2**16)
                    if is_commit or not data:
                        other = peers.pop(end)
                        peers.pop(other).close()
                        other.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            is_over.set()
            thread.join()
            for end in peers:
                end.close()


@pytest.mark.parametrize("system", SERVERS)
def test_a_connection_that_is_cut_at_the_commit_leaves_a_whole_twin_and_no_false_claim(new, system):
    target = with_people(new(system))
    plain = "sslmode=disable" if system == "postgres" else "ssl_mode=disabled"
    with cutting_relay(target.port) as port, pytest.raises(tabtwin.TabtwinError, match="either the whole twin or"):
        replace(str(target).replace(f":{target.port}/", f":{port}/") + f"?{plain}", BOTH)
    assert target.contents() == {"people": list(map(repr, TWIN.rows())), "pets": ["('cat',)"]}


@pytest.mark.parametrize("system", SERVERS)
def test_of_two_runs_at_once_the_second_is_refused(new, system):
    target = new(system)
    with claimed(Output.of(str(target))):
        assert_refused(target, "Another run")
    replace(target)


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("has_rows", [False, True])
def test_a_draft_that_is_not_published_leaves_nothing(new, system, has_rows):
    target = with_people(new(system)) if has_rows else new(system)
    before = target.contents(), sorted(Path().iterdir())
    tables = {name: (table.layout, [table.frame]) for name, frame in BOTH.items() for table in [as_table(frame)]}
    with drafted_tables(Output.of(str(target), replace=True), tables):
        pass
    assert (target.contents(), sorted(Path().iterdir())) == before


def test_an_old_sqlite_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    with pytest.raises(tabtwin.TabtwinError, match=r"3\.37 or later"):
        replace("new.sqlite")


def test_mysql_lets_no_trigger_reach_another_table_whoever_the_user_is(new):
    target, other = with_people(new("mysql")), new("mysql")
    target.run(
        "CREATE TABLE bills (person int);\nINSERT INTO bills VALUES (1);\n"
        "CREATE TRIGGER cleared AFTER DELETE ON people FOR EACH ROW DELETE FROM bills WHERE person = OLD.id"
    )
    unaware, owner = target.with_role("SELECT, INSERT, DELETE"), target.with_role("ALL")
    assert_refused(target, "(?i)trigger|right", unaware)
    other.run(
        f"CREATE TABLE kids (parent int, FOREIGN KEY (parent) REFERENCES {target.name}.people (id));\n"
        "INSERT INTO kids VALUES (1)"
    )
    assert_refused(target, "another database", owner)
    other.run("DROP TABLE kids")
    target.run("CREATE TABLE log (id int) ENGINE = MyISAM")
    for address in (unaware, owner):
        assert_refused(target, "(?i)trigger|right", address)
    target.run("DROP TABLE log")
    replace(owner)
    assert target.contents() == {"bills": ["(1,)"], "people": list(map(repr, TWIN.rows()))}


def test_mariadb_spares_a_sequence_of_a_tables_name_and_clears_the_history_of_an_emptied_table(new):
    target = new("mysql")
    if not is_mariadb():
        pytest.skip("MySQL has neither")
    with_people(target, f"{PEOPLE} WITH SYSTEM VERSIONING").run("DELETE FROM people;\nCREATE SEQUENCE pets")
    assert_refused(target, "has a sequence 'pets'", tables=BOTH)
    assert target.value("SELECT nextval(pets)") == 1
    assert "free space" not in replace(target)
    assert target.value("SELECT count(*) FROM people FOR SYSTEM_TIME ALL") == 2


def test_sqlite_spares_a_search_table_of_its_own_texts_and_other_tables_rowids(new):
    target = with_people(new("sqlite"))
    target.run(
        "CREATE VIRTUAL TABLE notes USING fts5(body);\nINSERT INTO notes VALUES ('only copy');\n"
        "CREATE TRIGGER cleared AFTER DELETE ON people BEGIN DELETE FROM notes; END;\n"
        "CREATE TABLE pages (body);\nINSERT INTO pages (rowid, body) VALUES (7, 'a')"
    )
    assert "VACUUM would renumber the rows of pages" in replace(target)
    assert target.run("SELECT rowid, body FROM notes UNION ALL SELECT rowid, body FROM pages") == [
        (1, "only copy"),
        (7, "a"),
    ]


def test_duckdb_keeps_its_triggers(new):
    target = with_people(new("duckdb"))
    target.run(
        "CREATE TABLE other (a int);\nCREATE TABLE log (a int);\nINSERT INTO other VALUES (1);\n"
        "CREATE TRIGGER logged AFTER INSERT ON other FOR EACH STATEMENT INSERT INTO log VALUES (1)"
    )
    replace(target)
    assert target.run("INSERT INTO other VALUES (2);\nFROM log") == [(1,)]


def test_postgres_clears_an_empty_indexs_statistics_and_sets_no_sequence_back(new):
    target = with_people(new("postgres"), PEOPLE.replace("id int", "id serial"))
    target.run(
        "CREATE INDEX ON people (upper(name)) WHERE name LIKE 'real%';\nANALYZE;\n"
        "SELECT setval('people_id_seq', 5001, false)"
    )
    replace(target)
    assert target.value("SELECT count(*) FROM pg_stats WHERE histogram_bounds::text ILIKE '%realperson%'") == 0
    assert target.value("SELECT nextval('people_id_seq')") > 5_000


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_table_that_only_has_the_twins_columns_is_filled_but_never_replaced(new, system):
    target = new(system)
    target.run("CREATE TABLE offices (id int PRIMARY KEY, name varchar(20), lease varchar(20))")
    tabtwin.write(TWIN, str(target), replace=True)
    assert target.value("SELECT count(*) FROM offices") == 2
    with pytest.raises(tabtwin.TabtwinError, match="'offices' has the twin's columns and has rows"):
        tabtwin.write(TWIN.head(1), str(target), replace=True)
    assert target.value("SELECT count(*) FROM offices") == 2


def test_postgres_clears_what_is_left_of_a_table_that_was_emptied_by_hand_and_of_an_empty_branch(new):
    target = with_people(
        new("postgres"),
        f"""{PEOPLE} PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF people FOR VALUES FROM (0) TO (1000) PARTITION BY HASH (id);
        CREATE TABLE early0 PARTITION OF early FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE late PARTITION OF people DEFAULT""",
    )
    target.run("CREATE MATERIALIZED VIEW names AS SELECT name FROM people;\nANALYZE;\nDELETE FROM people")
    assert "the free space of people" in replace(target)
    assert target.run("TABLE names") == [("made",), ("up",)]
    assert target.value("SELECT count(*) FROM pg_stats WHERE histogram_bounds::text LIKE '%realperson%'") == 0


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_mysql_truncates_no_table_whose_insert_trigger_it_cannot_try_out(new, engine):
    target = with_people(new("mysql"), f"{PEOPLE} ENGINE = {engine}")
    target.run(
        "CREATE TABLE texts (id int PRIMARY KEY);\nINSERT INTO texts VALUES (1001);\n"
        "CREATE TRIGGER added AFTER INSERT ON people FOR EACH ROW INSERT INTO texts VALUES (NEW.id);\n"
        + "CREATE TRIGGER dropped AFTER DELETE ON people FOR EACH ROW DELETE FROM texts"
        * (engine == "InnoDB")
    )
    assert_refused(target, "its trigger added")


@pytest.mark.parametrize("system", ["sqlite", "duckdb"])
@pytest.mark.parametrize("removal", ["DROP TABLE", "DELETE FROM"])
def test_a_file_is_cleared_of_rows_that_were_removed_by_hand(new, system, removal):
    target = with_people(new(system))
    target.run("CREATE TABLE kept AS SELECT 1 AS a")
    target.run("PRAGMA secure_delete = OFF;\n" * (system == "sqlite") + f"{removal} people")
    assert is_on_disk()
    replace(target)
    assert not is_on_disk()
    assert target.contents() == {"kept": ["(1,)"], "people": list(map(repr, TWIN.rows()))}


def test_postgres_refreshes_a_view_in_the_databases_own_time_zone(new):
    target = with_people(new("postgres"))
    target.run(
        f"ALTER DATABASE {target.name} SET TimeZone = 'UTC-9';\n"
        "CREATE MATERIALIZED VIEW days AS SELECT DISTINCT to_timestamp(80000 + id)::date::text FROM people"
    )
    replace(target)
    assert target.run("TABLE days") == [("1970-01-02",)]
