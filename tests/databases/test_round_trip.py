"""Within one system, a copy has the source's definitions by the catalog's own account, and the same values."""

import re
import warnings

import hypothesis
import pytest
from database_servers import SYSTEMS, is_mariadb
from hypothesis import strategies

import tabtwin
from tabtwin.constraints.dialects import DIALECTS
from tabtwin.constraints.tokens import Sql

POSTGRES = """
CREATE EXTENSION btree_gist;
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE SCHEMA "odd one";
CREATE COLLATION plain (provider = libc, locale = 'C');
CREATE TYPE "odd one".mood AS ENUM ('low', 'it''s high');
CREATE TYPE pair AS (size int, mood "odd one".mood);
CREATE TYPE share AS RANGE (subtype = float8);
CREATE DOMAIN small AS int DEFAULT 1 CONSTRAINT few CHECK (VALUE < 100);
CREATE DOMAIN smaller AS small NOT NULL CHECK (VALUE < 10);
CREATE SEQUENCE documents AS int START 5000 INCREMENT 5 CACHE 2;
CREATE TABLE "odd one".owners (
  id bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME counted START 1000 INCREMENT 10)
    CONSTRAINT owner_key PRIMARY KEY,
  login citext NOT NULL UNIQUE DEFERRABLE INITIALLY DEFERRED, code text COLLATE plain,
    mood "odd one".mood DEFAULT 'low',
  size smaller, pair pair, share share, extra hstore, boss bigint REFERENCES "odd one".owners ON DELETE SET NULL,
  made timestamptz(3) NOT NULL DEFAULT now(), twice int GENERATED ALWAYS AS (size * 2) STORED, "select" int,
  UNIQUE (code, size) INCLUDE (mood) WITH (fillfactor = 50),
  CONSTRAINT sane CHECK (code ~ '^[a-z;]+$' OR code IS NULL)
) WITH (fillfactor = 70);
CREATE UNLOGGED TABLE cells (
  id serial PRIMARY KEY, free numeric, huge numeric, ratio real, wide float8, day date, at time, seen timestamp,
  wait interval, docs jsonb[], amounts numeric[], shifted int[], data bytea, cash money, doc json,
    span int4range, page xml
);
CREATE TABLE bookings (
  id int DEFAULT nextval('documents'), owner bigint, room int, during daterange, price int,
  EXCLUDE USING gist (room WITH =, during WITH &&) WHERE (price > 0),
  FOREIGN KEY (owner) REFERENCES "odd one".owners MATCH FULL ON UPDATE CASCADE DEFERRABLE
);
CREATE TABLE old_bookings (CHECK (room < 9) NO INHERIT) INHERITS (bookings);
CREATE TABLE events (id int DEFAULT nextval('documents'), day date, kind text, PRIMARY KEY (id, day, kind))
  PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2020-01-01') PARTITION BY LIST (kind);
CREATE TABLE "odd one".early_a PARTITION OF early FOR VALUES IN ('a', 'b');
CREATE TABLE late PARTITION OF events DEFAULT;
CREATE UNIQUE INDEX one_late ON late (id);
ALTER TABLE late ALTER kind SET DEFAULT 'z', REPLICA IDENTITY NOTHING;
CREATE INDEX by_kind ON events (kind DESC NULLS LAST);
CREATE UNIQUE INDEX one_code ON "odd one".owners (lower(code) text_pattern_ops) WHERE size > 1;
CREATE INDEX by_extra ON "odd one".owners USING gin (extra);
ALTER TABLE cells ALTER data SET STORAGE EXTERNAL, ALTER free SET STATISTICS 500, REPLICA IDENTITY FULL;
COMMENT ON TABLE cells IS 'It''s odd';
COMMENT ON COLUMN cells.day IS 'A day';
INSERT INTO "odd one".owners (login, code, pair, share, extra) VALUES ('Ab', 'a;', (1, 'low'), '[0,0.5)', 'a=>b');
INSERT INTO cells VALUES
  (1, 12345678901234567890.123, 1e60 + 1, 'NaN', 0.1, 'infinity', '24:00', '0044-03-15 BC', '1 mon -2 days',
   ARRAY['"a"'::jsonb, 'null', '[1]', NULL], '{0.12345678901234567890123,NaN}', '[0:1]={7,8}',
   decode(repeat('00ff', 40000), 'hex'), 1.25, '{"b": 1,  "a": 2}', 'empty', 'text <b/>'),
  (2, 1.001, 'NaN', 16777217, '-Infinity', '12000-01-01', '01:02:03.000004', '-infinity', '100 hours',
   '{}', NULL, '{{1,2},{3,4}}', '', -3, 'null', '(,5)', NULL);
INSERT INTO bookings VALUES (1, 1000, 1, '[2020-01-01,2020-01-05)', -5);
INSERT INTO old_bookings VALUES (2, 7, 2, NULL, 3);
INSERT INTO events VALUES (3, '2019-01-01', 'a'), (4, '2021-01-01', 'c');
ALTER TABLE ONLY bookings ADD CONSTRAINT dear CHECK (price > 0) NO INHERIT NOT VALID;
ALTER TABLE old_bookings ADD FOREIGN KEY (owner) REFERENCES "odd one".owners NOT VALID;
"""
NEWER_POSTGRES = {
    15: "CREATE TABLE a15 (a int, b text COMPRESSION pglz, c int4multirange, UNIQUE NULLS NOT DISTINCT (a, b))",
    18: """CREATE TABLE a18 (
      a int CONSTRAINT filled NOT NULL, b int GENERATED ALWAYS AS (a + 1) VIRTUAL, c daterange,
      CHECK (a > 5) NOT ENFORCED, PRIMARY KEY (a, c WITHOUT OVERLAPS))""",
}
OWN = "oid >= 16384 AND oid NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')"
MYSQL = r"""
CREATE TABLE owners (
  id int(5) unsigned zerofill AUTO_INCREMENT PRIMARY KEY, mood enum('low', 'it''s', 'a\b') NOT NULL DEFAULT 'low',
  ticks set('a', 'b'), code varchar(9) CHARACTER SET latin1 COLLATE latin1_bin COMMENT 'A code; short', size int,
  label varchar(30) AS (concat('size ', size)) STORED, hidden int INVISIBLE, note text DEFAULT ('none'), doc json,
  changed timestamp(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), boss int unsigned,
  CONSTRAINT bossed FOREIGN KEY (boss) REFERENCES owners (id) ON DELETE SET NULL ON UPDATE CASCADE,
  CONSTRAINT sane CHECK (size > 0), UNIQUE KEY one_note (note(10), size DESC), FULLTEXT KEY words (note)
) COMMENT 'Owners' ROW_FORMAT = DYNAMIC;
CREATE TABLE cells (
  "key" varchar(300), ratio float, wide double, lasts time, big decimal(65,10), data longblob,
    bits bit(12) DEFAULT b'101',
  flag bit(1), huge bigint unsigned, ends datetime NOT NULL, born year, spot point NOT NULL, area geometry,
  PRIMARY KEY ("key"(20)), SPATIAL KEY (spot)
) ENGINE = MyISAM;
CREATE TABLE events (id int, day date,
  owner int) PARTITION BY RANGE (year(day)) SUBPARTITION BY HASH (id) SUBPARTITIONS 2
  (PARTITION early VALUES LESS THAN (2020), PARTITION late VALUES LESS THAN (2030));
CREATE TABLE pets (owner int unsigned, FOREIGN KEY (owner) REFERENCES owners (id), CHECK (owner < 99));
INSERT INTO owners (mood, ticks, code, size, hidden, doc) VALUES ('a\b', 'a,b', 'é', 3, 4, '{"a": [1.5, null]}');
SET sql_mode = 'ALLOW_INVALID_DATES';
INSERT INTO cells VALUES
  ('a', 1234567, 0.1, '36:00:00', 12345678901234567890123456789012345678901.5, repeat(x'00ff', 40000), 49, 1,
   18446744073709551557, '0000-00-00 00:00:00', 0, point(0.1, 1e-7), st_geomfromtext('LINESTRING(1 2,3 4)', 4326)),
  ('b', 3.402823466e38, 1e308, '-01:00:00', 1, '', 0, 0, 0, '2021-02-30 00:00:00', 1999, point(1, 2), NULL);
INSERT INTO events VALUES (1, '2019-01-01', 1);
INSERT INTO pets VALUES (1);
"""
OF_MARIADB = """CREATE SEQUENCE numbers START WITH 100 INCREMENT BY 5;
CREATE TABLE own (
  id int DEFAULT nextval(numbers), no int DEFAULT (nextval(numbers) + 7),
  u uuid, ip inet6, s date, e date, PERIOD FOR p (s, e), UNIQUE (id, p WITHOUT OVERLAPS));
CREATE TABLE versioned (a int, b int WITHOUT SYSTEM VERSIONING) WITH SYSTEM VERSIONING"""
OF_MYSQL = """CREATE TABLE own (
  a int, b int, spot point SRID 4326, UNIQUE ((a + b)), KEY (b) INVISIBLE, CHECK (a > 1) NOT ENFORCED)"""
