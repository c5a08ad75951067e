"""Types, names and structures that real databases have."""

import datetime
import decimal
from pathlib import Path

import hypothesis
import polars as pl
import pytest
from database_servers import SYSTEMS, numbers
from hypothesis import strategies
from polars.testing import assert_frame_equal
from support import ROOT, run

import tabtwin

POSTGRES = """
CREATE SCHEMA "Other ""one";
CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'glad');
CREATE DOMAIN year AS integer CHECK (VALUE BETWEEN 1901 AND 2155);
CREATE TABLE "Other ""one".kinds (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood NOT NULL DEFAULT 'sad', born year, tags text[],
  moods mood[], scores integer[], doc jsonb NOT NULL, loose json,
  token uuid NOT NULL UNIQUE DEFAULT md5(random()::text)::uuid,
  exact numeric(20,15), free numeric, cash money, seen timestamptz, at time, wait interval, data bytea, flag boolean,
  ratio real, padded char(6), ip inet, span int4range, words tsvector, bits bit(3), until timestamp NOT NULL,
  twice numeric GENERATED ALWAYS AS (exact * 2) STORED
);
CREATE TABLE events (
  kind_id bigint NOT NULL, day date NOT NULL, note text, is_main boolean NOT NULL, PRIMARY KEY (kind_id, day)
) PARTITION BY RANGE (day);
CREATE TABLE events_a PARTITION OF events FOR VALUES FROM ('2020-01-01') TO ('2020-03-01');
CREATE TABLE events_b PARTITION OF events FOR VALUES FROM ('2020-03-08') TO ('2021-01-01');
ALTER TABLE events_a ADD FOREIGN KEY (kind_id) REFERENCES "Other ""one".kinds;
"""
POSTGRES_ROWS = """
SELECT setseed(0.5);
INSERT INTO "Other ""one".kinds (mood, born, tags, moods, scores, doc, loose, token, exact, free, cash, seen, at, wait,
  data, flag, ratio, padded, ip, span, words, bits, until)
SELECT (enum_range(NULL::mood))[1 + i % 3], 1950 + i % 40, (ARRAY['a "b', 'c,d', E'e\\\\f'])[1:i % 4], '{sad}',
  ARRAY[i % 5, i % 7], jsonb_build_object('size', i % 9, 'colour', 'c' || i % 2),
  to_json(md5(i::text) || ' real words'),
  md5(i::text)::uuid, 12345.123456789012345 + i * 7.000000000000001, i / 8.0, i * 1.25,
  '2021-03-01 12:00+02'::timestamptz + random() * interval '90 days', '08:00'::time + i * interval '61 s',
  i * interval '90 min', decode(md5(i::text), 'hex'), nullif(i % 3, 2)::boolean, random(), 'p' || i % 3,
  '10.9.8.0'::inet + i, int4range(i, i + 3), 'realword', '101',
  CASE WHEN i % 2 = 0 THEN 'infinity' ELSE '2022-01-01'::timestamp END
FROM generate_series(1, 200) i;
INSERT INTO events SELECT DISTINCT id, day, (ARRAY['', NULL, E'two\\nlines', '\\.'])[1 + id % 4], false
FROM (SELECT id, '2020-01-01'::date + (random() * 150)::int AS day FROM "Other ""one".kinds, generate_series(1, 4)) s
WHERE day NOT BETWEEN '2020-03-01' AND '2020-03-07';
"""
KINDS = 'Other "one.kinds'
COLUMNS = """SELECT c.relname, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attgenerated
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE c.oid > 16000 AND relkind IN ('r', 'p') AND attnum > 0
ORDER BY 1, attnum"""
OWN_TYPES = {
    "mysql": (
        "id int unsigned AUTO_INCREMENT PRIMARY KEY, mood enum('sad','it''s ok') NOT NULL, ticks set('a','b','c'), "
        "doc json, exact decimal(20,15), flag bit(1), tiny tinyint(1), seen timestamp(6) NULL, at time, born year, "
        "big bigint unsigned, token binary(16) UNIQUE, spot point, note text CHECK (note REGEXP '^n[0-9]$')",
        "NULL, elt(1 + seq % 2, 'sad', 'it''s ok'), 1 + seq % 7, json_object('size', seq % 9), "
        "12345.123456789012345 + seq, seq % 2, seq % 2, '2021-03-01' + INTERVAL seq * 7 HOUR, sec_to_time(seq * 61), "
        "1990 + seq % 9, 18446744073709551000 + seq, unhex(md5(seq)), point(seq, 1), "
        f"concat('n', seq % 3) FROM {numbers(200)}",
    ),
    "duckdb": (
        "id ubigint PRIMARY KEY, mood enum('sad', 'it''s ok') NOT NULL, tags varchar[], pair struct(a int, b varchar), "
        "doc json, exact decimal(20,15), token uuid UNIQUE, seen timestamptz, wait interval, data blob, tiny utinyint",
        "i, ['sad', 'it''s ok'][1 + i % 2], ['a', 'b,c'][1:i % 3], {'a': i % 4, 'b': 'x' || i % 2}, "
        "json_object('size', i % 9), 12345.123456789012345 + i::int, md5(i::text)::uuid, "
        "'2021-03-01 00:00:00+00'::timestamptz + to_hours(7 * i), to_minutes(i), 'real'::blob, i FROM range(200) r(i)",
    ),
    "sqlite": (
        "id INTEGER PRIMARY KEY, mixed, wrong INT, flag BOOLEAN, epoch DATETIME, stamp DATETIME, long VARCHAR(2), "
        "zip TEXT, data BLOB, price NUMERIC(4,1)",
        "i, i % 5, iif(i % 20, i, 'n/a'), i % 2, 1600000000 + i * 999, "
        "strftime('%Y-%m-%dT%H:%M:%SZ', 1600000000 + i * 999, "
        "'unixepoch'), 'label' || (i % 3), printf('%05d', i % 4), x'00ff', i / 8.0 "
        "FROM (WITH RECURSIVE r(i) AS (SELECT 1 UNION SELECT i + 1 FROM r WHERE i < 200) SELECT i FROM r)",
    ),
}


