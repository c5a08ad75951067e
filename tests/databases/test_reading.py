"""A read gets every row or stops, matches keys as the database does, and believes only what is enforced."""

import contextlib
import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import hypothesis
import polars as pl
import pytest
from database_servers import PASSWORD, SYSTEMS, Database, is_mariadb, mysql_server, numbers, program
from hypothesis import strategies
from support import need, run, unpacked

import tabtwin
from tabtwin.constraints.stand_ins import is_secret
from tabtwin.databases.duckdb.loading import DuckdbLoader
from tabtwin.databases.table_sets import read_database
from tabtwin.tables.address import address_of
from tabtwin.tables.definitions import ColumnDefinition, SqlType

PEOPLE = (
    f"CREATE TABLE people (id int PRIMARY KEY, age int);\nINSERT INTO people SELECT seq, 20 + seq % 50 "
    f"FROM {numbers(200)}"
)


def test_row_level_security_stops_a_read(new):
    source = new("postgres")
    source.run(
        f"{PEOPLE};\nALTER TABLE people ENABLE ROW LEVEL SECURITY;\nCREATE POLICY young ON people USING (age < 45)"
    )
    with pytest.raises(tabtwin.TabtwinError, match="BYPASSRLS"):
        tabtwin.read(source.with_role("SELECT"))


def test_a_column_that_is_not_read_needs_no_right(new):
    source = new("postgres")
    source.run(f"{PEOPLE};\nALTER TABLE people ADD password_hash text")
    twin = tabtwin.fit(source.with_role("SELECT (id, age)", on="people"), "independent", seed=0).sample()
    assert twin["password_hash"].to_list() == ["!"] * 200


def test_a_table_has_its_heirs_rows_unless_they_are_read_too(new):
    source = new("postgres")
    source.run(
        "CREATE TABLE a (x int);\nCREATE TABLE b () INHERITS (a);\nCREATE TABLE c (y int) INHERITS (a);\n"
        "INSERT INTO a VALUES (1);\nINSERT INTO b VALUES (2);\nINSERT INTO c VALUES (3, 4)"
    )
    assert {name: frame.rows() for name, frame in tabtwin.read(str(source)).items()} == {
        "a": [(1,)],
        "b": [(2,)],
        "c": [(3, 4)],
    }
    assert tabtwin.read(str(source), table="a").height == 3
    assert tabtwin.read(str(source), table=["a", "c"])["a"].rows() == [(1,), (2,)]


def test_a_mysql_servers_own_settings_hide_no_row_and_stop_no_replace(new):
    source, target = new("mysql"), new("mysql")
    for database in (source, target):
        database.run(PEOPLE)
    source.run("SET GLOBAL sql_select_limit = 1, GLOBAL sql_safe_updates = 1, GLOBAL max_join_size = 9")
    try:
        tabtwin.write(str(source), str(target), replace=True)
    finally:
        source.run("SET GLOBAL sql_select_limit = DEFAULT, GLOBAL sql_safe_updates = 0, GLOBAL max_join_size = DEFAULT")
    assert target.contents() == source.contents()


@pytest.mark.parametrize("system", ["sqlite", "postgres", "mysql"])
def test_a_foreign_key_is_matched_as_the_database_matches_it(new, system):
    source = new(system)
    key = {"sqlite": "text COLLATE NOCASE", "postgres": "citext", "mysql": "varchar(9)"}[system]
    source.run(
        "CREATE EXTENSION citext;\n"
        * (system == "postgres")
        + f"CREATE TABLE users (login {key} PRIMARY KEY, age int);\n"
        f"CREATE TABLE cards (login {key} PRIMARY KEY, FOREIGN KEY (login) REFERENCES users (login));\n"
        f"CREATE TABLE posts (login {key} NOT NULL, stars int, FOREIGN KEY (login) REFERENCES cards (login))"
    )
    source.insert("users", [{"login": f"user{at}", "age": at % 9} for at in range(60)])
    source.insert("cards", [{"login": f"User{at}"} for at in range(60)])
    source.insert("posts", [{"login": f"{('USER', 'user')[at // 60]}{at % 60}", "stars": at % 5} for at in range(120)])
    twin = tabtwin.fit(str(source), person="users", effort="fast", seed=0).sample(seed=0)
    assert {name: frame.height for name, frame in twin.items()} == {"users": 60, "cards": 60, "posts": 120}


