"""Ranges, exclusions, unusual unique indexes and keys with little room. The target has the constraints, and judges."""

import datetime

import hypothesis
import polars as pl
import pytest
from database_servers import numbers
from hypothesis import strategies

import tabtwin
from tabtwin.constraints.evaluation import evaluated
from tabtwin.notations.composite.ranges import RangeCell, ends_of

pytestmark = pytest.mark.filterwarnings("ignore::tabtwin.TabtwinWarning")
SINCE = {"multirange": 14, "NULLS NOT DISTINCT": 15}
RANGE_TYPES = """
CREATE EXTENSION btree_gist;
CREATE TYPE timerange AS RANGE (subtype = time);
CREATE TYPE floatrange AS RANGE (subtype = float8);
CREATE TYPE textrange AS RANGE (subtype = text);
CREATE TYPE box3 AS (width int, height int, depth int);
"""


def pair(new, system, tables, rows):
    source, target = new(system), new(system)
    since = max([0] + [version for words, version in SINCE.items() if words in tables])
    if since and source.version < since:
        pytest.skip(f"needs PostgreSQL {since}")
    source.run(tables + ";\n" + rows)
    target.run(tables)
    return source, target


def copied(source, target, *size, **options):
    tabtwin.fit(str(source), "copula", person=False, seed=0, **options).write(str(target), *size, seed=0)


def related(source, target, person, **options):
    tabtwin.fit(str(source), person=person, effort="fast", seed=0, **options).write(str(target), seed=0)


def test_ranges_keep_their_lengths_and_their_share_of_infinite_and_empty_ones(new):
    source, target = pair(
        new,
        "postgres",
        RANGE_TYPES
        + """CREATE TABLE t (
          days daterange NOT NULL CHECK (NOT isempty(days) AND lower(days) < upper(days)),
          moments tstzrange, counts int4range, amounts numrange, shares floatrange, hours timerange, ever tsrange,
          words textrange NOT NULL CHECK (NOT isempty(words)),
            many datemultirange NOT NULL CHECK (NOT isempty(many)),
          parcel box3 NOT NULL)""",
        """INSERT INTO t SELECT
          daterange(day, CASE WHEN i % 4 > 0 THEN day + 1 + i % 5 END),
          CASE WHEN i % 10 > 0 THEN tstzrange(day + i * interval '7.5 s', day + interval '9 h') END,
          CASE WHEN i % 5 = 0 THEN 'empty' ELSE int4range(i - 200, i - 190 + i % 7) END,
          numrange(i / 4.0, i / 4.0 + i % 3, '[]'), floatrange(NULL, sqrt(i)),
          timerange(time '08:00' + i * interval '1 min', time '09:00' + i * interval '1 min'),
          tsrange(day, 'infinity'), textrange('real', 'secret'), '{[1971-01-01,1972-01-01)}', '(1,2,3)'
        FROM (SELECT i, date '2021-01-01' + i * 37 % 900 AS day FROM generate_series(1, 400) i) days""",
    )
    copied(source, target)
    shares = """SELECT avg(upper_inf(days)::int), avg(upper(days) - lower(days)) / 10, avg((moments IS NULL)::int),
      avg(isempty(counts)::int), avg(upper(amounts) - lower(amounts)) / 3, avg(lower_inf(shares)::int),
      avg((upper(ever) = 'infinity')::int), extract(epoch FROM avg(upper(hours) - lower(hours))) / 3600,
      count(DISTINCT moments) / 400.0, count(*) FROM t"""
    assert [*map(float, target.run(shares)[0])] == pytest.approx([*map(float, source.run(shares)[0])], abs=0.08)
    odd = (
        "isempty(moments) OR isempty(amounts) OR lower_inf(days) OR words @> 'real'::text OR many @> date '1971-01-01'"
    )
    assert target.value(f"SELECT count(*) FROM t WHERE {odd}") == 0


BOOKINGS = """
CREATE EXTENSION btree_gist;
CREATE TABLE stays (room int NOT NULL, during daterange NOT NULL, EXCLUDE USING gist (room WITH =, during WITH &&))"""
FULL_HOUSE = """INSERT INTO stays SELECT room, daterange(day, CASE WHEN turn < 39 THEN day + 3 END)
  FROM generate_series(1, 5) room, generate_series(0, 39) turn,
    LATERAL (SELECT date '2024-01-01' + 3 * turn AS day) d"""


