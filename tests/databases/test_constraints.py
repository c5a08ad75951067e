"""The twin obeys what a schema cannot say, and the database is the judge."""

import datetime
import re
import sqlite3

import hypothesis
import numpy as np
import polars as pl
import pytest
from database_servers import numbers
from hypothesis import strategies

import tabtwin
from tabtwin.constraints.evaluation import evaluated
from tabtwin.constraints.patterns import matching

HARD = """
CREATE TABLE users (
  id smallint PRIMARY KEY,
  code varchar(5) NOT NULL UNIQUE,
  email text NOT NULL CHECK (email ~ '^[a-z0-9]+@firm[.]test$'),
  handle text NOT NULL CHECK (handle = lower(handle) AND length(handle) >= 12),
  state char(2) NOT NULL,
  seat int NOT NULL UNIQUE,
  low int, high int, CHECK (high - low >= 3 OR high IS NULL),
  even int CHECK (even % 2 = 0 OR even > 400)
);
CREATE UNIQUE INDEX one_email ON users (lower(email));
CREATE TABLE cards (
  id int PRIMARY KEY, user_id smallint NOT NULL REFERENCES users, is_main boolean NOT NULL, title varchar(9) NOT NULL,
  phone text, mail text, CHECK ((phone IS NULL) <> (mail IS NULL)), UNIQUE (user_id, title)
);
CREATE UNIQUE INDEX one_main ON cards (user_id) WHERE is_main;
CREATE TABLE friends (
  first_id smallint REFERENCES users, second_id smallint REFERENCES users,
  PRIMARY KEY (first_id, second_id), CHECK (first_id < second_id)
);
"""


def hard_rows(database):
    rng = np.random.default_rng(0)
    ids = [int(one) for one in np.sort(rng.choice(32_700, 300, replace=False))]
    users = [
        {
            "id": own,
            "code": f"K{9_999 - at}",
            "email": f"real{at}@firm.test",
            "handle": f"real {'abcdefghijklmnopqr'[at % 18]}name {'abcdefghijklmnopqr'[at // 18]}son",
            "state": "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[at % 26] + "XYZWVUTSRQ"[at // 30] if at % 2 else "NY",
            "seat": int(seat),
            "low": at % 50,
            "high": at % 50 + int(rng.integers(3, 9)),
            "even": 2 * int(rng.integers(200)) if at % 3 else int(rng.integers(401, 600)),
        }
        for at, (own, seat) in enumerate(zip(ids, rng.permutation(300), strict=True))
    ]
    cards = []
    for own in ids:
        for place, title in enumerate(rng.permutation(["home", "work", "spare", "old"])[: rng.integers(1, 4)]):
            contact = {"phone": None, "mail": None} | {str(rng.choice(["phone", "mail"])): "given"}
            cards.append({"id": len(cards), "user_id": own, "is_main": place == 0, "title": str(title)} | contact)
    pairs = {tuple(sorted(map(int, rng.choice(ids, 2, replace=False)))) for _ in range(500)}
    database.insert("users", users)
    database.insert("cards", [cards[at] for at in rng.permutation(len(cards))])
    database.insert("friends", [{"first_id": first, "second_id": second} for first, second in sorted(pairs)])


@pytest.mark.parametrize("seed", [0, 1])
def test_every_row_fits_and_no_real_value_is_used_to_make_it_fit(new, seed):
    source, target = new("postgres"), new("postgres")
    source.run(HARD)
    target.run(HARD)
    hard_rows(source)
    tabtwin.fit(str(source), person="users", effort="fast", seed=seed).write(str(target), seed=seed)
    real, twin = tabtwin.read(str(source)), tabtwin.read(str(target))
    assert twin["users"].height == 300
    for name in ("id", "code", "email", "handle"):
        assert set(twin["users"][name]).isdisjoint(real["users"][name])
    for name in ("cards", "friends"):
        assert twin[name].height == pytest.approx(real[name].height, rel=0.2)
    assert twin["cards"]["is_main"].mean() == pytest.approx(real["cards"]["is_main"].mean(), abs=0.15)


def test_unique_values_stay_so_across_the_batches_of_a_large_twin(new, monkeypatch):
    monkeypatch.setattr("tabtwin.linked.row_sampling.CELLS_AT_ONCE", 1)
    source, target = new("sqlite"), new("sqlite")
    source.run(
        "CREATE TABLE shops (id INTEGER PRIMARY KEY, company varchar(24) NOT NULL UNIQUE COLLATE NOCASE, size int)"
    )
    source.insert("shops", [{"id": at, "company": f"Real shop {at} Ltd", "size": at % 9} for at in range(100)])
    tabtwin.fit(str(source), "copula", seed=0).write(str(target), 40_000, seed=0)
    assert target.run("SELECT count(*), max(length(company)) <= 24 FROM shops") == [(40_000, 1)]