SQLITE = """
CREATE TABLE owners (
  id INTEGER PRIMARY KEY AUTOINCREMENT, -- a remark, with 'quotes' and a (
  [odd name] TEXT COLLATE NOCASE NOT NULL ON CONFLICT FAIL UNIQUE, key UNSIGNED BIG INT DEFAULT -1,
  made DATETIME DEFAULT (datetime('now')), twice AS (key * 2), thrice INT GENERATED ALWAYS AS (key * 3) STORED,
  boss REFERENCES Owners ON DELETE SET NULL ON UPDATE SET DEFAULT DEFERRABLE INITIALLY DEFERRED,
  size NUMERIC(4, 1) CONSTRAINT sane CHECK (size > 0) DEFAULT 1.5,
  UNIQUE (key, size DESC) ON CONFLICT IGNORE CHECK (`key` <> 0)
);
CREATE TABLE cells (k TEXT PRIMARY KEY, v ANY, w REAL) STRICT, WITHOUT ROWID;
CREATE TABLE loose (a, b INT, c TEXT, d DATETIME, e BOOLEAN, f BLOB, g, CHECK ("rowid" > 0));
CREATE UNIQUE INDEX one_name ON owners (lower([odd name]) COLLATE RTRIM DESC) WHERE size > 1;
INSERT INTO owners ("odd name") VALUES ('a');
INSERT INTO cells VALUES ('a', '007', 1e999), ('b', 1.10, 0.1), ('c', 9007199254740993, 1), ('d', x'00ff',
  NULL), ('e', NULL, 2);
INSERT INTO loose VALUES (1, 'n/a', x'01', 1600000000, 2, 'text', 3), (0.1, 5, x'02', '2020-01-01T00:00:00Z',
  0, 'more', 0.5),
  ('1', 2.5, NULL, NULL, 1, NULL, NULL);
"""
DUCKDB = """
CREATE SCHEMA other;
CREATE SEQUENCE others;
CREATE SEQUENCE numbers INCREMENT BY 2;
CREATE TABLE owners (
  id int PRIMARY KEY DEFAULT nextval('numbers'), mood enum('low', 'it''s') NOT NULL DEFAULT 'low',
    boss int REFERENCES owners (id),
  code varchar COLLATE nocase UNIQUE, twice int GENERATED ALWAYS AS (id * 2), size int USING COMPRESSION rle,
  made timestamp with time zone DEFAULT now(), no varchar DEFAULT 'N' || nextval('others'), CHECK (size > 0)
);
CREATE TABLE other.cells (
  ns timestamp_ns, huge uhugeint, pair struct(a decimal(38, 20), b blob), map map(varchar, double),
    three int[3], bits bit,
  either union(n int, s varchar), zoned timetz, ratio float, wait interval, day date, doc json, floats double[]
);
CREATE UNIQUE INDEX one_code ON owners (lower(code));
COMMENT ON COLUMN other.cells.ns IS 'It''s exact';
INSERT INTO owners (code, made) VALUES ('Ab', '2020-01-01 00:00:00+00');
INSERT INTO other.cells VALUES
  ('2020-01-01 00:00:00.123456789', 340282366920938463463374607431768211455, {a: 1.12345678901234567891, b: '\\xFF'},
   MAP {'k, ''x': 'nan'}, [1, 2, 3], '101', '5', '10:00:00+02', 'nan', INTERVAL 1 MONTH, 'infinity',
     '{"b": 1,  "a": 2}', ['inf']),
  (NULL, 1, NULL, NULL, NULL, NULL, 5, NULL, 0.1, NULL, '2020-01-01', NULL, [0.1]);
"""