@pytest.mark.parametrize("rows", [200, 18_000])
def test_ranges_that_fill_all_the_time_do_not_overlap_in_any_batch(new, monkeypatch, rows):
    monkeypatch.setattr("tabtwin.linked.row_sampling.CELLS_AT_ONCE", 1)
    source, target = pair(new, "postgres", BOOKINGS, FULL_HOUSE)
    copied(source, target, rows)
    assert target.value("SELECT count(*) FROM stays WHERE NOT isempty(during)") == rows
    assert target.value("SELECT avg((upper(during) - lower(during) = 3)::int) FROM stays") > 0.9


@pytest.mark.parametrize(
    "exclusion",
    [
        "(tstzrange(starts, ends) WITH &&, room WITH =)",
        "(room WITH =, daterange(first, last, '[]') WITH &&) WHERE (NOT cancelled)",
        "(during WITH &&, room WITH =) WHERE (NOT cancelled)",
    ],
)
def test_an_exclusion_may_have_a_condition_and_make_its_range_of_two_columns(new, exclusion):
    source, target = pair(
        new,
        "postgres",
        f"""CREATE EXTENSION btree_gist;
        CREATE TABLE stays (room int, cancelled boolean, starts timestamptz NOT NULL, ends timestamptz NOT NULL,
          first date NOT NULL, last date NOT NULL, during daterange, EXCLUDE USING gist {exclusion})""",
        """INSERT INTO stays SELECT i % 5, i % 7 = 0, day, day + 1 + i % 3, day, day + 1 + i % 3,
          daterange(day, day + 3)
        FROM (SELECT i, date '2024-01-01' + i AS day FROM generate_series(1, 200) i) days""",
    )
    copied(source, target)
    assert target.value("SELECT count(*) FROM stays WHERE lower(during) BETWEEN '2023-11-01' AND '2024-10-01'") == 200


def test_a_range_is_modelled_under_a_budget(new):
    rows = "INSERT INTO stays SELECT i, daterange(date '2024-01-01' + i % 300, date '2024-01-09' + i % 300)"
    source, target = pair(new, "postgres", BOOKINGS, rows + " FROM generate_series(1, 2000) i")
    tabtwin.fit(str(source), epsilon=10, seed=0).write(str(target), 500, seed=0)
    assert target.run("SELECT count(*), count(DISTINCT during) > 100, bool_or(isempty(during)) FROM stays") == [
        (500, True, False)
    ]


@pytest.mark.parametrize(
    "constraint",
    [
        "EXCLUDE USING gist (guest WITH =, during WITH &&)",
        "EXCLUDE USING gist (during WITH &&)",
        "PRIMARY KEY (room, during)",
    ],
)
def test_a_child_table_keeps_a_constraint_on_its_ranges(new, constraint):
    source, target = pair(
        new,
        "postgres",
        f"""CREATE EXTENSION btree_gist;
        CREATE TABLE guests (id int PRIMARY KEY, age int);
        CREATE TABLE stays (guest int NOT NULL REFERENCES guests, room int, during tstzrange, {constraint})""",
        """INSERT INTO guests SELECT i, 20 + i % 40 FROM generate_series(1, 60) i;
        INSERT INTO stays SELECT 1 + i * i % 60, i % 7, tstzrange(at, at + (1 + i % 3) * interval '1 h', '[]')
        FROM (SELECT i, timestamptz '2024-03-01 00:00+00' + i * interval '4 h' AS at
          FROM generate_series(1, 150) i) s""",
    )
    related(source, target, "guests")
    assert target.value("SELECT count(DISTINCT during) FROM stays WHERE lower(during) > '2023-01-01'") > 90


def test_unique_columns_of_opaque_types_get_valid_values_of_their_own(new):
    source, target = pair(
        new,
        "postgres",
        """CREATE TABLE t (host inet PRIMARY KEY, masked inet UNIQUE, net cidr UNIQUE, card macaddr UNIQUE,
          digest bytea UNIQUE, flags bit(12) UNIQUE, free int4multirange UNIQUE, size int)""",
        """INSERT INTO t SELECT ('10.0.0.' || i)::inet, ('172.16.1.' || i || '/24')::inet,
          ('10.' || i || '.16.0/20')::cidr,
          ('08:00:2b:01:02:' || i)::macaddr, sha256(i::text::bytea), (i + 999)::bit(12),
          int4multirange(int4range(i, 500)), i % 7 FROM generate_series(10, 69) i""",
    )
    copied(source, target)
    for name in ("host", "masked", "net", "card", "digest", "flags", "free"):
        real, twin = (set(one.run(f"SELECT {name}::text FROM t")) for one in (source, target))
        assert len(twin - real) == 60, name