@pytest.fixture
def kinds(new):
    source = new("postgres")
    source.run(POSTGRES + POSTGRES_ROWS)
    return source


def test_postgres_types_are_read_and_copied_with_no_digit_lost(new, kinds):
    first = tabtwin.read(str(kinds), table="kinds").row(0, named=True)
    assert first["exact"] == decimal.Decimal("12352.123456789012346")
    assert (first["tags"], first["wait"]) == (['a "b'], datetime.timedelta(minutes=90))
    target = new("postgres")
    tabtwin.write(str(kinds), str(target))
    assert target.run(COLUMNS) == kinds.run(COLUMNS)
    for sql in (
        "SELECT * FROM events ORDER BY 1, 2",
        """SELECT to_jsonb(k) - 'until' FROM "Other ""one".kinds k ORDER BY id""",
    ):
        assert target.run(sql) == kinds.run(sql)


def test_a_twin_has_the_same_postgres_types_and_no_value_that_cannot_be_modelled(new, kinds):
    model = tabtwin.fit(str(kinds), person=KINDS, effort="fast", seed=0)
    empty = new("postgres")
    own = new("postgres")
    own.run(POSTGRES)
    for target in (empty, own):
        model.write(str(target), people=600, seed=0)
        assert target.run(COLUMNS) == kinds.run(COLUMNS)
        twin = tabtwin.read(str(target), table="kinds")
        assert twin.height == 600
        assert twin["mood"].n_unique() == 3
        assert twin["doc"].str.json_path_match("$.size").n_unique() > 5
        assert set(twin["tags"].explode(empty_as_null=False)) == {'a "b', "c,d", "e\\f"}
        assert set(twin["token"]).isdisjoint(tabtwin.read(str(kinds), table="kinds")["token"])
        assert twin.select("data", "ip", "words", "loose").unique().rows() == [(b"\0", "192.0.2.1", "", "{}")]
        assert target.value("SELECT count(*) FROM events") > 2_000
        assert target.value("SELECT count(DISTINCT coalesce(note, 'none')) FROM events") == 4
        target.run("""INSERT INTO "Other ""one".kinds (doc, until) VALUES ('{}', now())""")
        with pytest.raises(Exception, match="domain year"):
            target.run('UPDATE "Other ""one".kinds SET born = 1')
    for system in ("sqlite", "mysql", "duckdb"):
        target = new(system)
        model.write(str(target), seed=0)
        assert tabtwin.read(str(target), table=KINDS).height == 200
    model.write("folder", seed=0)
    assert Path("folder", f"{KINDS}.csv").exists()


@pytest.mark.parametrize("system", list(OWN_TYPES))
def test_each_systems_own_types_are_copied_exactly_and_their_twin_loads_anywhere(new, system):
    source = new(system)
    columns, rows = OWN_TYPES[system]
    source.run(f"CREATE TABLE t ({columns});\nINSERT INTO t SELECT {rows}")
    real = tabtwin.read(str(source))
    assert real.null_count().sum_horizontal().item() == 0
    assert system == "sqlite" or str(real["exact"][0]).endswith(".123456789012345")
    copy = new(system)
    tabtwin.write(str(source), str(copy))
    assert_frame_equal(tabtwin.read(str(copy)), real)
    model = tabtwin.fit(str(source), "copula", person=False, seed=0)
    for other in SYSTEMS:
        target = new(other)
        model.write(str(target), seed=0)
        twin = tabtwin.read(str(target))
        assert twin.shape == real.shape
        assert other != system or twin.schema == real.schema