def wide(database):
    system = database.system
    database.run({"postgres": POSTGRES, "mysql": MYSQL, "sqlite": SQLITE, "duckdb": DUCKDB}[system])
    if system == "postgres":
        database.run(
            ";\n".join(sql for version, sql in NEWER_POSTGRES.items() if version <= database.version) or "SELECT"
        )
    if system == "mysql":
        database.run(OF_MARIADB if is_mariadb() else OF_MYSQL)
    return database


def postgres_account(database):
    queries = [
        f"""SELECT oid::regclass::text, relkind, relpersistence, relreplident, reloptions, pg_get_partkeydef(oid),
          pg_get_expr(relpartbound, oid), obj_description(oid, 'pg_class'),
          ARRAY(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = oid),
          pg_get_indexdef(oid) FROM pg_class WHERE {OWN} AND relname !~ '^pg_toast'""",
        f"""SELECT attrelid::regclass::text, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
          attgenerated, attstorage, attstattarget, to_jsonb(a) ->> 'attcompression', pg_get_expr(adbin, adrelid),
          (SELECT collname FROM pg_collation WHERE oid = attcollation), col_description(attrelid, attnum)
          FROM pg_attribute a LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
          WHERE attnum > 0 AND attrelid IN (SELECT oid FROM pg_class WHERE {OWN} AND relkind IN ('r', 'p', 'c'))""",
        f"SELECT conrelid::regclass::text, contypid::regtype::text, conname, pg_get_constraintdef(oid) "
        f"FROM pg_constraint WHERE {OWN}",
        f"""SELECT oid::regtype::text, typtype, typnotnull, typdefault,
          ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
          FROM pg_type t WHERE {OWN} AND typname !~ '^_|pg_toast'""",
        "SELECT sequencename, data_type::text, start_value, min_value, max_value, increment_by, cache_size "
        "FROM pg_sequences",
        "SELECT pg_get_serial_sequence('cells', 'id')",
        *(
            f"SELECT t::text FROM ONLY {name} t"
            for name in ("cells", "bookings", "old_bookings", '"odd one".owners', "late")
        ),
    ]
    return [row for query in queries for row in sorted(database.run(query), key=repr)]