@pytest.mark.parametrize("system", ["postgres", "mysql"])
def test_a_check_that_is_not_enforced_is_believed_only_if_the_rows_keep_it(new, system):
    source, target = new(system), new(system)
    if system == "mysql" and is_mariadb():
        pytest.skip("MariaDB enforces every check")
    words = "NOT VALID" if system == "postgres" else "NOT ENFORCED"
    source.run(
        f"{PEOPLE};\nALTER TABLE people ADD CHECK (age < 45) {words};\n"
        f"ALTER TABLE people ADD CHECK (age BETWEEN 9 AND 99) {words}"
    )
    assert "bounds = [9, 99]" in tabtwin.draft_schema(str(source))
    tabtwin.fit(str(source), "independent", seed=0).write(str(target), seed=0)
    assert target.value("SELECT max(age) FROM people") > 60


@pytest.mark.usefixtures("quick_marginals")
def test_under_a_budget_what_is_not_enforced_is_ignored(new):
    source = new("postgres")
    source.run(
        f"{PEOPLE};\nALTER TABLE people ADD CHECK (age BETWEEN 9 AND 99) NOT VALID;\nCREATE TABLE pets (owner int);\n"
        "INSERT INTO pets SELECT id FROM people;\nALTER TABLE pets ADD FOREIGN KEY (owner) REFERENCES people NOT VALID"
    )
    schema = {"public_definitions": True}
    model = tabtwin.fit(str(source), reading=tabtwin.ReadOptions(table="people"), schema=schema, epsilon=30)
    assert model.fitted.lone.table.layout.definition.checks == []
    assert 'to = "people"' in tabtwin.draft_schema(str(source))
    with pytest.raises(tabtwin.TabtwinError, match="pets"):
        tabtwin.fit(str(source), schema=schema, person="people", max_rows=1, epsilon=30)


@pytest.mark.parametrize("system", SYSTEMS)
def test_bytes_are_not_read_from_a_view_or_a_query_either(new, system):
    source = new(system)
    kind, cell = {"postgres": ("bytea", "'real'"), "duckdb": ("blob", "'real'")}.get(system, ("blob", "x'7265616c'"))
    source.run(
        f"{PEOPLE};\nALTER TABLE people ADD doc {kind};\nUPDATE people SET doc = {cell};\n"
        f"CREATE VIEW v AS SELECT * FROM people"
    )
    for reading in ({"table": "v"}, {"query": "SELECT age, doc FROM people"}):
        model = tabtwin.fit(str(source), "independent", reading=tabtwin.ReadOptions(**reading), seed=0)
        assert set(model.sample()["doc"]) == {b"\0"}
        assert not any(b"7265616c" in member for member in unpacked(model).values())


def test_a_mysql_twin_has_the_real_bits_and_valid_shapes(new):
    source, target = new("mysql"), new("mysql")
    srid = "" if is_mariadb() else "SRID 4326"
    source.run(
        f"CREATE TABLE t (bits bit(8), spot point NOT NULL {srid}, area multipolygon NOT NULL);\n"
        f"INSERT INTO t SELECT seq % 4, "
        f"st_geomfromtext('POINT(1 2)', 4326), st_geomfromtext('MULTIPOLYGON(((5 5,5 6,6 6,5 5)))') FROM {numbers(80)}"
    )
    tabtwin.fit(str(source), "independent", seed=0).write(str(target), seed=0)
    assert target.run("SELECT DISTINCT bits + 0, st_x(spot) FROM t ORDER BY 1") == [(bits, 0) for bits in range(4)]


def test_a_sqlite_table_that_is_named_as_part_of_its_search_index_is_read(new):
    source = new("sqlite")
    source.run(
        "CREATE TABLE pages_content (body);\nINSERT INTO pages_content VALUES ('a');\n"
        "CREATE VIRTUAL TABLE pages USING fts5(body, content='pages_content')"
    )
    assert tabtwin.read(str(source)).rows() == [("a",)]


def test_an_error_quotes_no_real_cell_and_no_end_of_a_password(new):
    source = new("sqlite")
    source.run("CREATE TABLE t AS SELECT CAST(x'5a715a71e9' AS text) AS name")
    for address in (source, "mysql://127.0.0.1:1/shop?password=a&ZqZq"):
        result = run("schema", address)
        assert (result.exit_code, "ZqZq" in result.output) == (2, False)


@hypothesis.given(strategies.text("ab1@:/?='\\ ", min_size=1).map(lambda text: f"Zq{text}Zq"))
def test_an_address_of_keywords_keeps_its_password_apart(password):
    quoted = re.sub(r"(['\\])", r"\\\1", password)
    address = address_of(f"host=a,b port = 1,2 password='{quoted}' dbname=shop sslmode=require")
    assert (address.password, address.settings) == (password, {"sslmode": "require"})
    assert str(address) == "postgresql://a:1,b:2/shop"