@pytest.mark.parametrize("system", SYSTEMS)
def test_any_frame_comes_back_as_it_went_in(new, system):
    target = new(system)
    texts = strategies.text(
        strategies.characters(exclude_categories=["Cs"], exclude_characters="\0")
    ) | strategies.sampled_from(
        ["", "\\.", "NULL", "\\N", "'; DROP TABLE t; --", "%s", "\r\n", "\ufeff", "007", " 1.50"]
    )
    cells = [
        texts,
        strategies.integers(-(2**63), 2**63 - 1),
        strategies.floats(-1e300, 1e300, allow_subnormal=False),
        strategies.booleans(),
    ]
    schema = {'Te"x`t %s': pl.String, "order": pl.Int64, "a.b": pl.Float64, "*": pl.Boolean}

    @hypothesis.settings(max_examples=20)
    @hypothesis.given(strategies.lists(strategies.tuples(*(strategies.none() | one for one in cells)), min_size=1))
    def comes_back(rows):
        tabtwin.write(pl.DataFrame(rows, schema, orient="row"), str(target), table='It\'s "a" `table`', replace=True)
        assert tabtwin.read(str(target)).rows() == rows

    comes_back()


@pytest.mark.parametrize("system", ["sqlite", "postgres", "mysql"])
def test_a_cycle_of_links_that_cannot_be_deferred_is_loaded(new, system):
    source, own = new(system), new(system)
    link = "FOREIGN KEY (captain_id) REFERENCES players (id)"
    for database in (source, own):
        database.run(
            f"CREATE TABLE teams (id int PRIMARY KEY, "
            f"captain_id int NOT NULL UNIQUE {f', {link}' * (system == 'sqlite')});\n"
            "CREATE TABLE players (id int PRIMARY KEY, team_id int NOT NULL, age int, "
            "FOREIGN KEY (team_id) REFERENCES teams (id))"
        )
    teams = ", ".join(f"({at}, {at})" for at in range(10))
    players = ", ".join(f"({at}, {at % 10}, {20 + at % 17})" for at in range(150))
    source.run(
        "PRAGMA foreign_keys = 0;\n" * (system == "sqlite")
        + f"INSERT INTO teams VALUES {teams};\nINSERT INTO players VALUES {players}"
    )
    for database in (source, own) * (system != "sqlite"):
        database.run(f"ALTER TABLE teams ADD {link}")
    model = tabtwin.fit(str(source), person="players", effort="fast", seed=0)
    for target in (own, own, new(system), new("duckdb")):
        model.write(str(target), seed=0, replace=True)
        assert target.value("SELECT count(*) FROM teams t JOIN players p ON p.id = captain_id AND team_id = t.id") == 10


def test_a_schema_in_the_address_is_the_only_one_read_and_the_one_written(new, kinds):
    target = new("postgres")
    assert (
        run(
            "synth",
            f"{kinds}?schema=Other%20%22one",
            "-o",
            f"{target}?schema=staging",
            "--no-audit",
            "--method",
            "copula",
        ).exit_code
        == 0
    )
    assert target.tables() == []
    assert target.value("SELECT count(*) FROM staging.kinds") == 200


def test_a_record_of_migrations_is_left_alone(new):
    source, target = new("sqlite"), new("sqlite")
    for database in (source, target):
        database.run("CREATE TABLE alembic_version (version_num text);\nINSERT INTO alembic_version VALUES ('ab12')")
    tabtwin.write(tabtwin.example_table(200), str(source), table="patients")
    assert "record of migrations" in run("synth", source, "-o", target, "--no-audit", "--method", "copula").output
    assert target.run("SELECT * FROM alembic_version") == [("ab12",)]
    assert target.value("SELECT count(*) FROM patients") == 200


def test_the_targets_triggers_stay_on(new):
    source, target = new("postgres"), new("postgres")
    for database in (source, target):
        database.run(
            "CREATE TABLE films (id serial PRIMARY KEY, title text, minutes int, words tsvector NOT NULL);\n"
            "CREATE TRIGGER fill BEFORE INSERT ON films FOR EACH ROW "
            "EXECUTE FUNCTION tsvector_update_trigger('words', 'pg_catalog.simple', 'title')"
        )
    source.insert("films", [{"title": f"A real film about {at} things", "minutes": 80 + at % 40} for at in range(99)])
    tabtwin.fit(str(source), "copula", seed=0).write(str(target), seed=0)
    assert target.value("SELECT count(*) FROM films WHERE words = to_tsvector('simple', title)") == 99


