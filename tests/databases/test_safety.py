"""The source is only read, the target is written whole or not at all, and no password is shown."""

import dataclasses
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import hypothesis
import polars as pl
import pytest
from database_servers import PASSWORD, SYSTEMS, free_port
from database_tables import NEXT_CUSTOMER, SETTINGS, empty_shop, shop
from hypothesis import strategies
from support import run

import tabtwin
from tabtwin.databases import fetching
from tabtwin.io.formats import as_table, write_table
from tabtwin.tables.address import address_of
from tabtwin.tables.definitions import Check, Clause, Partitioning

SERVERS = ("postgres", "mysql")
KILLED = """
import os, signal, sys, tabtwin
from tabtwin.databases import loading
convert = loading.for_target
def dying(values, layout, *rest):
    if layout.name == "qty":
        os.kill(os.getpid(), signal.SIGKILL)
    return convert(values, layout, *rest)
loading.for_target = dying
tabtwin.write(sys.argv[1], sys.argv[2], replace=True)
"""


def error_of(result):
    [line] = [line for line in result.output.splitlines() if line.startswith("Error")]
    assert result.exit_code == 2
    assert "s3cret" not in result.output
    assert "word@" not in result.output
    return line


@pytest.mark.parametrize("system", ["sqlite", *SERVERS])
def test_a_write_between_the_reads_of_two_tables_is_not_seen(new, system, monkeypatch):
    source = shop(new(system))
    if system == "sqlite":
        source.run("PRAGMA journal_mode = WAL")
    orders = source.value('SELECT count(*) FROM "order"')
    read = fetching.raw_batches

    def interrupted(connection, relation, where):
        yield from read(connection, relation, where)
        if relation.definition.name == "customers":
            source.run(NEXT_CUSTOMER)
            source.run(
                """INSERT INTO "order" (customer_id, placed, state, total)
                SELECT max(id), '2024-01-01', 'open', 0 FROM customers"""
            )

    monkeypatch.setattr(fetching, "raw_batches", interrupted)
    tables = tabtwin.read(str(source), table=["customers", "order"])
    assert source.value('SELECT count(*) FROM "order"') == orders + 1
    assert tables["order"].height == orders


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("start", ["nothing", "rows"])
def test_a_failure_or_a_kill_at_the_last_table_leaves_the_target_as_it_was(new, system, start):
    source = shop(new("sqlite"), people=40)
    target = shop(new(system), people=25) if start == "rows" else new(system)
    before = target.contents()
    killed = subprocess.run([sys.executable, "-c", KILLED, str(source), str(target)], check=False, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert {name: rows for name, rows in target.contents().items() if not name.startswith("_tabtwin")} == before
    for breach in ("SET product_id = 999", "SET product_id = 1, qty = -1"):
        source.run(
            f"PRAGMA foreign_keys = 0;\nPRAGMA ignore_check_constraints = 1;\n"
            f'UPDATE OR IGNORE "lines" {breach} WHERE rowid = 1'
        )
        with pytest.raises(tabtwin.TabtwinError, match="could not be written, and is as it was"):
            tabtwin.write(str(source), str(target), replace=True)
        assert target.contents() == before


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_source_is_never_a_target_however_it_is_spelled(new, system):
    source = shop(new(system), people=40)
    before = source.contents()
    if system in SERVERS:
        spellings = [source.address(host="localhost"), source.with_role("ALL")]
        spellings += [str(source).replace("postgresql:", "postgres:") + "?schema=other"] * (system == "postgres")
    else:
        Path("soft.db").symlink_to(str(source))
        os.link(str(source), "hard.db")
        spellings = [f"./{Path(str(source)).name}", "soft.db", "hard.db"]
    for spelling in spellings:
        for part in ([], ["--query", "SELECT age FROM customers"]):
            line = error_of(run("synth", source, "-o", spelling, "--replace", *part))
            assert "real rows came from" in line or "is an input" in line
    assert run("fit", source, "--table", "customers", "-o", "model.tabtwin", "--method", "copula").exit_code == 0
    assert "real rows came from" in error_of(run("sample", "model.tabtwin", "-o", spellings[0], "--replace"))
    assert source.contents() == before


@pytest.mark.parametrize("system", SYSTEMS)
def test_replacing_never_reaches_a_table_that_is_not_in_the_twin(new, system):
    target = shop(new(system), people=30)
    before = target.contents()
    with pytest.raises(tabtwin.TabtwinError, match="rows of lines point at"):
        tabtwin.write(pl.DataFrame({"name": ["a"], "price": [1.0]}), str(target), table="products", replace=True)
    with pytest.raises(tabtwin.TabtwinError, match="has no column 'colour'"):
        tabtwin.write(pl.DataFrame({"colour": ["a"]}), str(target), table="lines", replace=True)
    assert target.contents() == before


@pytest.mark.parametrize("system", SERVERS)
def test_a_role_that_may_only_read_is_enough_and_its_password_is_kept_nowhere(new, system):
    reader = shop(new(system)).with_role("SELECT")
    target = new(system)
    results = [
        run("synth", reader, "-o", target, *SETTINGS, "--json", "figures.json"),
        run("fit", reader, "-o", "model.tabtwin", *SETTINGS),
        run("schema", reader, "-o", "draft.toml"),
        run("compare", reader, "--table", "customers", "--methods", "copula", "--report", "compared.html"),
    ]
    assert [result.exit_code for result in results] == [0] * 4
    with zipfile.ZipFile("model.tabtwin") as model:
        texts = [*map(model.read, model.namelist()), *(file.read_bytes() for file in Path().iterdir())]
    assert not any(b"s3cret" in text for text in [*texts, *(result.output.encode() for result in results)])
    with pytest.raises(Exception, match=r"(?i)constraint"):
        target.run('UPDATE "lines" SET qty = 0')


@pytest.mark.parametrize("system", SERVERS)
def test_each_way_to_fail_gets_one_plain_line(new, system, monkeypatch):
    source = shop(new(system), people=30)
    writer = source.with_role("INSERT")
    assert "could not be opened" in error_of(run("schema", writer.replace("#word", "#wrong word")))
    assert "Grant that right" in error_of(run("schema", writer)) or "no table that can be read" in error_of(
        run("schema", writer)
    )
    nowhere = writer.replace(f":{source.port}/", f":{free_port()}/")
    assert "no server answers" in error_of(run("schema", nowhere))
    assert "no server answers" in error_of(run("synth", source, "-o", nowhere))
    assert "could not be opened" in error_of(run("schema", writer + "_none"))
    target = new(system)
    if system == "postgres":
        target.run("REVOKE CREATE ON SCHEMA public FROM public")  # which is the default since version 15
    assert "Grant that right" in error_of(run("synth", source, "-o", target.with_role("SELECT"), *SETTINGS))
    assert "There is no file" in error_of(run("inspect", writer))
    assert "There is no file" in error_of(run("fit", source, "--schema", writer, "-o", "model.tabtwin"))
    assert "s3cret" not in run("synth", source, writer, "-o", "twin").output
    monkeypatch.setitem(sys.modules, f"tabtwin.databases.{system}.connection", None)
    assert f'pip install "tabtwin[{system}]"' in error_of(run("schema", writer))


@pytest.mark.parametrize(("system", "variable"), [("postgres", "PGPASSWORD"), ("mysql", "MYSQL_PWD")])
def test_a_password_may_come_from_the_drivers_usual_places(new, system, variable, monkeypatch):
    address = shop(new(system), people=30).with_role("SELECT").replace(f":{PASSWORD}", "")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with pytest.raises(tabtwin.TabtwinError, match="could not be opened"):
        tabtwin.read(address)
    Path(".pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    Path(".pgpass").chmod(0o600)
    Path(".my.cnf").write_text(f'[client]\npassword = "{PASSWORD}"\n')
    assert len(tabtwin.read(address)) == 4
    monkeypatch.setenv("HOME", str(Path.cwd() / "elsewhere"))
    monkeypatch.setenv(variable, PASSWORD)
    assert len(tabtwin.read(address)) == 4


def test_a_role_that_may_not_set_sequences_is_given_the_sql_that_does(new):
    target = empty_shop(new("postgres"))
    result = run("synth", shop(new("sqlite")), "-o", target.with_role("SELECT, INSERT"), *SETTINGS, "--no-audit")
    target.run(result.output.partition("Have their owner run: ")[2].partition("\n")[0].replace("; ", ";\n"))
    assert target.value("SELECT nextval('customers_id_seq')") == target.value("SELECT max(id) + 1 FROM customers")


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_query_cannot_write(new, system):
    source = shop(new(system), people=30)
    before = source.contents()
    delete = f"DELETE FROM {'`lines`' if system == 'mysql' else 'lines'}"
    for query in (
        delete,
        f"SELECT 1) a; COMMIT; {delete}; SELECT * FROM (SELECT 1",
        f"WITH d AS ({delete} RETURNING *) SELECT * FROM d",
    ):
        with pytest.raises(tabtwin.TabtwinError, match="could not be read"):
            tabtwin.read(str(source), query=query)
    assert source.contents() == before


def test_a_duckdb_view_reaches_no_other_file(new):
    source = new("duckdb")
    Path("other.csv").write_text("a\n1\n")
    source.run("CREATE VIEW outside AS FROM 'other.csv'")
    with pytest.raises(tabtwin.TabtwinError, match="could not be read"):
        tabtwin.read(str(source), table="outside")


PLANTED = "; CREATE TABLE planted (a int); --"
FORGED = [
    ("check", "table", f"CHECK (true)){PLANTED}"),
    ("check", "table", "CHECK (a > (SELECT 5))"),
    ("check", "table", "CHECK (a > pg_backend_pid())"),
    ("check", "table", "CHECK (a > length(('postgresql.conf'::text).pg_read_file))"),
    ("check", "table", "CHECK (a > 0), planted int"),
    ("default", "column", r"DEFAULT E'\'), planted int --'"),
    ("default", "column", "DEFAULT 1 /* '*/ /*! , planted int '"),
    ("option", "options", "AS SELECT 1 AS planted"),
    ("option", "options", "ENGINE = FEDERATED"),
    ("option", "options", "DATA DIRECTORY = '/tmp'"),
    ("object", "before", "CREATE TABLE planted (a int)"),
    ("object", "before", "DROP TABLE other"),
    ("option", "after", "ALTER TABLE other ADD planted int"),
    ("option", "after", "ALTER TABLE {on} ADD planted int"),
    ("index", "filled", "CREATE INDEX {name} ON {table} (a); DELETE FROM other"),
]


@pytest.mark.parametrize("system", SYSTEMS)
def test_sql_that_a_forged_model_holds_is_not_run(new, system):
    source = new(system)
    source.run("CREATE TABLE t (a int);\nINSERT INTO t VALUES (1)")
    table = as_table(str(source))
    own = table.layout.definition
    column = own.columns[0]
    by_fields = dataclasses.replace(
        own,
        columns=[
            dataclasses.replace(
                column, default=f"1)){PLANTED}", type=dataclasses.replace(column.type, native=f"int){PLANTED}")
            )
        ],
        checks=[
            Check(sql=sql, columns=["a"]) for sql in (f"true)){PLANTED}", "a > (SELECT 5)", "a > pg_backend_pid()")
        ],
        clauses=[],
        partitioning=Partitioning(by=f"LIST (a){PLANTED}", bounds={}),
    )
    clauses = [
        Clause(kind=kind, place=place, sql=sql, columns=["a"], on="other" * ("{on}" in sql))
        for kind, place, sql in FORGED
    ]
    for forged in (by_fields, dataclasses.replace(own, clauses=own.clauses + clauses)):
        target = new(system)
        target.run("CREATE TABLE other (a int);\nINSERT INTO other VALUES (7)")
        with pytest.warns(tabtwin.TabtwinWarning, match="could not be carried over"):
            write_table(str(target), [table.frame], dataclasses.replace(table.layout, definition=forged))
        assert target.contents() == {"other": ["(7,)"], "t": ["(1,)"]}


@hypothesis.given(strategies.text("ab1@:/?#&=[] ", min_size=1).map(lambda text: f"Zq{text}Zq"))
def test_any_password_stays_out_of_the_host_and_of_what_is_shown(password):
    address = address_of(f"postgresql://user:{password}@127.0.0.1:5/shop?sslmode=disable")
    assert (address.password, str(address)) == (password, "postgresql://user@127.0.0.1:5/shop")
    assert "Zq" not in repr(address)


def test_what_is_no_database_gets_a_message_that_says_so():
    Path("notes.sqlite").write_text("a,b\n" + "1,2\n" * 50)
    assert "not a database" in error_of(run("schema", "notes.sqlite"))
    assert "There is no file" in error_of(run("schema", "none.sqlite"))
    assert not Path("none.sqlite").exists()
    assert "postgresql:// or mysql://" in error_of(run("schema", f"oracle://user:{PASSWORD}@127.0.0.1/shop"))
    assert "without sqlite://" in error_of(run("schema", "sqlite:///notes.sqlite"))
    assert "are for a database" in error_of(run("schema", "table.csv", "--table", "a"))
