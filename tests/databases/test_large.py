"""A source that is too large to learn from is sampled inside the database, by whole people."""

import polars as pl
import pytest
from database_servers import SYSTEMS
from support import source_of

import tabtwin
from tabtwin.databases import fetching, reading
from tabtwin.dataset.reading import read_dataset
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.schema.toml_file import declared_schema

PEOPLE = 3_000
TABLES = """
CREATE TABLE shops (id int PRIMARY KEY, size int);
CREATE TABLE homes (id int PRIMARY KEY, rooms int);
CREATE TABLE people (
  id int PRIMARY KEY, home_id int NOT NULL UNIQUE, age int, FOREIGN KEY (home_id) REFERENCES homes (id)
);
CREATE TABLE gifts (
  id int PRIMARY KEY, person_id int NOT NULL, shop_id int NOT NULL, taker_id int NOT NULL, step int, cost int,
  FOREIGN KEY (person_id) REFERENCES people (id), FOREIGN KEY (shop_id) REFERENCES shops (id),
  FOREIGN KEY (taker_id) REFERENCES people (id)
);
CREATE TABLE notes (id int PRIMARY KEY, gift_id int, stars int);
"""


@pytest.fixture(params=SYSTEMS)
def large(request, new, monkeypatch):
    source = new(request.param)
    source.run(TABLES)
    gifts = range(5 * PEOPLE)
    tables = {
        "shops": [{"id": at, "size": at} for at in range(8)],
        "homes": [{"id": at, "rooms": at % 5} for at in range(PEOPLE)],
        "people": [{"id": at, "home_id": at * 7 % PEOPLE, "age": 20 + at * 13 % 50} for at in range(PEOPLE)],
        "gifts": [
            {
                "id": at,
                "person_id": at // 5,
                "shop_id": at * at % 8,
                "taker_id": at * 31 % PEOPLE,
                "step": at % 5,
                "cost": at // 5 % 40,
            }
            for at in gifts
        ],
        "notes": [{"id": at, "gift_id": at, "stars": at % 3} for at in gifts[::2]],
    }
    tabtwin.write({name: pl.DataFrame(rows) for name, rows in tables.items()}, str(source))
    monkeypatch.setattr("tabtwin.tables.sampling.MOST_ROWS", 1_000)
    return source


@pytest.fixture
def fetched(monkeypatch):
    """The cells that have left the database."""
    counts = []
    read = fetching.raw_batches

    def counted(*arguments):
        for batch in read(*arguments):
            counts.append(len(batch) * len(batch[0]))
            yield batch

    monkeypatch.setattr(fetching, "raw_batches", counted)
    monkeypatch.setattr(reading, "raw_batches", counted)
    return counts


def test_some_people_are_fetched_with_all_their_rows_and_the_twin_has_the_full_size(large, fetched, new):
    related = read_dataset(source_of(str(large), declared_schema(None, "people")))
    frames = {name: table.frame for name, table in related.tables.items()}
    assert 300 < frames["people"].height < 500
    assert sum(fetched) < 0.2 * 5 * PEOPLE * 9
    assert frames["gifts"].group_by("person_id").len()["len"].to_list() == [5] * frames["people"].height
    assert set(frames["homes"]["id"]) == set(frames["people"]["home_id"])
    assert set(frames["notes"]["gift_id"]) == {one for one in frames["gifts"]["id"] if one % 2 == 0}
    assert frames["shops"].height == 8
    target = new("sqlite")
    tabtwin.fit(str(large), person="people", effort="fast", seed=0).write(str(target), seed=0)
    assert target.run("SELECT count(*), min(id) >= 3000 FROM people") == [(PEOPLE, 1)]
    assert target.value("SELECT count(*) FROM gifts") == pytest.approx(5 * PEOPLE, rel=0.02)
    assert target.value("SELECT min(id) FROM gifts") >= 5 * PEOPLE


def test_one_large_table_gives_whole_histories(large, fetched):
    whole = WholeTable.read(str(large), declared_schema(None, "person_id"), tabtwin.ReadOptions(table="gifts"))
    assert whole.rows == 5 * PEOPLE
    assert sum(fetched) < 0.75 * 5 * PEOPLE * 6
    assert whole.table.frame["person_id"].n_unique() > 150
    assert whole.table.frame["person_id"].unique_counts().n_unique() == 1