def test_a_released_model_of_a_database_still_creates_its_tables(new):
    """Release 0.1 fitted it on the tables of the SQL file beside it."""
    target = new("postgres")
    tabtwin.load(ROOT / "tests/released/format-2/databases/postgres.tabtwin").write(str(target), seed=0)
    assert target.tables() == ["cheap", "dear", "people", "visits"]
    assert target.value("SELECT enum_range(NULL::mood)::text") == "{low,high,unused}"
    assert target.run("INSERT INTO people DEFAULT VALUES RETURNING mood") == [("low",)]
    for breach in ("UPDATE people SET score = 10", "UPDATE visits SET person = -1"):
        with pytest.raises(Exception, match="violates"):
            target.run(breach)


@pytest.mark.parametrize(
    ("system", "wide", "narrow", "fitting", "other"),
    [
        ("postgres", "numeric(10,4)", "numeric(10,2)", "1.25", "1.255"),
        ("postgres", "timestamp", "date", "2020-01-02", "2020-01-02 00:00:01"),
        ("postgres", "timestamptz", "timestamptz(1)", "2020-01-02 03:04:05.6", "2020-01-02 03:04:05.67"),
        ("postgres", "numeric(10,4)[]", "numeric(10,2)[]", "{1.25}", "{1,1.255}"),
        ("postgres", "numeric(10,4)", "numeric(10,2)", "NaN", "1.255"),
        ("postgres", "float8", "real", "0.1", "0.123456789"),
        ("postgres", "bigint", "float8", "9007199254740992", "9007199254740993"),
        ("mysql", "timestamp", "datetime", "2020-01-02 03:04:05", "2020-01-02 03:04:05.6"),
        ("mysql", "float8", "decimal(30,8)", "1e-8", "1.5e-8"),
        ("duckdb", "float8", "int", "2", "2.5"),
        ("sqlite", "numeric(30,2)", "numeric(30,2)", "0.10", "12345678901234567.89"),
        ("sqlite", "jsonb", "json", "1234567890123456789", "123456789012345678901"),
    ],
)
def test_a_copied_value_goes_only_where_it_fits_exactly(new, system, wide, narrow, fitting, other):
    source, target = new("postgres"), new(system)
    source.run(f"CREATE TABLE t (a {wide});\nINSERT INTO t VALUES ('{fitting}'), (NULL)")
    target.run(f"CREATE TABLE t (a {narrow})")
    tabtwin.write(str(source), str(target))
    source.run(f"INSERT INTO t VALUES ('{other}')")
    with pytest.raises(tabtwin.TabtwinError, match=r"is as it was: a copied value of t\.a does not fit"):
        tabtwin.write(str(source), str(target), replace=True)


def test_a_public_table_keeps_its_values_where_a_modelled_one_is_rounded_or_computed(new):
    source, target = new("postgres"), new("sqlite")
    source.run(
        """CREATE TABLE items (id int PRIMARY KEY, price numeric(6,2), doc jsonb,
          tax numeric(6,2) GENERATED ALWAYS AS (price * 0.15) STORED);
        INSERT INTO items VALUES (1, 1.25, '123456789012345678901');
        CREATE TABLE people (id int PRIMARY KEY, item int REFERENCES items, paid numeric(6,2),
          twice numeric GENERATED ALWAYS AS (paid * 2) STORED);
        INSERT INTO people SELECT i, 1, i * 1.01 FROM generate_series(1, 80) i"""
    )
    schema = {"public_definitions": True}
    model = tabtwin.fit(str(source), person="people", public="items", schema=schema, effort="fast", seed=0)
    model.write(str(target), seed=0)
    assert target.run("SELECT tax, doc FROM items") == [(0.19, "123456789012345678901")]
    assert target.run("UPDATE people SET paid = 1;\nSELECT DISTINCT twice FROM people") == [(2,)]
    target = new("duckdb")
    target.run("CREATE TABLE people (id int, item int, paid numeric(6,1), twice double)")
    model.write(str(target), seed=0)
    target.run("DROP TABLE items;\nCREATE TABLE items (id int, price numeric(6,1), doc json, tax double)")
    with pytest.raises(tabtwin.TabtwinError, match=r"items\.price does not fit"):
        model.write(str(target), seed=0, replace=True)