SHOPS = f"""INSERT INTO t (shop, town, main)
  SELECT (seq - 1) DIV 2, ELT(1 + seq % 4, 'Thun', 'Genève', 'Thun', 'Geneve'), 1 - seq % 2 FROM {numbers(120)}"""


@pytest.mark.parametrize(
    ("system", "tables", "rows"),
    [
        (
            "postgres",
            "CREATE TABLE t (shop int, size text, UNIQUE NULLS NOT DISTINCT (shop, size))",
            "INSERT INTO t SELECT i / 2, CASE WHEN i % 2 = 0 THEN 'small' END FROM generate_series(0, 119) i",
        ),
        ("mysql", "CREATE TABLE t (shop int, town varchar(9), main int, UNIQUE (shop, town)) CHARSET utf8mb4", SHOPS),
        (
            "mysql",
            "CREATE TABLE t (shop int, town varchar(9), main int, own int AS (IF(main, shop, NULL)), UNIQUE (own))",
            SHOPS,
        ),
        (
            "mysql",
            "CREATE TABLE t (comment text, size int, UNIQUE (comment(4)))",
            f"INSERT INTO t SELECT concat(seq, ' said that it was good enough for now'), seq % 7 FROM {numbers(120)}",
        ),
        (
            "sqlite",
            "CREATE TABLE t (shop int, size text);\nCREATE UNIQUE INDEX one ON t (shop, size COLLATE NOCASE)",
            """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 119)
            INSERT INTO t SELECT i / 2, substr('SmsM', 1 + i % 4, 1) FROM n""",
        ),
    ],
    ids=["nulls", "accents", "generated", "prefix", "collate"],
)
def test_a_unique_index_holds_as_the_database_compares(new, system, tables, rows):
    source, target = pair(new, system, tables, rows)
    copied(source, target)
    assert target.value("SELECT count(*) FROM t") == 120


FAMILY = """CREATE TABLE people (id {key} PRIMARY KEY {check}, age int, boss {key} REFERENCES people);
CREATE TABLE visits (person {link} NOT NULL REFERENCES people, turn int, cost int, PRIMARY KEY (person, turn));
CREATE TABLE notes (id int PRIMARY KEY, person {key} NOT NULL, turn int NOT NULL, FOREIGN KEY (person,
  turn) REFERENCES visits)"""
MEMBERS = """INSERT INTO people SELECT {id}, 20 + i % 40 FROM generate_series(1, 60) i;
INSERT INTO visits SELECT id, turn, age + turn FROM people, generate_series(1, 2) turn;
INSERT INTO notes SELECT row_number() OVER (), person, turn FROM visits"""


@pytest.mark.parametrize(
    ("key", "real", "stricter", "shared"),
    [
        ("int", "i", {"check": "CHECK (id < 61)"}, 0),
        ("int", "i", {"check": "CHECK (id BETWEEN 1 AND 60)"}, 60),
        ("int", "i", {"check": "CHECK (id % 7 = 3 AND id > 5000000)"}, 0),
        ("int", "i + 100000", {"link": "smallint"}, 0),
        ("text", "'member-' || i + 1000", {"key": "varchar(3)"}, 0),
        ("text", "'member-' || i + 1000", {"check": "CHECK (id ~ '^[A-Z]{2}[0-9]{3}$')"}, 0),
    ],
)
def test_keys_fit_the_target_and_foreign_keys_follow(new, key, real, stricter, shared):
    source, target = new("postgres"), new("postgres")
    words = {"key": key, "link": key, "check": ""}
    source.run(FAMILY.format(**words) + ";\n" + MEMBERS.format(id=real))
    target.run(FAMILY.format(**words | stricter))
    related(source, target, "people")
    assert [target.value(f"SELECT count(*) FROM {name}") for name in ("people", "visits", "notes")] == [60, 120, 120]
    assert len(set(source.run("SELECT id FROM people")) & set(target.run("SELECT id FROM people"))) == shared