def test_postgres_takes_each_form_of_address_that_libpq_does(new):
    source = new("postgres")
    source.run(PEOPLE)
    for address in (
        f"host=127.0.0.1 port={source.port} user=postgres dbname={source.name}",
        source.address(host=f"127.0.0.1:{source.port},127.0.0.1"),
        f"{source}?options=-c%20statement_timeout%3D1",
    ):
        assert tabtwin.read(address).height == 200


@pytest.mark.parametrize(
    "text",
    [
        '[client]\npassword = "{}" # staging',
        "!includedir {folder}/more\n[mysqld]\npassword = wrong",
        "[client]\nuser=x\n  password='{}'",
    ],
)
def test_a_mysql_option_file_is_read_as_the_client_reads_it(new, text, monkeypatch):
    source = new("mysql")
    source.run(PEOPLE)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("more").mkdir()
    Path("more/login.cnf").write_text(f"[client]\npassword='{PASSWORD}'")
    Path(".my.cnf").write_text(text.format(PASSWORD, folder=Path.cwd()))
    assert tabtwin.read(source.with_role("SELECT").replace(f":{PASSWORD}", "")).height == 200


def test_mysql_verifies_what_its_tls_settings_ask_for(new):
    need(program("openssl"), "OpenSSL")
    plain = new("mysql")
    for name in ("right", "wrong"):
        made = f"req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} -days 2"
        subprocess.run(["openssl", *made.split()], check=True, capture_output=True)
    with mysql_server(
        f"--ssl-cert={Path('right.pem').resolve()}", f"--ssl-key={Path('right.key').resolve()}"
    ) as server:
        source = Database.new("mysql", server.port)
        source.run(PEOPLE)
        cipher = "SELECT variable_value <> '' AS a FROM {}.session_status WHERE variable_name = 'Ssl_cipher'"
        query = cipher.format("information_schema" if is_mariadb() else "performance_schema")
        for settings in (
            "",
            "ssl-mode=REQUIRED",
            "ssl_ca=right.pem",
            "ssl_ca=right.pem&ssl_verify_identity=false",
            "ssl_ca=wrong.pem&ssl_verify_cert=false",
        ):
            assert tabtwin.read(f"{source}?{settings}".rstrip("?"), query=query).item() == 1
        for settings in ("ssl_ca=wrong.pem", "ssl_verify_cert=true", "ssl_ca=right.pem&ssl_mode=verify_identity"):
            assert "TLS certificate" in run("schema", f"{source}?{settings}").output
        assert "ssl_ca none.pem cannot be used" in run("schema", f"{source}?ssl_ca=none.pem").output
    if is_mariadb():  # MySQL makes itself a certificate
        assert "SSL" in run("schema", f"{plain}?ssl_mode=required").output


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("people", "TRUNCATE people; INSERT INTO people VALUES (1, 1)"),
        ("ages", "ALTER TABLE young ALTER age TYPE bigint"),
        ("people", "ALTER TABLE people RENAME TO old; ALTER TABLE young RENAME TO people"),
        ("young", "DROP TABLE young CASCADE; CREATE TABLE young AS TABLE people; GRANT SELECT ON young TO PUBLIC"),
        ("parts", "TRUNCATE part"),
        ("parts", "ALTER TABLE parts DETACH PARTITION part"),
    ],
)
def test_postgres_stops_at_a_table_that_was_rewritten_after_the_snapshot(new, table, change, monkeypatch):
    source = new("postgres")
    source.run(
        f"{PEOPLE};\nCREATE TABLE young AS TABLE people;\nCREATE VIEW ages AS SELECT id FROM young;\n"
        "CREATE TABLE parts (id int) PARTITION BY LIST (id);\nCREATE TABLE part PARTITION OF parts DEFAULT;\n"
        "INSERT INTO parts VALUES (1)"
    )
    address, options = address_of(source.with_role("SELECT")), tabtwin.ReadOptions(table=table)
    assert read_database(address, options).tables[table].frame.height
    monkeypatch.setattr("tabtwin.databases.postgres.connection.Postgres._set_schema", lambda *given: source.run(change))
    with pytest.raises(tabtwin.TabtwinError, match="another session truncated or rewrote"):
        read_database(address, options)


def test_a_parent_may_be_named_as_a_keyword_and_a_nested_schema_is_named_as_the_cause(new):
    source = new("sqlite")
    source.run(
        "CREATE TABLE comment (id int PRIMARY KEY, parent int REFERENCES comment(id));\n"
        "INSERT INTO comment VALUES (1, NULL), (2, 1)"
    )
    target = new("sqlite")
    tabtwin.write(str(source), str(target))
    assert target.run('SELECT "table", "from" FROM pragma_foreign_key_list(\'comment\')') == [("comment", "parent")]
    source = new("duckdb")
    source.run(f"{PEOPLE};\nCREATE SCHEMA a;\nCREATE SCHEMA a.main;\nCREATE TABLE a.main.people (x int)")
    with pytest.raises(tabtwin.TabtwinError, match=r"schema a\.main is nested"):
        tabtwin.read(str(source))