def mysql_account(database):
    shown = [database.run(f"SHOW CREATE TABLE {name}")[0][1] for name in database.tables()]
    lines = re.sub(rf' AUTO_INCREMENT=\d+|"{database.name}"\.', "", "\n".join(shown)).splitlines()
    options = "table_name, engine, table_type, table_collation, create_options, table_comment"
    listed = database.run(f"SELECT {options} FROM information_schema.tables WHERE table_schema = database() ORDER BY 1")
    columns = "table_name, column_name, collation_name, extra, column_comment"
    extras = database.run(
        f"SELECT {columns} FROM information_schema.columns WHERE table_schema = database() ORDER BY 1, 2"
    )
    rows = database.run("SELECT *, ratio + 0e0 FROM cells") + database.run("SELECT *, hidden FROM owners")
    return [*lines, *listed, *extras, *rows]


def sqlite_account(database):
    def words(sql):
        return re.sub(r'--.*|["`\[\]\s]', "", sql or "").lower().replace("ignore,check", "ignorecheck")

    statements = [(name, words(sql)) for name, sql in database.run("SELECT name, sql FROM sqlite_master ORDER BY 1")]
    pragmas = ("table_xinfo", "foreign_key_list", "index_list", "table_list")
    listed = [repr(database.run(f"PRAGMA {one}({name})")).lower() for name in database.tables() for one in pragmas]
    return [*statements, *listed, *database.contents().items()]


def duckdb_account(database):
    queries = [
        "SELECT schema_name, sql FROM duckdb_tables()",
        "SELECT table_name, column_name, comment FROM duckdb_columns() WHERE NOT internal",
        "SELECT sql FROM duckdb_indexes()",
        "SELECT sequence_name, increment_by FROM duckdb_sequences()",
        "SELECT t::varchar, union_tag(either) FROM other.cells t",
        "SELECT t::varchar FROM owners t",
    ]
    return [row for query in queries for row in sorted(database.run(query), key=repr)]