def test_exchanged_keys_stay_unique_across_batches_and_a_note_tells_of_real_ones(new, monkeypatch):
    monkeypatch.setattr("tabtwin.linked.row_sampling.CELLS_AT_ONCE", 1)
    table = "CREATE TABLE t (id integer PRIMARY KEY CHECK (id BETWEEN 1 AND 36000 AND id % 2 = 0), size int)"
    source, target = new("sqlite"), new("sqlite")
    source.run(table)
    source.insert("t", [{"id": 2 * at, "size": at % 7} for at in range(1, 100)])
    with pytest.warns(tabtwin.TabtwinWarning, match="'id' has no room beside its real values"):
        copied(source, target, 18_000)
    assert target.value("SELECT count(*) FROM t") == 18_000


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("(case when (`n` = 1) then `t` end)", [None, "Abc", None]),
        ("if(`n`,concat(left(`t`,1),substr(`t`,3)),NULL)", ["dfg", "Ac", None]),
        ("nullif(`n` % 2,0)", [-1, 1, None]),
        ("unhex(md5(`t`))", ["defg", "Abc", "h"]),
    ],
)
def test_the_expressions_of_functional_indexes_are_computed(sql, wanted):
    frame = pl.DataFrame({"n": [-3, 1, 0], "t": ["defg", "Abc", "h"]})
    assert evaluated(sql, "mysql", frame, as_key=True).to_list() == wanted


def test_each_key_has_a_partition(new):
    source, target = pair(
        new,
        "mysql",
        """CREATE TABLE t (id int PRIMARY KEY, size int)
        PARTITION BY RANGE (id) (PARTITION early VALUES LESS THAN (40), PARTITION late VALUES LESS THAN (81))""",
        f"INSERT INTO t SELECT seq, seq % 7 FROM {numbers(80)}",
    )
    copied(source, target)
    assert target.value("SELECT count(*) FROM t") == 80


def test_tables_that_share_a_sequence_share_no_number(new):
    source, target = pair(
        new,
        "postgres",
        """CREATE SEQUENCE papers START 700 INCREMENT 3;
        CREATE TABLE firms (id serial PRIMARY KEY, staff int);
        CREATE TABLE offers (id int PRIMARY KEY DEFAULT nextval('papers'), firm int NOT NULL REFERENCES firms);
        CREATE TABLE orders (paper int NOT NULL DEFAULT nextval('papers'), firm int NOT NULL REFERENCES firms)""",
        """INSERT INTO firms (staff) SELECT i % 9 FROM generate_series(1, 60) i;
        INSERT INTO offers (firm) SELECT id FROM firms, generate_series(1, 2);
        INSERT INTO orders (firm) SELECT id FROM firms, generate_series(1, 3)""",
    )
    related(source, target, "firms")
    numbers = "SELECT id FROM offers UNION SELECT paper FROM orders"
    assert len(set(target.run(numbers)) - set(source.run(numbers))) == 300


ENDS = [
    strategies.dates(datetime.date(1000, 1, 1), datetime.date(9999, 1, 1)),
    strategies.datetimes(datetime.datetime(2000, 1, 1), datetime.datetime(2030, 1, 1)),
    strategies.times(max_value=datetime.time(23, 59)),
    strategies.integers(-(2**50), 2**50),
    strategies.decimals(-10_000, 10_000, places=3),
]


@hypothesis.given(strategies.one_of(strategies.lists(end, min_size=2, max_size=2, unique=True) for end in ENDS))
def test_a_range_is_joined_as_it_was_split(ends):
    lower, upper = sorted(ends)
    cells = pl.Series([f'("{lower}","{upper}"]', f'["{lower}",)', f'(-infinity,"{upper}")', "(,)", "empty", None])
    back = ends_of(RangeCell().join(RangeCell().split(cells)))
    read = getattr(type(lower), "fromisoformat", type(lower))
    assert back["shape"].to_list() == ["(#,#]", "[#,)", "(-infinity,#)", "(,)", "empty", None]
    assert [*map(read, back["lower"].drop_nulls()), *map(read, back["upper"].drop_nulls())] == [lower] * 2 + [upper] * 2


@hypothesis.given(strategies.text('[(,)]"#-:. 0129e+'))
def test_no_cell_makes_a_range_raise(text):
    cells = pl.Series([text, f"[{text},{text})", "[2020-13-45,2020-02-30)", "[1e999,2020-01-01)", "[-1e999,1e999)"])
    assert len(RangeCell().join(RangeCell().split(cells))) == len(cells)