def test_a_read_leaves_the_callers_own_lock_on_a_sqlite_file():
    def run_elsewhere(sql):
        script = (
            f"import sqlite3; own = sqlite3.connect('app.db', isolation_level=None); own.execute({sql!r}); own.close()"
        )
        subprocess.run([sys.executable, "-c", script], check=True)

    with contextlib.closing(sqlite3.connect("app.db", isolation_level=None)) as mine:
        mine.executescript("PRAGMA journal_mode = wal; CREATE TABLE t (x text); INSERT INTO t VALUES ('before')")
        tabtwin.read("app.db")
        run_elsewhere("SELECT * FROM t")
        mine.execute("INSERT INTO t VALUES ('mine')")
        run_elsewhere("INSERT INTO t VALUES ('theirs')")
    assert tabtwin.read("app.db")["x"].to_list() == ["before", "mine", "theirs"]


def test_a_duckdb_target_stays_locked_while_its_draft_is_filled(new, monkeypatch):
    target = new("duckdb")
    target.run("CREATE TABLE notes (x text)")
    fill = DuckdbLoader._fill
    tries = []

    def fill_beside_another(self, load):
        script = f"import duckdb; duckdb.connect({str(target)!r})"
        tries.append(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False))
        fill(self, load)

    monkeypatch.setattr(DuckdbLoader, "_fill", fill_beside_another)
    tabtwin.write(tabtwin.example_table(5), str(target), table="people")
    assert ["lock" in one.stderr for one in tries] == [True]


def test_bytes_past_the_servers_packet_stop_a_read_and_are_never_empty(new):
    source = new("mysql")
    source.run("CREATE TABLE docs (id int PRIMARY KEY, body longblob)")
    source.run("INSERT INTO docs VALUES (1, repeat('a', @@max_allowed_packet DIV 2 + 9))")
    if is_mariadb():
        with pytest.raises(tabtwin.TabtwinError, match="packet"):
            tabtwin.read(str(source))
    else:
        assert len(tabtwin.read(str(source))["body"][0]) == source.value("SELECT length(body) FROM docs")


@pytest.mark.parametrize(("places", "amount"), [(0, 1_234), (2, 12.34), (3, 1.234)])
def test_money_has_the_decimals_of_the_databases_currency(new, places, amount, monkeypatch):
    source, target = new("postgres"), new("postgres")
    source.run("CREATE TABLE prices (price money); INSERT INTO prices VALUES (12.34)")
    monkeypatch.setattr("tabtwin.databases.postgres.connection.MONEY_PLACES", f"SELECT {places}")
    assert float(tabtwin.read(str(source))["price"][0]) == amount
    tabtwin.write(str(source), str(target))
    assert target.run("SELECT price = 12.34::money FROM prices") == [(True,)]


@pytest.mark.parametrize("name", ["userpassword", "clientsecret", "oauth_token", "token", "password2", "smtpPassword"])
def test_a_secret_is_known_however_its_name_is_run_together(name):
    text = SqlType(family="text")
    assert is_secret(ColumnDefinition(name=name, type=text))
    assert not any(is_secret(ColumnDefinition(name=one, type=text)) for one in ("compass", "basalt", "token_type"))


def test_numbers_go_into_a_mysql_enum_as_labels(new):
    target = new("mysql")
    target.run("CREATE TABLE t (level enum('0', '1', '2', '3'), flags set('3', '1', '2'))")
    tabtwin.write({"t": pl.DataFrame({"level": [1, 3], "flags": [3, 1]})}, str(target))
    assert target.run("SELECT * FROM t") == [("1", "3"), ("3", "1")]


@pytest.mark.parametrize(
    ("wide", "value", "narrow"),
    [("text", "ab    ", "varchar(3)"), ("text", "01234", "int"), ("interval", "1 day 05:00", "interval day")],
)
def test_a_copied_value_that_the_target_would_cut_in_silence_is_refused(new, wide, value, narrow):
    source, target = new("postgres"), new("postgres")
    source.run(
        "CREATE TABLE people AS SELECT i AS id, i % 30 AS age FROM generate_series(1, 60) i;\n"
        f"CREATE TABLE codes (code {wide}); INSERT INTO codes VALUES ('{value}')"
    )
    target.run(f"CREATE TABLE codes (code {narrow})")
    model = tabtwin.fit(str(source), person="people", public=["codes"], effort="fast", seed=0)
    with pytest.raises(tabtwin.TabtwinError, match="Widen it"):
        model.write(str(target), seed=0)