ACCOUNTS = {"postgres": postgres_account, "mysql": mysql_account, "sqlite": sqlite_account, "duckdb": duckdb_account}


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_wide_schema_and_its_awkward_values_come_back_equal_with_no_note(new, system):
    source, target = wide(new(system)), new(system)
    with warnings.catch_warnings(action="error"):
        tabtwin.write(str(source), str(target))
    assert ACCOUNTS[system](target) == ACCOUNTS[system](source)


@pytest.mark.parametrize("system", SYSTEMS)
def test_public_tables_come_back_equal_from_a_saved_model(new, system):
    source, target = wide(new(system)), new(system)
    public = list(tabtwin.read(str(source)))
    source.run("CREATE TABLE people (age int);\nINSERT INTO people VALUES " + ", ".join("(40)" for _ in range(30)))
    tabtwin.fit(str(source), person="people", public=public, effort="fast", seed=0).save("model.tabtwin")
    tabtwin.load("model.tabtwin").write(str(target))
    assert ACCOUNTS[system](target) == ACCOUNTS[system](source)


LOST = {
    "postgres": [
        "exclusion of room, during",
        "collation of code",
        "partitioning",
        "inheritance",
        "comment of day",
        "GIN in",
    ],
    "mysql": [
        "ON UPDATE",
        "collation of code",
        "partitioning",
        "FULLTEXT in",
        "comment of code",
        "type of spot",
    ],
    "sqlite": ["collation of odd name", "CONFLICT IGNORE in", "STRICT", "default of made"],
    "duckdb": ["collation of code", "COMPRESSION RLE of size", "comment of ns", "type of ns"],
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_other_system_takes_the_rows_and_names_what_it_cannot_say(new, system):
    source = wide(new(system))
    heights = sorted(frame.height for frame in tabtwin.read(str(source)).values())
    for other in (one for one in SYSTEMS if one != system):
        target = new(other)
        with pytest.warns(tabtwin.TabtwinWarning, match="could not be carried over") as notes:
            tabtwin.write(str(source), str(target))
        assert [one for one in LOST[system] if one not in " ".join(str(note.message) for note in notes)] == []
        assert sorted(frame.height for frame in tabtwin.read(str(target)).values()) == heights


def test_numbers_that_a_float_cannot_hold_keep_their_digits_in_sqlite(new):
    source, target = new("postgres"), new("sqlite")
    numbers = ("18446744073709551557", "123456789012345678901234567891", "0.12345678901234567891", "2.5")
    source.run(
        f"CREATE TABLE t (a numeric(20), b numeric(30), c numeric, d numeric);\n"
        f"INSERT INTO t VALUES ({', '.join(numbers)})"
    )
    tabtwin.write(str(source), str(target))
    assert target.run("SELECT * FROM t") == [(*numbers[:3], 2.5)]


@pytest.mark.parametrize("system", ["postgres", "mysql", "duckdb"])
def test_another_system_cuts_no_zone_clock_or_digit_from_a_copy(new, system):
    source, target = new("sqlite"), new(system)
    row = ("2020-01-01T10:00:00+02:00", "2020-01-01 23:30:00", 2**53 + 1, 1e-40, "a ", "a" * 300)
    source.run("CREATE TABLE t (a DATETIME, b DATE, c NUMERIC, d NUMERIC, e TEXT UNIQUE, f TEXT UNIQUE)")
    source.insert("t", [dict(zip("abcdef", row, strict=True))])
    source.run("INSERT INTO t (e) VALUES ('a')")
    tabtwin.write(str(source), str(target))
    assert target.run("SELECT * FROM t WHERE a IS NOT NULL") == [row]
    source, target = new("postgres"), new(system)
    source.run("CREATE TABLE t AS SELECT '[0.12345678901234567891]'::json AS a, ARRAY[0.12345678901234567891] AS b")
    tabtwin.write(str(source), str(target))
    texts = "a, b" if system == "mysql" else "a::text, b::text"
    assert str(target.run(f"SELECT {texts} FROM t")).count("0.12345678901234567891") == 2


def test_what_postgres_does_not_get_again_is_named_and_a_type_of_the_same_name_must_fit(new):
    source, target = new("postgres"), new("postgres")
    source.run(
        "CREATE DOMAIN amount AS numeric(10,4);\nCREATE TABLE t (a amount, b int);\nINSERT INTO t VALUES (1.2345, 1);\n"
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY;\nCREATE RULE kept AS ON DELETE TO t DO INSTEAD NOTHING"
    )
    target.run("CREATE DOMAIN amount AS numeric(10,0)")
    with pytest.raises(tabtwin.TabtwinError, match="its type amount differs"):
        tabtwin.write(str(source), str(target))
    with pytest.warns(tabtwin.TabtwinWarning, match=r"row-level security \(t\); the rule kept"):
        tabtwin.write(str(source), str(new("postgres")))


def test_mysql_labels_and_defaults_that_its_catalog_garbles_do_not_change_a_copy(new):
    source, target = new("mysql"), new("mysql")
    source.run(
        "CREATE TABLE t (a enum('x', '\U0001f44d') CHARACTER SET utf8mb4, b binary(2) DEFAULT x'ff80');\n"
        "INSERT INTO t (a) VALUES (2)"
    )
    with pytest.warns(tabtwin.TabtwinWarning, match="the type of a"):
        tabtwin.write(str(source), str(target))
    assert target.run("SELECT * FROM t") == [("\U0001f44d", b"\xff\x80")]


def test_a_public_sqlite_table_keeps_its_orphans(new):
    source = new("sqlite")
    source.run(
        "PRAGMA foreign_keys = 0;\nCREATE TABLE kinds (id int PRIMARY KEY, parent int REFERENCES kinds);\n"
        "INSERT INTO kinds VALUES (1, 9), (2, 1)"
    )
    tabtwin.write(tabtwin.example_table(60)["age", "sex"], str(source), table="people")
    model = tabtwin.fit(str(source), person="people", public="kinds", effort="fast", seed=0)
    for target in (new("sqlite"), new("postgres")):
        model.write(str(target))
        assert target.run("SELECT * FROM kinds ORDER BY 1") == [(1, 9), (2, 1)]


@pytest.mark.parametrize("system", ["postgres", "duckdb"])
def test_a_twins_intervals_are_counted_in_the_units_of_the_real_ones(new, system):
    source, target = new(system), new(system)
    units = ("months", "days", "hours")
    source.run("CREATE TABLE t (months interval, days interval, hours interval)")
    source.insert("t", [{unit: f"{(1, 3, -14, 700)[at % 4]} {unit}" for unit in units} for at in range(200)])
    tabtwin.fit(str(source), "independent", person=False, seed=0).write(str(target), seed=0)
    for unit in units:
        distinct = f"SELECT DISTINCT {unit}::text FROM t ORDER BY 1"
        assert target.run(distinct) == source.run(distinct)


def test_a_second_copy_of_a_table_gets_names_of_its_own(new):
    for system in SYSTEMS:
        source, target = new(system), new(system)
        source.run(
            "CREATE TABLE t (id int PRIMARY KEY, boss int, CONSTRAINT c CHECK (id > 0), "
            "CONSTRAINT f FOREIGN KEY (boss) REFERENCES t (id));\nCREATE UNIQUE INDEX i ON t (boss);\n"
            "INSERT INTO t VALUES (1, NULL)"
        )
        with warnings.catch_warnings(action="error"):
            for name in ("t", "u"):
                tabtwin.write(str(source), str(target), table=name)
        target.run("INSERT INTO u VALUES (2, 1);\nINSERT INTO u VALUES (3, 2)")
        for row in ("(0, NULL)", "(4, 1)", "(5, 9)"):
            with pytest.raises(Exception, match=r"(?i)constraint|duplicate"):
                target.run(f"INSERT INTO u VALUES {row}")


@hypothesis.given(strategies.sampled_from(SYSTEMS), strategies.text("a'\"`\\;-/*$ \n(", min_size=1))
def test_any_text_and_any_name_is_one_token(system, text):
    dialect = DIALECTS[system]
    sql = Sql.of(f"f({dialect.literal(text)}, /* ' */ {dialect.name(text)})", system)
    assert sql.is_closed()
    assert [item.value(0) for item in sql.inside().items()] == [text, text]
    assert Sql.of(str(sql), system) == sql