def test_a_full_range_of_small_keys_gives_way_to_negative_ones_or_to_counting(new):
    for native, wanted in (("tinyint", range(-128, 0)), ("tinyint unsigned", range(1, 256))):
        source, target = new("mysql"), new("mysql")
        count = 60 if native == "tinyint" else 200
        source.run(
            f"CREATE TABLE t (id {native} PRIMARY KEY, size int);\n"
            f"INSERT INTO t SELECT seq + 50, seq % 7 FROM {numbers(count)}"
        )
        tabtwin.fit(str(source), "copula", seed=0).write(str(target), seed=0)
        assert len({row[0] for row in target.run("SELECT id FROM t")} & set(wanted)) == count


def test_rows_that_cannot_be_repaired_are_left_out_with_a_note(new):
    source = new("sqlite")
    source.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, side text NOT NULL UNIQUE CHECK (side IN ('l', 'r')), size int)"
    )
    source.insert("t", [{"id": 1, "side": "l", "size": 1}, {"id": 2, "side": "r", "size": 2}])
    with pytest.warns(tabtwin.TabtwinWarning) as notes:
        twin = tabtwin.fit(str(source), "independent", schema={"public_definitions": True}, seed=0).sample(10, seed=0)
    assert sorted(twin["side"]) == ["l", "r"]
    assert any("8 row(s) of 't' were left out" in str(note.message) for note in notes)


NUMBERS = strategies.recursive(
    strategies.sampled_from(["a", "b", "0", "2", "-1", "1.5", "length(t)"]),
    lambda inner: strategies.tuples(
        strategies.sampled_from(["({} + {})", "({} * {})", "({} - {})", "coalesce({}, {})"]), inner, inner
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=3,
)
TESTS = strategies.tuples(
    strategies.sampled_from(
        ["{} < {}", "{} = {}", "{} <> {}", "{} BETWEEN 0 AND {}", "{} IN (1, {})", "{} NOT IN (1, {})"]
    ),
    NUMBERS,
    NUMBERS,
).map(lambda parts: parts[0].format(*parts[1:])) | strategies.sampled_from(
    [
        "a IS NULL",
        "b IS NOT NULL",
        "t LIKE 'a_%'",
        "t NOT LIKE '%.'",
        "t GLOB '[A-Z]*'",
        "t = lower(t)",
        "trim(t) <> ''",
    ]
)
CHECKS = strategies.recursive(
    TESTS,
    lambda inner: strategies.tuples(
        strategies.sampled_from(
            ["({}) AND ({})", "({}) OR NOT ({})", "({}) <> ({})", "CASE WHEN {} THEN {} ELSE a > 0 END"]
        ),
        inner,
        inner,
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=3,
)


@hypothesis.given(CHECKS)
def test_a_check_is_computed_as_a_database_computes_it(check):
    rows = [(a, b, t) for a in (None, 0, 2) for b in (None, -1, 1) for t in (None, " ", "Ab", "a.")]
    with sqlite3.connect(":memory:") as connection:
        connection.execute("CREATE TABLE x (a, b, t)")
        connection.executemany("INSERT INTO x VALUES (?, ?, ?)", rows)
        wanted = [row[0] for row in connection.execute(f"SELECT {check} FROM x")]
    connection.close()
    assert evaluated(check, "sqlite", pl.DataFrame(rows, ["a", "b", "t"], orient="row")).to_list() == wanted


def test_a_constant_in_quotes_takes_the_type_of_its_column():
    frame = pl.DataFrame({"at": [datetime.datetime(2022, 4, 1, hour, tzinfo=datetime.UTC) for hour in (0, 1)]})
    check = "(at < '2022-04-01 02:00:00+01'::timestamp with time zone)"
    assert evaluated(check, "postgres", frame).to_list() == [True, False]
    assert evaluated("own_function(at)", "postgres", frame) is None


@pytest.mark.parametrize(
    "regex", [r"^[A-Z]{3}-\d{4}$", r"^[^@\s]+@[^@]+\.(com|org)$", r"^\+?[0-9 ]{7,}$", r"^(ab|c)*\w{2}$"]
)
def test_made_texts_match_their_pattern(regex):
    texts = matching(regex, 50, np.random.default_rng(0))
    assert all(re.search(regex, text) for text in texts)
    assert texts.n_unique() > 40
